"""Our state joined with that of the user and of middleware."""

from collections.abc import Sequence
from typing import Annotated, Any, NotRequired, Required, get_args, get_origin, get_type_hints

from langchain.agents.middleware.types import OmitFromSchema
from langgraph.channels import DeltaChannel
from langgraph.graph import add_messages
from typing_extensions import TypedDict

from reactgraph.graphs.state import OWN_KEYS, Input, Output, State


class Schemas:
    """
    Attributes:
        keys, input_keys: Those of the whole state, and those that a caller may set.
    """

    def __init__(self, added: Sequence[type[Any]]) -> None:
        ours = get_type_hints(State, include_extras=True)
        extra: dict[str, Any] = {}
        for schema in added:
            for key, hint in get_type_hints(schema, include_extras=True).items():
                if key == "messages":
                    _require_plain_messages(schema, hint)
                elif key in OWN_KEYS and hint != ours[key]:
                    raise ValueError(
                        f"{schema.__name__} has the key {key!r}, which the agent's own state "
                        "uses. Give yours another name."
                    )
                elif key not in ours:
                    extra[key] = hint
        self.state = _extended(State, extra)
        self.input = _extended(Input, {k: v for k, v in extra.items() if not _omits(v, "input")})
        self.output = _extended(Output, {k: v for k, v in extra.items() if not _omits(v, "output")})
        self.keys = {*ours, *extra}
        self.input_keys = set(self.input.__annotations__)


def _extended(base: type[Any], extra: dict[str, Any]) -> Any:
    hints = get_type_hints(base, include_extras=True) | extra
    return TypedDict(base.__name__, hints) if extra else base  # type: ignore[operator]


def _marks(hint: Any) -> tuple[Any, ...]:
    if get_origin(hint) in (Required, NotRequired):
        return _marks(get_args(hint)[0])
    return get_args(hint)[1:] if get_origin(hint) is Annotated else ()


def _omits(hint: Any, side: str) -> bool:
    return any(isinstance(mark, OmitFromSchema) and getattr(mark, side) for mark in _marks(hint))


def _require_plain_messages(schema: type[Any], hint: Any) -> None:
    for mark in _marks(hint):
        if callable(mark) and mark is not add_messages and not isinstance(mark, DeltaChannel):
            raise ValueError(
                f"{schema.__name__} has its own reducer for messages, which the agent cannot use. "
                "Edit messages in a middleware."
            )
