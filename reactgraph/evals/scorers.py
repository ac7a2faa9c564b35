"""A scorer is a function of an answer and its example, or any evaluator of Reflexion's.

It gives True, False, a number from 0 to 1 or a `Verdict`.
"""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from operator import eq
from typing import Any

from reactgraph.evals.dataset import Example
from reactgraph.evals.judging import ModelJudge
from reactgraph.evals.reading import comparable, numbers
from reactgraph.evaluators import PythonTests
from reactgraph.evaluators.naming import SYNTAX, evaluator_named
from reactgraph.graphs.compiled.agent import Agent
from reactgraph.graphs.reflexion import Attempt, Evaluator, Judge, Verdict

Scorer = Callable[[str, Example], bool | float | Verdict] | Evaluator | ModelJudge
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
    """Each scorer under the name that reports show."""
    if isinstance(scorers, Mapping):
        named = {str(name): _scorer(scorer) for name, scorer in scorers.items()}
    else:
        is_one = isinstance(scorers, str) or not isinstance(scorers, Iterable)
        listed: Any = [scorers] if is_one else scorers
        named = {}
        for given in listed:
            scorer = _scorer(given)
            name = first = _name(given, scorer)
            while isinstance(scorer, Judge) and named.get(name, scorer) != scorer:
                name = f"{first}_{len([each for each in named if each.startswith(first)]) + 1}"
            if named.setdefault(name, scorer) != scorer:
                raise ValueError(f"Two scorers are named {name!r}. Name them in a dict.")
    if not named:
        raise ValueError("Give at least one scorer.")
    for name, scorer in named.items():
        if not (isinstance(scorer, Judge | ModelJudge) or takes(scorer, 2) or takes(scorer, 1)):
            raise TypeError(f"The scorer {name} must take (answer, example), or an Attempt.")
    return named


def takes(function: Any, arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except TypeError:
        return False
    return True


def with_judges(scorers: Mapping[str, Scorer], agents: Iterable[object]) -> dict[str, Scorer]:
    """A judge with no model of its own takes the first agent's, and judges every agent with it."""
    first = next((agent for agent in agents if isinstance(agent, Agent)), None)
    return {n: ModelJudge(s, first) if isinstance(s, Judge) else s for n, s in scorers.items()}


def check_examples(examples: Iterable[Example], scorers: Iterable[Scorer]) -> None:
    """Raise for the first row that a built-in scorer could not judge."""
    scorers = list(scorers)
    needs_answer = any(scorer in scorers for scorer in TEXT_SCORERS) or any(
        isinstance(scorer, Judge) and not scorer.rubric for scorer in scorers
    )
    for example in (turn for row in examples for turn in row.checked_turns):
        if example.judges_only_calls:
            continue
        if needs_answer and not example.answers:
            hint = " It has tests: use the scorer 'tests'." if example.tests else ""
            raise example.problem(f"there is no 'answer' to compare with, or it is empty.{hint}")
        if numeric in scorers:
            _expected_numbers(example)
        if python_tests in scorers:
            _tests(example)


def _scorer(given: str | Scorer) -> Scorer:
    if not isinstance(given, str):
        return given
    name = given.strip().lower()
    scorer = Judge("") if name == "judge" else BUILT_IN.get(name) or evaluator_named(given)
    if scorer is None:
        raise ValueError(
            f"There is no scorer {given!r}. Choose from {', '.join(BUILT_IN)}, judge, {SYNTAX}."
        )
    return scorer


def _name(given: str | Scorer, scorer: Scorer) -> str:
    if isinstance(given, str):
        return given.partition(":")[0].strip().lower()
    if isinstance(scorer, Judge):
        return "judge"
    built_in = (name for name, function in BUILT_IN.items() if function is scorer)
    return next(built_in, getattr(scorer, "__name__", type(scorer).__name__))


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
