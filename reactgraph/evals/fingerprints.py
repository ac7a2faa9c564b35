"""Short digests that change when an agent or a scorer does."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

from langchain_core.runnables import Runnable

from reactgraph.evals.dataset import digest
from reactgraph.evals.scorers import BUILT_IN, Scorer
from reactgraph.redaction import Redactor


def description(agent: object) -> dict[str, Any]:
    """What one of our agents says of itself. Of any other, nothing is known."""
    describe = getattr(agent, "describe", None) if isinstance(agent, Runnable) else None
    return dict(describe()) if callable(describe) else {}


def agent_fingerprints(agent: object) -> dict[str, str]:
    """A digest for each part, so that a refusal can name the part that changed."""
    parts = description(agent) if isinstance(agent, Runnable) else {"function": _function(agent)}
    redact = Redactor()  # a new key is no new agent, and a password's digest can be guessed from
    return {name: digest(redact.data(part)) for name, part in parts.items()}


def scorer_fingerprint(scorer: Scorer) -> str:
    built_in = [f"built-in {name}" for name, each in BUILT_IN.items() if each is scorer]
    if built_in:
        return built_in[0]
    # An evaluator that is made with its subject, such as `PythonTests`, says what that is.
    identity = getattr(scorer, "identity", None)
    return digest(Redactor().data(identity() if callable(identity) else _function(scorer)))


def _function(function: Any) -> list[Any]:
    """Its code, and the agents and constants that it names."""
    bound: list[Any] = []
    while isinstance(function, partial):
        bound += [*function.args, *function.keywords.values()]
        function = function.func
    if inspect.ismethod(function):
        bound.append(function.__self__)
        function = function.__func__
    elif not inspect.isroutine(function):
        function = type(function).__call__
    function = inspect.unwrap(function)
    if not inspect.isfunction(function):
        return [getattr(function, "__qualname__", "")]
    code = list(_code(function.__code__))
    bound += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    bound += [function.__globals__.get(name) for _, names, _ in code for name in names]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            bound.append(cell.cell_contents)
    # Other values, such as a counter or a cache, change as the function runs.
    constants = [value for value in bound if isinstance(value, str | float)]
    return [code, constants, [found for value in bound if (found := description(value))]]


def _code(code: CodeType) -> Iterator[list[Any]]:
    """Without line numbers, so that an edit elsewhere in the file changes nothing."""
    constants = [
        sorted(map(repr, each)) if isinstance(each, frozenset) else repr(each)
        for each in code.co_consts
        if not isinstance(each, CodeType)
    ]
    yield [code.co_code.hex(), code.co_names, constants]
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _code(each)
