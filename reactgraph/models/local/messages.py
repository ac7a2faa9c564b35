"""Between LangChain's messages and llama.cpp's turns and events."""

import json
from typing import Any

from langchain_core.messages import AIMessageChunk, BaseMessage, convert_to_openai_messages
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk

from reactgraph.models.local.prompt_tokens import Turns

_ROLES = {"system": "system", "developer": "system", "assistant": "assistant", "tool": "tool"}


def as_turns(messages: list[BaseMessage]) -> Turns:
    turns: Turns = []
    for message in convert_to_openai_messages(messages):
        content = message["content"]
        if not isinstance(content, str):
            if any(block["type"] in {"image_url", "input_audio", "file"} for block in content):
                raise ValueError("The local model reads text only, not images, audio or files.")
            content = "\n".join(block["text"] for block in content if block["type"] == "text")
        calls = {key: value for key, value in message.items() if key.startswith("tool_call")}
        turns.append({"role": _ROLES.get(message["role"], "user"), "content": content, **calls})
    if all(turn["role"] == "assistant" for turn in turns):
        raise ValueError("The local model needs at least one user or system message.")
    return turns


def without_tool_roles(turns: Turns) -> Turns:
    """For a template that knows no tools: calls become text, and results become the user's."""
    plain = []
    for turn in turns:
        calls = [json.dumps(call["function"]) for call in turn.get("tool_calls", ())]
        role = "user" if turn["role"] == "tool" else turn["role"]
        plain.append({"role": role, "content": "\n".join(filter(None, [turn["content"], *calls]))})
    return plain


def heartbeat() -> ChatGenerationChunk:
    return ChatGenerationChunk(message=AIMessageChunk(content=""), generation_info={"index": 0})


def as_chunk(event: dict[str, Any], model_name: str, *, is_first: bool) -> ChatGenerationChunk:
    """Read an event of the plain endpoint, or of the chat endpoint that serves tool calls."""
    if "choices" in event:
        choice = event["choices"][0]
        index, delta, ending = choice["index"], choice["delta"], choice["finish_reason"]
        if is_first:  # llama.cpp passes on the line break that ends the template's own prefill
            delta["content"] = (delta.get("content") or "").lstrip("\n")
    else:
        index, delta = event["index"], event
        ending = event["stop"] and ("length" if event["stop_type"] == "limit" else "stop")
    reasoning = delta.get("reasoning_content")
    message = AIMessageChunk(
        content=delta.get("content") or "",
        additional_kwargs={"reasoning_content": reasoning} if reasoning else {},
        tool_call_chunks=[
            tool_call_chunk(
                name=call["function"].get("name"),
                args=call["function"].get("arguments"),
                id=call.get("id"),
                index=call["index"],
            )
            for call in delta.get("tool_calls", ())
        ],
    )
    if ending:
        timings = event["timings"]
        # Several replies share one reading of the prompt, which is counted with the first.
        cached, fresh = (timings["cache_n"], timings["prompt_n"]) if index == 0 else (0, 0)
        message.chunk_position = "last"
        message.usage_metadata = {
            "input_tokens": cached + fresh,
            "output_tokens": timings["predicted_n"],
            "total_tokens": cached + fresh + timings["predicted_n"],
            "input_token_details": {"cache_read": cached},
        }
        message.response_metadata = {
            "finish_reason": ending,
            "model_name": model_name,
            "timings": timings,
        }
    return ChatGenerationChunk(message=message, generation_info={"index": index})
