"""What we change in LangChain's clients, through their private names."""

from functools import cache
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult

from reactgraph.graphs.protocols.thinking import reasoning_fields

# Gemini signs a call in this field of it.
_SIGNED = "extra_content"


def mix_in(mixin: type, client: Any) -> None:
    """Give our own copy of a client the methods of `mixin`."""
    if not isinstance(client, mixin):
        kind: type = type(client)
        require_overridden(mixin, kind)
        object.__setattr__(client, "__class__", _mixed(mixin, kind))


def mixed_copy(mixin: type, sdk: Any) -> Any:
    """A copy of a plain object, with the methods of `mixin`."""
    kind: type = type(sdk)
    if not issubclass(kind, mixin):
        require_overridden(mixin, kind)
        kind = _mixed(mixin, kind)  # type: ignore[arg-type]
    copy: Any = object.__new__(kind)
    vars(copy).update(vars(sdk))
    return copy


def require_overridden(mixin: type, base: type) -> None:
    """An override of a name that has moved would never be called, and nobody would know."""
    names = (name for each in mixin.__mro__ for name in vars(each) if not name.startswith("__"))
    if moved := sorted({name for name in names if not hasattr(base, name)}):
        raise ImportError(
            f"reactgraph overrides {', '.join(moved)} of {base.__name__}, which the installed "
            "version no longer has. Upgrade reactgraph, or install the versions that it asks for."
        )


@cache
def _mixed(mixin: type, base: type) -> type:
    return type(base.__name__, (mixin, base), {"__module__": __name__})


def forget_openai_headers(sdk: Any) -> None:
    del sdk._custom_headers  # raises if it has moved
    sdk._custom_headers = {}  # it was filled from OPENAI_CUSTOM_HEADERS


def _fields_to_keep(message: dict[str, Any]) -> dict[str, Any]:
    calls = map(dict, message.get("tool_calls") or ())
    signed = [{"id": call.get("id"), _SIGNED: call[_SIGNED]} for call in calls if call.get(_SIGNED)]
    return {**reasoning_fields(message), **({_SIGNED: signed} if signed else {})}


class KeepsFields:
    """For a Chat Completions client: keep and return the fields that other servers add."""

    __slots__ = ()

    @classmethod
    def is_lc_serializable(cls) -> bool:
        return False  # it would be revived as a plain ChatOpenAI, with OPENAI_API_KEY

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        chat: Any = super()
        messages = chat._convert_input(input_).to_messages()
        payload: dict[str, Any] = chat._get_request_payload(messages, **kwargs)
        for message, sent in zip(messages, payload.get("messages", ()), strict=False):
            if isinstance(message, AIMessage):
                sent.update(reasoning_fields(message.additional_kwargs))
                calls = sent.get("tool_calls")
                for signed in message.additional_kwargs.get(_SIGNED, ()) if calls else ():
                    # An id may have been repaired. It is the first call that Gemini checks.
                    call = next((each for each in calls if each["id"] == signed["id"]), calls[0])
                    call.setdefault(_SIGNED, signed[_SIGNED])
        return payload

    def _create_chat_result(self, response: Any, generation_info: Any = None) -> ChatResult:
        chat: Any = super()
        result: ChatResult = chat._create_chat_result(response, generation_info)
        choices = response["choices"] if isinstance(response, dict) else response.choices
        for generation, choice in zip(result.generations, choices, strict=True):
            generation.message.additional_kwargs |= _fields_to_keep(dict(dict(choice)["message"]))
        return result

    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], default_chunk_class: type, base_generation_info: Any
    ) -> ChatGenerationChunk | None:
        chat: Any = super()
        generation: ChatGenerationChunk | None = chat._convert_chunk_to_generation_chunk(
            chunk, default_chunk_class, base_generation_info
        )
        # The SDK nests the chunk when a response_format is set.
        choices = chunk.get("choices") or chunk.get("chunk", {}).get("choices")
        if generation and choices:
            delta = choices[0]["delta"] or {}
            generation.message.additional_kwargs |= _fields_to_keep(delta)
            if refusal := delta.get("refusal"):
                generation.message.additional_kwargs["refusal"] = refusal
        return generation

    def _get_generation_chunk_from_completion(self, completion: Any) -> ChatGenerationChunk:
        # This closes a stream that has a response_format, and would repeat all that was kept.
        chat: Any = super()
        generation: ChatGenerationChunk = chat._get_generation_chunk_from_completion(completion)
        extras = generation.message.additional_kwargs
        for key in (*reasoning_fields(extras), "refusal", _SIGNED):
            extras.pop(key, None)
        return generation


class ForOtherServers(KeepsFields):
    __slots__ = ()

    @property
    def _llm_type(self) -> str:
        return "reactgraph-compatible"

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        return with_older_limit_name(super()._get_request_payload(input_, **kwargs))


def with_older_limit_name(payload: dict[str, Any]) -> dict[str, Any]:
    """Ollama reads only that, and would otherwise generate without a cap."""
    if "max_completion_tokens" in payload:
        payload["max_tokens"] = payload.pop("max_completion_tokens")
    return payload


def payload_of(chat: Any, messages: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    return dict(chat._get_request_payload(messages, **arguments))


def has_stock_profile(chat: Any) -> bool:
    """LangChain's own, which it looks up by the model's name, and not one that the user gave."""
    return (chat.profile or None) == (chat._resolve_model_profile() or None)
