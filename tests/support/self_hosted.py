"""Scripted servers that say what their model is, and treat a long prompt as the real ones do.

Ollama and llama.cpp follow the real servers of `tests/live`; vLLM and LM Studio, their manuals.
A token is a word, or a digit. `read` holds the messages that reached the model.
"""

import json
import re

from reactgraph.models import load_model

from support.loopback import Response, json_response
from support.providers import OpenAIServer, Reply, Seen, text_of


def count(messages):
    return sum(len(re.findall(r"\d|[^\s\d]+", text_of(each.get("content")))) for each in messages)


class SelfHosted(OpenAIServer):
    """By itself it is a proxy, which says nothing and drops old messages unasked."""

    def __init__(self, replies, *, size=8e9, tools=True, thinks=False, holds=4096):
        super().__init__(replies)
        self.size, self.tools, self.thinks, self.holds = int(size), tools, thinks, holds
        self.read = []

    def routes(self):
        return {}

    def client(self, name="m", **settings):
        return load_model(name, base_url=self.base_url, **settings)

    def own_client(self, name="m", **settings):
        return super().client(model=name, **settings)

    def respond(self, request):
        if request.method == "GET" and request.path in self.routes():
            return json_response(self.routes()[request.path])
        return super().respond(request)

    def _fitted(self, messages):
        kept = list(messages)
        while count(kept) > self.holds:
            old = [each for each in kept[:-1] if each["role"] != "system"]
            if not old:
                break
            kept.remove(old[0])
        self.read.append(kept)
        return min(count(kept), self.holds)

    def _send(self, seen, reply, tokens):
        return super()._send(seen, reply, self._fitted(seen.body["messages"]))


class _Refusing(SelfHosted):
    def respond(self, request):
        if request.method == "POST":
            self.window = None
            if (tokens := count(json.loads(request.body)["messages"])) > self.holds:
                self.window, self.wording = self.holds, self.speaks
                return self._overflow(tokens)
        return super().respond(request)


class LlamaCpp(_Refusing):
    speaks = "llama.cpp"

    def routes(self):
        meta = {"n_ctx": self.holds, "n_ctx_train": 65536, "n_params": self.size}
        return {
            "/v1/models": {"data": [{"id": "file.gguf", "owned_by": "llamacpp", "meta": meta}]},
            "/props": {
                "default_generation_settings": {"n_ctx": self.holds},
                "chat_template_caps": {"supports_tools": self.tools},
            },
        }


class Vllm(_Refusing):
    speaks = "vllm"

    def routes(self):
        entry = {"id": "m", "owned_by": "vllm", "max_model_len": self.holds}
        return {"/v1/models": {"data": [entry]}}

    def respond(self, request):
        if request.body and (name := json.loads(request.body)["model"]) != "m":
            return self.error(404, f"The model `{name}` does not exist.")
        return super().respond(request)


class LmStudio(SelfHosted):
    """It loads the model at the first request."""

    def routes(self):
        instance = {"id": "m", "config": {"context_length": self.holds}}
        entry = {
            "key": "m",
            "params_string": f"{self.size / 1e9:g}B",
            "max_context_length": 65536,
            "loaded_instances": [instance] if self.seen else [],
            "capabilities": {"trained_for_tool_use": self.tools},
        }
        return {"/v1/models": {"data": [{"id": "m"}]}, "/api/v1/models": {"models": [entry]}}


class OllamaByUrl(SelfHosted):
    """`memory` is the largest window that it can load, and `loads` each one that it has."""

    reasoning_field = "reasoning"
    trained, memory, is_pulled = 65536, 65536, True

    def __init__(self, *args, **settings):
        super().__init__(*args, **settings)
        self.default, self.loads = self.holds, []

    def routes(self):
        names = ["other:1b", *["m:latest"] * self.is_pulled]
        running = [{"name": "m:latest", "context_length": self.holds}] if self.loads else []
        return {
            "/v1/models": {"data": [{"id": name, "owned_by": "library"} for name in names]},
            "/api/tags": {"models": [{"name": name} for name in names]},
            "/api/ps": {"models": running},
        }

    def respond(self, request):
        if request.method == "GET":
            return super().respond(request)
        body, is_own = json.loads(request.body), request.path.startswith("/api/")
        refuse = self._own_error if is_own else self.error
        if not self.is_pulled:
            return refuse(404, f"model '{body['model']}' not found")
        if request.path == "/api/show":
            info = {"general.architecture": "x", "x.context_length": self.trained}
            info["general.parameter_count"] = self.size
            can = ["completion", *["tools"] * self.tools, *["thinking"] * self.thinks]
            return json_response({"model_info": info, "capabilities": can})
        if body.get("tools") and not self.tools:
            return refuse(400, "registry.ollama.ai/library/m:latest does not support tools")
        options = body.get("options", {})
        if (size := min(options.get("num_ctx", self.default), self.trained)) > self.memory:
            return refuse(500, "model requires more system memory (9 GiB) than is available")
        self.holds = size
        self.loads += [size] * (self.loads[-1:] != [size])
        if not is_own:
            return super().respond(request)
        if body.get("truncate") is False and count(body["messages"]) > size:
            return refuse(400, "the input length exceeds the context length")
        if options.get("num_predict") == 1:
            return json_response({"done": True, "done_reason": "length"})
        return self._chat(body)

    @staticmethod
    def _own_error(status, message):
        return json_response({"error": message}, status)

    def _chat(self, body):
        self.seen.append(seen := Seen(body))
        reply = next(self._replies)
        reply = reply(seen) if callable(reply) else reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        end = {"done": True, "done_reason": "length" if reply.ending else "stop"}
        read = self._fitted(body["messages"])
        end |= {"prompt_eval_count": read, "eval_count": self.holds - read if reply.ending else 9}
        if not body["stream"]:
            return json_response({"message": {"role": "assistant", "content": reply.text}, **end})
        lines = [
            {"message": {"role": "assistant", "content": piece}, "done": False}
            for piece in re.findall(r"\S+|\s", reply.text)
        ]
        lines.append({"message": {"role": "assistant", "content": ""}, **end})
        # After 30 tokens that are alike, it stops without an ending.
        lines = next((lines[:at] for at in range(30, len(lines)) if _alike(lines, at)), lines)
        return Response("\n".join(map(json.dumps, lines)), content_type="application/x-ndjson")


def _alike(lines, at):
    return len({each["message"]["content"].strip() for each in lines[at - 30 : at + 1]}) == 1


class Ollama(OllamaByUrl):
    def client(self, name="m", **settings):
        from langchain_ollama import ChatOllama

        return ChatOllama(model=name, base_url=self.url, **settings)

    own_client = client
