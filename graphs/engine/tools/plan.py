"""Sort a reply's calls into those that run, and those that get a result in another way."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter

from langchain_core.messages import AIMessage, ToolCall

from reactgraph.graphs.engine.tools.approval import decide, needs_approval
from reactgraph.graphs.engine.tools.repeats import call_key, earlier_result
from reactgraph.graphs.engine.tools.results import Result
from reactgraph.graphs.engine.tools.running import Job
from reactgraph.graphs.messages import stable_key, tags_of
from reactgraph.graphs.protocols.step import Call
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State


@dataclass
class Plan:
    """
    Attributes:
        settled: The results of calls that do not run, by id.
        twins: For a side effect that the reply asks for again, the id of its first call.
    """

    jobs: list[Job] = field(default_factory=list)
    simulated: list[Call] = field(default_factory=list)
    settled: dict[str, Result] = field(default_factory=dict)
    twins: dict[str, str] = field(default_factory=dict)


async def make_plan(
    runtime: Runtime, state: State, reply: AIMessage, calls: Sequence[ToolCall]
) -> Plan:
    """Pauses for approvals. No call runs before they are all decided."""
    plan, journal, tools, tags = (
        Plan(),
        runtime.journal,
        runtime.parts.toolbox.tools,
        tags_of(reply),
    )
    firsts: dict[str, str] = {}
    has_acted = "observation" in map(itemgetter("type"), state["steps"])

    def is_settled(call: Call) -> bool:
        """Enter a call in the plan if it names no tool, or repeats one that must not run again."""
        call_id, entry = str(call.id), tools.get(call.name)
        if entry is None:
            if not runtime.parts.middleware.hooks["wrap_tool_call"]:  # which may supply the tool
                text = runtime.fill("problem_unknown_tool", detail=call.name)
                plan.settled[call_id] = Result(status="invalid", text=text)
        elif has_acted and (
            earlier := earlier_result(
                runtime, state, entry, call.args, call_id in tags.get("again", ())
            )
        ):
            plan.settled[call_id] = earlier
        elif entry.spec.side_effect:
            first = firsts.setdefault(call_key(entry, call.args), call_id)
            if first != call_id:
                plan.twins[call_id] = first
        return call_id in plan.settled or call_id in plan.twins

    for call_id, text in tags.get("invalid", {}).items():
        plan.settled[call_id] = Result(status="invalid", text=text)
    wanted, guarded = [], []
    for position, call in enumerate([c for c in calls if c["id"] not in plan.settled]):
        if not is_settled(asked := Call(call["name"], call["args"], call["id"])):
            wanted.append((position, asked))
            # A call that was put to a person stays guarded, whichever agent resumes the thread.
            was_asked, entry = journal and journal.get(f"asked:{asked.id}"), tools.get(asked.name)
            if was_asked or (entry and entry.rules and needs_approval(state, entry, asked.args)):
                guarded.append(call)
    decided = await decide(runtime, guarded, tools.values()) if guarded else {}
    for position, asked in wanted:
        decision = decided.get(asked.id, asked)
        key = stable_key(state["turn"]["journal_at"], asked.id, asked.name, asked.args)
        if journal and (began := journal.get(f"began:{key}:0")):  # too late for any other decision
            decision = Call(began["name"], began["args"])
        if not isinstance(decision, Call):
            plan.settled[str(asked.id)] = decision
            continue
        decision = asked if decision is asked else replace(decision, id=asked.id)
        if decision != asked and is_settled(decision):
            continue
        if decision.name in tools and tools[decision.name].simulated:
            plan.simulated.append(decision)
        else:
            plan.jobs.append(Job(decision, position, key, decision != asked, asked.id in decided))
    return plan
