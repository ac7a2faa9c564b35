"""What built-in tools share: the base of those that change nothing, and an error of doubt."""

from typing import Any, ClassVar

from langchain_core.tools import BaseTool, ToolException
from pydantic import ConfigDict, Field, field_validator


class UnknownOutcomeError(ToolException):
    """The call may have taken effect, so an agent does not make it again."""

    outcome_unknown = True


class ReadOnlyTool(BaseTool):
    """A tool that is safe to repeat. It fails with a ToolException that says what to try next."""

    # A misspelt setting must not silently leave the default in force.
    model_config = ConfigDict(extra="forbid")

    # Chooses a small model's worked examples.
    shape: ClassVar[str | None] = None

    metadata: dict[str, Any] | None = Field(default=None, validate_default=True)

    @field_validator("metadata")
    @classmethod
    def _mark_idempotent(cls, metadata: dict[str, Any] | None) -> dict[str, Any]:
        shape = {"shape": cls.shape} if cls.shape else {}
        return {"idempotent": True, "readOnlyHint": True, **shape, **(metadata or {})}
