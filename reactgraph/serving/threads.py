"""One person's threads. A client's id names a thread among that person's own, and no other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, Interrupt, StateSnapshot

from reactgraph.serving.errors import ServiceError, invalid, no_thread
from reactgraph.serving.messages import FROM_CLIENT
from reactgraph.serving.pauses import calls_in
from reactgraph.trace.rows import first_line, plain_text

Graph = CompiledStateGraph[Any, Any, Any, Any]
# By the id of a pause, what makes the value that resumes it, or None to cancel it. A ValueError
# from there is for the client.
Replies = Mapping[str, Callable[[Interrupt], Any] | None]

LISTING = ("reactgraph", "served")
LISTING_FORMAT = 1
# The input for a thread that has already done what was asked.
DONE = object()

_LONGEST_ID = 128
_PAGE = 1000


@dataclass(frozen=True)
class Thread:
    agent: Graph
    user: str
    id: str
    is_listed: bool = True

    def __post_init__(self) -> None:
        if not (self.id.strip() and self.id.isprintable() and len(self.id) <= _LONGEST_ID):
            raise invalid(f"A thread's id is 1 to {_LONGEST_ID} printable characters.")

    @property
    def key(self) -> str:
        return f"{quote(self.user, safe='@')}/{self.id}"

    @property
    def config(self) -> RunnableConfig:
        return {"configurable": {"thread_id": self.key, "user_id": self.user}}

    async def state(self) -> StateSnapshot:
        return await self.agent.aget_state(self.config)

    async def saved_state(self) -> StateSnapshot:
        if not (state := await self.state()).values.get("messages"):
            raise no_thread()
        return state

    async def add_to_list(self, log: Sequence[BaseMessage]) -> None:
        question = next((each.text for each in log if each.type == "human"), "")
        title = plain_text(first_line(question, 80))
        entry = {"format": LISTING_FORMAT, "user": self.user, "title": title}
        assert self.agent.store is not None
        await self.agent.store.aput(LISTING, self.key, entry, index=False)


async def list_threads(agent: Graph, user: str) -> list[dict[str, str]]:
    """The most recently used first."""
    assert agent.store is not None
    items: list[Any] = []
    while len(items) % _PAGE == 0 and (
        found := await agent.store.asearch(
            LISTING, filter={"user": user}, limit=_PAGE, offset=len(items)
        )
    ):
        items += found
    items.sort(key=lambda item: item.updated_at, reverse=True)
    return [{"id": item.key.partition("/")[2], "title": item.value["title"]} for item in items]


def input_for(state: StateSnapshot, messages: Sequence[BaseMessage], replies: Replies) -> Any:
    """What to run. A question that the thread already has is finished, and never asked again."""
    log = state.values.get("messages", [])
    known = {each.id for each in log}
    # Once there is a thread, it knows what the agent said better than the client does.
    new = [m for m in messages if m.id not in known and not (log and m.type == "ai")]
    has_question = any(each.type == "human" for each in new)
    if replies:
        waiting = {pause.id: pause for pause in state.interrupts}
        if not replies.keys() <= waiting.keys():
            raise ServiceError(409, "unknown_pause", "This thread has no such interrupt waiting.")
        if not has_question:
            return Command(resume={key: _value(waiting[key], replies[key]) for key in replies})
        if any(replies.values()):
            raise invalid("Send a new message or a reply to an interrupt, not both.")
    if has_question:
        if new[-1].type == "ai":
            raise invalid("The last message must be the user's.")
        if not new[-1].content or str(new[-1].content).isspace():
            raise invalid("The last message is empty.")
        return new
    if not log:
        raise no_thread()
    if _last_question(messages) not in (None, _last_question(log)):
        raise ServiceError(409, "thread_moved_on", "This thread has gone past that message.")
    return DONE if state.interrupts or state.values.get("stop_reason") else None


def _value(pause: Interrupt, read: Callable[[Interrupt], Any] | None) -> Any:
    if read is None and not calls_in(pause):
        raise invalid("A tool's question needs a reply. To drop it, send a new message.")
    try:
        return read(pause) if read else False
    except ValueError as error:
        raise invalid(str(error)) from error


def _last_question(log: Sequence[BaseMessage]) -> str | None:
    asked = (m.id for m in reversed(log) if m.type == "human" and str(m.id).startswith(FROM_CLIENT))
    return next(asked, None)
