"""Choose the columns that hold the question and the right answer."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any

logger = logging.getLogger(__name__)

QUESTION = ("question", "questions", "user_input", "prompt", "input", "query", "instruction")
TESTS = ("tests", "test_list", "test")
ID = ("id", "task_id")
MUST_CALL = ("must_call", "expected_calls", "expected_tools", "expected_tool_calls")
MUST_NOT_CALL = ("must_not_call", "forbidden_calls", "forbidden_tools")
HISTORY = ("history", "chat_history", "conversation_history")
TURNS = "turns"
CONVERSATION = ("conversation", "conversation_id")
# For telling a header from a title.
KNOWN = {
    spelling
    for name in (
        *QUESTION,
        *TESTS,
        *ID,
        *MUST_CALL,
        *MUST_NOT_CALL,
        TURNS,
        *("answer", "answers", "output", "expected", "expected_answer", "expected_output"),
        *("ground_truth", "target", "reference"),
    )
    for spelling in (name, name.replace("_", " "))
}

_ANSWER = "(answer|output|response|result|value)s?"
_TRUTH = "(groundtruths?|gt|gold|golden|expected|ideal)"
# Matched against a name's letters. The first can only mean the right answer. The second may be a
# citation or the answer, and the others may hold what an earlier system said.
_ANSWER_NAMES = (
    f"{_TRUTH}({_ANSWER})?|(correct|right|true|reference|target){_ANSWER}|answer{_TRUTH}",
    "targets?|references?",
    "answers?",
    "output",
)

Rows = Sequence[Mapping[str, Any]]


def column_name(heading: object) -> str:
    return "_".join(str(heading).lower().split())


def question_columns(rows: Rows, chosen: str | None, source: str) -> list[str]:
    """The columns to read. There are several only if no row has two of them."""
    if chosen is not None:
        return _named(rows, chosen, source)
    present = _present(rows)
    # In Alpaca's layout, `input` is only the material that `instruction` speaks of.
    ranks = {name: "input" if name == "instruction" else name for name in QUESTION}
    found = {name: QUESTION.index(ranks[name]) for name in QUESTION if name in present}
    return _choose(rows, found, "question", source, doubtful=())


def answer_columns(rows: Rows, chosen: str | None, source: str) -> list[str]:
    if chosen is not None:
        return _named(rows, chosen, source)
    found = {
        name: rank
        for rank, pattern in enumerate(_ANSWER_NAMES)
        for name in _present(rows)
        if re.fullmatch(pattern, re.sub(r"[\W_]", "", name))
    }
    return _choose(rows, found, "answer", source, doubtful=[(1, 2)])


def _present(rows: Rows) -> dict[str, None]:
    return dict.fromkeys(name for row in rows for name in row)


def _named(rows: Rows, chosen: str, source: str) -> list[str]:
    if (name := column_name(chosen)) not in (present := _present(rows)):
        raise ValueError(f"{source} has no column {chosen!r} among: {', '.join(present)[:200]}.")
    return [name]


def _choose(
    rows: Rows,
    ranks: Mapping[str, int],
    role: str,
    source: str,
    doubtful: Sequence[tuple[int, int]],
) -> list[str]:
    """The best-ranked column wins, and the user is told. A tie or a doubtful pair is refused."""
    filled = [name for name in ranks if any(row.get(name) not in (None, "") for row in rows)]
    kept: list[str] = []
    for name in sorted(filled or ranks, key=ranks.__getitem__):
        rival = next((each for each in kept if _disagree(rows, each, name)), None)
        if rival is None:
            kept.append(name)
            continue
        how = f"--{role}-column NAME, or load_examples(..., {role}_column=NAME)"
        if ranks[rival] == ranks[name] or (ranks[rival], ranks[name]) in doubtful:
            raise ValueError(f"{source}: the {role} could be in {rival!r} or {name!r}. Say: {how}.")
        logger.warning(
            "%s: the %s is read from %r, not %r. To choose: %s.", source, role, rival, name, how
        )
    # An empty `ground_truth` does not make an earlier system's `answer` right.
    if unfilled := [name for name in ranks if name not in filled and ranks[name] == 0]:
        return unfilled if all(ranks[name] for name in kept) else kept
    return kept


def _disagree(rows: Rows, one: str, other: str) -> bool:
    return any(one in row and other in row and row[one] != row[other] for row in rows)
