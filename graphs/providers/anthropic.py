"""Anthropic's Messages API."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from langchain_core.messages import BaseMessage

from reactgraph.graphs.providers import internals
from reactgraph.graphs.providers.base import (
    Arguments,
    Endings,
    Provider,
    Wording,
    blocks_of,
    with_one_system_message,
)
from reactgraph.prompts import Prompts

CACHE = {"cache_control": {"type": "ephemeral"}}
_LEAST_THINKING = 1024
_DEFAULT_THINKING = 4096
# claude-3-7-sonnet, claude-opus-4-5, claude-opus-4-20250514 (a date, not a minor version)
_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d{1,2})(?!\d))?")


class Anthropic(Provider):
    name = "anthropic"
    client_class = "langchain_anthropic.ChatAnthropic"
    llm_type = "anthropic-chat"
    keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    default_model = "claude-haiku-4-5"
    endings: ClassVar[Endings] = {
        **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "cut_off"),
        "refusal": "refused",
        "pause_turn": "paused",
    }
    wording: ClassVar[Wording] = {
        "quota": "credit.balance|(spend|usage)_limit_exceeded",
        "overflow": "prompt is too long|exceed context limit",
        "stale_thinking": "bound to a different conversation|invalid .?signature",
    }
    connection_errors = ("anthropic.APIConnectionError",)

    @classmethod
    def thinking_settings(cls, model: str, budget: int | None) -> Arguments | None:
        found = _VERSION.search(model)
        version = (int(found[1]), int(found[2] or 0)) if found else None
        if version and version < (3, 7):
            raise ValueError(f"{model} has no built-in thinking.")
        # 4.5 and earlier take only a budget, 4.7 and later only adaptive mode, and 4.6 either.
        if version is None or version > (4, 6) or (version == (4, 6) and budget is None):
            return {"thinking": {"type": "adaptive", "display": "summarized"}}
        budget = budget or _DEFAULT_THINKING
        if budget < _LEAST_THINKING:
            raise ValueError(
                f"Claude's thinking budget is at least {_LEAST_THINKING}, not {budget}."
            )
        # The budget is spent out of max_tokens, so the reply needs room on top.
        return {
            "thinking": {"type": "enabled", "budget_tokens": budget},
            "max_tokens": budget + 8192,
        }

    def adopted(self) -> Any:
        given = {name: getattr(self.client, name, None) for name in ("client", "async_client")}
        update = {name: sdk.with_options(max_retries=0) for name, sdk in given.items() if sdk}
        copy = self.client.model_copy(update={"max_retries": 0, **update})
        internals.forget_anthropic_sdks(copy)
        return copy

    def http_clients(self) -> list[Any]:
        return list(map(internals.http_client_of, internals.sdks_of(self.client)))

    @property
    def address(self) -> str | None:
        return self.client.anthropic_api_url or None

    def limiting(self, tokens: int, given: Mapping[str, Any]) -> Arguments:
        thinking = thinking_within(tokens, self.setting("thinking", given))
        # The client prefers its own `thinking` to an argument of that name.
        body = {"extra_body": {**given.get("extra_body", {}), **thinking}} if thinking else {}
        return {"max_tokens": tokens, **body}

    def caching(self) -> Arguments:
        return CACHE

    def marked(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        """A mark after the system prompt lets other threads share it, and the tools."""
        if messages[0].type != "system" or not (blocks := blocks_of(messages[0])):
            return messages
        system = messages[0].model_copy(update={"content": [*blocks[:-1], blocks[-1] | CACHE]})
        return [system, *messages[1:]]

    def arguments(self, arguments: Arguments, bound: Mapping[str, Any]) -> Arguments:
        # The SDK closes every object, and a free-form dict could then only be empty.
        if _has_open_object(arguments.get("response_format")):
            return {key: value for key, value in arguments.items() if key != "response_format"}
        return arguments

    def messages(self, messages: list[BaseMessage], prompts: Prompts) -> list[BaseMessage]:
        kinds = [*(each.type for each in messages), "ai"]
        later = (at for at in range(1, len(messages)) if kinds[at] == "system")
        may_stay = self.profile.get("mid_conversation_system_messages") and all(
            kinds[at - 1] != "ai" and kinds[at + 1] in ("ai", "system") for at in later
        )
        return messages if may_stay else with_one_system_message(messages)


def thinking_within(tokens: int, thinking: Mapping[str, Any] | None) -> Arguments:
    """Claude refuses a thinking budget that is not below the limit on the whole reply."""
    if not thinking or thinking.get("budget_tokens", 0) < tokens:
        return {}
    if tokens <= _LEAST_THINKING:
        return {"thinking": {"type": "disabled"}}
    return {"thinking": {**thinking, "budget_tokens": max(tokens // 2, _LEAST_THINKING)}}


def _has_open_object(schema: object) -> bool:
    if not isinstance(schema, dict):
        return isinstance(schema, list) and any(map(_has_open_object, schema))
    is_open = schema.get("additionalProperties", "properties" not in schema) is not False
    return (schema.get("type") == "object" and is_open) or _has_open_object([*schema.values()])
