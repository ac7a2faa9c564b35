"""Call a tool's function with what the model sent, and keep what it returns as data.

LangChain's own way to the function takes arguments of certain names for itself, and turns the
result into a repr. This goes round both, and keeps its callbacks and its handling of errors.
"""

import asyncio
import inspect
from collections.abc import AsyncIterator, Iterator, Mapping
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langchain_core.utils.pydantic import get_fields, model_json_schema
from pydantic import BaseModel, create_model

from reactgraph.graphs.compiled.internals import (
    WholeInputTool,
    has_inferred_schema,
    parse_own_way,
    parses_own_way,
)
from reactgraph.graphs.toolbox.content import as_content
from reactgraph.graphs.toolbox.functions import Arguments, refusal, schema_of
from reactgraph.graphs.toolbox.records import acollect, collect
from reactgraph.graphs.toolbox.signatures import VARIADIC, Injection, Signature, injection_of
from reactgraph.workers import in_loop, in_thread

# What LangChain leaves out of a schema that it infers, beside names that begin with "_".
_LOST_NAMES = ("callbacks", "run_manager", "args", "kwargs", "self", "cls", "model_config")
_USUAL_NAMES: dict[object, str] = dict(zip(VARIADIC, ("args", "kwargs"), strict=True))
# Under this key of `configurable` a tool leaves its run, for whoever may have to abandon it.
CALLBACK_RUNS = "__reactgraph_callback_runs"
_OF_THE_RUN = ("config", "callbacks", "run_manager")


class Invoker:
    """
    Attributes:
        offered: The tool, or a copy of it where LangChain would offer the wrong parameters.
        runnable: Takes a tool call, with `injected` filled in.
        injected: The parameters that the graph fills, and that a model must not.
    """

    def __init__(self, tool: BaseTool) -> None:
        self._tool = tool
        # By name, so that a test may still patch the function of a tool that an agent has.
        self._sync, self._async = _function_names(tool)
        self._signatures = {
            name: Signature(getattr(tool, name)) for name in (self._sync, self._async) if name
        }
        self.offered = self.runnable = tool
        self.injected: dict[str, Injection] = {}
        self.has_sync, self.has_async = True, False
        if self._signatures:  # or it is only a schema, which middleware answers for
            self._prepare(tool)

    def _prepare(self, tool: BaseTool) -> None:
        self._parses_own_way = parses_own_way(tool)
        runs_own_way = any(_overrides(tool, name) for name in ("invoke", "ainvoke", "run", "arun"))
        first = next(iter(self._signatures.values()))
        self._schema: Any = tool.args_schema
        if isinstance(self._schema, type) and issubclass(self._schema, Arguments):
            for signature in self._signatures.values():
                if any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values()):
                    signature.injected |= self._schema.__injected__
        else:
            for signature in self._signatures.values():
                signature.follow_conventions(_fields(self._schema))
            if not self._parses_own_way and not runs_own_way:
                self._schema = _mended_schema(tool, first) or self._schema
        self._fields, self._has_model = _fields(self._schema), _is_model(self._schema)
        wanted = {n: i for each in self._signatures.values() for n, i in each.injected.items()}
        declared = _declared_injections(self._schema)
        self._check_names(self._fields - declared.keys(), runs_own_way=runs_own_way)
        self.injected = {
            name: injection
            for name, injection in (wanted | declared).items()
            if injection.source not in _OF_THE_RUN
        }
        self.offered = self._offer(wanted | declared, declared)
        # It may be `async def` behind a plain decorator.
        is_async = self._sync is not None and not self._async and _is_async(first.inner)
        self.has_sync = self._sync is not None and (runs_own_way or not is_async)
        self.has_async = self._async is not None or (is_async and not runs_own_way)
        self.runnable = tool if runs_own_way else WholeInputTool.like(tool, self)

    def _check_names(self, offered: set[str], *, runs_own_way: bool) -> None:
        tool, taken = self._tool, set[str]()
        for attribute, signature in self._signatures.items():
            taken |= {name for name in signature.injected if _is_of_run(signature, name)}
            if inspect.ismethod(method := getattr(tool, attribute)):
                own = next(iter(Signature(method.__func__).parameters.values()), None)
                taken |= {own.name} if own and own.kind is own.POSITIONAL_OR_KEYWORD else set()
        if runs_own_way and isinstance(tool, StructuredTool):
            taken |= {"self", *_OF_THE_RUN}
        for name in taken & offered:
            raise refusal(tool.name, name, "its code has another use for that name. Rename it.")

    def _offer(self, hidden: Mapping[str, Injection], declared: Mapping[str, Any]) -> BaseTool:
        tool, schema = self._tool, self._schema
        if not isinstance(schema, type):
            return tool
        fields = get_fields(schema)
        aliases = {name: _alias(field) or name for name, field in fields.items()}
        is_shown = (hidden.keys() - declared.keys()) & fields.keys() or any(
            injection.source in ("runtime", *_OF_THE_RUN) for injection in declared.values()
        )
        if schema is tool.args_schema and not is_shown and list(aliases.values()) == list(fields):
            return tool
        whole = _without(schema, hidden.keys() & fields.keys())
        return tool.model_copy(update={"args_schema": whole})

    def shown(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in arguments.items() if name not in self.injected}

    def run(
        self, arguments: dict[str, Any], call_id: str | None, config: RunnableConfig, manager: Any
    ) -> Any:
        assert self._sync
        output = self._bound(self._sync, arguments, call_id, config, manager)()
        if inspect.isawaitable(output) or isinstance(output, AsyncIterator):
            output = in_loop(_finished(output)).result()
        return self._content(output)

    async def arun(
        self, arguments: dict[str, Any], call_id: str | None, config: RunnableConfig, manager: Any
    ) -> Any:
        call = self._bound(self._async or str(self._sync), arguments, call_id, config, manager)
        # A plain decorator may block, or run an event loop of its own.
        output = await _finished(call() if self._async else asyncio.wrap_future(in_thread(call)))
        if isinstance(output, Iterator):
            output = await asyncio.wrap_future(in_thread(partial(collect, output)))
        return self._content(output)

    def _bound(
        self,
        attribute: str,
        arguments: dict[str, Any],
        call_id: str | None,
        config: RunnableConfig,
        manager: Any,
    ) -> partial[Any]:
        signature, schema = self._signatures[attribute], self._schema
        config["configurable"].get(CALLBACK_RUNS, []).append(manager)
        injected = {name: arguments[name] for name in self.injected if name in arguments}
        values = {k: v for k, v in arguments.items() if k not in injected or k in self._fields}
        args: Any = ()
        parsed = None
        if self._parses_own_way or not self._has_model:
            args, values = parse_own_way(self._tool, values, call_id)
        elif isinstance(parsed := schema.model_validate(values, by_name=True), Arguments):
            values = signature.given_values(parsed)
        else:
            values = dict(parsed)
        for name, (source, _) in signature.injected.items():
            if source in _OF_THE_RUN:
                is_child = source == "callbacks"
                values[name] = (
                    config if source == "config" else manager.get_child() if is_child else manager
                )
            elif name in injected:
                values[name] = injected[name]
        if not args:
            args, values = signature.arrange(values, spread=isinstance(parsed, Arguments))
        return partial(getattr(self._tool, attribute), *args, **values)

    def _content(self, output: Any) -> Any:
        if self._tool.response_format == "content":
            return as_content(output)
        is_pair = isinstance(output, tuple) and len(output) == 2
        return (as_content(output[0]), output[1]) if is_pair else output


