"""Raised, lowered and struck text on a PDF page, which only its size and position show."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from reactgraph.files.marks import Look, Run, marked

_LONGEST_SCRIPT = 12
_THICKEST_RULE = 2.5

Matrix = Sequence[float]


class _Piece(NamedTuple):
    text: str
    x: float
    y: float
    size: float


def page_text(page: Any) -> str:
    """The text of a pypdf page, with `marked` runs."""
    seen = _Page()
    plain: str = page.extract_text(visitor_text=seen.text, visitor_operand_before=seen.drawing)
    # pypdf reports the text of an embedded form twice.
    is_whole = "".join(piece.text for piece in seen.pieces) == plain
    return marked(seen.runs()) if is_whole else plain


class _Page:
    def __init__(self) -> None:
        self.pieces: list[_Piece] = []
        # The height and the right end of each horizontal line, by its left end.
        self._rules: dict[int, list[tuple[float, float]]] = defaultdict(list)
        self._pen = (0.0, 0.0)

    def text(self, text: str, page: Matrix, line: Matrix, font: Any, size: float) -> None:
        if text:
            height = abs(float(size or 0) * line[3] * page[3])
            self.pieces.append(_Piece(text, *_on_page(line[4], line[5], page), height))

    def drawing(self, operator: bytes, operands: list[Any], page: Matrix, line: Matrix) -> None:
        if operator not in (b"m", b"l", b"re") or len(operands) != (4 if operator == b"re" else 2):
            return
        if not all(isinstance(each, int | float) for each in operands):
            return
        start, self._pen = self._pen, _on_page(operands[0], operands[1], page)
        if operator == b"re":
            start = _on_page(operands[0] + operands[2], operands[1] + operands[3], page)
        (left, y), (right, other_y) = sorted((start, self._pen))
        if operator != b"m" and abs(y - other_y) < _THICKEST_RULE:
            self._rules[round(left)].append(((y + other_y) / 2, right))

    def runs(self) -> Iterator[Run]:
        base = _Piece("", 0, 0, 0)
        for at, piece in enumerate(self.pieces):
            look = _script(piece, base)
            if not look:
                has_left_line = abs(piece.y - base.y) > 0.3 * piece.size
                if has_left_line and base.text[-1:].isdigit() and piece.text[0].isdigit():
                    yield " ", ""  # as before a fraction
                look = "struck" if self._is_struck(piece, self.pieces[at + 1 : at + 2]) else ""
                base = piece
            yield piece.text, look

    def _is_struck(self, piece: _Piece, following: list[_Piece]) -> bool:
        """Whether a line runs through the piece, from its start to its end."""
        words = piece.text.strip()
        ends = [each.x for each in following if each.y == piece.y and each.x > piece.x]
        return "\n" not in words and any(
            0.18 < (y - piece.y) / piece.size < 0.45
            and 0.35 < (right - piece.x) / piece.size / len(words) < 1.1
            and all(right < end + 1 for end in ends)
            for left in range(round(piece.x) - 1, round(piece.x) + 2)
            for y, right in self._rules.get(left, ())[-200:]
            if words and piece.size
        )


def _on_page(x: float, y: float, page: Matrix) -> tuple[float, float]:
    return x * page[0] + y * page[2] + page[4], x * page[1] + y * page[3] + page[5]


def _script(piece: _Piece, base: _Piece) -> Look:
    touches = base.text[-1:].strip() and piece.text[0].strip() and piece.x > base.x
    if not touches or len(piece.text) > _LONGEST_SCRIPT or not 0 < piece.size < 0.85 * base.size:
        return ""
    rise = (piece.y - base.y) / base.size
    return "raised" if 0.15 < rise < 0.7 else "lowered" if -0.4 < rise < -0.05 else ""
