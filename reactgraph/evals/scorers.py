"""Scorers take an answer and its example, and give True, False or a number from 0 to 1."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from operator import eq

from reactgraph.evals.dataset import Example
from reactgraph.evals.reading import comparable, numbers
from reactgraph.evaluators import PythonTests
from reactgraph.graphs.reflexion import Attempt

Scorer = Callable[[str, Example], bool | float]
Scorers = str | Scorer | Iterable[str | Scorer] | Mapping[str, str | Scorer]

_NO_PARTIAL_CREDIT = (["yes"], ["no"], ["noanswer"])
_CONCLUSION = re.compile(r"answer(?: is|:)|答案[是为為:：]|答えは|####|\\boxed", re.IGNORECASE)
_TOLERANCE = Decimal("1e-9")


def exact_match(answer: str, example: Example) -> bool:
    """Equal apart from case, punctuation, articles and spacing. Numbers keep their marks."""
    return any(eq(*comparable(answer, each)) for each in example.answers)


def f1(answer: str, example: Example) -> float:
    """F1 over words, as in HotpotQA. "yes" and "no" get no partial credit."""
    return max(_word_f1(*comparable(answer, each)) for each in example.answers)


def numeric(answer: str, example: Example) -> bool:
    """The first number after "answer is" or "answer:", else the last, is the expected one."""
    *reasoning, conclusion = _CONCLUSION.split(answer)
    stated = (numbers(conclusion)[:1] if reasoning else []) or numbers(answer)[-1:]
    return any(
        number is not None and abs(number - expected) <= _TOLERANCE * abs(expected)
        for expected in _expected_numbers(example)
        for number in stated
    )


def python_tests(answer: str, example: Example) -> bool:
    """The code in the answer passes the row's `tests`, in the sandbox."""
    return _tests(example)(Attempt(example.question, answer)).passed


BUILT_IN: dict[str, Scorer] = {
    "exact": exact_match,
    "f1": f1,
    "numeric": numeric,
    "tests": python_tests,
}
# These need only the two texts, and cost nothing to run again.
TEXT_SCORERS = (exact_match, f1, numeric)


def name_scorers(scorers: Scorers) -> dict[str, Scorer]:
    """Each scorer as a function, under the name that reports show."""
    if isinstance(scorers, Mapping):
        named = {str(name): _function(scorer) for name, scorer in scorers.items()}
    else:
        listed = [scorers] if isinstance(scorers, str) or callable(scorers) else scorers
        known = {function: name for name, function in BUILT_IN.items()}
        named = {}
        for function in map(_function, listed):
            name = getattr(function, "__name__", type(function).__name__)
            name = known[function] if function in BUILT_IN.values() else name
            if named.setdefault(name, function) is not function:
                raise ValueError(f"Two scorers are named {name!r}. Name them in a dict.")
    if not named:
        raise ValueError("Give at least one scorer.")
    return named


def check_examples(examples: Iterable[Example], scorers: Iterable[Scorer]) -> None:
    """Raise for the first row that a built-in scorer could not judge."""
    scorers = list(scorers)
    needs_answer = any(scorer in scorers for scorer in TEXT_SCORERS)
    for example in examples:
        if example.judges_only_calls:
            continue
        if needs_answer and not example.answers:
            hint = " It has tests: use the scorer 'tests'." if example.tests else ""
            raise example.problem(f"there is no 'answer' to compare with, or it is empty.{hint}")
        if numeric in scorers:
            _expected_numbers(example)
        if python_tests in scorers:
            _tests(example)


def _function(scorer: str | Scorer) -> Scorer:
    if callable(scorer):
        return scorer
    if (name := str(scorer).strip().lower()) not in BUILT_IN:
        raise ValueError(f"There is no scorer {scorer!r}. Choose from {', '.join(BUILT_IN)}.")
    return BUILT_IN[name]


def _word_f1(given: list[str], wanted: list[str]) -> float:
    if given != wanted and (given in _NO_PARTIAL_CREDIT or wanted in _NO_PARTIAL_CREDIT):
        return 0.0
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted)) if shared else 0.0


def _expected_numbers(example: Example) -> list[Decimal]:
    expected = []
    for answer in example.answers:
        text = answer.rpartition("####")[2].strip()  # GSM8K puts its working before the mark.
        found = numbers(text)
        # Brackets and a trailing minus are how accounts write a negative, and 3,5 may be a list.
        is_doubtful = re.search(r"^\(|\d-$|^0,|^\W?,|\d,(\d\d?(?![\d,])|\d{4})", text)
        if len(found) != 1 or found[0] is None or is_doubtful:
            raise example.problem(f"{text[:60]!r} is not one number. Write it like -1234.5.")
        expected.append(found[0])
    return expected


def _tests(example: Example) -> PythonTests:
    tests = example.tests or example.answer
    if (name := example.fields.get("entry_point")) and re.search(r"^def check\(", tests, re.M):
        tests += f"\ncheck({name})"  # HumanEval names the function beside its tests.
    try:
        return PythonTests(tests)
    except ValueError as error:
        raise example.problem(str(error)) from None
