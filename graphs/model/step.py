"""Ask the model for its next step in the conversation."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from uuid import uuid4

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.constants import TAG_NOSTREAM
from langgraph.types import Command

from reactgraph.graphs.budget import ROOMY, OutOfBudget
from reactgraph.graphs.messages import (
    add_tags,
    answer_of,
    last_reply,
    question_index,
    short_id,
    tags_of,
)
from reactgraph.graphs.model.call import Request, call_model
from reactgraph.graphs.model.compaction import size_of
from reactgraph.graphs.model.drafts import Draft, checksum
from reactgraph.graphs.model.memory import make_room, shorten
from reactgraph.graphs.model.offer import Offer
from reactgraph.graphs.model.reasoner import Reasoner
from reactgraph.graphs.model.replies import ReplyReader
from reactgraph.graphs.model.view import Prompt
from reactgraph.graphs.protocols.base import Protocol
from reactgraph.graphs.providers.faults import RequestError
from reactgraph.graphs.providers.pricing import reported_tokens
from reactgraph.graphs.runtime.node import NodeRuntime
from reactgraph.graphs.state import PromptState, State
from reactgraph.graphs.tokens import estimate_tokens


@dataclass
class Reply:
    """What one step adds to the state.

    Attributes:
        messages: The model's reply, after any summary that was made for its prompt.
        commands: State updates from middleware.
    """

    messages: list[BaseMessage]
    prompt: PromptState
    structured: Any = None
    drafted: int = 0
    commands: list[Command[Any]] = field(default_factory=list)

    @property
    def answer(self) -> str | None:
        reply = last_reply(self.messages)
        tags = tags_of(reply) if reply else {}
        if reply is None or "kind" in tags or "refused" in tags:
            return None
        return None if reply.tool_calls and "answer_call" not in tags else answer_of(self.messages)

    def update(self) -> dict[str, Any]:
        turn = {"prompt": self.prompt, "drafted": self.drafted}
        update = {"messages": self.messages, "turn": turn, "commands": self.commands}
        return (
            update if self.structured is None else update | {"structured_response": self.structured}
        )


async def next_step(
    runtime: NodeRuntime,
    reasoner: Reasoner,
    state: State,
    purpose: str = "step",
    *,
    prompt: Prompt | None = None,
    arguments: dict[str, Any] | None = None,
    siblings: int = 1,
) -> Reply:
    """Send the conversation, changing the request for as long as that can get it accepted."""
    prompt = prompt or await fitting_prompt(runtime, reasoner, state)
    step = _Step(runtime, reasoner, state, purpose, arguments or {}, siblings)
    answer = None
    try:
        while True:
            try:
                reply = await step.take(prompt)
            except RequestError as error:
                failure = error
            else:
                answer = reply.answer
                return reply
            prompt = await _work_around(runtime, reasoner, state, prompt, step.offer, failure)
    finally:
        if step.draft:
            step.draft.become(answer or "")


async def fitting_prompt(runtime: NodeRuntime, reasoner: Reasoner, state: State) -> Prompt:
    prompt, meter = _with_pager(reasoner.prompt(runtime, state)), runtime.meter
    overhead = reasoner.overhead(prompt, state["turn"]["mode"])
    if share := meter.share_that_fits(prompt.tokens(overhead)):
        question = prompt.messages[question_index(prompt.messages) :][:1]
        if meter.cannot_fit(tokens := estimate_tokens(question)):
            detail = f"the question has about {tokens:,} tokens, and the window {meter.window:,}"
            raise RequestError("overflow", detail).public()
        # The user's own summaries may yet shrink the request, out of our sight.
        if not reasoner.middleware.summarises:
            prompt = await _smaller(runtime, reasoner, state, prompt, share)
    return _with_pager(prompt)


def affordable_prompt(runtime: NodeRuntime, reasoner: Reasoner, state: State) -> Prompt | None:
    """A prompt that is shortened until the budget covers it, or None if it does as it is."""
    whole = prompt = reasoner.prompt(runtime, state)
    while reason := runtime.meter.shortfall(
        prompt.tokens(reasoner.overhead(prompt, state["turn"]["mode"]))
    ):
        last, prompt = prompt, shorten(runtime, replace(prompt, pager=None), size_of(prompt) // 2)
        if prompt.view == last.view:
            raise OutOfBudget(reason)
    return None if prompt is whole else prompt


def _with_pager(prompt: Prompt) -> Prompt:
    is_due = prompt.pager and not prompt.view.get("paging") and prompt.leaves_out
    return prompt.changed(paging=True) if is_due else prompt


async def _smaller(
    runtime: NodeRuntime, reasoner: Reasoner, state: State, prompt: Prompt, share: float
) -> Prompt:
    mode = state["turn"]["mode"]
    whole = int((reasoner.overhead(prompt, mode) + size_of(prompt)) * share)
    paged = prompt.changed(paging=True) if prompt.pager else prompt  # the tool takes room too
    tokens = max(whole - reasoner.overhead(paged, mode), 1)
    ask = partial(reasoner.ask, runtime, state, "summary")
    return await make_room(runtime, prompt, tokens, None if reasoner.middleware.summarises else ask)


async def _work_around(
    runtime: NodeRuntime,
    reasoner: Reasoner,
    state: State,
    prompt: Prompt,
    offer: Offer | None,
    error: RequestError,
) -> Prompt:
    if error.fault == "overflow":
        smaller = await _smaller(runtime, reasoner, state, prompt, ROOMY)
        if smaller is not prompt:
            return _with_pager(smaller)
        if any(step["type"] == "observation" for step in state["steps"]):
            raise OutOfBudget("context_window")  # what was found is worth more than an error
    if error.fault == "stale_thinking" and prompt.changed().view != prompt.view:
        return prompt.changed()
    if error.fault == "unsupported" and offer and (fallback := offer.fallback(prompt.view)):
        rejected = offer.protocol(prompt.view).name
        text = f"The server rejects the {rejected} protocol; using {fallback.name}."
        runtime.record("notice", text=text)
        return prompt.changed(protocol=fallback.name)
    raise error.public()


def _show(draft: Draft, protocol: Protocol, reply: str) -> None:
    draft.become(protocol.draft(reply).strip(), in_chat=not protocol.is_readable)


class _Step:
    """One step, which middleware and work-arounds may send several times."""

    def __init__(
        self,
        runtime: NodeRuntime,
        reasoner: Reasoner,
        state: State,
        purpose: str,
        arguments: dict[str, Any],
        siblings: int,
    ) -> None:
        self._runtime, self._reasoner, self._state = runtime, reasoner, state
        self._purpose, self._arguments, self._siblings = purpose, arguments, siblings
        self.draft = None if purpose == "sample" else Draft(runtime, state["turn"]["drafted"])
        self.offer: Offer | None = None
        self._tokens = 0
        self._structured: tuple[Any, Any] = (None, None)  # as middleware sees it, and as saved

    async def take(self, prompt: Prompt) -> Reply:
        runtime, reasoner, state = self._runtime, self._reasoner, self._state
        request = reasoner.request(
            list(prompt.messages), prompt.view, state=state, runtime=runtime.graph
        )
        response, commands = await reasoner.through_middleware(
            runtime, request, partial(self._send, prompt)
        )
        seen, saved = self._structured
        reply = Reply(
            [*prompt.log[len(state["messages"]) :], *self._for_the_log(prompt, response.result)],
            PromptState(view=prompt.view, size=None),
            saved if response.structured_response is seen else response.structured_response,
            commands=commands,
        )
        if self._tokens and prompt.log:
            reply.prompt["size"] = [len(prompt.log), short_id(prompt.log[-1]), self._tokens]
        if self.draft and runtime.invocation.wants_drafts:
            reply.drafted = checksum(reply.answer or "")
        return reply

    async def _send(self, prompt: Prompt, request: ModelRequest[Any]) -> ModelResponse[Any]:
        runtime, reasoner = self._runtime, self._reasoner
        self.offer = offer = reasoner.offer(request, self._state["turn"]["mode"])
        protocol, history = offer.protocol(prompt.view), prompt.dated(request.messages)
        arguments = protocol.arguments(history, closing=self._purpose == "closing")
        if protocol.name != "native":  # which binds these itself
            arguments = arguments | request.model_settings
            if request.tool_choice not in (None, "auto"):
                choice = runtime.fill("tool_choice", choice=request.tool_choice)
                history.append(HumanMessage(choice))
        config = reasoner.config(runtime)
        is_hidden = TAG_NOSTREAM in getattr(config.get("callbacks"), "inheritable_tags", ())
        in_chat = not protocol.is_readable
        draft = self.draft if self.draft and self.draft.is_wanted(in_chat=in_chat) else None
        draft = None if is_hidden or offer.format else draft
        overhead = offer.overhead(prompt.view)
        tokens = (
            overhead + estimate_tokens(history) if reasoner.is_wrapped else prompt.tokens(overhead)
        )
        raw = await call_model(
            runtime,
            Request(
                self._purpose,
                offer.info,
                protocol.model,
                offer.render(protocol, history),
                tokens,
                config,
                arguments | self._arguments,
                is_readable=protocol.is_readable and self.draft is not None,
                on_text=partial(_show, draft, protocol) if draft else None,
                retries=not reasoner.middleware.retries_model,
                siblings=self._siblings,
            ),
        )
        self._tokens = (used.input if (used := reported_tokens(raw)) else 0) or tokens
        is_lenient = bool(reasoner.middleware.hooks["wrap_tool_call"])
        reader = ReplyReader(offer, protocol, runtime.prompts, prompt.log, is_lenient=is_lenient)

        async def check(messages: list[BaseMessage], arguments: dict[str, Any]) -> AIMessage:
            size = estimate_tokens(messages)
            call = Request("check", offer.info, offer.info.model, messages, size, config, arguments)
            return await call_model(runtime, call)

        messages, saved = await reader.read(raw, history, check)
        messages[0].name = reasoner.name or messages[0].name
        if draft and in_chat:
            draft.become(Reply(messages, self._state["turn"]["prompt"]).answer or "", in_chat=True)
            messages[0].id = draft.message_id or messages[0].id
        seen = offer.format.load(saved) if offer.format else None
        # Only the agent's own format can be read back from plain data.
        is_own = reasoner.format is not None and reasoner.format.strategy is request.response_format
        self._structured = (seen, saved if is_own else seen)
        return ModelResponse(messages, seen)

    def _for_the_log(self, prompt: Prompt, messages: list[BaseMessage]) -> list[BaseMessage]:
        """With new ids, and the tags from which a later turn rebuilds this turn's prompt."""
        # A reply keeps its id so that clients can match it with the tokens they were streamed,
        # unless a server repeats ids: in the log, a known id would replace the earlier message.
        known = {message.id for message in prompt.log}
        tags: dict[str, Any] = {"view": prompt.view} if prompt.view else {}
        if self._runtime.iteration <= 1:
            tags["date"] = prompt.date
        if self._runtime.attempt > 1:
            tags["attempt"] = self._runtime.attempt
        logged = []
        for message in messages:
            is_new = message.id is not None and message.id not in known
            message = message.model_copy(update={} if is_new else {"id": str(uuid4())})
            if isinstance(message, AIMessage):
                hide, thought = self._runtime.invocation.hide, tags_of(message).get("thought")
                hidden = {"thought": hide(thought)} if hide and thought else {}
                if tags or hidden:
                    add_tags(message, **tags, **hidden)
            logged.append(message)
        return logged
