"""Python values as JSON data, with every field that their type does not keep back."""

import asyncio
import dataclasses
import json
from collections.abc import (
    AsyncIterator,
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    Mapping,
    Sequence,
    Set,
    ValuesView,
)
from enum import Enum
from types import SimpleNamespace
from typing import Any

from langchain_core.tools import ToolException
from pydantic import BaseModel, RootModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

LONGEST_RESULT_CHARS = 10_000_000
MOST_YIELDED = 1_000_000

_SCALARS = (str, int, float, bool, type(None))


class _Yielded:
    """A generator may never end."""

    def __init__(self) -> None:
        self.items: list[Any] = []
        self._size = 0

    def add(self, item: Any) -> None:
        self.items.append(item)
        self._size += len(item if isinstance(item, str | bytes) else repr(item))
        if len(self.items) > MOST_YIELDED or self._size > 10 * LONGEST_RESULT_CHARS:
            raise ToolException(f"The tool was stopped after it yielded {len(self.items):,} items.")


def collect(items: Iterable[Any]) -> list[Any]:
    yielded = _Yielded()
    for item in items:
        yielded.add(item)
    return yielded.items


async def acollect(items: AsyncIterator[Any]) -> list[Any]:
    yielded = _Yielded()
    async for item in items:
        yielded.add(item)
        await asyncio.sleep(0)  # or one that never waits could not be cancelled
    return yielded.items


def as_data(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Mapping):
        return {_key(key): as_data(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [as_data(item) for item in value]
    if isinstance(value, Enum):
        return as_data(value.value)
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, type):
        return str(value)
    if hasattr(type(value), "__pydantic_serializer__"):
        return _dumped(value)
    if isinstance(value, bytes | bytearray | memoryview):
        try:
            return bytes(value).decode()
        except UnicodeDecodeError:
            return f"[{len(value)} bytes]"
    if (simpler := _simpler(value)) is not value:
        return as_data(simpler)
    return to_jsonable_python(value, fallback=_described)


def _simpler(value: Any) -> Any:
    """A record as a dict, or a collection as a list."""
    kind = type(value)
    if fields := _fields(value):
        return {name: getattr(value, name) for name, is_shown in fields.items() if is_shown}
    # Named tuples and database rows, arrays, and data frames, whose `str` leaves rows out.
    for method in ("_asdict", "to_csv", "to_dicts", "tolist"):
        if hasattr(kind, method):
            return getattr(value, method)()
    if hasattr(kind, "keys") and hasattr(kind, "__getitem__") and hasattr(kind, "__iter__"):
        names = list(value.keys())
        # The columns of a join may share a name.
        if isinstance(value, Sequence) and len(set(names)) < len(names):
            return [{name: item} for name, item in zip(names, value, strict=True)]
        return {name: value[name] for name in names}
    if isinstance(value, Sequence | KeysView | ValuesView | ItemsView | Iterator):
        return collect(value)
    return sorted(value, key=str) if isinstance(value, Set) else value


def _fields(value: Any) -> dict[str, bool]:
    """A record's fields, and whether each may be shown. `repr=False` often guards a secret."""
    kind = type(value)
    if isinstance(value, BaseModel) or hasattr(kind, "__pydantic_fields__"):
        return {name: field.repr for name, field in kind.__pydantic_fields__.items()}
    if dataclasses.is_dataclass(value):
        return {field.name: field.repr for field in dataclasses.fields(value)}
    if hasattr(kind, "__attrs_attrs__"):
        return {field.name: bool(field.repr) for field in kind.__attrs_attrs__}
    if hasattr(kind, "__exclude_fields__"):  # Pydantic 1
        infos = {name: field.field_info for name, field in kind.__fields__.items()}
        return {name: info.repr and not info.exclude for name, info in infos.items()}
    return {}


def _dumped(value: Any) -> Any:
    serializer, options = type(value).__pydantic_serializer__, {"exclude": _kept_back(value)}
    try:
        return serializer.to_python(value, mode="json", fallback=as_data, warnings=False, **options)
    except (PydanticSerializationError, UnicodeDecodeError):  # as for bytes that are not text
        return as_data(serializer.to_python(value, warnings=False, **options))


def _kept_back(value: Any) -> dict[Any, Any]:
    """The fields at any depth that are not to be shown, in the form of Pydantic's `exclude`."""
    if type(value) in _SCALARS:
        return {}
    fields = _fields(value)
    if isinstance(value, RootModel):
        return _kept_back(value.root)
    parts: Iterable[tuple[Any, Any]] = ((name, getattr(value, name, None)) for name in fields)
    if isinstance(value, dict):
        parts = value.items()
    elif isinstance(value, list | tuple):
        parts = enumerate(value)
    found = {key: not fields.get(key, True) or _kept_back(part) for key, part in parts}
    return {key: inner for key, inner in found.items() if inner}


def _described(value: Any) -> Any:
    """An object's own words, or its public attributes if it has only an address to show."""
    kind: Any = type(value)
    is_mute = kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__
    if is_mute or isinstance(value, SimpleNamespace):
        names = [*getattr(value, "__dict__", ()), *getattr(kind, "__slots__", ())]
        public = {n: getattr(value, n, None) for n in names if not n.startswith("_")}
        return as_data(public) or kind.__name__
    return str(value)


def _key(key: Any) -> Any:
    data = as_data(key)
    return data if isinstance(data, _SCALARS) else json.dumps(data, ensure_ascii=False)
