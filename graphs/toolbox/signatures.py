"""Read a function's parameters: which are the model's to give, and which are injected."""

import inspect
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from inspect import Parameter
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from langchain_core.callbacks import (
    AsyncCallbackManagerForToolRun,
    BaseCallbackManager,
    CallbackManagerForToolRun,
)
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg, InjectedToolCallId, ToolException
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from pydantic import BaseModel
from pydantic.fields import FieldInfo

Source = Literal[
    "state", "store", "runtime", "call_id", "config", "callbacks", "run_manager", "nothing"
]

# In this order, because the marks before `InjectedToolArg` are its subclasses.
_SOURCES: dict[Source, tuple[type, ...]] = {
    "state": (InjectedState,),
    "store": (InjectedStore,),
    "call_id": (InjectedToolCallId,),
    "runtime": (ToolRuntime,),
    "callbacks": (BaseCallbackManager,),
    "run_manager": (CallbackManagerForToolRun, AsyncCallbackManagerForToolRun),
    "nothing": (InjectedToolArg,),
}
_CONVENTIONS: tuple[Source, ...] = ("callbacks", "run_manager")
# Begins the name of a field that Pydantic would not take under its parameter's name.
ESCAPE = "="
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Injection(NamedTuple):
    """`field` is the one key of the state that is wanted, if not all of it."""

    source: Source
    field: str | None = None


def injection_of(name: str, annotation: Any) -> Injection | None:
    parts = list(_parts(annotation))
    if any(part is RunnableConfig for part in parts):
        return Injection("config")
    for source, kinds in _SOURCES.items():
        for part in parts:
            if issubclass(part if isinstance(part, type) else type(part), kinds):
                # Adapters that cannot import `ToolRuntime` ask for it in this way.
                if source == "nothing" and name == "runtime":
                    return Injection("runtime")
                return Injection(source, getattr(part, "field", None))
    return None


def _parts(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if origin in (Annotated, Union, UnionType):
        for each in get_args(annotation):
            yield from _parts(each)
    else:
        yield origin or annotation


class Signature:
    """
    Attributes:
        parameters: Without those that a partial has set. A type that cannot be found stays text.
        bound: The keywords that a partial has set.
        inner: The function under all decorators and partials.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        bare, self.bound, self.inner = _unwrapped(function)
        found: Mapping[str, Parameter] = {}
        with suppress(ValueError):  # some built-in functions have no signature
            found = inspect.signature(bare, **_LAZY_ANNOTATIONS).parameters
        module = sys.modules.get(getattr(self.inner, "__module__", ""))
        scope = getattr(self.inner, "__globals__", None) or getattr(module, "__dict__", {})
        self.parameters = {
            name: each.replace(annotation=_resolved(each.annotation, scope))
            for name, each in found.items()
            if name not in self.bound
        }
        self.injected = {
            name: injection
            for name, each in self.parameters.items()
            if (injection := injection_of(name, each.annotation))
        }

    def follow_conventions(self, offered: Collection[str]) -> None:
        """LangChain's tools often leave `callbacks` and `run_manager` without a type."""
        for name in _CONVENTIONS:
            if name in self.parameters and name not in offered:
                kind = self.parameters[name].annotation
                if isinstance(kind, str) or Any in _parts(kind):
                    self.injected[name] = Injection(name)

    @property
    def open(self) -> dict[str, Parameter]:
        """The parameters that are the model's to give. `*_` and `**_` only throw values away."""
        return {
            name: each
            for name, each in self.parameters.items()
            if name not in self.injected and not (each.kind in VARIADIC and name.startswith("_"))
        }

    def given_values(self, arguments: BaseModel) -> dict[str, Any]:
        """What the model left out gets the function's own default, unless a `Field` has one."""
        values = {}
        for field, value in vars(arguments).items():
            name = field.removeprefix(ESCAPE)
            default = getattr(self.parameters.get(name), "default", Parameter.empty)
            has_own = default is not Parameter.empty and not isinstance(default, FieldInfo)
            if field in arguments.model_fields_set or not has_own:
                values[name] = value
        return values

    def arrange(self, values: dict[str, Any], *, spread: bool) -> tuple[list[Any], dict[str, Any]]:
        """Named values as the arguments of a call. `spread` unpacks those of `*a` and `**k`."""
        by_place: list[Parameter] = []
        needed, rest, extra = 0, [], {}
        for name, each in self.parameters.items():
            if each.kind <= Parameter.POSITIONAL_OR_KEYWORD:
                by_place.append(each)
                if each.kind is Parameter.POSITIONAL_ONLY and name in values:
                    needed = len(by_place)
            elif spread and each.kind is Parameter.VAR_POSITIONAL:
                rest = values.pop(name, [])
            elif spread and each.kind is Parameter.VAR_KEYWORD:
                extra = values.pop(name, {})
                named = {n for n, p in self.parameters.items() if p.kind not in VARIADIC}
                if taken := extra.keys() & (named | self.bound):
                    raise ToolException(f"{name} cannot hold {', '.join(sorted(taken))}.")
        args = []
        for each in by_place if rest else by_place[:needed]:
            args.append(values.pop(each.name, each.default))
            if args[-1] is Parameter.empty:
                raise ToolException(f"{each.name} is missing.")
        return [*args, *rest], values | extra


_LAZY_ANNOTATIONS: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    from annotationlib import Format

    _LAZY_ANNOTATIONS["annotation_format"] = Format.FORWARDREF


def _unwrapped(function: Any) -> tuple[Any, set[str], Any]:
    """`inspect.signature` forgets what a partial has set, once `update_wrapper` has named it."""
    found = inspect.unwrap(function, stop=lambda each: isinstance(each, partial))
    if not isinstance(found, partial):
        return function, set(), found
    bare, bound, inner = _unwrapped(found.func)
    return partial(bare, *found.args, **found.keywords), bound | set(found.keywords), inner


def _resolved(annotation: Any, scope: dict[str, Any]) -> Any:
    if annotation is Parameter.empty:
        return Any
    holder = SimpleNamespace(__annotations__={"it": annotation})
    try:
        return get_type_hints(holder, scope, include_extras=True)["it"]
    except (NameError, AttributeError, TypeError, SyntaxError):
        return str(annotation)
