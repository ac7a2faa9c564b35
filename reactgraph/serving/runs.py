"""One run of the agent, as every face sees it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import dataclass, field
from typing import Any, get_type_hints

from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.messages import BaseMessage
from langgraph.types import Interrupt, StateSnapshot

from reactgraph.serving.errors import ServiceError, busy, for_client
from reactgraph.serving.threads import DONE, Replies, Thread, input_for
from reactgraph.trace import Thoughts, Trace
from reactgraph.trace.events import is_step, without_thoughts

Event = dict[str, Any]

_SECONDS_OF_SILENCE = 15  # after which a proxy may hang up
_WITHDRAWN = "\n\n[The reply above was withdrawn.]\n\n"


@dataclass
class Ending:
    """An answer, pauses or an error. `usage` is this run's, and not its whole turn's."""

    answer: str | None = None
    stop_reason: str | None = None
    sources: list[dict[str, Any]] = field(default_factory=list)
    pauses: Sequence[Interrupt] = ()
    error: ServiceError | None = None
    usage: Mapping[str, Any] = field(default_factory=dict)


class _OnStart(AsyncCallbackHandler):
    """A graph reports its start once it holds the thread, and before it saves anything."""

    raise_error = run_inline = ignore_llm = ignore_chat_model = ignore_agent = True
    ignore_chain = False

    def __init__(self, action: Callable[[], Awaitable[None]]) -> None:
        self._action = action

    async def on_chain_start(self, *_: Any, **__: Any) -> None:
        self.ignore_chain = True
        await self._action()


class Run:
    """Iterate for the steps that the client may see, and then read `ending`.

    Among the steps are "text", more of the answer; "draft", more of what may become it, after
    which "withdraw" starts again; and "alive", when nothing happens.

    Attributes:
        steps: Those of the turn so far.
    """

    def __init__(
        self,
        thread: Thread,
        messages: Sequence[BaseMessage],
        replies: Replies,
        *,
        thoughts: Thoughts,
        drafts_stand: bool,
    ) -> None:
        self.thread, self._messages, self._replies = thread, messages, replies
        self._hides, self._drafts_stand = thoughts == "hidden", drafts_stand
        self.steps: list[Event] = []
        self.ending = Ending()
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._has_begun = asyncio.Event()
        self._is_accepted = False
        self._draft: list[str] = []
        self._sent: list[str] = []

    async def start(
        self, place: AbstractAsyncContextManager[Any], departure: Awaitable[Any] | None
    ) -> None:
        """Return once the thread is held, or raise why it will not be."""
        # A task of its own, so that it saves its work however the request is torn down.
        self._task = asyncio.create_task(self._work(place))
        self._task.add_done_callback(self._ended)
        if departure is not None:
            watcher = asyncio.ensure_future(departure)
            watcher.add_done_callback(lambda _: self.stop())
            self._task.add_done_callback(lambda _: watcher.cancel())
        try:
            await self._has_begun.wait()
        except asyncio.CancelledError:
            self.stop()
            raise
        if self.ending.error and not self._is_accepted:
            raise self.ending.error

    def stop(self) -> None:
        if not self._task.cancelling():
            self._task.cancel()

    async def __aiter__(self) -> AsyncIterator[Event]:
        try:
            while True:
                try:
                    async with asyncio.timeout(_SECONDS_OF_SILENCE):
                        event = await self._events.get()
                except TimeoutError:
                    event = {"type": "alive"}
                if event is None:
                    return
                yield event
        finally:
            self.stop()

    async def _work(self, place: AbstractAsyncContextManager[Any]) -> None:
        state = await self.thread.state()
        given = input_for(state, self._messages, self._replies)
        if given is DONE:
            self._accept(state, given)
            self._end(state.values, state.interrupts, [])
            return
        config = {**self.thread.config, "callbacks": [_OnStart(lambda: self._begin(given))]}
        agent: Any = self.thread.agent
        schema, user = agent.context_schema, {"user_id": self.thread.user}
        context = user if schema is None or "user_id" in get_type_hints(schema) else None
        own = []
        stream = agent.astream(given, config, stream_mode="custom", context=context)
        async with place, aclosing(stream):
            async for event in stream:
                if is_step(event):
                    own.append(event)
                self._take(event)
        # Only now is the turn saved, so only now may the client learn that it has ended.
        if answer := next((step for step in reversed(own) if step["type"] == "answer"), None):
            self._end({**answer, "answer": answer["text"]}, (), own)
        elif pauses := (await self.thread.state()).interrupts:
            self._end({}, pauses, own)
        else:
            raise ServiceError(409, "unfinished", "The run stopped before it had an answer.")

    async def _begin(self, given: Any) -> None:
        state = await self.thread.state()
        # While this run waited for the thread, another may have done the same work.
        if input_for(state, self._messages, self._replies) != given:
            raise busy()
        if self.thread.is_listed:
            await self.thread.add_to_list([*state.values.get("messages", ()), *self._messages])
        self._accept(state, given)

    def _accept(self, state: StateSnapshot, given: Any) -> None:
        if not isinstance(given, list):
            self.steps += filter(None, map(self._visible, state.values.get("steps", ())))
        self._is_accepted = True
        self._has_begun.set()

    def _visible(self, step: Event) -> Event | None:
        return without_thoughts(step) if self._hides else step

    def _take(self, event: Any) -> None:
        match event:
            case _ if is_step(event):
                if event["type"] != "answer" and (step := self._visible(event)):
                    self.steps.append(step)
                    self._events.put_nowait(step)
            case {"type": "answer_delta", "text": str(text)}:
                self._draft.append(text)
                if self._drafts_stand or not self._hides:
                    self._events.put_nowait({"type": "draft", "text": text})
                if self._drafts_stand:
                    self._say(text)
            case {"type": "withdraw"}:
                # After a reply broke off, say, nothing more is sent until it is certain.
                self._draft, self._drafts_stand = [], False
                self._events.put_nowait({"type": "withdraw"})

    def _say(self, text: str) -> None:
        if text:
            self._sent.append(text)
            self._events.put_nowait({"type": "text", "text": text})

    def _end(
        self, result: Mapping[str, Any], pauses: Sequence[Interrupt], own: list[Event]
    ) -> None:
        answer, sent = result.get("answer"), "".join(self._sent)
        if not (answer or "").startswith(sent):
            self._say(_WITHDRAWN)
            sent = ""
        is_as_drafted = not sent and "".join(self._draft) == answer
        for piece in self._draft if is_as_drafted else [(answer or "")[len(sent) :]]:
            self._say(piece)
        sources = list(result.get("sources") or ())
        usage = Trace(own).usage
        self.ending = Ending(answer, result.get("stop_reason"), sources, pauses, usage=usage)

    def _ended(self, task: asyncio.Task[None]) -> None:
        if task.cancelled():
            self.ending.error = ServiceError(503, "stopped", "The run was stopped.")
        elif isinstance(error := task.exception(), Exception):
            self.ending.error = for_client(error)
        self._has_begun.set()
        self._events.put_nowait(None)
