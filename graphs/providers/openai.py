"""OpenAI, by Chat Completions or Responses, and the servers that share its client."""

import json
import re
from contextlib import suppress
from typing import Any, ClassVar

from langchain_core.messages import AIMessage, BaseMessage

from reactgraph.graphs.messages import tags_of
from reactgraph.graphs.protocols.thinking import reasoning_fields
from reactgraph.graphs.providers import internals
from reactgraph.graphs.providers.base import (
    Arguments,
    Endings,
    Provider,
    Wording,
    blocks_of,
    loaded,
    with_one_system_message,
)
from reactgraph.prompts import Prompts

_SDK_CLIENTS = {"root_client": "client", "root_async_client": "async_client"}
_NOT_IN_NAMES = re.compile(r"[\s<|\\/>]")
_WITHOUT_REASONING = re.compile(r"(chat)?gpt-[34]|.*-chat(-|$)")


class OpenAI(Provider):
    name = "openai"
    client_class = "langchain_openai.chat_models.base.BaseChatOpenAI"
    llm_type = "openai-chat"
    keys: ClassVar[tuple[str, ...]] = ("OPENAI_API_KEY",)
    default_model: ClassVar[str | None] = "gpt-5.4-mini"
    endings: ClassVar[Endings] = {
        **dict.fromkeys(("length", "max_output_tokens"), "cut_off"),
        "content_filter": "filtered",
        **dict.fromkeys(("failed", "cancelled", "incomplete", "in_progress", "queued"), "failed"),
    }
    wording: ClassVar[Wording] = {
        "quota": "insufficient_quota",
        "overflow": "context_length_exceeded|maximum context length",
    }
    connection_errors = ("openai.APIConnectionError",)
    limit_names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
    needs_thinking_back = True

    @classmethod
    def thinking_settings(cls, model: str, budget: int | None) -> Arguments | None:
        if cls is not OpenAI or _WITHOUT_REASONING.match(model):
            return None
        # `reasoning` selects the Responses API: only that returns summaries and allows tools too.
        return {"reasoning": {"effort": "medium", "summary": "auto"}}

    @classmethod
    def reply_in(cls, error: Exception) -> AIMessage | None:
        """Under a schema, the SDK raises where a reply was cut off or filtered."""
        is_filtered = getattr(error, "code", None) in ("content_filter", "content_policy_violation")
        if is_filtered or isinstance(error, loaded("openai.ContentFilterFinishReasonError")):
            return AIMessage("", response_metadata={"finish_reason": "content_filter"})
        if not isinstance(error, loaded("openai.LengthFinishReasonError")):
            return None
        completion = vars(error)["completion"]
        message, used = completion.choices[0].message, completion.usage
        reply = AIMessage(
            text := message.content or "",
            additional_kwargs=reasoning_fields(dict(message)),
            response_metadata={"finish_reason": "stop" if ends_in_blanks(text) else "length"},
        )
        if used:
            reply.usage_metadata = {
                "input_tokens": used.prompt_tokens,
                "output_tokens": used.completion_tokens,
                "total_tokens": used.total_tokens,
            }
        return reply

    def adopted(self) -> Any:
        update: Arguments = {"max_retries": 0}
        for root, completions in _SDK_CLIENTS.items():
            # A copy reads the OpenAI account from the environment again, which `Compatible` hid.
            if (sdk := getattr(self.client, root, None)) is not None and sdk.max_retries:
                update[root] = sdk.with_options(max_retries=0)
                update[completions] = update[root].chat.completions
        return self.client.model_copy(update=update)

    def http_clients(self) -> list[Any]:
        return [internals.http_client_of(getattr(self.client, root)) for root in _SDK_CLIENTS]

    @property
    def address(self) -> str | None:
        return str(getattr(self.client.root_async_client, "base_url", "")) or None

    @property
    def takes_images_in_results(self) -> bool:
        return internals.uses_responses(self.client)

    def enforcing_schema(self) -> Arguments:
        return {} if self.client.use_responses_api else {"strict": True}  # or the SDK won't parse

    def messages(self, messages: list[BaseMessage], prompts: Prompts) -> list[BaseMessage]:
        return [
            _with_items_in_pairs(each)
            if each.type == "ai" and isinstance(each.content, list)
            else each
            for each in map(_legally_named, messages)
        ]


def ends_in_blanks(text: str) -> bool:
    """After a whole object, a self-hosted model may write blanks until it is cut off."""
    with suppress(ValueError, RecursionError):
        return text[-1:].isspace() and isinstance(json.loads(text, strict=False), dict)
    return False


def _legally_named(message: BaseMessage) -> BaseMessage:
    name = message.name and _NOT_IN_NAMES.sub("_", message.name)
    return message if name == message.name else message.model_copy(update={"name": name})


def _with_items_in_pairs(reply: BaseMessage) -> BaseMessage:
    """Responses takes a reasoning item only with the item after it, and that only with it."""
    blocks = blocks_of(reply)
    if any("id" in block for block in blocks if block["type"] == "text"):
        for position, block in tags_of(reply).get("commentary", ()):
            blocks.insert(position, block)
    while blocks and blocks[-1]["type"] == "reasoning":
        blocks.pop()
    if any(block["type"] == "reasoning" and "id" not in block for block in blocks):
        return reply.model_copy(update={"content": reply.text})
    return reply.model_copy(update={"content": blocks or ""})


class Azure(OpenAI):
    name = "azure_openai"
    aliases = ("azure",)
    client_class = "langchain_openai.AzureChatOpenAI"
    llm_type = "azure-openai-chat"
    keys = ()
    default_model = None
    limit_names = ("max_completion_tokens", "max_tokens", "max_output_tokens")


class DeepSeek(OpenAI):
    name = "deepseek"
    client_class = "langchain_deepseek.ChatDeepSeek"
    llm_type = "chat-deepseek"
    keys = ("DEEPSEEK_API_KEY",)
    default_model = None
    price_list = "deepseek"
    endings: ClassVar[Endings] = {"insufficient_system_resource": "failed"}

    @property
    def sees_images(self) -> bool:
        return bool(self.profile.get("image_inputs"))

    def messages(self, messages: list[BaseMessage], prompts: Prompts) -> list[BaseMessage]:
        """In thinking mode each reply with calls must have the field, whoever wrote it."""
        return [
            each.model_copy(
                update={"additional_kwargs": {"reasoning_content": "", **each.additional_kwargs}}
            )
            if isinstance(each, AIMessage) and each.tool_calls
            else each
            for each in map(_legally_named, messages)
        ]


class Compatible(OpenAI):
    """A server given by its base URL, such as vLLM or llama.cpp."""

    name = "compatible"
    client_class = "reactgraph.models.compatible.ChatCompatible"
    llm_type = "reactgraph-compatible"
    keys = ()
    default_model = None
    endings: ClassVar[Endings] = {"abort": "failed"}
    wording: ClassVar[Wording] = {
        "overflow": r"exceed_context_size|exceeds the (available )?context"
        r"|context length is only|longer than the maximum model length"
        r"|larger context length|n_keep.{0,30}n_ctx"
    }

    @classmethod
    def thinking_settings(cls, model: str, budget: int | None) -> Arguments | None:
        return {"reasoning_effort": "medium"}

    def messages(self, messages: list[BaseMessage], prompts: Prompts) -> list[BaseMessage]:
        """Many chat templates refuse a later system message."""
        return with_one_system_message(list(map(_legally_named, messages)))
