"""Plain functions as tools, with a schema that has every parameter that is the model's to give."""

import inspect
import textwrap
from collections.abc import Mapping
from functools import partial
from inspect import Parameter
from typing import Annotated, Any, ClassVar, get_args, get_origin

from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.pydantic import is_basemodel_subclass
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, create_model

from reactgraph.graphs.toolbox.signatures import ESCAPE, Injection, Signature

_HOW_TO_HIDE = "To keep it from the model, set it with functools.partial."


class Arguments(BaseModel):
    # No docstring: it would become the description of each schema.
    model_config = ConfigDict(arbitrary_types_allowed=True)
    # For middleware that puts a function of `**kwargs` around the tool's own.
    __injected__: ClassVar[Mapping[str, Injection]] = {}


def as_tool(tool: Any) -> BaseTool:
    if isinstance(tool, BaseTool):
        return tool
    if inspect.isclass(tool) and issubclass(tool, BaseTool):
        raise TypeError(f"{tool.__name__} is a class. Pass an instance: {tool.__name__}(...).")
    named, metadata = tool, getattr(tool, "metadata", None)
    while isinstance(named, partial) and not hasattr(named, "__name__"):
        named = named.func
        metadata = getattr(named, "metadata", None) if metadata is None else metadata
    name = getattr(named, "__name__", "<lambda>")
    if not callable(tool) or name == "<lambda>":
        raise TypeError(f"A tool must be a LangChain tool or a named function, not {tool!r}.")
    signature = Signature(tool)
    doc = signature.inner.__doc__ if named.__doc__ == partial.__doc__ else named.__doc__
    is_async = inspect.iscoroutinefunction(tool)
    function: Any = tool
    return StructuredTool.from_function(
        func=None if is_async else function,
        coroutine=function if is_async else None,
        name=name,
        description=textwrap.dedent(doc) if doc else name.replace("_", " "),
        args_schema=schema_of(name, signature, signature.open),
        metadata=metadata,
    )


def schema_of(
    tool: str,
    signature: Signature,
    parameters: Mapping[str, Parameter],
    descriptions: Mapping[str, str | None] | None = None,
) -> type[Arguments] | None:
    """None where a type is of Pydantic 1, for which only LangChain can make a schema."""
    kinds = [each.annotation for each in parameters.values()]
    if any(is_basemodel_subclass(kind) and not issubclass(kind, BaseModel) for kind in kinds):
        return None
    fields = {}
    for name, parameter in parameters.items():
        if problem := _problem(parameter, signature):
            raise refusal(tool, name, problem)
        fields[name] = _field(parameter, (descriptions or {}).get(name))
    try:
        model = _model(tool, fields)
    except PydanticUserError:
        for name, field in fields.items():
            try:
                _model(tool, {name: field})
            except PydanticUserError as error:
                cause = error.message.splitlines()[0]
                problem = f"a model cannot write its type as JSON ({cause}). {_HOW_TO_HIDE}"
                raise refusal(tool, name, problem) from error
        raise
    model.__injected__ = signature.injected
    return model


def refusal(tool: str, parameter: str, problem: str) -> TypeError:
    return TypeError(f"The tool {tool!r} cannot take its parameter {parameter!r}: {problem}")


def _problem(parameter: Parameter, signature: Signature) -> str | None:
    if isinstance(parameter.annotation, str):
        return f"its type, {parameter.annotation}, is not defined at the top of its module."
    if parameter.name.startswith("_") and parameter.default is not Parameter.empty:
        return (
            "with an underscore and a default, it may be private. To offer it, drop one of them. "
            "To keep it from the model, annotate it with InjectedToolArg."
        )
    owner = getattr(signature.inner, "__qualname__", "").rpartition(".")[0]
    is_method = owner and not owner.endswith("<locals>")
    if parameter.name == "self" and parameter.annotation is Any and is_method:
        return "it is a method of a class. Pass the method of an instance."
    return None


def _field(parameter: Parameter, description: str | None) -> tuple[Any, Any]:
    kind: Any = parameter.annotation
    default = ... if parameter.default is Parameter.empty else parameter.default
    if get_origin(kind) is Annotated:
        description = description or next((a for a in get_args(kind) if isinstance(a, str)), None)
    if parameter.kind is Parameter.VAR_POSITIONAL:
        kind, default = list[kind], Field(default_factory=list)
    elif parameter.kind is Parameter.VAR_KEYWORD:
        kind, default = dict[str, kind], Field(default_factory=dict)
    return (Annotated[kind, Field(description=description)] if description else kind), default


def _model(tool: str, fields: Mapping[str, tuple[Any, Any]]) -> type[Arguments]:
    named: dict[str, Any] = {}
    for name, (kind, default) in fields.items():
        if name.startswith(("_", "model_")) or name == "Config" or hasattr(BaseModel, name):
            named[ESCAPE + name] = (Annotated[kind, Field(alias=name)], default)
        else:
            named[name] = (kind, default)
    model: type[Arguments] = create_model(tool, __base__=Arguments, **named)
    model.model_json_schema()
    return model
