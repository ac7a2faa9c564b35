"""Turn right traces into a few worked examples, short and unlike each other."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from reactgraph.evals.judging import attempt_from
from reactgraph.evals.log import Result
from reactgraph.evals.reading import words
from reactgraph.graphs.messages import estimate_text
from reactgraph.prompts.learned import Learned, WorkedCall, WorkedExample, WorkedTurn
from reactgraph.redaction import MARK

MOST_EXAMPLES, MOST_TOKENS = 6, 1200
_RESULT_CHARS, _THOUGHT_CHARS = 500, 300
_PIECE = re.compile(r"[^\n]{1,160}(?:\s|$)|[^\n]{1,160}")


def pick_examples(
    right: Sequence[Result],
    hard: Collection[str],
    tools: Collection[str],
    redact: Callable[[str], str],
) -> tuple[WorkedExample, ...]:
    """A new sequence of tools comes first; then a row that went wrong at first; then the short."""
    pool: list[tuple[bool, int, WorkedExample]] = []
    for result in right:
        if example := _worked(result, tools):
            text = Learned(examples=(example,)).to_text().removeprefix(Learned().to_text())
            if MARK not in redact(text):
                pool.append((result.id not in hard, estimate_text(text), example))
    picked: list[WorkedExample] = []
    shown: Counter[tuple[str, ...]] = Counter()
    room = MOST_TOKENS
    while len(picked) < MOST_EXAMPLES and (pool := [each for each in pool if each[1] <= room]):
        best = min(pool, key=lambda each: (shown[_shape(each[2])], each[0], each[1]))
        _, tokens, example = best
        pool = [each for each in pool if each[2] != example]
        picked.append(example)
        shown[_shape(example)] += 1
        room -= tokens
    return tuple(picked)


def _shape(example: WorkedExample) -> tuple[str, ...]:
    return tuple(call.name for turn in example for call in turn.calls)


def _worked(result: Result, tools: Collection[str]) -> WorkedExample:
    """Nothing, if the trace cannot be shown as it ran."""
    is_sound = all(
        t.stop_reason == "answered" and (t.answer or "").strip() for t in result.each_turn
    )
    example = tuple(map(_turn, result.each_turn)) if is_sound and not result.history else ()
    return example if all(name in tools for name in _shape(example)) else ()


def _turn(turn: Result) -> WorkedTurn:
    """Without the calls that failed on the way. The answer may be about the last, so it stays."""
    steps, answer = attempt_from(turn).steps, turn.answer or ""
    results = [step for step in steps if step["type"] == "observation"]
    kept = {
        (step["iteration"], step["id"]): step["text"]
        for step in results
        if not step.get("reused")
        and (step["status"] == "ok" or (step is results[-1] and step["status"] == "error"))
    }
    actions = [step for step in steps if step["type"] == "action"]
    calls, thought = [], ""
    for step in steps:
        if step["type"] == "thought" and not step.get("built_in"):
            thought = step["text"] if len(step["text"]) <= _THOUGHT_CHARS else ""
        elif step["type"] == "action":
            if (text := kept.get((step["iteration"], step["id"]))) is not None:
                later = [each["args"] for each in actions if each["iteration"] > step["iteration"]]
                result = _shortened(text, f"{answer} {later}")
                calls.append(WorkedCall(thought, step["name"], step["args"], result))
            thought = ""
    return WorkedTurn(turn.question, tuple(calls), thought, answer)


def _shortened(text: str, used_in: str) -> str:
    """Keep what was used, or the example would teach to answer from nothing."""
    if len(text) <= _RESULT_CHARS:
        return text
    pieces, used = [piece.strip() for piece in _PIECE.findall(text)], set(words(used_in))
    shared = [used.intersection(words(piece)) for piece in pieces]
    counts = Counter(word for each in shared for word in each)
    kept, room = set(), _RESULT_CHARS
    for at in sorted(range(len(pieces)), key=lambda at: -sum(1 / counts[w] for w in shared[at])):
        if (room := room - len(pieces[at]) - 1) < 0:
            break
        kept.add(at)
    shown = (
        piece if at in kept else "…"
        for at, piece in enumerate(pieces)
        if at in kept or at - 1 in kept or at == 0
    )
    return "\n".join(shown)
