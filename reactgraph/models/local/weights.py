"""Find the GGUF file for a local model, downloading and converting it once if need be."""

import atexit
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from platformdirs import user_cache_path

from reactgraph.extras import require
from reactgraph.models.local.hub import HubError, Repository, announce, check_disk, readable_size

DEFAULT_SOURCE = "HuggingFaceTB/SmolLM3-3B"
# A published file is a third of the download, and needs no conversion.
_PUBLISHED = {DEFAULT_SOURCE: "ggml-org/SmolLM3-3B-GGUF:Q4_K_M"}
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
_CONVERTED_SHARE = 0.55  # of the safetensors' size, at most

# Raise the version when conversion changes, so that older files are not picked up.
_CACHE_LAYOUT = "models-v1"
_HUB_SOURCE = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<variant>[\w./-]+))?", re.ASCII)
_SHARD = re.compile(r"-(\d{5})-of-\d{5}\.gguf$")
_PREFERRED_VARIANTS = ("q4_k_m", "q4_0", "q4_k", "q5_k_m", "q8_0")


def cache_root() -> Path:
    """Where converted models and saved prompts are kept."""
    root = os.environ.get("REACTGRAPH_CACHE") or user_cache_path("reactgraph", appauthor=False)
    return Path(root).expanduser().absolute()


def check_source(source: str) -> None:
    """Refuse a source that is neither on disk nor shaped like a repository."""
    if source and Path(source).expanduser().exists():
        return
    hub = _HUB_SOURCE.fullmatch(source)
    # Many repositories end in "-GGUF", but a name that ends in ".gguf" is a mistyped path.
    if not hub or hub["repo"].lower().endswith(".gguf"):
        raise ValueError(
            f"No model file or folder at {source!r}. "
            "Give a GGUF file, a folder, or a Hugging Face repository as OWNER/NAME."
        )


def file_on_disk(source: str) -> Path | None:
    """The GGUF file that `source` names, unless finding it needs a download or a conversion."""
    path = Path(source).expanduser()
    if path.is_dir():
        with suppress(ValueError):
            name = _pick_gguf((file.name for file in path.iterdir()), source)
            return path / name if name else None
    return path if path.is_file() else None


def find_gguf(source: str) -> Path:
    """Return the GGUF file for a file, a folder or `OWNER/NAME[:VARIANT]`."""
    check_source(source)
    path = Path(source).expanduser()
    if path.is_dir():
        path = _from_folder(path.resolve())
    elif not path.exists():
        path = _from_hub(source)
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise ValueError(f"{path} is not a GGUF file. For safetensors, give their folder.")
    # The name is kept: the other parts of a split model are found by it.
    return path.parent.resolve() / path.name


def _from_folder(folder: Path) -> Path:
    if name := _pick_gguf((file.name for file in folder.iterdir()), str(folder)):
        return folder / name
    if not any(folder.glob("*.safetensors")):
        raise ValueError(f"{folder} holds no .gguf or .safetensors file.")
    files = sorted([*folder.glob("*.safetensors"), *folder.glob("*.json")])
    versions = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    target = _cache_entry(folder.name, repr(versions), ".gguf")
    return _build_once(target, partial(_convert, folder))


def _convert(folder: Path, target: Path) -> None:
    from reactgraph.models.local.convert import convert

    size = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
    check_disk(target.parent, int(size * _CONVERTED_SHARE))
    convert(folder, target)


def _from_hub(source: str) -> Path:
    sources = list(filter(None, [_PUBLISHED.get(source), source]))
    if known := next(filter(None, map(_fetched_before, sources)), None):
        return known
    for each in sources:
        try:
            return _fetch(each)
        except HubError as error:
            if cached := _in_hub_cache(each):
                return cached
            failure = error
    raise failure


def _fetched_before(source: str) -> Path | None:
    converted = _cache_entry(source, source, ".gguf")
    # GGUF downloads stay in the Hugging Face cache. This note finds them again with no network.
    note = converted.with_suffix(".path")
    found = Path(note.read_text("utf-8")) if note.exists() else converted
    return next((path for path in (converted, found) if path.exists()), None)


