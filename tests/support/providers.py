"""Scripted OpenAI and Anthropic servers on loopback, which enforce the providers' rules.

    with OpenAIServer([use("add", "I add.", a=1, b=2), answer("3")]) as server:
        create_agent(server.client(), [add]).invoke("1 + 2?")   # or --base-url server.base_url

A reply is a `Step` (`use`, `answer`), written in whichever protocol the request is in; a string
or a `Reply`, sent as it is; a `Response`, such as `server.error(...)`; or a function from the
`Seen` request to one of those. One function in place of the list answers every request.
"""

import asyncio
import hashlib
import itertools
import json
import re
import threading
from dataclasses import dataclass, field

import pytest

from support.agents import ainvoke, invoke
from support.loopback import LoopbackServer, Response, json_response

KEY = "sk-test-0123456789abcdef"
PROTOCOLS = ("native", "text", "json")
_LEGAL = re.compile(r"[a-zA-Z0-9_-]{1,64}")


@dataclass
class Reply:
    """`calls` holds (name, args) or (name, args, id); a string as args is sent unparsed.

    `ending` is "cut_off", "refusal" or "filtered".
    """

    text: str = ""
    calls: list = field(default_factory=list)
    thinking: str | None = None
    ending: str | None = None


@dataclass
class Step:
    thought: str = ""
    calls: list = field(default_factory=list)
    answer: str | dict | None = None
    thinking: str | None = None


def use(name, thought="", /, **args):
    return Step(thought, [(name, args)])


def answer(text, thought=""):
    return Step(thought, answer=text)


def write(step, protocol):
    """One step, as a model that follows the protocol would send it."""
    said = json.dumps(step.answer) if isinstance(step.answer, dict) else step.answer
    if protocol == "native":
        return Reply(step.thought if step.calls else said, step.calls, step.thinking)
    if protocol == "json":
        calls = [{"tool": name, "args": args} for name, args in step.calls]
        action = calls[0] if len(calls) == 1 else calls or {"answer": step.answer}
        return Reply(json.dumps({"thought": step.thought, "action": action}), [], step.thinking)
    lines = [f"Thought: {step.thought}"] if step.thought else []
    for name, args in step.calls:
        lines += [f"Action: {name}", f"Action Input: {json.dumps(args)}"]
    lines += [] if step.calls else [f"Final Answer: {said}"]
    return Reply("\n".join(lines), [], step.thinking)


def text_of(content):
    if isinstance(content, list):
        return "\n".join(text_of(b.get("text") or b.get("content")) for b in content)
    return content or ""


@dataclass
class Seen:
    """A request's body, read the same way for both providers."""

    body: dict

    @property
    def messages(self):
        return [m for m in self.body["messages"] if m["role"] not in ("system", "developer")]

    @property
    def system(self):
        own = [m["content"] for m in self.body["messages"] if m["role"] in ("system", "developer")]
        return "\n".join(map(text_of, own or [self.body.get("system")]))

    @property
    def text(self):
        return "\n".join([self.system, *(text_of(m["content"]) for m in self.messages)])

    @property
    def news(self):
        """What came after the model's last reply: a question, or observations."""
        new = itertools.takewhile(lambda m: m["role"] != "assistant", reversed(self.messages))
        return "\n".join(text_of(m["content"]) for m in reversed(list(new)))

    @property
    def tool_names(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]

    @property
    def schema(self):
        given = self.body.get("response_format", {}).get("json_schema")
        return (given or self.body.get("output_config", {}).get("format") or {}).get("schema")

    @property
    def protocol(self):
        if self.schema:
            return "json"
        return "text" if "Final Answer:" in self.system and not self.tool_names else "native"


