"""Fetch a model's files from Hugging Face, having said how large they are."""

import errno
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from reactgraph.extras import require
from reactgraph.progress import Progress

T = TypeVar("T")


class HubError(OSError):
    """The hub cannot be reached, or does not give what was asked."""


class Repository:
    def __init__(self, name: str) -> None:
        self.name = name
        hub = require("huggingface_hub", "local")
        self._api = hub.HfApi()
        self.cache = Path(require("huggingface_hub.constants", "local").HF_HUB_CACHE)

    def files(self) -> list[str]:
        return [f.rfilename for f in self._ask(lambda: self._api.model_info(self.name).siblings)]

    def snapshot(self) -> Path | None:
        """The folder of what was downloaded before, by us or by any other program."""
        folder = self.cache / f"models--{self.name.replace('/', '--')}"
        try:
            return folder / "snapshots" / (folder / "refs" / "main").read_text("ascii").strip()
        except OSError:
            return None

    def size(self, names: Sequence[str]) -> int:
        """The bytes that downloading these files would fetch."""
        plan = partial(self._api.hf_hub_download, self.name, dry_run=True)
        plans = [self._ask(partial(plan, name)) for name in names]
        return sum(each.file_size for each in plans if each.will_download)

    def download(self, name: str, folder: Path | None = None) -> Path:
        """Into `folder`, or else into Hugging Face's cache."""
        fetch = partial(self._api.hf_hub_download, self.name, name, local_dir=folder)
        with Progress(f"Downloading {name}", has_bar=True):
            return Path(self._ask(fetch))

    def _ask(self, request: Callable[[], T]) -> T:
        try:
            return request()
        except Exception as error:  # the hub client raises from three unrelated families
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise HubError(
                f"Cannot download {self.name} from Hugging Face ({cause}). Check the name and the "
                "connection; a private or gated repository needs HF_TOKEN."
            ) from error


def check_disk(folder: Path, needed: int) -> None:
    existing = next(each for each in (folder, *folder.parents) if each.exists())
    if (free := shutil.disk_usage(existing).free) < needed:
        raise OSError(
            f"The model needs {readable_size(needed)} in {folder}, and {readable_size(free)} is "
            "free. Make room, or set REACTGRAPH_CACHE and HF_HOME to folders on another disk."
        )


def announce(text: str) -> None:
    print(f"{text} This happens once.", file=sys.stderr)


def readable_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
