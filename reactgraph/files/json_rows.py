"""Rows of JSON and JSON Lines."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from reactgraph.files.rows import Row, field_name
from reactgraph.files.text import TextFileError

_JSON_GAP = re.compile(r"[\s,\ufeff]*")


def json_rows(text: str, columns: Collection[str]) -> list[Row]:
    """One row an object. In JSON Lines, a broken line is a row with a problem."""
    try:
        return list(_rows(text, columns))
    except TextFileError:
        if not re.search(r"^\{.*\},? *$", text, re.MULTILINE) or text.lstrip().startswith("["):
            raise
    rows: list[Row] = []
    for line, content in enumerate(text.split("\n"), 1):
        try:
            rows.extend([_row(line, value) for _, value in _json_values(content, 0)])
        except (RecursionError, ValueError) as error:
            rows.append(Row(line, {"text": content.strip()}, _cause(error)))
    return rows


def _rows(text: str, columns: Collection[str]) -> Iterator[Row]:
    try:
        values = list(_json_values(text, 0))
        if len(values) == 1:
            start, value = values[0]
            if isinstance(value, list):
                values = list(_json_values(text, start + 1, closer="]"))
            elif key := _wrapped_list(value, columns):
                values = _json_list_under(key, text, start)
    except (RecursionError, ValueError) as error:
        raise TextFileError(f"line {getattr(error, 'lineno', 1)}: {_cause(error)}") from None
    line, counted = 1, 0
    for start, value in values:
        line, counted = line + text.count("\n", counted, start), start
        yield _row(line, value)


def _row(line: int, value: object) -> Row:
    if not isinstance(value, dict):
        return Row(line, {"text": value}, 'expected an object such as {"name": "value"}')
    if len(set(map(field_name, value))) < len(value):
        return Row(line, value, "two field names differ only in case; rename one")
    return Row(line, value)


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg})"
    return "the JSON is nested too deeply or has a huge number"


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
    if not isinstance(value, dict) or any(field_name(name) in columns for name in value):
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
