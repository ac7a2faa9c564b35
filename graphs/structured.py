"""`response_format` in each of LangChain's forms, and the channel that holds its result."""

import json
from typing import Any, Self

import jsonschema
from langchain.agents.structured_output import (
    AutoStrategy,
    OutputToolBinding,
    ProviderStrategy,
    ToolStrategy,
)
from langgraph.channels import LastValue
from pydantic import TypeAdapter, ValidationError

from reactgraph.graphs.state import plain

_VARIANT = "__schema__"
_DETAIL_CHARS = 600


class ResponseFormat:
    """
    Attributes:
        strategy: As middleware sees it. A bare schema is an `AutoStrategy`, and forces no tool.
        tools: Under a `ToolStrategy`, the tools through which the model answers, by name.
    """

    def __init__(self, given: Any) -> None:
        is_strategy = isinstance(given, ToolStrategy | ProviderStrategy | AutoStrategy)
        self.strategy: Any = given if is_strategy else AutoStrategy(given)
        is_tool = isinstance(given, ToolStrategy)
        try:
            specs = (given if is_tool else ToolStrategy(self.strategy.schema)).schema_specs
        except ValueError:
            raise TypeError(
                "response_format must be a Pydantic model, a dataclass, a TypedDict, a JSON "
                f"schema, a ToolStrategy or a ProviderStrategy, not {given!r}."
            ) from None
        self._schemas: dict[str, Any] = {
            spec.name: spec.schema if isinstance(spec.schema, dict) else TypeAdapter(spec.schema)
            for spec in specs
        }
        self.json_schema = _any_of([spec.json_schema for spec in specs])
        self.tools = {
            spec.name: OutputToolBinding.from_schema_spec(spec).tool for spec in specs if is_tool
        }

    def saved(self, data: Any, name: str | None = None) -> Any:
        """`data` as the state holds it. Raises `ValueError` if it does not fit."""
        faults = []
        for each in [name] if name else self._schemas:
            try:
                self._validate(data, each)
            except ValueError as error:
                faults.append(str(error))
            else:
                return plain({**data, _VARIANT: each} if len(self._schemas) > 1 else data)
        raise ValueError(" or ".join(faults)[:_DETAIL_CHARS])

    def load(self, saved: Any) -> Any:
        """The object for what `saved` gave. Anything else is handed back as it is."""
        if not isinstance(saved, dict | list | str | int | float):
            return saved
        name, data = next(iter(self._schemas)), saved
        if isinstance(saved, dict) and _VARIANT in saved:
            data = dict(saved)
            name = data.pop(_VARIANT)
        try:
            return self._validate(data, name)
        except (ValueError, KeyError):
            return data  # saved under an older schema: the thread must still open

    def _validate(self, data: Any, name: str) -> Any:
        schema = self._schemas[name]
        try:
            if isinstance(schema, TypeAdapter):
                # As JSON, in which a strict model takes a string for a date.
                return schema.validate_json(json.dumps(data, default=str))
            jsonschema.validate(data, schema)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ValueError("; ".join(faults)) from error
        except jsonschema.ValidationError as error:
            raise ValueError(f"{error.json_path}: {error.message}") from error
        return data


def _any_of(schemas: list[dict[str, Any]]) -> dict[str, Any]:
    if len(schemas) == 1:
        return schemas[0]
    definitions = {name: each for one in schemas for name, each in one.get("$defs", {}).items()}
    options = [{key: value for key, value in one.items() if key != "$defs"} for one in schemas]
    return {"anyOf": options, **({"$defs": definitions} if definitions else {})}


class StructuredChannel(LastValue[Any]):
    """Is written and saved as plain data, and read as an instance of the schema."""

    def __init__(self, typ: Any, key: str = "structured_response") -> None:
        super().__init__(typ, key)
        self.format: ResponseFormat | None = None

    def copy(self) -> Self:
        channel = super().copy()
        channel.format = self.format
        return channel

    def from_checkpoint(self, checkpoint: Any) -> Self:
        channel = super().from_checkpoint(checkpoint)
        channel.format = self.format
        return channel

    def update(self, values: Any) -> bool:
        return super().update(values[-1:])  # a middleware's command overrides the model's

    def get(self) -> Any:
        saved = super().get()
        return self.format.load(saved) if self.format else saved
