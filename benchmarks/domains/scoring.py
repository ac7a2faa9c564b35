"""Decide whether a free-text answer states the expected number or name, and commits to it."""

import re

from benchmarks.domains.questions import Question

_NUMBER = re.compile(r"(?:(?<![\w)])-)?(?<![\w.])(?<![a-z]-)\d+(?:,\d{3})*(?:\.\d+)?")
_SPELLED = [
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
]
_RAW = re.compile(r"\{[^{}]*:[^{}]*\}|<tool_call>|\b(?:observation|action|action input)\s*:")
_GIVING_UP = re.compile(
    r"\b(?:cannot|can't|could not|couldn't|unable|do not know|don't know|not sure|agent stopped"
    r"|no information|not found|error)\b"
)
_UP = "more|most|higher|larger|bigger|greater|longer|heavier|deeper|newer|later|dearer|pricier"
_DOWN = "less|least|fewer|lower|smaller|shorter|lighter|shallower|older|earlier|cheaper|first"
_COMPARATIVE = re.compile(rf"\b(?:(?P<up>{_UP})|{_DOWN})\b")
_RIGHT, _WRONG = "\x01", "\x02"


def is_correct(answer: object, question: Question) -> bool:
    """Strict: hedges, lists of candidates, pasted tool output and apologies all fail."""
    text = _tidy("" if answer is None else str(answer))
    if _RAW.search(text) or _GIVING_UP.search(text) or _pastes_a_record(text, question):
        return False
    if question.versus:
        return _chooses(text, question, question.versus)
    if _NUMBER.fullmatch(question.answer):
        return _states_number(text, question)
    return _states_name(text, question)


def _tidy(text: str) -> str:
    return " ".join(re.sub(r"[*`$]", "", text).replace("’", "'").casefold().split())


def _pastes_a_record(text: str, question: Question) -> bool:
    """Repeating a result is an answer only where the result holds one fact."""
    return any(
        _tidy(seen).rstrip(".") in text for seen in question.observations if re.search("[,;]", seen)
    )


def _numbers(text: str) -> list[float]:
    for value, word in enumerate(_SPELLED, 2):
        text = re.sub(rf"\b{word}\b", str(value), text)
    return [float(number.replace(",", "")) for number in _NUMBER.findall(text)]


def _states_number(text: str, question: Question) -> bool:
    """The number must open or close the answer; beside it, only known facts may appear."""
    expected, given = float(question.answer), _numbers(_tidy(question.question))
    stated = [number for number in _numbers(text) if number == expected or number not in given]
    if not stated or re.search(r"\d (?:\w+ )?or \d|\bnot \d", text):
        return False
    known = {expected, *_numbers(_tidy(" ".join(question.observations)))}
    if stated[-1] == expected:
        return len(set(stated)) <= question.calls + 2
    return stated[0] == expected and set(stated) <= known and len(set(stated)) <= question.calls + 1


def _pattern(name: str) -> str:
    return rf"(?<!\w){re.escape(name.casefold())}(?!\w)"


def _states_name(text: str, question: Question) -> bool:
    asked = _tidy(question.question)
    rivals = [name for name in question.rivals if not re.search(_pattern(name), asked)]
    return (
        re.search(_pattern(question.answer), text) is not None
        and re.search(rf"(?:not|n't) (?:\w+ )?{_pattern(question.answer)}", text) is None
        and not any(re.search(_pattern(name), text) for name in rivals)
    )


def _chooses(text: str, question: Question, versus: str) -> bool:
    for choice, mark in ((question.answer, _RIGHT), (versus, _WRONG)):
        text = re.sub(
            f"{_pattern(choice)}|{_pattern(question.aliases.get(choice, choice))}", mark, text
        )
    name = f"[{_RIGHT}{_WRONG}]"
    # "Of A and B" chooses neither, and an aside hides whom a comparative is about.
    text = re.sub(rf"{name} (?:and|or) (?:\w+ )?{name}|\([^()]*\)", "", text)
    asked = _COMPARATIVE.search(_tidy(question.question))
    for sentence in reversed(re.split(r"[.!?](?: |$)", text)):
        said = _COMPARATIVE.search(sentence)
        if not (asked and said and re.search(name, sentence)):
            continue
        before, rest = sentence[: said.start()], sentence[said.end() :]
        if beaten := re.search(rf"\b(?:than|compared (?:to|with))\b[^,]*?({name})", rest):
            subject_is_right = beaten[1] == _WRONG
        elif named := re.match(rf"[^,{_RIGHT}{_WRONG}]*(?:\bis|:) (?:\w+ )?({name})", rest):
            subject_is_right = named[1] == _RIGHT
        else:
            subject_is_right = (re.findall(name, before)[-1:] or re.findall(name, rest))[
                0
            ] == _RIGHT
        agrees = bool(said["up"]) == bool(asked["up"])
        if re.search(r"(?:not|n't) (?:\w+ ){0,2}$", before):
            agrees = not agrees
        return subject_is_right == agrees
    if _WRONG in text:
        return re.search(rf"(?:^|\. |answer(?: is|:) )(?:\w+ )?{_RIGHT}(?:\.|$)", text) is not None
    return _RIGHT in text and re.search(r"\bnot\b|n't", text) is None
