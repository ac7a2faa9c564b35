"""Each provider's real client, and a loopback server that answers in that provider's form.

A reply is a string, a `Said`, a `Response`, or a function from the request's body to one of those.
The last one is repeated.
"""

import json
import struct
import zlib
from dataclasses import dataclass

import pytest

from reactgraph.models import load_model

from support.loopback import LoopbackServer, Response, json_response

READ, WRITTEN = 900, 100


@dataclass
class Said:
    """`call` is (name, args). A stream that `breaks` stops before its ending."""

    text: str = ""
    call: tuple | None = None
    ending: str | None = None
    cached: int = 0
    breaks: bool = False


def events(items, named=False):
    names = [f"event: {item['type']}\n" if named else "" for item in items]
    lines = (f"{name}data: {json.dumps(item)}\n\n" for name, item in zip(names, items, strict=True))
    return Response("".join(lines), content_type="text/event-stream")


class Dialect(LoopbackServer):
    """
    Attributes:
        limit_at: The path to the limit on a reply, in a request's body.
        cut: Its word for a reply that met that limit.
    """

    limit_at = ("max_tokens",)
    cut = "length"

    def __init__(self, *replies):
        super().__init__()
        self.replies, self.bodies = replies, []

    def respond(self, request):
        if request.method == "GET":  # it says nothing of its model: see `self_hosted`
            return self.error(404)
        self.bodies.append(body := json.loads(request.body))
        reply = self.replies[min(len(self.bodies), len(self.replies)) - 1]
        reply = reply(body) if callable(reply) else reply
        if isinstance(reply, Response):
            return reply
        said = Said(reply) if isinstance(reply, str) else reply
        is_streamed = body.get("stream") or "stream" in request.path.lower()
        return self.streamed(said) if is_streamed else json_response(self.whole(said))

    @staticmethod
    def error(status, message="Not now.", **more):
        body = {"error": {"code": status, "message": message, **more}}
        return json_response(body, status, {"retry-after": "0"})

    def limit(self):
        value = self.bodies[-1]
        for key in self.limit_at:
            value = value.get(key, {})
        return value or None


class OpenAI(Dialect):
    limit_at = ("max_completion_tokens",)

    def client(self, model="gpt-4o-mini", **settings):
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(model=model, base_url=self.url, api_key="none", **settings)

    def whole(self, said):
        message = {"role": "assistant", "content": said.text}
        if said.call:
            function = {"name": said.call[0], "arguments": json.dumps(said.call[1])}
            call = {"index": 0, "id": f"call{len(self.bodies):05}", "type": "function"}
            message["tool_calls"] = [{**call, "function": function}]
        ending = said.ending or ("tool_calls" if said.call else "stop")
        usage = {"prompt_tokens": READ, "completion_tokens": WRITTEN, "total_tokens": 1000}
        usage["prompt_tokens_details"] = {"cached_tokens": said.cached}
        choice = {"index": 0, "message": message, "finish_reason": ending}
        return {"id": f"r{len(self.bodies)}", "model": "m", "choices": [choice], "usage": usage}

    def streamed(self, said):
        whole = self.whole(said)
        choice, usage = whole.pop("choices")[0], whole.pop("usage")
        whole["object"] = "chat.completion.chunk"
        first = {**whole, "choices": [{"index": 0, "delta": choice.pop("message")}]}
        last = {**whole, "choices": [{**choice, "delta": {}}], "usage": usage}
        return events([first] if said.breaks else [first, last | {"x_groq": {"usage": usage}}])


class Vllm(OpenAI):
    limit_at = ("max_tokens",)

    def client(self, model="qwen3", **settings):
        return load_model(model, base_url=self.url).model_copy(update=settings)


class DeepSeek(Vllm):
    def client(self, model="deepseek-reasoner", **settings):
        from langchain_deepseek import ChatDeepSeek

        return ChatDeepSeek(model=model, base_url=self.url, api_key="none", **settings)


