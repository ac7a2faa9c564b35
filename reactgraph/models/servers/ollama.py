"""Ollama through its own API, where each request says how large a window it needs."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, closing, contextmanager, suppress
from functools import partial
from typing import Any

from reactgraph.graphs.messages import estimate_text
from reactgraph.graphs.providers import internals
from reactgraph.models.overrides import mixed_copy
from reactgraph.models.servers.facts import Facts, from_ollama, ollama_window
from reactgraph.models.servers.server import SERVER, TOO_LONG, Runaway, Server

# Ollama's default on most machines. It tells the true one only of a model that is loaded.
_DEFAULT_WINDOW = 4096
# Memory grows with the window, so only a budget takes it further.
_USUAL_WINDOW = 32_768
_REPLY_TOKENS = 1024
_IMAGE_TOKENS = 1000
_CHAT = ("POST", "/api/chat")
_NO_MEMORY = "more system memory"


def attach(chat: Any, bound: Mapping[str, Any]) -> None:
    """Change our own copy of a ChatOllama, so that it knows its model and is never cut."""
    sdks, earlier = internals.sdks_of(chat), vars(chat).get(SERVER)
    fixed = (bound.get("options") or {}).get("num_ctx") or chat.num_ctx
    model = bound.get("model", chat.model)
    if earlier and (earlier.model, earlier.fixed) == (model, fixed):
        return
    profile = earlier.own_profile if earlier else chat.profile
    server = Ollama(internals.http_client_of(sdks[0]), model, profile or {}, fixed)
    server.learn()
    sdks = list(map(mixed_copy, (_Client, _AsyncClient), sdks))
    for sdk in sdks:
        vars(sdk)[SERVER] = server
    internals.set_ollama_sdks(chat, *sdks)
    vars(chat).update({SERVER: server, "profile": server.profile})
    if not chat.reasoning and (defaults := server.small_defaults("num_predict")):
        defaults["repeat_penalty"] = 1.0  # a step has to copy names and numbers
        vars(chat).update({k: v for k, v in defaults.items() if getattr(chat, k) is None})


class Ollama(Server):
    """
    Attributes:
        fixed: The user's `num_ctx`, which we never change.
    """

    def __init__(
        self, http: Any, model: str, own_profile: Mapping[str, Any], fixed: int | None
    ) -> None:
        super().__init__(str(http.base_url), model, own_profile)
        self.fixed, self._http = fixed, http
        # Another size reloads the model and empties its cache, so ours doubles and never falls.
        self._size: int | None = None
        self._longest = self._wanted = 0
        self.holds(fixed)

    def _request(self, method: str, path: str, body: Any, seconds: float) -> tuple[int, str]:
        response = self._http.request(method, path, json=body, timeout=seconds)
        return response.status_code, response.text

    def _ask(self) -> Facts:
        return from_ollama(self.fetch, self.model)

    def _how_to_start(self) -> str:
        return "Start Ollama with `ollama serve`, or give its address in OLLAMA_HOST."

    def know(self, facts: Facts) -> None:
        super().know(facts)
        self._size = facts.window
        self._limit_to(facts.longest_window or 0)

    def _limit_to(self, longest: int) -> None:
        self._longest = longest
        if self.fixed:
            self.holds(min(self.fixed, longest or self.fixed))
        elif longest:
            self.holds(min(max(_USUAL_WINDOW, self._size or 0), longest), longest)

    def prepared(self, body: dict[str, Any]) -> dict[str, Any]:
        self.learn()
        options = dict(body.get("options") or {})
        limit = max(options.get("num_predict") or 0, 0)
        if "num_ctx" not in options:
            if not self.fixed:
                reply = min(limit or _REPLY_TOKENS, _REPLY_TOKENS)
                self._grow_to(_tokens(body) + reply)
            options |= {"num_ctx": size} if (size := self.fixed or self._size) else {}
        body = {**body, "options": options, "truncate": False, "shift": False}
        if self.facts.thinks and self.must_not_think(bool(body.get("format")), limit):
            body.setdefault("think", False)
        return body

    def _grow_to(self, tokens: int) -> None:
        size = self._size or _DEFAULT_WINDOW
        if (tokens > size or self._wanted) and (self._size or 0) < self._longest:
            tokens, self._wanted = max(tokens, self._wanted), 0
            with suppress(Exception):  # the call itself will say that the server is down
                size = max(size, ollama_window(self.fetch("api/ps"), self.model) or 0)
            while size < tokens:
                size *= 2
            self._size = min(size, self._longest)

    @contextmanager
    def resizing(self, asked: dict[str, Any], sent: dict[str, Any]) -> Iterator[None]:
        """Swallow a refusal that another size of window may mend, if the size is ours to set."""
        try:
            yield
        except Exception as error:
            is_ours = not self.fixed and "num_ctx" not in (asked.get("options") or {})
            size = sent["options"].get("num_ctx") or 0
            if is_ours and TOO_LONG in str(error) and size < self._longest:  # a low estimate
                self._wanted = size + 1
            elif is_ours and _NO_MEMORY in str(error) and size > _DEFAULT_WINDOW:
                self._size = max(size // 2, _DEFAULT_WINDOW)
                self._limit_to(self._size)
            else:
                raise

    def read(self, part: Any, watch: Runaway) -> Any:
        """A part of a reply, as the last one if only repeats can follow."""
        ending = watch.ending(part.message.content or "")
        if ending or (part.done and watch.is_whole):
            return part.model_copy(update={"done": True, "done_reason": ending or "stop"})
        if part.done_reason == "length":  # if it filled the window, the next one gets more room
            self._wanted = (part.prompt_eval_count or 0) + (part.eval_count or 0) + 2
        return part


def _tokens(body: dict[str, Any]) -> int:
    images = sum(len(each.get("images") or ()) for each in body["messages"])
    texts = [{**each, "images": None} for each in body["messages"]]
    text = json.dumps([texts, body.get("tools")], ensure_ascii=False)
    return estimate_text(text) + images * _IMAGE_TOKENS


class _Client:
    """The SDK has no arguments for `truncate` and `shift`."""

    def _request(self, cls: type, *route: str, stream: bool = False, **kwargs: Any) -> Any:
        send: Any = partial(super()._request, cls, *route, stream=stream)  # type: ignore[misc]
        if route != _CHAT:
            return send(**kwargs)
        parts = _parts(vars(self)[SERVER], send, kwargs["json"])
        return parts if stream else [*parts][-1]


class _AsyncClient:
    async def _request(self, cls: type, *route: str, stream: bool = False, **kwargs: Any) -> Any:
        send: Any = partial(super()._request, cls, *route, stream=stream)  # type: ignore[misc]
        if route != _CHAT:
            return await send(**kwargs)
        parts = _async_parts(vars(self)[SERVER], send, kwargs["json"])
        return parts if stream else [part async for part in parts][-1]


def _parts(server: Ollama, send: Any, asked: dict[str, Any]) -> Iterator[Any]:
    while True:
        body = server.prepared(asked)
        watch = Runaway(has_schema=bool(asked.get("format")), is_ollama=True)
        with server.advising(), server.resizing(asked, body):
            if not body["stream"]:
                yield server.read(send(json=body), watch)
                return
            with closing(send(json=body)) as parts:
                for part in parts:
                    yield (read := server.read(part, watch))
                    if read.done != part.done:
                        break
            return


async def _async_parts(server: Ollama, send: Any, asked: dict[str, Any]) -> AsyncIterator[Any]:
    while True:
        body = await asyncio.to_thread(server.prepared, asked)
        watch = Runaway(has_schema=bool(asked.get("format")), is_ollama=True)
        with server.advising(), server.resizing(asked, body):
            if not body["stream"]:
                yield server.read(await send(json=body), watch)
                return
            async with aclosing(await send(json=body)) as parts:
                async for part in parts:
                    yield (read := server.read(part, watch))
                    if read.done != part.done:
                        break
            return
