"""Critiques that led to success, kept in a LangGraph store and recalled for similar questions."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote

from langchain_core.messages import BaseMessage
from langgraph.store.base import BaseStore, SearchItem

from reactgraph.graphs.compiled import bridge
from reactgraph.graphs.messages import note, stable_key
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.steps import clip

# Format 2 adds "thread", and "private" for a lesson that must not leave it.
LESSON_FORMAT = 2

_ROOT = ("reactgraph", "lessons")
_DEFAULT_USER = "default"
_PAGE = 1000
_RECALLED = 3
_LEAST_SIMILARITY = 0.3
_QUESTION_CHARS = 2000
_COMMON_WORD = re.compile(
    "a|an|and|are|as|at|be|by|can|do|does|for|from|how|i|in|is|it|many|me|much|my|of|on|or|please"
    "|that|the|this|to|was|what|when|where|which|who|why|with|you"
)


@dataclass(frozen=True)
class Lesson:
    id: str
    question: str
    text: str


class Lessons:
    """The lessons that `store` holds for one user. Those of unnamed callers list as "default"."""

    def __init__(self, store: BaseStore, user_id: str = _DEFAULT_USER) -> None:
        self._store = store
        self._namespace = _namespace(user_id)

    def list(self) -> list[Lesson]:
        items = bridge.run_sync(_search(self._store, self._namespace))
        return [_lesson(item) for item in _own(items, self._namespace)]

    def delete(self, lesson_id: str) -> None:
        if self._store.get(self._namespace, lesson_id) is None:
            raise KeyError(f"There is no lesson {lesson_id!r}.")
        self._store.delete(self._namespace, lesson_id)

    @staticmethod
    def delete_threads(store: BaseStore, thread_ids: Iterable[object]) -> None:
        """Delete every user's lessons from these threads. Call it when you delete the threads."""
        threads = set(map(str, thread_ids))
        for item in bridge.run_sync(_search(store, _ROOT)):
            if item.value.get("thread") in threads:
                store.delete(item.namespace, item.key)


def _namespace(user_id: object) -> tuple[str, ...]:
    # Stores forbid dots in a label, and ids are often mail addresses.
    return (*_ROOT, quote(str(user_id), safe="").replace(".", "%2E"))


async def _search(store: BaseStore, namespace: tuple[str, ...]) -> list[SearchItem]:
    items: list[SearchItem] = []
    while True:
        page: dict[str, Any] = {"limit": _PAGE, "offset": len(items)}
        found = await bridge.call(
            partial(store.search, namespace, **page), partial(store.asearch, namespace, **page)
        )
        items += found
        if len(found) < _PAGE:
            return items


def _own(items: Iterable[SearchItem], namespace: tuple[str, ...]) -> list[SearchItem]:
    # SQL stores match a namespace by prefix, which would give "ann" the lessons of "anna".
    own = (item for item in items if tuple(item.namespace) == namespace)
    return [item for item in own if item.value.get("format") in (1, LESSON_FORMAT)]


def _lesson(item: SearchItem) -> Lesson:
    return Lesson(item.key, item.value["question"], item.value["text"])


def user_of(runtime: Runtime) -> str | None:
    """The server's signed-in user, else `user_id` from the context or the configuration."""
    signed_in = getattr(getattr(runtime.graph.server_info, "user", None), "identity", None)
    context: Any = runtime.graph.context
    named = (
        context.get("user_id")
        if isinstance(context, Mapping)
        else getattr(context, "user_id", None)
    )
    ids = (signed_in, named, runtime.config["configurable"].get("user_id"))
    return next((str(each) for each in ids if each not in (None, "")), None)


def _thread(runtime: Runtime) -> str | None:
    thread_id = runtime.config["configurable"].get("thread_id")
    return None if thread_id is None else str(thread_id)


def _terms(text: str) -> set[str]:
    """Words, and pairs of characters where a script has no spaces."""
    text = text.casefold()
    pairs = re.findall(r"(?=([\u3040-\u9fff]{2}))", text)
    words = re.findall(r"[^\W\u3040-\u9fff]+", text)
    return {*pairs, *(word.removesuffix("s") for word in words if not _COMMON_WORD.fullmatch(word))}


async def recall(runtime: Runtime, user: str | None, question: str) -> list[BaseMessage]:
    """A note with the lessons that fit, if any. They cross threads only for a named user."""
    store, thread = runtime.graph.store, _thread(runtime)
    if store is None or (user is None and thread is None):
        return []
    namespace = _namespace(_DEFAULT_USER if user is None else user)
    lessons = [
        _lesson(item)
        for item in _own(await _search(store, namespace), namespace)
        if (user is not None and not item.value.get("private"))
        or (thread is not None and item.value.get("thread") == thread)
    ]
    asked = _terms(clip(question, _QUESTION_CHARS))
    similarity: dict[str, float] = {}
    for lesson in lessons:
        terms = _terms(lesson.question)
        share = len(asked & terms) / (len(asked | terms) or 1)
        if share >= _LEAST_SIMILARITY:
            similarity[lesson.text] = max(share, similarity.get(lesson.text, 0))
    texts = sorted(similarity, key=similarity.__getitem__, reverse=True)[:_RECALLED]
    for text in texts:
        runtime.record("lesson", text=text)
    listed = "\n".join(f"- {text}" for text in texts)
    return [note("lesson", runtime.fill("lessons", lessons=listed))] if texts else []


async def keep(runtime: Runtime, user: str | None, question: str, critique: str) -> None:
    if (store := runtime.graph.store) is None:
        return
    question, thread = clip(question, _QUESTION_CHARS), _thread(runtime)
    value = {"format": LESSON_FORMAT, "question": question, "text": critique, "thread": thread}
    namespace = _namespace(_DEFAULT_USER if user is None else user)
    key = stable_key(question, critique, thread)[:13]
    entry = (namespace, key, {**value, "private": user is None})
    await bridge.call(partial(store.put, *entry), partial(store.aput, *entry))
