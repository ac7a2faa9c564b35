"""Critiques that led to success, kept in a LangGraph store and recalled for similar questions."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote

from langgraph.store.base import BaseStore, SearchItem

from reactgraph.graphs.messages import note
from reactgraph.graphs.runtime.effects import Flow, wait
from reactgraph.graphs.runtime.visit import Visit
from reactgraph.graphs.summaries import clip
from reactgraph.graphs.tool_calls.journal import stable_key

LESSON_FORMAT = 1

_DEFAULT_USER = "default"
_SEARCHED = 1000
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
    """The lessons that `store` holds for one user."""

    def __init__(self, store: BaseStore, user_id: str = _DEFAULT_USER) -> None:
        self._store = store
        self._namespace = _namespace(user_id)

    def list(self) -> list[Lesson]:
        items: list[SearchItem] = []
        while page := self._store.search(self._namespace, limit=_SEARCHED, offset=len(items)):
            items += page
        return _read(items, self._namespace)

    def delete(self, lesson_id: str) -> None:
        if self._store.get(self._namespace, lesson_id) is None:
            raise KeyError(f"There is no lesson {lesson_id!r}.")
        self._store.delete(self._namespace, lesson_id)


def _namespace(user_id: object) -> tuple[str, ...]:
    # Stores forbid dots in a label, and ids are often mail addresses.
    return ("reactgraph", "lessons", quote(str(user_id), safe="").replace(".", "%2E"))


def _read(items: Iterable[SearchItem], namespace: tuple[str, ...]) -> list[Lesson]:
    # SQL stores match a namespace by prefix, which would give "ann" the lessons of "anna".
    own = (item for item in items if tuple(item.namespace) == namespace)
    own = (item for item in own if item.value.get("format") == LESSON_FORMAT)
    return [Lesson(item.key, item.value["question"], item.value["text"]) for item in own]


def _user(visit: Visit) -> object:
    """The server's signed-in user, else `user_id` from the context or the configuration."""
    signed_in = getattr(getattr(visit.runtime.server_info, "user", None), "identity", None)
    context: Any = visit.runtime.context
    named = (
        context.get("user_id")
        if isinstance(context, Mapping)
        else getattr(context, "user_id", None)
    )
    ids = (signed_in, named, visit.config["configurable"].get("user_id"))
    return next((each for each in ids if each not in (None, "")), _DEFAULT_USER)


def _terms(text: str) -> set[str]:
    """Words, and pairs of characters where a script has no spaces."""
    text = text.casefold()
    pairs = re.findall(r"(?=([\u3040-\u9fff]{2}))", text)
    words = re.findall(r"[^\W\u3040-\u9fff]+", text)
    return {*pairs, *(word.removesuffix("s") for word in words if not _COMMON_WORD.fullmatch(word))}


def recall(visit: Visit) -> Flow[None]:
    store = visit.runtime.store
    if store is None or visit.setup.reflexion is None:
        return
    namespace = _namespace(_user(visit))
    # Saved with the turn, because LangGraph forgets the context when a run is resumed.
    visit.turn["lessons_in"] = list(namespace)
    items = yield from wait(
        partial(store.search, namespace, limit=_SEARCHED),
        partial(store.asearch, namespace, limit=_SEARCHED),
    )
    asked = _terms(clip(visit.question, _QUESTION_CHARS))

    def similarity(lesson: Lesson) -> float:
        terms = _terms(lesson.question)
        return len(asked & terms) / (len(asked | terms) or 1)

    ranked = sorted(_read(items, namespace), key=similarity, reverse=True)[:_RECALLED]
    texts = [lesson.text for lesson in ranked if similarity(lesson) >= _LEAST_SIMILARITY]
    for text in texts:
        visit.record("lesson", text=text)
    if texts:
        visit.log(note("lesson", visit.fill("lessons", lessons="\n".join(f"- {t}" for t in texts))))


def keep(visit: Visit, critique: str) -> Flow[None]:
    store = visit.runtime.store
    if store is None or "lessons_in" not in visit.turn:
        return
    question = clip(visit.question, _QUESTION_CHARS)
    value = {"format": LESSON_FORMAT, "question": question, "text": critique}
    entry = (tuple(visit.turn["lessons_in"]), stable_key(question, critique)[:13], value)
    yield from wait(partial(store.put, *entry), partial(store.aput, *entry))