class _ProviderServer(LoopbackServer):
    """`seen` holds each request, and `violations` each broken rule. Neither uses up a reply.

    Args:
        rejects: Parameters that get a 400: "stop", "temperature", "tool_choice" (when forced),
            "tools", "schema".
        window: The most tokens (of four characters) that a request may have.
        wording: Whose overflow error to give: "openai", "vllm", "llama.cpp" or "lm studio".
        key: The only API key that is accepted. By default any is.
    """

    def __init__(self, replies, *, rejects=(), window=None, wording="openai", key=None):
        super().__init__()
        self._replies = itertools.repeat(replies) if callable(replies) else iter(replies)
        self.rejects, self.window, self.wording, self.key = rejects, window, wording, key
        self.seen, self.violations = [], []
        self._ids = itertools.count(1)
        self._lock = threading.Lock()

    def respond(self, request):
        if request.method != "POST" or not request.path.endswith(self.path):
            return self.error(404, f"No route {request.path}")
        seen = Seen(json.loads(request.body))
        self.seen.append(seen)
        key = request.headers.get("x-api-key") or request.headers.get("Authorization", "")[7:]
        if self.key and key != self.key:
            return self.error(401, f"Incorrect API key provided: {key}.", "invalid_api_key")
        if parameter := next((name for name in self.rejects if _uses(seen, name)), None):
            name = "response_format" if parameter == "schema" else parameter
            said = f"Unsupported parameter: '{name}' is not supported with this model."
            return self.error(400, said, "unsupported_parameter")
        if broken := next(self._broken_rules(seen), None):
            self.violations.append(broken)
            return self.error(400, broken)
        tokens = len(json.dumps([seen.body.get(k) for k in ("system", "tools", "messages")])) // 4
        if self.window and tokens > self.window:
            return self._overflow(tokens)
        with self._lock:
            reply = next(self._replies, None)
        reply = reply(seen) if callable(reply) else reply
        if reply is None:
            return self.error(400, "The script has no reply left.")
        if isinstance(reply, Response):
            return reply
        if isinstance(reply, Step):
            reply = write(reply, seen.protocol)
        return self._send(seen, Reply(reply) if isinstance(reply, str) else reply, tokens)

    def _calls(self, reply, prefix):
        """Each call as (name, arguments in JSON, id)."""
        return [
            (name, args if isinstance(args, str) else json.dumps(args), *given)
            + (() if given else (f"{prefix}_{next(self._ids)}",))
            for name, args, *given in reply.calls
        ]


def _uses(seen, parameter):
    if parameter == "tool_choice":
        return seen.body.get(parameter, "auto") not in ("auto", "none", {"type": "auto"})
    if parameter == "schema":
        return bool(seen.schema)
    return parameter in seen.body or (parameter == "stop" and "stop_sequences" in seen.body)


def _pieces(text):
    """Short pieces, which split labels and escapes as real tokens do."""
    return [text[start : start + 5] for start in range(0, len(text or ""), 5)]


def _size(reply):
    return 1 + len(f"{reply.text}{reply.calls}{reply.thinking or ''}") // 4


