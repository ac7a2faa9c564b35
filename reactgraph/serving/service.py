"""What the faces share: each person's agent, and the queue for runs."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from functools import lru_cache, partial
from typing import Any
from uuid import uuid4

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from starlette.requests import Request

from reactgraph.serving.errors import ServiceError
from reactgraph.serving.runs import Run
from reactgraph.serving.threads import Graph, Replies, Thread
from reactgraph.trace import Thoughts
from reactgraph.trace.events import check_thoughts

MOST_WAITING = 16
_CACHED_AGENTS = 256


class Service:
    def __init__(
        self,
        agent: Graph | Callable[[str], Graph],
        *,
        name: str,
        description: str,
        thoughts: Thoughts,
        runs_at_once: int | None,
    ) -> None:
        check_thoughts(thoughts)
        if runs_at_once is not None and runs_at_once < 1:
            raise ValueError(f"runs_at_once must be at least 1, not {runs_at_once}.")
        self.name, self.description, self.thoughts = name, description, thoughts
        self._memory = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
        build: Any = agent
        self._shared = None if callable(agent) else self._prepared(agent)
        self._own = lru_cache(_CACHED_AGENTS)(lambda user: self._prepared(build(user)))
        self._places = asyncio.Semaphore(runs_at_once) if runs_at_once else None
        self._waiting = 0

    def _prepared(self, agent: Any) -> tuple[Graph, bool]:
        if not agent.checkpointer:
            store = self._memory["store"] if agent.store is None else agent.store
            agent = agent.copy({**self._memory, "store": store})
        if agent.store is None:
            raise ValueError("Give the agent a store too, which lists each person's threads.")
        return agent, _drafts_stand(agent)

    async def _for(self, user: str) -> tuple[Graph, bool]:
        return self._shared or await asyncio.to_thread(partial(self._own, user))

    async def agent(self, user: str) -> Graph:
        return (await self._for(user))[0]

    async def thread(self, user: str, thread_id: str | None = None) -> Thread:
        return Thread(await self.agent(user), user, uuid4().hex if thread_id is None else thread_id)

    async def start(
        self,
        thread: Thread,
        messages: Sequence[BaseMessage] = (),
        replies: Replies | None = None,
        *,
        request: Request | None,
    ) -> Run:
        """A run that holds its thread. It stops when the client of `request` leaves."""
        drafts_stand = (await self._for(thread.user))[1]
        run = Run(
            thread, messages, replies or {}, thoughts=self.thoughts, drafts_stand=drafts_stand
        )
        place = self._place(self._places) if self._places else nullcontext()
        await run.start(place, None if request is None else _departure(request))
        return run

    @asynccontextmanager
    async def _place(self, places: asyncio.Semaphore) -> AsyncIterator[None]:
        if self._waiting >= MOST_WAITING:
            raise ServiceError(429, "queue_full", "Too many questions are waiting. Try again soon.")
        self._waiting += 1
        try:
            await places.acquire()
        finally:
            self._waiting -= 1
        try:
            yield
        finally:
            places.release()


async def _departure(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _drafts_stand(agent: Any) -> bool:
    """Whether answer text can go, as it is written, to a client that cannot take words back.

    A native reply's text is a thought if a tool call follows it, and a judge, a vote or a
    middleware may yet replace an answer.
    """
    settings = agent.settings
    strategy = getattr(settings.strategy, "name", settings.strategy)
    if settings.reflexion or settings.middleware or strategy not in ("react", "direct", "cot"):
        return False
    has_tools = strategy == "react" and settings.tools
    return not has_tools or agent.describe()["protocol"] in ("text", "json")
