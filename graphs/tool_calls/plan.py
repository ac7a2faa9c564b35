"""Sort a reply's calls into those that run, and those that get a result in another way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from langchain_core.messages import AIMessage, ToolCall

from reactgraph.graphs.messages import tags_of
from reactgraph.graphs.protocols.step import Call
from reactgraph.graphs.tool_calls.approval import decide, was_asked
from reactgraph.graphs.tool_calls.jobs import Job
from reactgraph.graphs.tool_calls.journal import stable_key
from reactgraph.graphs.tool_calls.repeats import call_key, reused
from reactgraph.graphs.tool_calls.results import Result, as_message
from reactgraph.graphs.tool_calls.running import Workbench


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

    def with_twins(self, bench: Workbench, results: Mapping[str, Result]) -> dict[str, Result]:
        results = {**self.settled, **results}
        for twin, first in self.twins.items():
            result = results[self.twins.get(first, first)]
            text = as_message(result, "", first, bench.runtime.prompts).text
            results[twin] = reused(bench.runtime, result, text, "reused")
        return results


async def make_plan(bench: Workbench, reply: AIMessage, calls: Sequence[ToolCall]) -> Plan:
    """Pauses for approvals. No call runs before they are all decided."""
    plan, journal, tools = Plan(), bench.journal, bench.toolbox.tools
    invalid = tags_of(reply).get("invalid", {})
    firsts: dict[str, str] = {}
    wanted: list[tuple[int, ToolCall]] = []
    for position, call in enumerate(each for each in calls if each["id"] not in invalid):
        asked = Call(call["name"], call["args"], call["id"])
        if not _is_settled(bench, plan, asked, firsts):
            wanted.append((position, call))
    plan.settled |= {key: Result(status="invalid", text=text) for key, text in invalid.items()}

    # A call that was put to a person stays guarded, whichever agent resumes the thread.
    guarded = [
        call
        for _, call in wanted
        if was_asked(call, journal)
        or (call["name"] in tools and bench.needs_approval(tools[call["name"]], call["args"]))
    ]
    decisions = await decide(guarded, [entry.spec for entry in tools.values()], journal)
    decided = {call["id"]: decision for call, decision in zip(guarded, decisions, strict=True)}
    for position, call in wanted:
        asked = Call(call["name"], call["args"])
        decision = decided.get(call["id"], asked)
        key = stable_key(bench.state["turn"]["journal_at"], call["id"], asked.name, asked.args)
        if began := journal.get(f"began:{key}:0"):  # too late for any other decision
            decision = Call(began["name"], began["args"])
        if not isinstance(decision, Call):
            plan.settled[str(call["id"])] = decision
            continue
        is_edited, decision = decision != asked, replace(decision, id=call["id"])
        if is_edited and _is_settled(bench, plan, decision, firsts):
            continue
        if decision.name in tools and tools[decision.name].simulated:
            plan.simulated.append(decision)
        else:
            plan.jobs.append(Job(decision, position, key, is_edited, call["id"] in decided))
    return plan


def _is_settled(bench: Workbench, plan: Plan, call: Call, firsts: dict[str, str]) -> bool:
    """Enter a call in the plan if it names no tool, or repeats one that must not run again."""
    call_id, entry = str(call.id), bench.toolbox.tools.get(call.name)
    if entry is None:
        if bench.middleware.hooks["wrap_tool_call"]:  # which may supply the tool
            return False
        text = bench.runtime.fill("problem_unknown_tool", detail=call.name)
        plan.settled[call_id] = Result(status="invalid", text=text)
    elif earlier := bench.repeats.earlier_result(entry, call.args):
        plan.settled[call_id] = earlier
    elif entry.spec.side_effect:
        first = firsts.setdefault(call_key(entry, call.args), call_id)
        if first != call_id:
            plan.twins[call_id] = first
    return call_id in plan.settled or call_id in plan.twins
