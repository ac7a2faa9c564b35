"""Model calls through the user's middleware, and those that are made outside the conversation."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.config import get_config
from langgraph.types import Command

from reactgraph.graphs.engine.charges import charging_middleware
from reactgraph.graphs.engine.model.call import Request, call_model
from reactgraph.graphs.messages import estimate_tokens, with_ids_of
from reactgraph.graphs.middleware.stack import Handler
from reactgraph.graphs.providers.endings import ending, ending_word, refusal
from reactgraph.graphs.providers.faults import RequestError
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State
from reactgraph.graphs.steps import Purpose

_OPEN_THINKING = re.compile(r"\s*<think(ing)?>")


class UnfinishedError(Exception):
    """A reply is not the model's whole answer to what was asked."""


class _Seen(BaseException):
    """Leaves the middleware with nothing sent. Not an `Exception`, which it might retry."""


async def through_middleware(
    runtime: Runtime, request: ModelRequest[Any], send: Handler, *, needs_the_model: bool
) -> tuple[ModelResponse[Any], list[Command[Any]]]:
    """Middleware gets the client's own exceptions, and we get our reading of them back.

    With `needs_the_model`, words that middleware puts in place of a failed call are no reply.
    """
    failures: list[tuple[Exception, RequestError]] = []
    has_replied = False

    async def send_plainly(request: ModelRequest[Any]) -> Any:
        nonlocal has_replied
        try:
            response, has_replied = await send(request), True
            return response
        except RequestError as failure:
            failures.append((failure.original or failure.public(), failure))
        raise failures[-1][0]

    try:
        with charging_middleware(runtime):
            response, commands = await runtime.parts.middleware.around_model(request, send_plainly)
    except Exception as error:
        failure = next((ours for theirs, ours in failures if theirs is error), None)
        if failure is None:
            raise
    else:
        replies = (each for each in response.result if isinstance(each, AIMessage))
        if has_replied or not (needs_the_model and failures) or any(map(ending, replies)):
            return response, commands
        failure = failures[-1][1]
    raise failure


async def ask(runtime: Runtime, state: State, purpose: Purpose, text: str) -> str:
    """A call outside the conversation, such as a critique, on the same budget and guards.

    Raises `UnfinishedError` unless the model wrote its reply to the end.
    """
    parts = runtime.parts

    async def send(request: ModelRequest[Any]) -> ModelResponse[Any]:
        info, messages = parts.info_of(request.model), request.messages
        config = get_config() if parts.is_wrapped else runtime.config
        call = Request(purpose, info, info.model, messages, estimate_tokens(messages), config)
        return ModelResponse([await call_model(runtime, call)])

    model: Any = (parts.judge if purpose == "judge" else parts.model).model
    given: Any = {"state": state, "runtime": runtime.graph}
    request = ModelRequest(model=model, messages=[HumanMessage(text)], **given)
    try:
        response, _ = await through_middleware(runtime, request, send, needs_the_model=True)
    except RequestError as error:
        failure = error.public()
    else:
        return _whole_text([each for each in response.result if isinstance(each, AIMessage)])
    raise failure


def _whole_text(replies: list[AIMessage]) -> str:
    for reply in replies:
        if refusal(reply) is not None or ending(reply) not in ("finished", None):
            raise UnfinishedError(f'the reply ended with "{ending_word(reply) or "refusal"}"')
    text = "".join(reply.text for reply in replies)
    # Some chat templates open the tag themselves, so a closing one may stand alone.
    text = re.split("</think(?:ing)?>", text, maxsplit=1)[-1].strip()
    if not text or _OPEN_THINKING.match(text):
        raise UnfinishedError("the reply ended before it said anything")
    return text


async def as_seen(
    runtime: Runtime, state: State, given: Sequence[BaseMessage] = ()
) -> list[BaseMessage]:
    """The log, or `given`, as middleware would let the model see it.

    Whatever else reaches the model from the log is made from this, or it would go round a guard.
    """
    seen: list[BaseMessage] = list(given or state["messages"])
    if not runtime.parts.is_wrapped:
        return seen

    async def look(request: ModelRequest[Any]) -> NoReturn:
        seen[:] = with_ids_of(given or state["messages"], request.messages)
        raise _Seen

    view = state["turn"]["prompt"]["view"]
    request = runtime.parts.request(list(seen), view, state=state, runtime=runtime.graph)
    seen.clear()
    with suppress(_Seen):
        await through_middleware(runtime, request, look, needs_the_model=False)
    return seen
