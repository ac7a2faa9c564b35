"""Raised, lowered and struck text as plain text, in which 10⁴ does not become 104."""

import re
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import Literal

Look = Literal["", "raised", "lowered", "struck", "hidden"]
Run = tuple[str, Look]

_SCRIPTS = {
    "raised": ("^", dict(zip("0123456789+-−–=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ", strict=True))),
    "lowered": ("_", dict(zip("0123456789+-−–=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎", strict=True))),
}
_ESCAPE = re.compile(r"_x(00[0-9A-Fa-f]{2})_")
_SMALL_DIGIT = re.compile(r"(?<=\d)[⁰¹²³⁴-⁹₀-₉]")


def marked(runs: Iterable[Run]) -> str:
    """Join runs, as in `10⁴ m², was ~~40~~ 55`."""
    groups = groupby((run for run in runs if run[0]), itemgetter(1))
    pieces: list[str] = []
    is_closed = False
    for look, group in groups:
        piece = _written("".join(text for text, _ in group), look)
        if is_closed and piece[0].isalnum():
            pieces.append(" ")
        pieces.append(piece)
        is_closed = bool(look) and (piece.endswith("~") or piece[-1].isdecimal())
    return "".join(pieces)


def _written(text: str, look: Look) -> str:
    if not look or not (core := text.strip()):
        return text
    if look == "struck":
        written = f"~~{core}~~"
    elif look == "hidden":
        written = f" (hidden: {core}) "
    else:
        sign, small = _SCRIPTS[look]
        if all(letter in small for letter in core):
            written = "".join(small[letter] for letter in core)
        elif not any(map(str.isalnum, core)) or (core.isalpha() and len(core) > 1):
            written = core  # as in 21st and Acme®
        else:
            written = f"{sign}{core}" if len(core) == 1 else f"{sign}({core})"
    return text.replace(core, written, 1)


def with_small_digits_apart(text: str) -> str:
    """For use before NFKC, which would make 104 of 10⁴."""
    return _SMALL_DIGIT.sub(r" \g<0>", text)


def unescaped(text: str) -> str:
    """Excel and PowerPoint write a carriage return as _x000D_, and its underscore as _x005F_."""
    if "_x" not in text:
        return text
    plain = _ESCAPE.sub(lambda found: chr(int(found[1], 16)).replace("\0", ""), text)
    return plain.replace("\r\n", "\n").replace("\r", "\n")
