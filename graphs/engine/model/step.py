"""One model step: through the middleware, into the window, to the model, and into the log."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.config import get_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.types import Command

from reactgraph.graphs.compiled.internals import message_streams
from reactgraph.graphs.engine.model.call import Request, call_model
from reactgraph.graphs.engine.model.drafts import Draft, checksum
from reactgraph.graphs.engine.model.fitting import make_room, work_around
from reactgraph.graphs.engine.model.prompt import Prompt, read_log
from reactgraph.graphs.engine.model.reply import answer_in, for_the_log, read_reply
from reactgraph.graphs.engine.model.wrapping import through_middleware
from reactgraph.graphs.engine.tools.repeats import with_repeats_spelt_out
from reactgraph.graphs.messages import estimate_tokens, short_id
from reactgraph.graphs.providers.bound import BoundModel
from reactgraph.graphs.providers.faults import RequestError
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import PromptState, State, Update


@dataclass
class Exchange:
    """A step in the making, which middleware and work-arounds may send several times.

    Attributes:
        siblings: How many such steps run side by side on one budget.
        bound, tokens: The model and the size of the latest request.
        structured: The structured answer as middleware sees it, and as it is saved.
    """

    prompt: Prompt
    purpose: Literal["step", "closing", "sample"] = "step"
    arguments: dict[str, Any] = field(default_factory=dict)
    siblings: int = 1
    draft: Draft | None = None
    bound: BoundModel | None = None
    tokens: int = 0
    is_fitted: bool = False
    structured: tuple[Any, Any] = (None, None)


class _TooLarge(BaseException):
    """Leaves the middleware, which may hold a lock that a summary's own call would wait for."""


async def next_step(runtime: Runtime, state: State, exchange: Exchange | None = None) -> Update:
    """Send the conversation, changing the request for as long as that can get it accepted."""
    parts, exchange = runtime.parts, exchange or Exchange(read_log(runtime, state))
    conversation, answer = exchange.prompt.conversation, None
    commands: list[Command[Any]] = []
    is_heard = runtime.run.wants_drafts or message_streams(runtime.config)
    if is_heard and exchange.purpose != "sample":
        exchange.draft = Draft(runtime, state["turn"]["drafted"])
    try:
        while True:
            try:
                if not parts.is_wrapped:
                    response = await _send(runtime, state, exchange)
                    break
                view = exchange.prompt.view
                response, commands = await through_middleware(
                    runtime,
                    parts.request(list(conversation), view, state=state, runtime=runtime.graph),
                    partial(_send_varied, runtime, state, exchange, conversation),
                    needs_the_model=exchange.purpose == "closing",
                )
                break
            except _TooLarge as large:
                exchange.prompt = await make_room(runtime, state, exchange.prompt, *large.args)
                exchange.is_fitted = True
                continue
            except RequestError as error:
                failure = error
            exchange.prompt = await work_around(
                runtime, state, exchange.prompt, exchange.bound, failure
            )
        prompt, (seen, saved) = exchange.prompt, exchange.structured
        # A summary that was made for the prompt goes into the log before the reply.
        messages = [*prompt.log[len(state["messages"]) :]]
        messages += for_the_log(runtime, prompt, response.result)
        answer = answer_in(messages) if exchange.draft else None
    finally:
        if exchange.draft:
            exchange.draft.become(answer or "")
    sent = PromptState(view=prompt.view, size=None)
    if exchange.tokens and prompt.log:
        sent["size"] = [len(prompt.log), short_id(prompt.log[-1]), exchange.tokens]
    drafted = checksum(answer) if answer and runtime.run.wants_drafts else 0
    update = Update(messages=messages, turn={"prompt": sent, "drafted": drafted}, commands=commands)
    structured = saved if response.structured_response is seen else response.structured_response
    if structured is not None:
        update["structured_response"] = structured
    return update


async def _send_varied(
    runtime: Runtime,
    state: State,
    exchange: Exchange,
    conversation: list[BaseMessage],
    request: ModelRequest[Any],
) -> ModelResponse[Any]:
    exchange.prompt = prompt = exchange.prompt.showing(request.messages, given=conversation)
    runtime.run.seen |= {message.id: None for message in conversation}
    runtime.run.seen |= {message.id: message for message in prompt.conversation}
    return await _send(runtime, state, exchange, request)


async def _send(
    runtime: Runtime, state: State, exchange: Exchange, varied: ModelRequest[Any] | None = None
) -> ModelResponse[Any]:
    """`varied` is the request as middleware left it. Only now is its size known."""
    parts, mode, prompt = runtime.parts, state["turn"]["mode"], exchange.prompt
    bound = parts.bind(varied, mode) if varied else parts.bound(prompt.view, mode)
    overhead = bound.overhead(prompt.view)
    exchange.bound, tokens = bound, prompt.tokens(overhead)
    if not exchange.is_fitted and (share := runtime.meter.share_that_fits(tokens)):
        raise _TooLarge(overhead, share)
    protocol, history = bound.protocol(prompt.view), prompt.dated()
    arguments = protocol.arguments(history, closing=exchange.purpose == "closing")
    if protocol.name != "native":  # which binds these itself
        arguments = arguments | bound.request.model_settings
        if (choice := bound.request.tool_choice) not in (None, "auto"):
            history.append(HumanMessage(runtime.fill("tool_choice", choice=choice)))
    # Middleware changes the ambient config, as to keep a reply off the streams.
    config = get_config() if varied else runtime.config
    draft, in_chat = exchange.draft, not protocol.is_readable
    is_hidden = TAG_NOSTREAM in getattr(config.get("callbacks"), "inheritable_tags", ())
    if draft and (is_hidden or bound.format or not draft.is_wanted(in_chat=in_chat)):
        draft = None
    request = Request(
        exchange.purpose,
        bound.info,
        protocol.model,
        bound.render(protocol, history),
        overhead + estimate_tokens(history) if varied else tokens,
        config,
        arguments | exchange.arguments,
        is_readable=protocol.is_readable and exchange.purpose != "sample",
        on_text=partial(draft.follow, protocol) if draft else None,
        siblings=exchange.siblings,
    )
    raw = await call_model(runtime, request)
    exchange.tokens = request.tokens

    async def check(messages: list[BaseMessage], arguments: dict[str, Any]) -> AIMessage:
        info, size = bound.info, estimate_tokens(messages)
        return await call_model(
            runtime, Request("check", info, info.model, messages, size, config, arguments)
        )

    messages, saved = await read_reply(runtime, bound, prompt, raw, history, check)
    if "repeating" in prompt.view:
        messages[0] = with_repeats_spelt_out(runtime, state, messages[0])
    messages[0].name = runtime.settings.name or messages[0].name
    if draft and in_chat:
        draft.become(answer_in(messages) or "", in_chat=True)
        messages[0].id = draft.message_id or messages[0].id
    seen = bound.format.load(saved) if bound.format else None
    # Only the agent's own format can be read back from plain data.
    is_own = parts.format is not None and parts.format.strategy is bound.request.response_format
    exchange.structured = (seen, saved if is_own else seen)
    return ModelResponse(messages, seen)