class OpenAIServer(_ProviderServer):
    """Chat Completions. Thinking is sent in `reasoning_field`, as compatible servers do."""

    path = "/chat/completions"
    reasoning_field = "reasoning_content"

    @property
    def base_url(self):
        return f"{self.url}/v1"

    def client(self, **settings):
        from langchain_openai import ChatOpenAI

        usual = {"model": "gpt-4o-mini", "api_key": KEY, "base_url": self.base_url}
        return ChatOpenAI(**usual | settings)

    @staticmethod
    def error(status, message, code=None, headers=None):
        kind = code if code == "insufficient_quota" else "invalid_request_error"
        body = {"message": message, "type": kind, "param": None, "code": code}
        return json_response({"error": body}, status, headers)

    def _overflow(self, tokens):
        if self.wording == "llama.cpp":
            said = (
                f"request ({tokens} tokens) exceeds the available context size "
                f"({self.window} tokens), try increasing it"
            )
            body = {"code": 400, "message": said, "type": "exceed_context_size_error"}
            sizes = {"n_prompt_tokens": tokens, "n_ctx": self.window}
            return json_response({"error": body | sizes}, 400)
        if self.wording == "lm studio":
            said = f"Cannot truncate prompt with n_keep ({tokens}) >= n_ctx ({self.window})"
            return json_response({"error": said}, 400)
        said = f"This model's maximum context length is {self.window} tokens. However, "
        if self.wording == "vllm":
            said += f"you requested {tokens} tokens. Please reduce the length of the messages."
            body = {"object": "error", "message": said, "type": "BadRequestError", "code": 400}
            return json_response(body, 400)
        said += f"your messages resulted in {tokens} tokens."
        return self.error(400, said, "context_length_exceeded")

    def _broken_rules(self, seen):
        names, waiting, ids = seen.tool_names, set(), set()
        for message in [*seen.messages, {"role": "end", "content": ""}]:
            if message["role"] == "tool":
                if message["tool_call_id"] not in waiting:
                    yield "Messages with role 'tool' must be a response to a preceding 'tool_calls'"
                waiting.discard(message["tool_call_id"])
            elif waiting:
                yield (
                    "An assistant message with 'tool_calls' must be followed by tool messages "
                    f"responding to each 'tool_call_id'. Missing: {sorted(waiting)}"
                )
            if message.get("content") is None and not message.get("tool_calls"):
                yield "Invalid value for 'content': expected a string, got null."
            for call in message.get("tool_calls", ()):
                if not call.get("id") or call["id"] in ids:
                    yield f"Invalid or duplicate value for 'tool_call_id': {call.get('id')!r}."
                try:
                    json.loads(call["function"]["arguments"])
                except ValueError:
                    yield "Invalid 'function.arguments': expected JSON."
                ids.add(call["id"])
                waiting.add(call["id"])
                names.append(call["function"]["name"])
        for name in names:
            if not _LEGAL.fullmatch(name or ""):
                yield f"Invalid 'function.name' {name!r}: does not match '^[a-zA-Z0-9_-]+$'."
        if seen.body.get("tools") == []:
            yield "Invalid 'tools': empty array. Expected an array with minimum length 1."
        if seen.schema and (seen.schema.get("type") != "object" or "anyOf" in seen.schema):
            yield "Invalid schema for response_format: the root must be of type 'object'."

    def _send(self, seen, reply, tokens):
        calls = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": args}}
            for name, args, call_id in self._calls(reply, "call")
        ]
        endings = {"cut_off": "length", "filtered": "content_filter"}
        ending = endings.get(reply.ending, "tool_calls" if calls else "stop")
        usage = {"prompt_tokens": tokens, "completion_tokens": _size(reply)}
        usage["total_tokens"] = sum(usage.values())
        head = {"id": f"chatcmpl-{next(self._ids)}", "created": 1, "model": seen.body["model"]}
        texts = {self.reasoning_field: reply.thinking} if reply.thinking else {}
        texts["refusal" if reply.ending == "refusal" else "content"] = reply.text or None
        if not seen.body.get("stream"):
            message = {"role": "assistant", "content": None, **texts}
            message |= {"tool_calls": calls} if calls else {}
            choices = [{"index": 0, "message": message, "finish_reason": ending}]
            return json_response(
                {**head, "object": "chat.completion", "choices": choices, "usage": usage}
            )
        deltas = [{"role": "assistant", "content": ""}]
        deltas += [{key: piece} for key, text in texts.items() for piece in _pieces(text)]
        for index, call in enumerate(calls):
            parts = [{**call, "function": {**call["function"], "arguments": ""}}]
            parts += [
                {"function": {"arguments": p}} for p in _pieces(call["function"]["arguments"])
            ]
            deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
        chunks = [{"choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in deltas]
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": ending}]})
        if seen.body.get("stream_options", {}).get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
        events = [json.dumps({**head, "object": "chat.completion.chunk", **c}) for c in chunks]
        body = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
        return Response(body, content_type="text/event-stream")


class AnthropicServer(_ProviderServer):
    """Messages. A signature covers the thinking, `system`, `tools` and all earlier messages."""

    path = "/v1/messages"

    def client(self, **settings):
        from langchain_anthropic import ChatAnthropic

        usual = {"model": "claude-sonnet-4-5", "api_key": KEY, "base_url": self.url}
        return ChatAnthropic(**usual | {"max_tokens": 4096} | settings)

    @staticmethod
    def error(status, message, code=None, headers=None):
        kinds = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
        kind = kinds.get(status, "api_error" if status >= 500 else "invalid_request_error")
        body = {"type": "error", "error": {"type": kind, "message": message}}
        return json_response(body, status, headers)

    def _overflow(self, tokens):
        return self.error(400, f"prompt is too long: {tokens} tokens > {self.window} maximum")

    def _broken_rules(self, seen):
        thinking, waiting, ids = seen.body.get("thinking", {}), [], set()
        if not 1024 <= thinking.get("budget_tokens", 1024) < max(seen.body["max_tokens"], 1025):
            yield "`max_tokens` must be greater than `thinking.budget_tokens`, of at least 1024."
        if thinking and _uses(seen, "tool_choice"):
            yield "Thinking may not be enabled when tool_choice forces tool use."
        if not seen.messages or seen.messages[-1]["role"] != "user":
            yield "The conversation must end with a user message."
        for name in seen.tool_names:
            if not _LEGAL.fullmatch(name):
                yield f"tools: name {name!r} should match pattern '^[a-zA-Z0-9_-]{{1,64}}$'"
        for index, message in enumerate(seen.messages):
            blocks, at = _blocks(message), f"messages.{index}"
            results = [b["tool_use_id"] for b in blocks if b["type"] == "tool_result"]
            leading = [b.get("tool_use_id") for b in blocks[: len(waiting)]]
            if sorted(results) != sorted(waiting) or results != leading:
                yield f"{at}: each `tool_use` must have one `tool_result` immediately after."
            if not blocks or any(b["type"] == "text" and not b["text"].strip() for b in blocks):
                yield f"{at}: text content blocks must be non-empty"
            waiting = [b["id"] for b in blocks if b["type"] == "tool_use"]
            for call_id in waiting:
                if call_id in ids or not _LEGAL.fullmatch(call_id or ""):
                    yield f"{at}: `tool_use` ids must be unique and match '^[a-zA-Z0-9_-]+$'"
                ids.add(call_id)
            for block in (b for b in blocks if b["type"] == "thinking"):
                own, prefix = _signature(seen, index, block.get("thinking"))
                if not block.get("signature", "").startswith(own):
                    yield f"{at}: Invalid `signature` in `thinking` block"
                elif block["signature"] != own + prefix:
                    yield f"{at}: The block is bound to a different conversation."

    def _send(self, seen, reply, tokens):
        parts = []  # each block: whole, as a stream opens it, and its deltas
        if reply.thinking is not None:
            signature = "".join(_signature(seen, len(seen.messages), reply.thinking))
            whole = {"type": "thinking", "thinking": reply.thinking, "signature": signature}
            deltas = [("thinking_delta", "thinking", p) for p in _pieces(reply.thinking)]
            deltas.append(("signature_delta", "signature", signature))
            parts.append((whole, {"thinking": "", "signature": ""}, deltas))
        if reply.text:
            deltas = [("text_delta", "text", p) for p in _pieces(reply.text)]
            parts.append(({"type": "text", "text": reply.text}, {"text": ""}, deltas))
        for name, args, call_id in self._calls(reply, "toolu"):
            whole = {"type": "tool_use", "id": call_id, "name": name, "input": _object(args)}
            deltas = [("input_json_delta", "partial_json", p) for p in _pieces(args)]
            parts.append((whole, {"input": {}}, deltas))
        endings = {"cut_off": "max_tokens", "refusal": "refusal", "filtered": "refusal"}
        ending = endings.get(reply.ending, "tool_use" if reply.calls else "end_turn")
        end = {"stop_reason": ending, "stop_sequence": None}
        usage = {"input_tokens": tokens, "output_tokens": _size(reply)}
        head = {"id": f"msg_{next(self._ids)}", "type": "message", "role": "assistant"}
        head |= {"model": seen.body["model"], "usage": usage}
        if not seen.body.get("stream"):
            return json_response({**head, **end, "content": [part[0] for part in parts]})
        events = [("message_start", {"message": {**head, "content": []}})]
        for index, (whole, blank, deltas) in enumerate(parts):
            events.append(("content_block_start", {"index": index, "content_block": whole | blank}))
            events += [
                ("content_block_delta", {"index": index, "delta": {"type": kind, key: piece}})
                for kind, key, piece in deltas
            ]
            events.append(("content_block_stop", {"index": index}))
        events += [("message_delta", {"delta": end, "usage": usage}), ("message_stop", {})]
        lines = (f"event: {k}\ndata: {json.dumps({'type': k, **data})}\n\n" for k, data in events)
        return Response("".join(lines), content_type="text/event-stream")


def _object(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return {}


def _blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _signature(seen, position, thinking):
    """Two halves: one for the block itself, and one for all that came before it."""
    earlier = [
        [message["role"], [b for b in _blocks(message) if b["type"] != "thinking"]]
        for message in seen.messages[:position]
    ]
    covered = (thinking, [seen.system, seen.body.get("tools"), earlier])
    return [
        hashlib.sha256(json.dumps(c, sort_keys=True).encode()).hexdigest()[:16] for c in covered
    ]


def stream(agent, *args):
    """The result of a streamed run, with its typed events under "events"."""
    return _gathered(list(agent.stream(*args, stream_mode=["custom", "values"])))


def astream(agent, *args):
    async def parts():
        return [part async for part in agent.astream(*args, stream_mode=["custom", "values"])]

    return _gathered(asyncio.run(parts()))


def _gathered(parts):
    return {**dict(parts)["values"], "events": [data for mode, data in parts if mode == "custom"]}


each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
each_provider = pytest.mark.parametrize(
    "provider", [OpenAIServer, AnthropicServer], ids=["openai", "anthropic"]
)
each_way = pytest.mark.parametrize("run", [invoke, ainvoke, stream, astream])
plain_and_streamed = pytest.mark.parametrize("run", [invoke, astream])
