"""Keep the model's reading of a prompt's fixed prefix on disk, for the next process.

On a CPU, reading instructions and examples takes longer than all the rest of a short question.
Only a prefix that the caller marks as fixed is saved, so the cache holds no conversation.
"""

import hashlib
import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from langchain_core.exceptions import ModelError

from reactgraph.models.local.prompt_tokens import Ask, Turns, shared_length, tokenize
from reactgraph.models.local.weights import cache_root

_WORTH_SAVING = range(64, 4097)  # tokens; each takes 74 KB for the default model
_FILES_KEPT = 8


class PromptCache:
    def __init__(self, model: Path, llama_version: str) -> None:
        self.folder = _private_folder()
        stat = model.stat()
        self._identity = (str(model), stat.st_size, stat.st_mtime_ns, llama_version)
        self._loaded: set[str] = set()

    def load(self, ask: Ask, fixed_turns: Turns, prompt: list[int], slot: int) -> None:
        """Put the prefix into a slot, once a process: from its file, or by reading it."""
        key = repr(fixed_turns)
        if not self.folder or key in self._loaded:
            return
        alone = tokenize(ask, [*fixed_turns, {"role": "user", "content": "\x01"}])
        prefix = prompt[: shared_length(prompt, alone)]
        if len(prefix) in _WORTH_SAVING:
            digest = hashlib.sha256(repr((self._identity, prefix)).encode()).hexdigest()
            file = self.folder / f"{digest[:32]}.kv"
            if not _restore(ask, slot, file):
                used = ask("/completion", {"prompt": prefix, "n_predict": 1})["id_slot"]
                _save(ask, used, len(prefix), file)
        self._loaded.add(key)


def _restore(ask: Ask, slot: int, file: Path) -> bool:
    with suppress(OSError, ModelError):  # missing or damaged
        os.utime(file)
        ask(f"/slots/{slot}?action=restore", {"filename": file.name})
        return True
    return False


def _save(ask: Ask, slot: int, tokens: int, file: Path) -> None:
    partial = file.with_name(f"{secrets.token_hex(8)}.partial")
    # A full disk costs only speed.
    with suppress(OSError, ModelError):
        try:
            saved = ask(f"/slots/{slot}?action=save", {"filename": partial.name})
            if saved["n_saved"] == tokens:  # otherwise another call has taken the slot
                partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)
        oldest_first = sorted(file.parent.iterdir(), key=lambda each: each.stat().st_mtime)
        for old in oldest_first[:-_FILES_KEPT]:
            old.unlink()


def _private_folder() -> Path | None:
    # The first layout could hold conversations.
    shutil.rmtree(cache_root() / "prompts-v1", ignore_errors=True)
    if os.environ.get("REACTGRAPH_SAVE_PROMPTS", "").lower() in {"0", "false", "no", "off"}:
        return None
    folder = cache_root() / "prompts-v2"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return None
    return folder
