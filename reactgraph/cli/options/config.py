"""`--config FILE`: a TOML file of options, which stand in for those that were not typed."""

import os
import sys
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from reactgraph.cli.errors import UsageError, as_usage_error
from reactgraph.files.text import read_text

_MAX_BYTES = 1_000_000
# An option's help says what it takes.
_PATHS = ("FILE", "FOLDER", "PATH", "PATH|URL", "CONFIG", "RESULTS")
_CODE = ("tools", "scorer")


def with_config_file(context: Any, arguments: list[str]) -> list[str]:
    """The arguments of the context's command, after those that its options file adds."""
    typed = context.command.make_parser(context).parse_args(list(arguments))[0]
    # So that `threads --config X --db Y list` means the same as `threads list ...`.
    typed = context.meta[__name__] = context.meta.get(__name__, {}) | typed
    if typed.get("config") is None:
        return arguments
    path = Path(typed["config"]).expanduser().absolute()
    offered, added = _options_of(context.command), list[str]()
    for key, value in _settings(path, context).items():
        option = offered.get(key)
        # A guard is lifted by --allow, and not as a side effect of guarding another tool.
        if option and (typed.get(option.name) is None or key == "approve"):
            try:
                added += _as_arguments(key, value, option, path.parent)
            except ValueError as error:
                raise UsageError(f"{path}: {key} {error}.") from None
    return [*added, *arguments]


def _options_of(command: Any) -> dict[str, Any]:
    return {
        name.removeprefix("--"): each
        for each in command.params
        for name in (*each.opts, *each.secondary_opts)
        if name.startswith("--") and name != "--config"
    }


def _all_options(command: Any) -> Iterator[str]:
    yield from _options_of(command)
    for inner in getattr(command, "commands", {}).values():
        yield from _all_options(inner)


def _settings(path: Path, context: Any) -> dict[str, Any]:
    """The file's keys for every command, and over them those of this command's table."""
    with as_usage_error():
        if path.exists() and not (path.is_file() and path.stat().st_size <= _MAX_BYTES):
            raise UsageError(f"--config takes a file of up to 1 MB, and {path} is not one.")
        try:
            data = tomllib.loads(read_text(path))
        except tomllib.TOMLDecodeError as error:
            raise UsageError(f"{path} is not valid TOML: {error}.") from None
    while context.parent.parent:
        context = context.parent
    commands = context.parent.command.commands
    tables = {
        name: _checked(data.pop(name), set(_all_options(command)), f"{path}, [{name}]")
        for name, command in commands.items()
        if isinstance(data.get(name), Mapping) and "env" not in data[name]
    }
    known = {key for command in commands.values() for key in _all_options(command)}
    return _checked(data, known, str(path)) | tables.get(context.info_name, {})


def _checked(table: Mapping[str, Any], known: set[str], place: str) -> dict[str, Any]:
    settings = {}
    for written, value in table.items():
        if (key := written.replace("_", "-")) not in known:
            guess = "".join(f" Did you mean {each}?" for each in get_close_matches(key, known, 1))
            raise UsageError(f"{place}: there is no option {written!r}.{guess}")
        if key in settings:
            raise UsageError(f"{place}: {key} is set twice.")
        settings[key] = value
    return settings


def _as_arguments(key: str, value: Any, option: Any, folder: Path) -> list[str]:
    if option.is_flag:
        if not isinstance(value, bool):
            raise ValueError("takes true or false")
        opposite = option.secondary_opts if f"--{key}" in option.opts else option.opts
        return [f"--{key}"] if value else opposite[:1]
    is_listed = "," in (option.metavar or "")
    if isinstance(value, list) and not (option.multiple or is_listed):
        raise ValueError("takes one value, not a list")
    texts = [_text(each) for each in (value if isinstance(value, list) else [value])]
    if is_listed:
        texts = [part.strip() for text in texts for part in _split(text, key)]
    texts = [_anchored(text, key, option.metavar, folder) for text in texts]
    if is_listed and not (option.multiple and texts):  # `tools = []` means none
        texts = [",".join(texts)]
    return [f"--{key}={text}" for text in texts]


def _split(text: str, key: str) -> list[str]:
    from reactgraph.cli.commands.measuring import split_scorers

    return split_scorers(text) if key == "scorer" else text.split(",")


def _text(value: Any) -> str:
    if isinstance(value, Mapping) and list(value) == ["env"]:
        if not (secret := os.environ.get(str(value["env"]), "").strip()):
            raise ValueError(f"needs the variable {value['env']}, which is not set")
        return secret
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError('takes text, a number or {env = "VARIABLE"}')
    return str(value)


def _anchored(text: str, key: str, takes: str | None, folder: Path) -> str:
    """With any path in it starting from the file's folder."""

    def beside(path: str) -> str:
        return path if "://" in path else str(folder / Path(path).expanduser())

    kind, _, subject = text.partition(":")
    if not text:
        return text
    if takes in _PATHS:
        return beside(text)
    if key in ("check", "scorer") and subject and kind.lower() in ("tests", "sql", "judge"):
        return text if kind.lower() == "judge" else f"{kind}:{beside(subject)}"
    if key in _CODE:
        if text.lower().endswith(".py") or ".py:" in text.lower():
            return beside(text)
        if subject and str(folder) not in sys.path:  # module:attribute
            sys.path.insert(0, str(folder))
    # These two may name a repository instead.
    if takes == "MODEL" and subject and kind.lower() == "local" and Path(beside(subject)).exists():
        return f"{kind}:{beside(subject)}"
    if key == "embeddings" and text.lower() != "none" and Path(beside(text)).is_dir():
        return beside(text)
    return text