async def _finished(output: Any) -> Any:
    try:
        while inspect.isawaitable(output):
            output = await output
        return await acollect(output) if isinstance(output, AsyncIterator) else output
    except SystemExit as error:  # in a task, it would end the event loop
        raise RuntimeError(f"SystemExit: {error}") from error


def _overrides(tool: BaseTool, method: str) -> bool:
    stock = [getattr(kind, method) for kind in (BaseTool, StructuredTool, Tool)]
    return method in vars(tool) or getattr(type(tool), method) not in stock


def _function_names(tool: BaseTool) -> tuple[str | None, str | None]:
    """The attributes that hold the tool's plain function and its async one."""

    def find(method: str, field: str) -> str | None:
        if _overrides(tool, method):
            return method
        return field if isinstance(tool, StructuredTool | Tool) and getattr(tool, field) else None

    return find("_run", "func"), find("_arun", "coroutine")


def _is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


def _is_of_run(signature: Signature, name: str) -> bool:
    return signature.injected[name].source in _OF_THE_RUN


def _is_model(schema: Any) -> bool:
    return isinstance(schema, type) and issubclass(schema, BaseModel)


def _fields(schema: Any) -> set[str]:
    if isinstance(schema, type):
        return set(get_fields(schema))
    return set((schema or {}).get("properties", ()))


def _alias(field: Any) -> Any:
    return getattr(field, "validation_alias", None) or field.alias


def _declared_injections(schema: Any) -> dict[str, Injection]:
    found = {}
    for name, field in get_fields(schema).items() if isinstance(schema, type) else ():
        kinds = (*getattr(field, "metadata", ()), field.annotation)
        if injections := [each for kind in kinds if (each := injection_of(name, kind))]:
            found[name] = injections[0]
    return found


def _mended_schema(tool: BaseTool, signature: Signature) -> type[Arguments] | None:
    """Our own schema, where the tool has none or LangChain's does not match the function."""
    schema: Any = tool.args_schema
    if schema is None:
        return schema_of(tool.name, signature, signature.open)
    if not _is_model(schema) or not has_inferred_schema(tool):
        return None
    fields = schema.model_fields
    variadic = {name: each for name, each in signature.open.items() if each.kind in VARIADIC}
    names = {name for name in fields if not name.startswith("v__")}
    known = {*signature.parameters, *Signature(signature.inner).parameters, *_LOST_NAMES}
    passes_on = any(
        name not in _LOST_NAMES or _USUAL_NAMES[each.kind] == name
        for name, each in variadic.items()
        if name not in names
    )
    if passes_on or not names <= known:
        return None  # it was inferred from another function, which this one wraps
    wanted = {
        name: each
        for name, each in signature.open.items()
        if name in fields or name in _LOST_NAMES or name.startswith("_")
    }
    hidden = {name for name in signature.injected if not _is_of_run(signature, name)}
    if not variadic and fields.keys() - hidden == wanted.keys():
        return None
    descriptions = {name: field.description for name, field in fields.items()}
    return schema_of(tool.name, signature, wanted, descriptions)


def _without(schema: Any, hidden: set[str]) -> dict[str, Any]:
    """The JSON Schema of a model's other fields, under their aliases."""
    if hidden and _is_model(schema):
        kept: dict[str, Any] = {
            name: (field.annotation, field)
            for name, field in schema.model_fields.items()
            if name not in hidden
        }
        schema = create_model(schema.__name__, __config__=schema.model_config, **kept)
    whole = dict(model_json_schema(schema))
    whole["properties"] = {k: v for k, v in whole.get("properties", {}).items() if k not in hidden}
    if "required" in whole:
        whole["required"] = [name for name in whole["required"] if name not in hidden]
    return whole
