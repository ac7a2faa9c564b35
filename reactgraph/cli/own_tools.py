"""Load the user's tools from `FILE.py`, `FILE.py:attribute` or `module:attribute`."""

import inspect
import sys
import traceback
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from langchain_core.tools import BaseTool

from reactgraph.cli.errors import UsageError
from reactgraph.graphs.tool_calls.functions import as_tool


def is_reference(name: str) -> bool:
    return ":" in name or name.lower().endswith(".py")


def split_reference(reference: str) -> tuple[str, str]:
    """The file or module, and the attribute if there is one."""
    if reference.lower().endswith(".py"):
        return reference, ""
    source, _, attribute = reference.rpartition(":")
    return source, attribute


def load_reference(reference: str, folder: str | None = None) -> Any:
    """The attribute that `reference` names, or else the module. Modules are sought in `folder`."""
    source, attribute = split_reference(reference)
    try:
        found: Any = _file(source) if source.lower().endswith(".py") else _module(source, folder)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        name = Path(source).name if source.lower().endswith(".py") else f"{source}.py"
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename.endswith(name)]
        where = lines[-1] if lines else ""
        raise UsageError(f"Cannot load {source}{where}: {type(error).__name__}: {error}") from error
    for part in filter(None, attribute.split(".")):
        if not hasattr(found, part):
            raise UsageError(f"{source} has no {attribute!r}.")
        found = getattr(found, part)
    return found


def load_own_tools(reference: str, folder: str | None = None) -> list[BaseTool]:
    found = load_reference(reference, folder)
    if isinstance(found, ModuleType):
        found = _tools_in(found)
    if inspect.isclass(found) and issubclass(found, BaseTool):
        found = found()
    candidates = found if isinstance(found, list | tuple) else [found]
    if not candidates:
        raise UsageError(f"{reference} has no tools. Define a function, or a list named TOOLS.")
    return [as_tool(candidate) for candidate in candidates]


def _tools_in(module: ModuleType) -> list[Any]:
    members = vars(module)
    for name in ("TOOLS", "tools"):
        if isinstance(members.get(name), list | tuple):
            return list(members[name])
    found = {
        id(value): value
        for name, value in members.items()
        if not name.startswith("_")
        and name != "main"
        and (
            isinstance(value, BaseTool)
            or (inspect.isfunction(value) and value.__module__ == module.__name__)
        )
    }
    return list(found.values())


def _module(name: str, folder: str | None) -> ModuleType:
    for place in filter(None, (str(Path.cwd()), folder)):
        if place not in sys.path:
            sys.path.insert(0, place)
    return import_module(name)


def _file(source: str) -> ModuleType:
    path = Path(source).expanduser().resolve()
    if not path.is_file():
        raise UsageError(f"No such file: {source}")
    # Not under its own name, which could be that of a package we need, such as email.py.
    name = f"reactgraph_user_{path.stem}"
    if (loaded := sys.modules.get(name)) and loaded.__file__ == str(path):
        return loaded
    spec = spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise UsageError(f"{source} is not a Python file.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it
    module = sys.modules[name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
