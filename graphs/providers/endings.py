"""How a reply ended, whichever provider wrote it."""

from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage

from reactgraph.graphs.providers import PROVIDERS, provider_named
from reactgraph.graphs.providers.base import Ending

_MEANINGS = {word: meaning for each in PROVIDERS for word, meaning in each.endings.items()}
_KEYS = ("finish_reason", "stop_reason", "done_reason", "stopReason")


def ending_word(reply: AIMessage) -> str:
    """The provider's own word, if it gave one."""
    meta = reply.response_metadata
    incomplete = meta.get("incomplete_details") or {}
    word = incomplete.get("reason") or next(filter(None, map(meta.get, _KEYS)), "")
    return str(word or ("stop" if meta.get("done") else "")).lower()


def ending(reply: AIMessage) -> Ending | None:
    meta = reply.response_metadata
    if (meta.get("prompt_feedback") or {}).get("block_reason"):
        return "filtered"
    if not (word := ending_word(reply)):
        return None
    return _MEANINGS.get(word) or provider_named(meta.get("model_provider")).other_ending


def refusal(reply: AIMessage) -> str | None:
    """The model's words if it declined (often there are none), else None."""
    blocks = [] if isinstance(reply.content, str) else reply.content
    said = reply.additional_kwargs.get("refusal") or "".join(
        block.get("refusal") or "" for block in blocks if isinstance(block, dict)
    )
    if said or (end := ending(reply)) == "filtered":
        return str(said)
    details = reply.response_metadata.get("stop_details") or {}
    return str(reply.text or details.get("explanation") or "") if end == "refused" else None


def reply_in(error: Exception) -> AIMessage | None:
    """Some clients raise where a reply was cut off, refused or malformed."""
    if isinstance(error, ModelRefusalError):
        return AIMessage("", additional_kwargs={"refusal": str(error)})
    return next(filter(None, (each.reply_in(error) for each in PROVIDERS)), None)
