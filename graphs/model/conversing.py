"""Ask the model for its next step in the conversation, and read the reply."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from pydantic import ValidationError

from reactgraph.graphs.budget import estimate_tokens
from reactgraph.graphs.model.calling import Request, RequestError, call_model, is_cut_off, refusal
from reactgraph.graphs.model.drafts import WANTS_DRAFTS, Draft
from reactgraph.graphs.model.faults import explain
from reactgraph.graphs.model.view import afresh, compact, history
from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.protocols.parser import parse_literal
from reactgraph.graphs.protocols.step import Problem, Reading, Step
from reactgraph.graphs.protocols.thinking import thinking_text
from reactgraph.graphs.runtime.effects import Flow
from reactgraph.graphs.runtime.visit import Visit
from reactgraph.graphs.state import plain, validate_json_data

# Shares of the context window: compact at the first, down to the second, so that it is rare.
_NEARLY_FULL = 0.85
_ROOMY = 0.6


@dataclass(frozen=True)
class Said:
    """A reply and what it means."""

    reply: AIMessage
    step: Step
    invalid: dict[int, Problem]
    structured: Any = None
    refusal: str | None = None


def converse(visit: Visit, purpose: str, arguments: dict[str, Any] | None = None) -> Flow[Said]:
    """Send the conversation, changing the request for as long as that can get it accepted."""
    draft = Draft(visit.runtime.stream_writer) if _streams_answer(visit, purpose) else None
    said = None
    try:
        while said is None:
            request = _request(visit, purpose, draft)
            request.arguments |= arguments or {}
            try:
                reply = yield from call_model(visit, request)
            except RequestError as error:
                _work_around(visit, error)
                continue
            reported: Any = reply.usage_metadata or {}
            visit.turn["tokens"] = [
                len(visit.messages),
                reported.get("input_tokens") or request.tokens,
            ]
            said = _understand(visit, reply)
    finally:
        if draft:
            draft.become((said.step.answer or "") if said and said.refusal is None else "")
    return said


def _streams_answer(visit: Visit, purpose: str) -> bool:
    return purpose != "sample" and bool(visit.config["configurable"].get(WANTS_DRAFTS))


def _history(visit: Visit) -> list[BaseMessage]:
    return history(visit.messages, visit.turn["view"], visit.turn["date"], visit.setup.prompts)


def _estimate(visit: Visit, shown: Sequence[BaseMessage]) -> int:
    return estimate_tokens([visit.protocol.system, *shown]) + visit.protocol.overhead


def prompt_tokens(visit: Visit) -> int:
    """The expected size of the next prompt: that of the last one, and what was logged since."""
    if "tokens" not in visit.turn:
        return _estimate(visit, _history(visit))
    logged, tokens = visit.turn["tokens"]
    return tokens + estimate_tokens(visit.messages[logged:])


def _request(visit: Visit, purpose: str, draft: Draft | None) -> Request:
    protocol, speaker = visit.protocol, visit.setup.speaker
    tokens = prompt_tokens(visit)
    is_full = speaker.window and tokens > speaker.window * _NEARLY_FULL
    if speaker.window and is_full and shrink(visit, speaker.window * _ROOMY / tokens):
        tokens = prompt_tokens(visit)
    shown = _history(visit)
    return Request(
        purpose,
        speaker,
        protocol.model,
        protocol.prompt(shown),
        tokens,
        protocol.arguments(shown, closing=purpose == "closing"),
        is_readable=protocol.is_readable and purpose != "sample",
        draft=(draft, protocol.draft) if draft and not visit.setup.response_format else None,
    )


def shrink(visit: Visit, share: float) -> bool:
    """Compact the prompt towards `share` of its size. False if nothing more can go."""
    turn, shown = visit.turn, _history(visit)
    target = int(_estimate(visit, shown) * share) - _estimate(visit, [])
    view = compact(visit.messages, turn["view"], turn["date"], visit.setup.prompts, target)
    if view is not None:
        visit.change_view(view)
        visit.record("notice", text="Older observations were shortened to make the prompt fit.")
    return view is not None


def _work_around(visit: Visit, error: RequestError) -> None:
    view, fresh = visit.turn["view"], afresh(visit.turn["view"], visit.messages)
    fallback = visit.setup.protocols.get("fallback")
    if error.fault == "overflow" and shrink(visit, _ROOMY):
        return
    if error.fault == "stale_thinking" and fresh != view:
        visit.change_view(fresh)
    elif (
        error.fault == "unsupported"
        and fallback
        and visit.protocol is visit.setup.protocols["react"]
    ):
        text = f"The server rejects the {visit.protocol.name} protocol; using {fallback.name}."
        visit.record("notice", text=text)
        visit.change_view({**fresh, "protocol": fallback.name})
    else:
        raise explain(error.fault, str(error)) from None


def _understand(visit: Visit, reply: AIMessage) -> Said:
    if (words := refusal(reply)) is not None:
        return Said(reply, Step(), {}, refusal=words)
    reading = visit.protocol.review(visit.protocol.read(reply), _history(visit))
    if is_cut_off(reply):
        reading = _salvage(visit, reply, reading)
    step, structured = reading.step, None
    if step.answer is not None and visit.setup.response_format:
        step, structured = _validate(visit, step)
    return Said(reply, step, reading.invalid, structured)


def _salvage(visit: Visit, reply: AIMessage, reading: Reading) -> Reading:
    """From a cut-off reply no call may run, however whole it looks. An answer is kept, marked."""
    step, problem = reading.step, Problem("cut_off")
    if reply.tool_calls or reply.invalid_tool_calls:
        calls = tuple(replace(call, args={}) for call in step.calls)
        return Reading(replace(step, calls=calls), dict.fromkeys(range(len(calls)), problem))
    answer = None if step.calls else step.answer or visit.protocol.draft(reply.text)
    if not answer or visit.setup.response_format:
        return Reading(Step(step.thought, problem=problem))
    return Reading(Step(step.thought, answer=visit.fill("answer_cut_off", answer=answer)))


def _validate(visit: Visit, step: Step) -> tuple[Step, Any]:
    assert visit.setup.response_format is not None and step.answer is not None
    try:
        data = parse_literal(step.answer)
        validate_json_data(visit.setup.response_format, data)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return Step(step.thought, problem=Problem("bad_answer", "; ".join(faults)[:600])), None
    except ValueError:
        return Step(step.thought, problem=Problem("bad_answer", "not JSON")), None
    return replace(step, answer=compact_json(data)), plain(data)


def record_thoughts(visit: Visit, said: Said) -> None:
    if thinking := thinking_text(said.reply):
        visit.record("thought", text=thinking, built_in=True)
    if said.step.thought:
        visit.record("thought", text=said.step.thought)
