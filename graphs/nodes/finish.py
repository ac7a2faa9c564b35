"""Set the answer and the stop reason. A stop at a limit gets a closing answer."""

from typing import Any

from langchain_core.messages import AIMessage
from langgraph.errors import GraphBubbleUp

from reactgraph.graphs.messages import note, tags_of
from reactgraph.graphs.model.calling import OutOfBudgetError
from reactgraph.graphs.model.conversing import converse, prompt_tokens, record_thoughts, shrink
from reactgraph.graphs.model.drafts import WANTS_DRAFTS, Draft
from reactgraph.graphs.model.replies import log_answer
from reactgraph.graphs.runtime.effects import Flow
from reactgraph.graphs.runtime.visit import Visit
from reactgraph.graphs.summaries import findings


def finish(visit: Visit) -> Flow[None]:
    turn = visit.turn
    reason = turn.pop("stop", "answered")
    answer, structured = turn.pop("answer", ""), turn.pop("structured", None)
    if (best := turn.pop("best", None)) and reason != "answered":
        answer, structured = best["answer"], best["structured"]
        _log_own(visit, answer)
    elif not answer and reason != "refused":
        answer, structured = yield from _closing_answer(visit, reason)
    last = visit.messages[-1]
    if not answer:
        answer = _account(visit, reason)
    answer = answer.replace("\0", "")  # PostgreSQL cannot store it
    if last.type != "ai" or last.text != answer or "kind" in tags_of(last):
        _log_own(visit, answer)
    visit.record("answer", text=answer, stop_reason=reason, seconds=round(visit.seconds, 3))
    visit.update |= {"answer": answer, "stop_reason": reason}
    if visit.setup.response_format:
        visit.update["structured_response"] = structured


def _closing_answer(visit: Visit, reason: str) -> Flow[tuple[str, Any]]:
    if visit.shortfall(0) or not visit.usage["model_calls"]:
        return "", None
    visit.log(note("closing", visit.fill("closing", reason=visit.fill(f"reason_{reason}"))))
    while visit.shortfall(prompt_tokens(visit)) and shrink(visit, 0.5):
        pass
    try:
        said = yield from converse(visit, "closing")
    except OutOfBudgetError:
        return "", None
    except GraphBubbleUp:
        raise
    except Exception as error:  # the findings are worth more than the exception
        visit.record("notice", text=f"The closing call failed. {error}")
        return "", None
    record_thoughts(visit, said)
    if said.step.answer:
        log_answer(visit, said)
    return said.step.answer or "", said.structured


def _account(visit: Visit, reason: str) -> str:
    """An answer that needs no model: why the run stopped, and what it had found."""
    found = findings(visit.steps)
    stopped = visit.fill("stopped", reason=visit.fill(f"reason_{reason}"))
    return (
        f"{stopped} {visit.fill('found', findings=found) if found else visit.fill('found_nothing')}"
    )


def _log_own(visit: Visit, answer: str) -> None:
    """Log and stream an answer that the model did not just write."""
    visit.log(AIMessage(answer))
    if visit.config["configurable"].get(WANTS_DRAFTS):
        Draft(visit.runtime.stream_writer).become(answer)
