"""Set the answer and the stop reason. A stop at a limit gets a closing answer."""

import json
from contextlib import suppress
from uuid import uuid4

from langchain_core.messages import AIMessage
from langgraph.errors import GraphBubbleUp

from reactgraph.graphs.budget import OutOfBudget
from reactgraph.graphs.engine.model.drafts import Draft
from reactgraph.graphs.engine.model.fitting import affordable_prompt
from reactgraph.graphs.engine.model.reply import answer_in, record_thoughts
from reactgraph.graphs.engine.model.step import Exchange, next_step
from reactgraph.graphs.engine.model.transcript import findings
from reactgraph.graphs.messages import (
    add_tags,
    answer_of,
    last_reply,
    note,
    question_index,
    question_of,
    tags_of,
)
from reactgraph.graphs.node import applied, merged, node
from reactgraph.graphs.providers.endings import refusal
from reactgraph.graphs.providers.faults import ProviderError
from reactgraph.graphs.reflexion.judging import best_answer
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import STOP_REASONS, State, Update
from reactgraph.graphs.steps import StepDetails
from reactgraph.grounding.sources import sources_of


@node
async def finish(state: State, runtime: Runtime) -> Update:
    """See that the last message is an answer, and publish it."""
    status = state["turn"]["status"]
    if status not in STOP_REASONS or state.get("jump_to") == "end":
        status = "halted"  # a middleware or a node of the user's has sent the run here
    update: Update = {"turn": {"status": status}}
    if status == "refused":
        update = merged(update, _refusal(state, runtime))
    elif status not in ("answered", "halted"):
        update = merged(update, await _last_resort(state, runtime))
    hooks = runtime.parts.middleware.hooks
    if hooks["after_model"] or hooks["after_agent"]:  # they may yet change the answer
        return update
    ending = publish(applied(state, update) if status != "answered" else state, runtime)
    if again := ending.get("messages"):  # with its tag
        update["messages"] = [m for m in update.get("messages", ()) if m.id != again[0].id]
    return merged(update, ending)


def publish(state: State, runtime: Runtime) -> Update:
    """Make the last message the turn's answer."""
    messages, reason = state["messages"], state["turn"]["status"]
    own = messages[question_index(messages) + 1 :] if reason == "halted" else messages
    answer = answer_of(own) or _account(state, runtime)
    answer = answer.replace("\0", "")  # PostgreSQL cannot store it
    if runtime.run.wants_drafts:
        Draft(runtime, state["turn"]["drafted"]).become(answer)
    details = StepDetails(text=answer, stop_reason=reason, seconds=round(runtime.meter.seconds, 3))
    if sources := sources_of(answer, runtime.trace(state), question_of(messages)):
        details["sources"] = sources
    runtime.record("answer", **details)
    update: Update = {"answer": answer, "stop_reason": reason}
    if reason != "answered" and messages:  # steps last one turn, and its ending must outlast them
        add_tags(last := messages[-1].model_copy(), stop_reason=reason)
        update["messages"] = [last]
    return update


def _refusal(state: State, runtime: Runtime) -> Update:
    """A model often declines with no words, or is filtered half-way through a reply."""
    reply = last_reply(state["messages"])
    words = (refusal(reply) if "refused" in tags_of(reply) else reply.text) if reply else None
    if reply is None or (words and words == reply.content):
        return {}
    return {"messages": [reply.model_copy(update={"content": words or _account(state, runtime)})]}


async def _last_resort(state: State, runtime: Runtime) -> Update:
    """The best answer that there is; else the model's closing answer; else what was found."""
    if (best := best_answer(state["steps"])) is not None:
        update: Update = {"messages": [_own_answer(state, best)]}
        if runtime.parts.format:
            with suppress(ValueError):
                update["structured_response"] = runtime.parts.format.saved(json.loads(best))
        return update
    last = state["messages"][-1:]
    if runtime.settings.reflexion and last and last[0].type == "ai" and state["steps"]:
        return {}  # the budget ran out while this answer was being judged
    update = await _closing_answer(state, runtime)
    if any(isinstance(message, AIMessage) for message in update.get("messages", ())):
        return update
    return merged(update, {"messages": [_own_answer(state, _account(state, runtime))]})


async def _closing_answer(state: State, runtime: Runtime) -> Update:
    meter, status = runtime.meter, state["turn"]["status"]
    if meter.shortfall(0) or not meter.usage["model_calls"] or status == "context_window":
        return {}
    closing = note("closing", runtime.fill("closing", reason=runtime.fill(f"reason_{status}")))
    update: Update = {"messages": [closing], "turn": {"drafted": 0}}
    state = applied(state, {"messages": [closing]})
    try:
        exchange = Exchange(affordable_prompt(runtime, state), "closing")
        reply = await next_step(runtime, state, exchange)
    except OutOfBudget:
        return update
    except Exception as error:  # the findings are worth more than the exception, unless a guard's
        is_a_guards = runtime.parts.is_wrapped and not isinstance(error, ProviderError)
        if is_a_guards or isinstance(error, GraphBubbleUp):
            raise
        runtime.record("notice", text=f"The closing call failed. {error}")
        return update
    if (last := last_reply(reply["messages"])) is not None:
        record_thoughts(runtime, last)
    return merged(update, reply) if answer_in(reply["messages"]) else update


def _account(state: State, runtime: Runtime) -> str:
    """An answer that needs no model: why the run stopped, and what it had found."""
    fill, found = runtime.fill, findings(runtime.trace(state))
    status = state["turn"]["status"]
    stopped = fill("stopped", reason=fill(f"reason_{'halted' if status == 'answered' else status}"))
    return f"{stopped} {fill('found', findings=found) if found else fill('found_nothing')}"


def _own_answer(state: State, text: str) -> AIMessage:
    """An answer that the model did not just write."""
    message, turn = AIMessage(text, id=str(uuid4())), state["turn"]
    add_tags(message, date=turn["date"], **({"view": v} if (v := turn["prompt"]["view"]) else {}))
    return message
