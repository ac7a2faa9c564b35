"""Read text and records from files as people, Windows and spreadsheets save them."""

import codecs
import csv
import io
import json
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

logger = logging.getLogger(__name__)

TABLE_SUFFIXES = (".csv", ".tsv")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")

# UTF-32 comes first: its little-endian mark begins with that of UTF-16.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_CODE_PAGES = [f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949, 950)] + ["gb18030"]
# Detectors misjudge a few accents in Western text, the commonest case, so Windows-1252 is
# assumed unless the bytes look like something else.
_NOT_WESTERN = re.compile(
    rb"""[\x81\x8d\x8f\x90\x9d]                          # unused in Windows-1252
    | [^\x00-\x7f\x85\x96\x97\xa0]{4}                    # a word in another script
    | [\xa4-\xa8][@-~][\x80-\xff]                        # Big5
    | [a-z\xc0-\xff][\xa3\xa5\xb3\xb9\xbe\xbf\xec\xfd][a-z]  # Polish, Czech or Turkish
    """,
    re.VERBOSE,
)
_ENOUGH_TO_GUESS = 100
_SEPARATORS = "\t;,|"
_SAMPLE_ROWS = 50
_FENCED = re.compile(r"(\s*)```\w* *(\n.*)```", re.DOTALL)
_JSON_GAP = re.compile(r"[\s,\ufeff]*")


class TextFileError(ValueError):
    """A file cannot be read. The message gives the cause, and the line where there is one."""


class Record(NamedTuple):
    """A table row or JSON object. Field names are in lower case."""

    line: int
    fields: dict[str, Any]


def decode(data: bytes, *, name: str = "") -> str:
    """Decode UTF-8, UTF-16, UTF-32 or a Windows code page, with every line ending as `\\n`.

    With a `name`, a code page guessed from little evidence is logged as a warning.
    """
    encoding = _encoding(data, name)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        raise TextFileError(f"not valid {encoding} text; save it as UTF-8") from None
    if "\0" in text:
        raise TextFileError("not text, since it holds NUL bytes; save it as UTF-8")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """Return the decoded text of a file. Errors name the file."""
    try:
        return decode(path.read_bytes(), name=str(path))
    except OSError as error:
        raise TextFileError(f"{path}: {error.strerror}") from None
    except TextFileError as error:
        raise TextFileError(f"{path}: {error}") from None


def read_records(path: Path, *, columns: Collection[str] = ()) -> list[Record]:
    """Read CSV, TSV, JSON Lines or JSON. Errors name the file and the line.

    `columns` are lower-case names the caller expects. They help to tell a header from a title.
    """
    text = read_text(path)
    if fenced := _FENCED.fullmatch(text.rstrip()):  # As pasted from a chat.
        text = fenced[1] + fenced[2]
    suffix = path.suffix.lower()
    is_json = suffix in JSON_SUFFIXES or (
        suffix not in TABLE_SUFFIXES and text.lstrip().startswith(("{", "["))
    )
    try:
        return list(_json_records(text, columns) if is_json else _table_records(text, columns))
    except TextFileError as error:
        raise TextFileError(f"{path}, {error}") from None


def _encoding(data: bytes, name: str) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    even_zeros, odd_zeros = data[0:4000:2].count(0), data[1:4000:2].count(0)
    if max(even_zeros, odd_zeros) > max(min(len(data), 4000) / 8, 4 * min(even_zeros, odd_zeros)):
        return "utf-16-le" if odd_zeros > even_zeros else "utf-16-be"
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        return _code_page(data, name)
    return "utf-8"


