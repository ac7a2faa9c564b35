"""Set the answer and the stop reason. A stop at a limit gets a closing answer."""

import json
from contextlib import suppress
from uuid import uuid4

from langchain_core.messages import AIMessage
from langgraph.errors import GraphBubbleUp

from reactgraph.graphs.budget import OutOfBudget
from reactgraph.graphs.messages import (
    add_tags,
    answer_of,
    last_reply,
    note,
    question_index,
    tags_of,
)
from reactgraph.graphs.model.drafts import Draft
from reactgraph.graphs.model.replies import record_thoughts
from reactgraph.graphs.model.step import affordable_prompt, next_step
from reactgraph.graphs.model.transcript import findings
from reactgraph.graphs.node import Runtime, Update, applied, merged, node
from reactgraph.graphs.providers.endings import refusal
from reactgraph.graphs.providers.faults import ProviderError
from reactgraph.graphs.reflexion.judging import best_answer
from reactgraph.graphs.state import STOP_REASONS, State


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
    hooks = runtime.settings.middleware.hooks
    if hooks["after_model"] or hooks["after_agent"]:  # they may yet change the answer
        return update
    return merged(update, publish(applied(state, update), runtime))


def publish(state: State, runtime: Runtime) -> Update:
    """Make the last message the turn's answer."""
    messages, reason = state["messages"], state["turn"]["status"]
    own = messages[question_index(messages) + 1 :] if reason == "halted" else messages
    answer = answer_of(own) or _account(state, runtime)
    answer = answer.replace("\0", "")  # PostgreSQL cannot store it
    Draft(runtime, state["turn"]["drafted"]).become(answer)
    runtime.record(
        "answer", text=answer, stop_reason=reason, seconds=round(runtime.meter.seconds, 3)
    )
    return {"answer": answer, "stop_reason": reason}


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
        if runtime.settings.format:
            with suppress(ValueError):
                update["structured_response"] = runtime.settings.format.saved(json.loads(best))
        return update
    last = state["messages"][-1:]
    if runtime.settings.reflexion and last and last[0].type == "ai" and state["steps"]:
        return {}  # the budget ran out while this answer was being judged
    update = await _closing_answer(state, runtime)
    if any(isinstance(message, AIMessage) for message in update.get("messages", ())):
        return update
    return merged(update, {"messages": [_own_answer(state, _account(state, runtime))]})


async def _closing_answer(state: State, runtime: Runtime) -> Update:
    meter, reasoner, status = runtime.meter, runtime.settings.reasoner, state["turn"]["status"]
    if meter.shortfall(0) or not meter.usage["model_calls"] or status == "context_window":
        return {}
    closing = note("closing", runtime.fill("closing", reason=runtime.fill(f"reason_{status}")))
    update: Update = {"messages": [closing], "turn": {"drafted": 0}}
    state = applied(state, {"messages": [closing]})
    try:
        prompt = affordable_prompt(runtime, reasoner, state)
        reply = await next_step(runtime, reasoner, state, "closing", prompt=prompt)
    except OutOfBudget:
        return update
    except Exception as error:  # the findings are worth more than the exception, unless a guard's
        is_a_guards = reasoner.is_wrapped and not isinstance(error, ProviderError)
        if is_a_guards or isinstance(error, GraphBubbleUp):
            raise
        runtime.record("notice", text=f"The closing call failed. {error}")
        return update
    if (last := last_reply(reply.messages)) is not None:
        record_thoughts(runtime, last)
    return merged(update, reply.update()) if reply.answer else update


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
