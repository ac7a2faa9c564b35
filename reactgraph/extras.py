"""Import optional packages on first use."""

from importlib import import_module
from types import ModuleType


class MissingExtraError(ImportError):
    """An optional package is not installed. The message gives the install command."""


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{module} is not installed. In your reactgraph clone, run: pip install '.[{extra}]'"
        ) from error