def _code_page(data: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # Only lines with special characters tell code pages apart.
    sample = b"\n".join(islice((line for line in data.splitlines() if not line.isascii()), 500))
    if not _NOT_WESTERN.search(sample):
        return "cp1252"
    match = from_bytes(sample, cp_isolation=_CODE_PAGES).best()
    if match is None:
        raise TextFileError("not text in a known encoding; save it as UTF-8")
    if name and sum(byte > 0x7F for byte in sample) < _ENOUGH_TO_GUESS:
        logger.warning(
            "%s: guessed %s; if it reads wrongly, save it as UTF-8", name, match.encoding
        )
    return match.encoding


def _field_name(name: str) -> str:
    return " ".join(name.split()).lower()


def _json_records(text: str, columns: Collection[str]) -> Iterator[Record]:
    try:
        values = list(_json_values(text, 0))
        if len(values) == 1:
            start, value = values[0]
            if isinstance(value, list):
                values = list(_json_values(text, start + 1, closer="]"))
            elif key := _wrapped_list(value, columns):
                values = _json_list_under(key, text, start)
    except json.JSONDecodeError as error:
        raise TextFileError(f"line {error.lineno}: not valid JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise TextFileError("line 1: the JSON is nested too deeply or has a huge number") from None
    line, counted = 1, 0
    for start, value in values:
        line, counted = line + text.count("\n", counted, start), start
        if not isinstance(value, dict):
            raise TextFileError(f'line {line}: expected an object such as {{"name": "value"}}')
        fields = {_field_name(name): field for name, field in value.items()}
        if len(fields) < len(value):
            raise TextFileError(f"line {line}: two field names differ only in case; rename one")
        yield Record(line, fields)


def _json_values(text: str, position: int, closer: str = "") -> Iterator[tuple[int, Any]]:
    """Yield each value and its offset, up to `closer`. An object's keys count as values."""
    decoder = json.JSONDecoder()
    while True:
        gap = _JSON_GAP.match(text, position)
        start = gap.end() if gap else position
        if text[start : start + 1] == closer:
            return
        if closer == "}" and text[start] == ":":
            position = start + 1
            continue
        value, position = decoder.raw_decode(text, start)
        yield start, value


def _wrapped_list(value: object, columns: Collection[str]) -> str | None:
    """Return the key of the records in a file such as {"version": 1, "data": [{...}]}."""
    if not isinstance(value, dict) or any(_field_name(name) in columns for name in value):
        return None
    keys = [
        key
        for key, items in value.items()
        if isinstance(items, list) and items and all(isinstance(item, dict) for item in items)
    ]
    return keys[0] if len(keys) == 1 else None


def _json_list_under(key: str, text: str, start: int) -> list[tuple[int, Any]]:
    members = list(_json_values(text, start + 1, closer="}"))
    offsets = {name: at for (_, name), (at, _) in zip(members[::2], members[1::2], strict=True)}
    return list(_json_values(text, offsets[key] + 1, closer="]"))


def _table_records(text: str, columns: Collection[str]) -> Iterator[Record]:
    if declared := re.match(r'"?sep=(.)"?[^\w\n]*\n', text, re.IGNORECASE):
        text, separator = "\n" + text[declared.end() :], declared[1]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(text, candidate, columns))
    rows = list(_rows(text, separator))
    if not rows:
        return
    start = _header_index([cells for _, cells in rows[:_SAMPLE_ROWS]], columns)
    header = rows[start][1]
    names: list[str] = []
    for number, cell in enumerate(header, 1):
        name = _field_name(cell) or f"column {number}"
        if name in names and name in columns:
            raise TextFileError(f"line {rows[start][0]}: two columns are named {name!r}")
        names.append(f"{name} {number}" if name in names else name)
    for line, cells in rows[start + 1 :]:
        if any(cells[len(names) :]):
            raise TextFileError(
                f"line {line}: {len(cells)} cells under a header of {len(names)}; "
                f"put quotes around a cell that contains {separator!r}"
            )
        if cells != header:  # Joined exports repeat their header.
            yield Record(line, dict(zip_longest(names, cells[: len(names)], fillvalue="")))


def _rows(text: str, separator: str, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not empty, with the line on which it starts."""
    # The limit is process-wide, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(
        io.StringIO(re.sub(r'" +$', '"', text, flags=re.MULTILINE)),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
    )
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise TextFileError(
            f'line {line}: a quoted cell is not closed properly; write "" for a quote inside one'
        ) from None


def _fit(text: str, separator: str, columns: Collection[str]) -> tuple[int, int, int, bool]:
    """Score a separator: expected names found, then rows of one width, then that width."""
    rows = [cells for _, cells in islice(_rows(text, separator, strict=False), _SAMPLE_ROWS)]
    named = max((sum(_field_name(cell) in columns for cell in row) for row in rows), default=0)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    # With one column nothing is split, and a separator that the text lacks does no harm.
    if count < len(rows) / 2 and separator in text:
        count = -1
    return named, count, width, separator == "\t"


def _header_index(rows: list[list[str]], columns: Collection[str]) -> int:
    """Skip titles and notes, which fill fewer cells than the table below them."""
    named = [sum(_field_name(cell) in columns for cell in row) for row in rows]
    if any(named):
        return named.index(max(named))
    # Up to the last filled cell, since a header may leave its first cells unnamed.
    widths = [max(index for index, cell in enumerate(row, 1) if cell) for row in rows]
    usual = max(Counter(widths).items(), key=lambda item: (item[1], item[0]))[0]
    return next(
        index
        for index, row in enumerate(rows)
        if widths[index] >= usual or (len(row) >= usual and widths[index] > max(2, usual / 2))
    )
