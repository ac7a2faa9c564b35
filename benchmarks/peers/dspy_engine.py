"""`dspy.ReAct` on one of our models, metered and held to a deadline like the other peers."""

import time
from collections.abc import Sequence
from typing import Any

import dspy
from dspy.lm15 import Message, Request, Response, TextPart, Usage
from langchain_core.tools import BaseTool

from benchmarks.peers.model import PeerModel
from reactgraph.trace.rows import total


class _Engine:
    def __init__(self, model: PeerModel) -> None:
        self._model = model

    def complete(self, request: Request) -> Response:
        messages = [("system", _text(request.system))] if request.system else []
        messages += [(each.role, _text(each.parts)) for each in request.messages]
        reply = Message.assistant([TextPart(self._model.invoke(messages).text)])
        return Response(id=None, model="peer", message=reply, finish_reason="stop", usage=Usage())


def _text(parts: Any) -> str:
    return parts if isinstance(parts, str) else "".join(part.text for part in parts)


class TimedReAct(dspy.Module):
    def __init__(self, model: Any, tools: Sequence[Any], steps: int, seconds: float) -> None:
        super().__init__()
        self.react = dspy.ReAct("question -> answer", list(map(_tool, tools)), max_iters=steps)
        # A function, because DSPy copies a program whole, and must not copy the model.
        self._serving = lambda: PeerModel(inner=model, deadline=time.monotonic() + seconds)

    def forward(self, question: str) -> Any:
        return self._run(question, self._serving())

    def ask(self, question: str) -> dict[str, Any]:
        """A run that breaks down is a wrong answer, and is not asked again on resuming."""
        model, answer, stop_reason = self._serving(), None, "answered"
        try:
            answer = self._run(question, model).answer
        except Exception as error:
            stop_reason = "timeout" if time.monotonic() > model.deadline else "failed"
            model.record("notice", text=f"{type(error).__name__}: {error}")
        calls = [step for step in model.steps if step["type"] == "model_call"]
        usage = {**total(calls), "model_calls": len(calls)}
        return {"answer": answer, "stop_reason": stop_reason, "steps": model.steps, "usage": usage}

    def _run(self, question: str, model: PeerModel) -> Any:
        with dspy.context(
            lm=dspy.BaseLM("peer", engine=_Engine(model), cache=False, num_retries=0)
        ):
            return self.react(question=question)


def _tool(tool: Any) -> Any:
    if not isinstance(tool, BaseTool):
        return tool
    return dspy.Tool(lambda **args: tool.invoke(args), tool.name, tool.description, tool.args)
