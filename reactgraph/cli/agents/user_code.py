"""Load the user's tools from `FILE.py`, `FILE.py:attribute` or `module:attribute`."""

import inspect
import symtable
import sys
import traceback
from collections.abc import Iterator, Mapping
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from langchain_core.tools import BaseTool

from reactgraph import as_tool
from reactgraph.cli.console import say
from reactgraph.cli.errors import UsageError, one_line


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
        cause = f"{type(error).__name__}: {one_line(error)}"
        raise UsageError(f"Cannot load {source}{where}: {cause}") from error
    for part in filter(None, attribute.split(".")):
        if not hasattr(found, part):
            raise UsageError(f"{source} has no {attribute!r}.")
        found = getattr(found, part)
    return found


def load_own_tools(reference: str, folder: str | None = None) -> list[BaseTool]:
    found = load_reference(reference, folder)
    if isinstance(found, ModuleType):
        found = _tools_in(found, reference)
    if inspect.isclass(found) and issubclass(found, BaseTool):
        found = found()
    if isinstance(found, Mapping):
        found = list(found.values())
    candidates = found if isinstance(found, list | tuple) else [found]
    if not candidates:
        raise UsageError(f"{reference} has no tools. Define a function, or a list named TOOLS.")
    return [as_tool(candidate) for candidate in candidates]


def _tools_in(module: ModuleType, reference: str) -> Any:
    """`TOOLS`, else `__all__`, else its own marked tools, else its own public functions.

    Anything more could be a helper of a guarded tool, and so a way round its approval.
    """
    members = vars(module)
    if "TOOLS" in members:
        return members["TOOLS"]
    if isinstance(members.get("tools"), list | tuple):
        return members["tools"]
    if "__all__" in members:
        members = {name: getattr(module, name) for name in members["__all__"] if name != "main"}
        return _distinct({n: v for n, v in members.items() if _is_tool(v) or _is_function(v)})
    public = {n: v for n, v in members.items() if not n.startswith("_") and n != "main"}
    functions = {n: v for n, v in public.items() if _is_function(v) and _is_from(module, v)}
    tools = {n: v for n, v in public.items() if _is_tool(v)}
    spare = _assigned_and_unused(module) if tools else set()
    marked = {n: v for n, v in tools.items() if n in spare or _is_from(module, _code_of(v))}
    wrapped = [_code_of(tool) for tool in marked.values()]
    if marked and (others := [n for n, v in functions.items() if v not in wrapped]):
        say(
            f"Warning: {reference} has marked tools, so its plain functions are left out: "
            f"{', '.join(others)}. To choose for yourself, list the tools in TOOLS."
        )
    return _distinct(marked or functions)


def _distinct(members: Mapping[str, Any]) -> list[Any]:
    return list({id(value): value for value in members.values()}.values())


def _is_tool(value: object) -> bool:
    return isinstance(value, BaseTool)


def _is_function(value: Any) -> bool:
    return inspect.isfunction(value) or (
        callable(value) and inspect.isfunction(getattr(value, "__wrapped__", None))
    )


def _code_of(tool: BaseTool) -> object:
    return getattr(tool, "func", None) or getattr(tool, "coroutine", None) or type(tool)


def _is_from(module: ModuleType, code: object) -> bool:
    return getattr(code, "__module__", None) == module.__name__


def _assigned_and_unused(module: ModuleType) -> set[str]:
    """Names such as `search` in `search = WebSearch()`, unless the file's own code uses them."""

    def used_in(scope: symtable.SymbolTable) -> Iterator[str]:
        for inner in scope.get_children():
            yield from (each.get_name() for each in inner.get_symbols() if each.is_global())
            yield from used_in(inner)

    top = symtable.symtable(inspect.getsource(module), module.__name__, "exec")
    assigned = {
        each.get_name()
        for each in top.get_symbols()
        if each.is_assigned() and not each.is_imported()
    }
    return assigned - set(used_in(top))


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