def _in_hub_cache(source: str) -> Path | None:
    """What another program downloaded, for when the hub is out of reach."""
    name, _, variant = source.partition(":")
    if not (snapshot := Repository(name).snapshot()):
        return None
    names = [file.relative_to(snapshot).as_posix() for file in snapshot.rglob("*")]
    with suppress(ValueError):  # not the file that was asked for
        if chosen := _pick_gguf(names, name, variant):
            return snapshot / chosen
    if variant or not any(snapshot.glob("*.safetensors")):
        return None
    return _build_once(_cache_entry(source, source, ".gguf"), partial(_convert, snapshot))


def _fetch(source: str) -> Path:
    name, _, variant = source.partition(":")
    repository = Repository(name)
    names = repository.files()
    if chosen := _pick_gguf(names, name, variant):
        parts = [each for each in names if _SHARD.sub("", each) == _SHARD.sub("", chosen)]
        if size := repository.size(parts):
            check_disk(repository.cache, size)
            announce(f"Downloading {chosen} ({readable_size(size)}) from {name}.")
        path = {part: repository.download(part) for part in parts}[chosen]
        note = _cache_entry(source, source, ".path")
        note.unlink(missing_ok=True)
        _build_once(note, lambda draft: draft.write_text(str(path), "utf-8"))
        return path
    converted = _cache_entry(source, source, ".gguf")
    return _build_once(converted, partial(_download_and_convert, repository, names))


def _download_and_convert(repository: Repository, names: list[str], target: Path) -> None:
    """The weights go beside `target`, so they are deleted with its folder."""
    from reactgraph.models.local.convert import read_config

    weights = [name for name in names if re.fullmatch(r"[^/]+\.safetensors", name)]
    if not weights or "config.json" not in names:
        raise ValueError(f"{repository.name} holds no .gguf file, and no safetensors model.")
    folder = target.parent / "source"
    # Refuse other families before fetching gigabytes.
    read_config(repository.download("config.json", folder), repository.name)
    size = repository.size(weights)
    check_disk(folder, int(size * (1 + _CONVERTED_SHARE)))
    announce(
        f"Downloading {repository.name} ({readable_size(size)}) to convert it. "
        "Only the smaller, converted file is kept."
    )
    for name in [*(name for name in _TOKENIZER_FILES if name in names), *weights]:
        repository.download(name, folder)
    _convert(folder, target)


def _pick_gguf(names: Iterable[str], source: str, variant: str = "") -> str | None:
    models = sorted(name for name in names if _starts_a_model(name))
    if variant:
        matches = [name for name in models if variant.lower() in name.lower()]
        if not matches:
            found = ", ".join(models) or "none"
            raise ValueError(f"{source} has no GGUF file matching {variant!r}. It has: {found}.")
        return min(matches, key=len)
    if len(models) < 2:
        return next(iter(models), None)
    for preferred in _PREFERRED_VARIANTS:
        if len(matches := [name for name in models if preferred in name.lower()]) == 1:
            return matches[0]
    raise ValueError(
        f"{source} holds several GGUF files: {', '.join(models)}. "
        "Name one, as FOLDER/FILE or OWNER/NAME:FILE."
    )


def _starts_a_model(name: str) -> bool:
    """Leave out vision projectors and the later parts of a split model."""
    shard = _SHARD.search(name)
    is_model = name.lower().endswith(".gguf") and "mmproj" not in name.lower()
    return is_model and (not shard or int(shard[1]) == 1)


def _cache_entry(label: str, identity: str, suffix: str) -> Path:
    readable = re.sub(r"[^\w.-]+", "--", label)[-80:]
    digest = hashlib.sha256(os.fsencode(identity)).hexdigest()[:12]
    return cache_root() / _CACHE_LAYOUT / f"{readable}-{digest}{suffix}"


def _build_once(target: Path, build: Callable[[Path], object]) -> Path:
    """Have one process write `target`, which appears whole or not at all."""
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    # One fixed name, so that what a killed process left is cleared by the next.
    workspace = target.with_suffix(".partial")
    clear = partial(shutil.rmtree, workspace, ignore_errors=True)
    with require("filelock", "local").FileLock(target.with_suffix(".lock")):
        if not target.exists():
            atexit.register(clear)  # on a daemon thread, `finally` does not run at exit
            try:
                clear()
                workspace.unlink(missing_ok=True)
                workspace.mkdir()
                draft = workspace / target.name
                build(draft)
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
                draft.replace(target)
            finally:
                clear()
                atexit.unregister(clear)
    return target