class Mistral(Vllm):
    def client(self, model="mistral-small-latest", **settings):
        from langchain_mistralai import ChatMistralAI

        return ChatMistralAI(model=model, base_url=self.url, api_key="none", **settings)


class Groq(Vllm):
    def client(self, model="meta-llama/llama-4-scout-17b-16e-instruct", **settings):
        from langchain_groq import ChatGroq

        return ChatGroq(model=model, base_url=self.url, api_key="none", **settings)


class Responses(OpenAI):
    limit_at = ("max_output_tokens",)
    cut = "max_output_tokens"

    def client(self, model="gpt-5.4-mini", **settings):
        return super().client(model, use_responses_api=True, **settings)

    @staticmethod
    def message(item_id, text, **more):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        return {"type": "message", "id": item_id, "role": "assistant", "content": content, **more}

    @staticmethod
    def function_call(item_id, name, args):
        call = {"name": name, "arguments": json.dumps(args), "call_id": f"call_{item_id}"}
        return {"type": "function_call", "id": item_id, **call}

    @staticmethod
    def holding(*items, ending=None, cached=0):
        usage = {"input_tokens": READ, "output_tokens": WRITTEN, "total_tokens": 1000}
        usage["input_tokens_details"] = {"cached_tokens": cached}
        head = {"id": "resp_1", "object": "response", "created_at": 0, "model": "m", "usage": usage}
        head["status"] = "incomplete" if ending else "completed"
        return {**head, "output": items, "incomplete_details": ending and {"reason": ending}}

    def whole(self, said):
        number = len(self.bodies)
        if said.call:
            item = self.function_call(f"fc_{number}", *said.call)
        else:
            item = self.message(f"msg_{number}", said.text)
        return self.holding(item, ending=said.ending, cached=said.cached)

    def streamed(self, said):
        whole = self.whole(said)
        item, at = whole["output"][0], {"output_index": 0, "content_index": 0}
        items = [{"type": "response.output_item.added", "item": item, **at}]
        if said.text:
            items.append({"type": "response.output_text.delta", "delta": said.text, **at})
        if not said.breaks:
            items.append({"type": f"response.{whole['status']}", "response": whole})
        return events(items, named=True)


