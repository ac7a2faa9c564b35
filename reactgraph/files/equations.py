"""An equation of Office (OMML) or of the web (MathML) on one line."""

import re
from typing import Any

from reactgraph.files.marks import marked

MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"

_TERM = re.compile(r"[\w.]*|\([^()]*\)")
# The parts of each construct, in their order.
_SCRIPTED: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(("sSup", "msup", "mover", "limUpp"), ("", "raised")),
    **dict.fromkeys(("sSub", "msub", "munder", "limLow"), ("", "lowered")),
    **dict.fromkeys(("sSubSup", "msubsup", "munderover"), ("", "lowered", "raised")),
    **dict.fromkeys(("sPre", "nary"), ("lowered", "raised", "")),
}
_BETWEEN = {
    **dict.fromkeys(("m", "eqArr", "mtable", "oMathPara"), "; "),
    **dict.fromkeys(("mr", "mtr", "mfenced"), ", "),
    **dict.fromkeys(("func", "mmultiscripts"), " "),
}


def equation_text(element: Any) -> str:
    """Spaces around it keep its numbers from those of the sentence."""
    return f" {' '.join(_linear(element).split())} "


def _linear(element: Any) -> str:
    name = str(element.tag).rpartition("}")[2]
    if name.endswith("Pr") or name.startswith("annotation") or name == "del":
        return ""
    if not len(element):
        return element.text or ""
    parts = [_linear(child) for child in element if not str(child.tag).endswith("Pr")]
    if name in ("f", "mfrac"):
        return f" {'/'.join(map(_grouped, parts))} "
    if name in _SCRIPTED:
        runs = list(zip(map(str.strip, parts), _SCRIPTED[name], strict=False))
        if name == "nary":  # a sum or an integral, with its limits
            return f"{_setting(element, 'chr', '∫')}{marked(runs[:2])} {''.join(parts[2:])} "
        return marked((_script(text, look), look) for text, look in runs) + " "
    if name in ("rad", "mroot") and len(parts) == 2:
        degree, base = parts if name == "rad" else parts[::-1]
        return f" {marked([(degree, 'raised')])}√{_grouped(base)} "
    if name == "msqrt":
        return f"√{_grouped(''.join(parts))} "
    if name == "d":
        inner = _setting(element, "sepChr", "|").join(part.strip() for part in parts)
        return f"{_setting(element, 'begChr', '(')}{inner}{_setting(element, 'endChr', ')')}"
    return _BETWEEN.get(name, "").join(parts)


def _script(text: str, look: str) -> str:
    """Unlike the ending of 21st, letters in an exponent must not join their base."""
    if not look:
        return _grouped(text)
    return f"({text})" if text.isalpha() and len(text) > 1 else text


def _grouped(text: str) -> str:
    text = text.strip()
    return text if _TERM.fullmatch(text) else f"({text})"


def _setting(element: Any, name: str, default: str) -> str:
    found = element.find(f"*/{MATH}{name}")
    return default if found is None else str(found.get(f"{MATH}val", default))
