"""The words for an exception that ended a run."""

import ast
from contextlib import suppress
from functools import partial

from reactgraph.redaction import Redactor

INTERRUPTED = "The run was stopped before it ended."


def error_text(error: BaseException | str | None) -> str | None:
    if isinstance(error, Exception):
        error = f"{type(error).__name__}: {error}".removesuffix(": ")
    elif isinstance(error, BaseException):  # Ctrl-C, a cancelled task or an exit
        return INTERRUPTED
    return Redactor()(str(error)) if error else None


def saved_error(error: object) -> str | None:
    """A checkpoint keeps only an exception's `repr`, so no type is left to go by."""
    if isinstance(error, BaseException):
        return error_text(error)
    name, _, arguments = str(error).partition("(")
    if name in ("KeyboardInterrupt", "CancelledError", "Stopped"):  # a miss shows as "Failed"
        return INTERRUPTED
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if name.isidentifier():
            return f"{name}: {ast.literal_eval(f'({arguments}') or ''}".removesuffix(": ")
    return str(error)


def without_traceback(error: BaseException) -> None:
    """Have IPython show one line for an error that no code caused. `%debug` still works."""
    error._render_traceback_ = partial(list, [error_text(error)])  # type: ignore[attr-defined]
