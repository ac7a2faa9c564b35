"""Typer, with `--config` on every command, and no "<bool>" in the help beside a flag."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup

from reactgraph.cli.options.config import with_config_file

_Function = TypeVar("_Function", bound=Callable[..., Any])

_CONFIG = inspect.Parameter(
    "config",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        str | None,
        typer.Option("--config", metavar="FILE", help="A TOML file of options. Flags override it."),
    ],
)


def _with_bare_flags(parameters: list[Any]) -> list[Any]:
    for each in parameters:
        if getattr(each, "is_flag", False):
            each.metavar = ""
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, with_config_file(ctx, args))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, with_config_file(ctx, args) if ctx.parent else args)


def _offering_config(register: Callable[[Any], Any]) -> Callable[[_Function], _Function]:
    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def command(config: str | None, **options: Any) -> Any:
            return function(**options)

        signature = inspect.signature(function, eval_str=True)
        parameters = [*signature.parameters.values(), _CONFIG]
        vars(command)["__signature__"] = signature.replace(parameters=parameters)
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        register(command)
        return function

    return decorate


class Commands(typer.Typer):
    def __init__(self, *, is_root: bool = False, **settings: Any) -> None:
        super().__init__(cls=_Group, **settings)
        self._is_root = is_root

    def command(self, name: str | None = None, **settings: Any) -> Callable[[_Function], _Function]:
        return _offering_config(super().command(name, cls=_Command, **settings))

    def callback(self, **settings: Any) -> Callable[[_Function], _Function]:
        register = super().callback(**settings)
        return register if self._is_root else _offering_config(register)
