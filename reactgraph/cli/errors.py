"""How a command ends. Any exception becomes a short message on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

ANSWERED, FAILED, WRONG_USAGE, STOPPED, PAUSED, INTERRUPTED = 0, 1, 2, 3, 4, 130


class CommandError(Exception):
    """The command failed, and the message says why."""

    status = FAILED


class RefusedError(CommandError):
    """The command did not begin, and has changed nothing."""


class UsageError(RefusedError):
    """What was typed is wrong."""

    status = WRONG_USAGE


@contextmanager
def as_usage_error() -> Iterator[None]:
    """Around code that checks the user's input and raises the library's usual exceptions."""
    try:
        yield
    except (ValueError, TypeError, OSError, ImportError) as error:
        from reactgraph.tools.mcp.config import McpError
        from reactgraph.tools.sql.base import QueryError

        may_have_lines_to_copy = isinstance(error, McpError | QueryError)
        raise UsageError(str(error) if may_have_lines_to_copy else describe(error)) from error


def describe(error: BaseException) -> str:
    """The cause, without secrets. Only our own advice may take several lines."""
    from reactgraph.redaction import Redactor

    return Redactor()(_cause(error))


def one_line(text: object) -> str:
    return " ".join(str(text).split())


def _explains_itself(error: BaseException) -> bool:
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return True
    from reactgraph import ProviderError, ThreadBusyError
    from reactgraph.trace.recording import ReplayError

    return isinstance(error, ProviderError | ThreadBusyError | ReplayError)


def _cause(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, CommandError):
        return str(error)
    text = one_line(error)
    if text and _explains_itself(error):
        return text
    return f"{type(error).__name__}: {text}".removesuffix(": ")
