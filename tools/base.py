"""The base of every built-in tool that changes nothing."""

from typing import Any

from langchain_core.tools import BaseTool
from pydantic import ConfigDict, Field, field_validator


class ReadOnlyTool(BaseTool):
    """A tool that is safe to repeat. It fails with a ToolException that says what to try next."""

    # A misspelt setting must not silently leave the default in force.
    model_config = ConfigDict(extra="forbid")

    metadata: dict[str, Any] | None = Field(default=None, validate_default=True)

    @field_validator("metadata")
    @classmethod
    def _mark_idempotent(cls, metadata: dict[str, Any] | None) -> dict[str, Any]:
        return {"idempotent": True, **(metadata or {})}