class Anthropic(Dialect):
    cut = "max_tokens"

    def client(self, model="claude-haiku-4-5", **settings):
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(model=model, base_url=self.url, api_key="none", **settings)

    @staticmethod
    def holding(*blocks, ending="end_turn", **usage):
        usage = {"input_tokens": READ, "output_tokens": WRITTEN, **usage}
        head = {"id": "msg", "type": "message", "role": "assistant", "model": "m", "usage": usage}
        return {**head, "content": blocks, "stop_reason": ending}

    def whole(self, said):
        block = {"type": "text", "text": said.text}
        if said.call:
            name, args = said.call
            block = {"type": "tool_use", "id": f"t{len(self.bodies)}", "name": name, "input": args}
        usage = {"input_tokens": READ - said.cached, "cache_read_input_tokens": said.cached}
        return self.holding(block, ending=said.ending or "end_turn", **usage)

    def streamed(self, said):
        whole = self.whole(said)
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": said.text}
        if said.call:
            block = {**whole["content"][0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(said.call[1])}
        end = {"delta": {"stop_reason": whole["stop_reason"]}, "usage": whole["usage"]}
        items = [
            {"type": "message_start", "message": {**whole, "content": [], "stop_reason": None}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "message_delta", **end},
        ]
        return events(items[: 3 if said.breaks else 4], named=True)


class Gemini(Dialect):
    limit_at = ("generationConfig", "maxOutputTokens")
    cut = "MAX_TOKENS"

    def client(self, model="gemini-2.5-pro", **settings):
        from langchain_google_genai import ChatGoogleGenerativeAI

        place = {"base_url": self.url, "api_key": "none", "vertexai": False}
        return ChatGoogleGenerativeAI(model=model, **place, **settings)

    def whole(self, said):
        part = {"text": said.text}
        if said.call:
            call = {"name": said.call[0], "args": said.call[1]}
            part = {"functionCall": call, "thoughtSignature": "c2lnbmVk"}
        end = {} if said.breaks else {"finishReason": said.ending or "STOP"}
        usage = {"promptTokenCount": READ, "candidatesTokenCount": WRITTEN}
        usage["cachedContentTokenCount"] = said.cached
        candidate = {"content": {"role": "model", "parts": [part]}, **end}
        return {"candidates": [candidate], "usageMetadata": usage}

    def streamed(self, said):
        return events([self.whole(said)])


class Bedrock(Dialect):
    limit_at = ("inferenceConfig", "maxTokens")
    cut = "max_tokens"

    def client(self, model="us.anthropic.claude-haiku-4-5-20251001-v1:0", **settings):
        from langchain_aws import ChatBedrockConverse

        keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none"}
        place = {"endpoint_url": self.url, "region_name": "us-east-1"}
        return ChatBedrockConverse(model=model, **place, **keys, **settings)

    @staticmethod
    def error(status, message="Not now.", kind="ValidationException"):
        headers = {"x-amzn-ErrorType": kind, "retry-after": "0"}
        return json_response({"message": message}, status, headers)

    def whole(self, said):
        block = {"text": said.text}
        if said.call:
            name, args = said.call
            block = {"toolUse": {"toolUseId": f"t{len(self.bodies)}", "name": name, "input": args}}
        usage = {"inputTokens": READ - said.cached, "outputTokens": WRITTEN, "totalTokens": 1000}
        return {
            "output": {"message": {"role": "assistant", "content": [block]}},
            "stopReason": said.ending or "end_turn",
            "usage": usage | {"cacheReadInputTokens": said.cached},
            "metrics": {"latencyMs": 1},
        }

    def streamed(self, said):
        whole, at = self.whole(said), {"contentBlockIndex": 0}
        block = whole["output"]["message"]["content"][0]
        items = [("messageStart", {"role": "assistant"})]
        if said.call:
            args = json.dumps(block["toolUse"].pop("input"))
            items.append(("contentBlockStart", {"start": block, **at}))
            block = {"toolUse": {"input": args}}
        items.append(("contentBlockDelta", {"delta": block, **at}))
        if not said.breaks:
            items.append(("messageStop", {"stopReason": whole["stopReason"]}))
            items.append(("metadata", {"usage": whole["usage"], "metrics": whole["metrics"]}))
        return Response(b"".join(_frame(*item) for item in items))


def _frame(kind, data):
    """One message of AWS's event stream encoding."""
    fields = {b":event-type": kind.encode(), b":message-type": b"event"}
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in fields.items()
    )
    body = json.dumps(data).encode()
    frame = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + body
    return frame + struct.pack(">I", zlib.crc32(frame))


class Ollama(Dialect):
    limit_at = ("options", "num_predict")

    def client(self, model="qwen3:8b", **settings):
        from langchain_ollama import ChatOllama

        return ChatOllama(model=model, base_url=self.url, **settings)

    @staticmethod
    def error(status, message="Not now.", **more):
        return json_response({"error": message}, status, {"retry-after": "0"})

    def streamed(self, said):
        message = {"role": "assistant", "content": said.text}
        if said.call:
            function = {"name": said.call[0], "arguments": said.call[1]}
            message["tool_calls"] = [{"function": function}]
        end = {"done": True, "done_reason": said.ending or "stop"}
        end |= {"prompt_eval_count": READ, "eval_count": WRITTEN}
        lines = [{"message": message, "done": False}, {"message": {"role": "assistant"}, **end}]
        lines[1]["message"]["content"] = ""
        return Response("\n".join(map(json.dumps, lines[: 1 if said.breaks else 2])))


DIALECTS = (OpenAI, Responses, Anthropic, Gemini, DeepSeek, Mistral, Bedrock, Groq, Ollama, Vllm)


def each_dialect(*, but=()):
    return pytest.mark.parametrize("dialect", [each for each in DIALECTS if each not in but])
