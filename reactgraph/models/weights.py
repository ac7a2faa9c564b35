"""Find the GGUF file for a local model, downloading and converting it once if need be."""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path

from reactgraph.extras import require

T = TypeVar("T")

DEFAULT_SOURCE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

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
    from reactgraph.models.convert import convert

    files = sorted([*folder.glob("*.safetensors"), *folder.glob("*.json")])
    versions = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    target = _cache_entry(folder.name, repr(versions), ".gguf")
    return _build_once(target, lambda partial: convert(folder, partial))


def _from_hub(source: str) -> Path:
    converted = _cache_entry(source, source, ".gguf")
    # GGUF downloads stay in the Hugging Face cache. This note finds them again with no network.
    note = converted.with_suffix(".path")
    if converted.exists():
        return converted
    if note.exists() and (known := Path(note.read_text("utf-8"))).exists():
        return known

    from reactgraph.models.convert import convert, read_config

    hub = require("huggingface_hub", "local")
    repo, _, variant = source.partition(":")

    def download(name: str) -> Path:
        return Path(_ask_hub(repo, lambda: hub.hf_hub_download(repo, name)))

    names = _ask_hub(repo, lambda: [file.rfilename for file in hub.model_info(repo).siblings])
    if chosen := _pick_gguf(names, repo, variant):
        print(f"Downloading {chosen} from {repo}. This happens once.", file=sys.stderr)
        stem = _SHARD.sub("", chosen)
        parts = {name: download(name) for name in names if _SHARD.sub("", name) == stem}
        note.unlink(missing_ok=True)
        _build_once(note, lambda partial: partial.write_text(str(parts[chosen]), "utf-8"))
        return parts[chosen]

    weights = [name for name in names if re.fullmatch(r"[^/]+\.safetensors", name)]
    if not weights or "config.json" not in names:
        raise ValueError(f"{repo} holds no .gguf file, and no safetensors model.")

    def download_and_convert(partial: Path) -> None:
        config = download("config.json")
        read_config(config, repo)  # refuse other families before fetching gigabytes
        print(f"Downloading and converting {repo}. This happens once.", file=sys.stderr)
        tokenizer = {"tokenizer.json", "tokenizer_config.json", "chat_template.jinja"}
        for name in [*tokenizer.intersection(names), *weights]:
            download(name)
        convert(config.parent, partial)

    return _build_once(converted, download_and_convert)


def _ask_hub(repo: str, request: Callable[[], T]) -> T:
    try:
        return request()
    except Exception as error:  # the hub client raises from three unrelated families
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise OSError(
            f"Cannot download {repo} from Hugging Face ({cause}). Check the name and the "
            "connection; a private or gated repository needs HF_TOKEN."
        ) from error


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
    # One fixed name, so that what a killed process left is overwritten by the next.
    partial = target.with_suffix(".partial")
    with require("filelock", "local").FileLock(target.with_suffix(".lock")):
        if not target.exists():
            try:
                build(partial)
                with partial.open("r+b") as file:
                    os.fsync(file.fileno())
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)
    return target
