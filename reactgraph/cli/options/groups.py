"""Declare a group of options once, as a dataclass, for every command that takes it."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import Field, field, fields
from typing import Annotated, Any, Protocol, TypeVar, get_origin

import typer

_Command = TypeVar("_Command", bound=Callable[..., Any])


class _Decorator(Protocol):
    def __call__(self, command: _Command) -> _Command: ...


def option(default: Any, panel: str, metavar: str | None, text: str, *names: str) -> Any:
    """A dataclass field that is also a command-line option. A tuple makes it repeatable."""
    return field(
        default=default,
        metadata={"names": names, "metavar": metavar, "help": text, "rich_help_panel": panel},
    )


def with_options(name: str, group: type[Any]) -> _Decorator:
    """Offer the fields of the dataclass `group`, and pass an instance as the parameter `name`."""
    offered = [each for each in fields(group) if each.metadata]
    context_name = "typer_context"

    def decorate(command: _Command) -> _Command:
        signature = inspect.signature(command, eval_str=True)
        passes_context = context_name in signature.parameters

        @functools.wraps(command)
        def wrapper(**typed: Any) -> Any:
            context = typed[context_name] if passes_context else typed.pop(context_name)
            values = {each.name: _as_field(each, typed.pop(each.name)) for each in offered}
            if hasattr(group, "given"):
                values["given"] = frozenset(
                    key for key in values if context.get_parameter_source(key).name != "DEFAULT"
                )
            return command(**typed, **{name: group(**values)})

        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [
            *(
                each.replace(kind=keyword)
                for each in signature.parameters.values()
                if each.name not in (name, context_name)
            ),
            *map(_as_parameter, offered),
            inspect.Parameter(context_name, keyword, annotation=typer.Context),
        ]
        decorated: Any = wrapper
        decorated.__signature__ = signature.replace(parameters=parameters)
        decorated.__annotations__ = {each.name: each.annotation for each in parameters}
        result: _Command = decorated
        return result

    return decorate


def _is_repeatable(each: Field[Any]) -> bool:
    return get_origin(each.type) is tuple


def _as_field(each: Field[Any], value: Any) -> Any:
    return tuple(value or ()) if _is_repeatable(each) else value


def _as_parameter(each: Field[Any]) -> inspect.Parameter:
    settings = dict(each.metadata)
    names = settings.pop("names") or (f"--{each.name.replace('_', '-')}",)
    kind, default = (list[str] | None, None) if _is_repeatable(each) else (each.type, each.default)
    return inspect.Parameter(
        each.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[kind, typer.Option(*names, **settings)],
    )
