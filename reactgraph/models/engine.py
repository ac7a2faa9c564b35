"""llama.cpp inside this process: one server for each model file."""

import atexit
import os
import secrets
import shutil
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.exceptions import ContextOverflowError, ModelError

from reactgraph.extras import require
from reactgraph.models.connection import Call, Endpoint
from reactgraph.models.llama_settings import SLOTS, limit_spinning, server_settings
from reactgraph.models.prompt_tokens import Turns, shared_length, tokenize
from reactgraph.models.saved_openings import SavedOpenings

_MAX_SOCKET_PATH = 100
# No real text averages this many characters a token, so more is refused without tokenising.
_MAX_CHARS_PER_TOKEN = 32
# Reading this many tokens a second time costs more than decoding side by side saves.
_WORTH_WAITING_FOR = 64

_engines: dict[tuple[Path, int], "Engine"] = {}
_loading = threading.Lock()


def get_engine(model: Path, n_ctx: int, threads: int | None) -> "Engine":
    """Return this process's engine for `model`, loading it the first time."""
    with _loading:
        if (model, n_ctx) not in _engines:
            _engines[model, n_ctx] = Engine(model, n_ctx, threads)
        return _engines[model, n_ctx]


@atexit.register
def _close_engines() -> None:
    with _loading:
        while _engines:
            _engines.popitem()[1].close()


class _Claim(NamedTuple):
    prompt: list[int]
    slots: int
    tokens: int


class Engine:
    """A loaded model. Calls from several threads are decoded together."""

    def __init__(self, model: Path, n_ctx: int, threads: int | None) -> None:
        self.closed = False
        self._n_ctx = n_ctx
        self._owner = os.getpid()
        self._running: dict[Call, _Claim] = {}
        self._room = threading.Condition()
        self._folder = Path(tempfile.mkdtemp(prefix="reactgraph-"))  # only this user may enter
        try:
            self._start(model, threads)
        except BaseException:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise

    def _start(self, model: Path, threads: int | None) -> None:
        limit_spinning()
        llama = require("xllamacpp", "local")
        params = server_settings(llama, model, self._n_ctx, threads)
        self._openings = SavedOpenings(model, llama.__version__)
        if self._openings.folder:
            params.slot_save_path = f"{self._openings.folder}{os.sep}"
        key = secrets.token_urlsafe()
        params.api_keys = [key]
        path = str(self._folder / "llama.sock")
        on_socket = hasattr(socket, "AF_UNIX") and len(os.fsencode(path)) <= _MAX_SOCKET_PATH
        params.hostnames = [path if on_socket else "127.0.0.1"]
        try:
            self._server = llama.Server(params)
        except RuntimeError as error:
            raise ValueError(
                f"llama.cpp cannot load {model}: it is damaged, too new or too large for memory. "
                "Set REACTGRAPH_LLAMA_LOG=1 to see why."
            ) from error
        self._endpoint = Endpoint(path if on_socket else self._server.listening_address, key)

    def close(self) -> None:
        """Hang up on every call first: the server does not stop while a client waits."""
        if os.getpid() != self._owner:
            return
        with self._room:
            self.closed = True
            for call in self._running:
                call.cancel()
        shutil.rmtree(self._folder, ignore_errors=True)
        del self._server

    def generate(self, call: Call, turns: Turns, options: dict[str, Any]) -> Iterator[Any]:
        """Yield llama.cpp's events for the replies to `turns`. Each ends with `stop` set."""
        ask = partial(call.ask, self._endpoint)
        characters = sum(len(turn["content"]) for turn in turns)
        if characters > self._n_ctx * _MAX_CHARS_PER_TOKEN:
            raise self._overflow(f"{characters:,} characters")
        prompt = tokenize(ask, turns)
        replies = options["n_cmpl"]
        room = (self._n_ctx - len(prompt)) // replies
        if room < 1:
            raise self._overflow(f"{len(prompt):,} tokens")
        limit = min(options["n_predict"], room)
        body = {**options, "prompt": prompt, "n_predict": limit, "stream": True}
        opening = body.pop("opening", None)
        with self._admitted(call, _Claim(prompt, replies, len(prompt) + replies * limit)):
            self._openings.prepare(ask, turns[: opening and opening + 1], prompt)
            for event in call.events(self._endpoint, "/completion", body):
                replies -= event["stop"]
                yield event
        if replies:
            raise ModelError("The local model stopped before the end of its reply.")

    @contextmanager
    def _admitted(self, call: Call, claim: _Claim) -> Iterator[None]:
        with self._room:
            while self._must_wait(claim):
                self._room.wait(0.2)
                call.raise_if_cancelled()
            if self.closed:
                raise ModelError("The local model has been unloaded.")
            self._running[call] = claim
        try:
            yield
        finally:
            with self._room:
                del self._running[call]
                self._room.notify_all()

    def _must_wait(self, claim: _Claim) -> bool:
        others = self._running.values()
        return (
            # Calls share one context, and overfilling it would fail them all.
            claim.tokens + sum(other.tokens for other in others) > self._n_ctx
            or claim.slots + sum(other.slots for other in others) > SLOTS
            # A slot's cached prompt can be used only once the slot is idle.
            or any(shared_length(claim.prompt, o.prompt) >= _WORTH_WAITING_FOR for o in others)
        )

    def _overflow(self, size: str) -> ContextOverflowError:
        return ContextOverflowError(
            f"The prompt has {size}, and the local model's context holds {self._n_ctx:,} tokens."
        )
