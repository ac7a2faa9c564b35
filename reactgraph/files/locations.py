"""Where reactgraph keeps its own files."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_root() -> Path:
    """The folder for everything that can be made again, such as models and search indexes."""
    root = os.environ.get("REACTGRAPH_CACHE") or user_cache_path("reactgraph", appauthor=False)
    return Path(root).expanduser().absolute()
