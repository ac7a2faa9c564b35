"""How a reply ended: whole, cut off or refused."""

from typing import Any

from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage

from reactgraph.graphs.protocols.thinking import reasoning_fields

_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
_REFUSED = {"content_filter", "refusal", "safety", "prohibited_content", "guardrail_intervened"}


def ending(reply: AIMessage) -> str:
    meta = reply.response_metadata
    incomplete = meta.get("incomplete_details") or {}
    keys = ("finish_reason", "stop_reason", "done_reason", "stopReason")
    return str(incomplete.get("reason") or next(filter(None, map(meta.get, keys)), "")).lower()


def is_cut_off(reply: AIMessage) -> bool:
    return ending(reply) in _CUT_OFF


def refusal(reply: AIMessage) -> str | None:
    """The model's words if it declined (often there are none), else None."""
    blocks = [] if isinstance(reply.content, str) else reply.content
    said = reply.additional_kwargs.get("refusal") or "".join(
        block.get("refusal") or "" for block in blocks if isinstance(block, dict)
    )
    return str(said) if said or ending(reply) in _REFUSED else None


def reply_in(error: Exception) -> AIMessage | None:
    """Under a schema, OpenAI's client raises where a reply was cut off or refused."""
    name = type(error).__name__
    if name == "LengthFinishReasonError":
        completion: Any = getattr(error, "completion")  # noqa: B009
        message, used = completion.choices[0].message, completion.usage
        reply = AIMessage(
            message.content or "",
            additional_kwargs=reasoning_fields(dict(message)),
            response_metadata={"finish_reason": "length"},
        )
        if used:
            reply.usage_metadata = {
                "input_tokens": used.prompt_tokens,
                "output_tokens": used.completion_tokens,
                "total_tokens": used.total_tokens,
            }
        return reply
    is_filtered = getattr(error, "code", None) in ("content_filter", "content_policy_violation")
    if is_filtered or name == "ContentFilterFinishReasonError":
        return AIMessage("", response_metadata={"finish_reason": "content_filter"})
    if isinstance(error, ModelRefusalError):
        return AIMessage("", additional_kwargs={"refusal": str(error)})
    return None
