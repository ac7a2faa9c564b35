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

from langchain_core.exceptions import ContextOverflowError, ModelError, ModelInvalidRequestError

from reactgraph.extras import require
from reactgraph.models.local.connection import Call, Endpoint
from reactgraph.models.local.messages import without_tool_roles
from reactgraph.models.local.prompt_cache import PromptCache
from reactgraph.models.local.prompt_tokens import (
    NO_THINKING,
    Turns,
    shared_length,
    split_markers,
    tokenize,
)
from reactgraph.models.local.settings import SLOTS, limit_spinning, server_settings
from reactgraph.models.local.template import ChatTemplate
from reactgraph.progress import Progress

_WORD_JOINER = "\u2060"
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
        self._last_slot = -1
        self._n_ctx = n_ctx
        self._owner = os.getpid()
        self._running: dict[Call, _Claim] = {}
        self._room = threading.Condition()
        self._folder = Path(tempfile.mkdtemp(prefix="reactgraph-"))  # only this user may enter
        try:
            with Progress("Loading the model"):
                self._start(model, threads)
        except BaseException:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise

    def _start(self, model: Path, threads: int | None) -> None:
        limit_spinning()
        llama = require("xllamacpp", "local")
        params = server_settings(llama, model, self._n_ctx, threads)
        self._template = ChatTemplate(model)
        if repaired := self._template.repaired:
            params.chat_template = repaired
        self._prompt_cache = PromptCache(model, llama.__version__)
        if self._prompt_cache.folder:
            params.slot_save_path = f"{self._prompt_cache.folder}{os.sep}"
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
        """Yield llama.cpp's events for the replies to `turns`."""
        ask, body = partial(call.ask, self._endpoint), {**options, "stream": True}
        fixed, tools, replies = body.pop("cache_prefix", 0), body.get("tools"), body["n_cmpl"]
        turns = self._for_template(turns, has_tools=bool(tools), is_cached=bool(fixed))
        characters = sum(len(turn["content"]) for turn in turns)
        if characters > self._n_ctx * _MAX_CHARS_PER_TOKEN:
            raise self._overflow(f"{characters:,} characters")
        prompt = tokenize(ask, turns, tools)
        room = (self._n_ctx - len(prompt)) // replies
        if room < 1:
            raise self._overflow(f"{len(prompt):,} tokens")
        body["n_predict"] = limit = min(body["n_predict"], room)
        if tools:
            # Only this endpoint knows each family's form of a call, and it takes no tokens.
            path = "/v1/chat/completions"
            body |= {"messages": split_markers(ask, turns, _WORD_JOINER), **NO_THINKING}
        else:
            path, body["prompt"] = "/completion", prompt
        with self._admitted(call, _Claim(prompt, replies, len(prompt) + replies * limit)):
            if fixed:
                # Not into the slot that was just used, whose conversation would be lost.
                self._prompt_cache.load(ask, turns[:fixed], prompt, (self._last_slot + 1) % SLOTS)
            for event in call.events(self._endpoint, path, body):
                replies -= bool(event["choices"][0]["finish_reason"] if tools else event["stop"])
                self._last_slot = event.get("id_slot", -1)
                yield event
        if replies:
            raise ModelError("The local model stopped before the end of its reply.")

    def _for_template(self, turns: Turns, *, has_tools: bool, is_cached: bool) -> Turns:
        if not self._template.takes_tools:
            if has_tools:
                raise ModelInvalidRequestError(
                    "This model's chat template does not support tools. An agent can still use "
                    'them under protocol="small".'
                )
            return without_tool_roles(turns)
        first, *rest = turns
        if is_cached and not has_tools and first["role"] == "system":
            return [{**first, "content": self._template.undated(first["content"])}, *rest]
        return turns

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
