"""Mistral's chat API."""

from typing import Any, ClassVar

from langchain_core.messages import AIMessage, BaseMessage

from reactgraph.graphs.providers.base import (
    Endings,
    Provider,
    with_one_system_message,
)
from reactgraph.prompts import Prompts


class Mistral(Provider):
    name = "mistralai"
    aliases = ("mistral",)
    client_class = "langchain_mistralai.ChatMistralAI"
    llm_type = "mistralai-chat"
    keys = ("MISTRAL_API_KEY",)
    default_model = "mistral-small-latest"
    price_list = "mistral"
    endings: ClassVar[Endings] = {"model_length": "cut_off", "error": "failed"}

    def adopted(self) -> Any:
        return self.client.model_copy(update={"max_retries": 0})

    def http_clients(self) -> list[Any]:
        return [self.client.client, self.client.async_client]

    @property
    def takes_images_in_results(self) -> bool:
        return False

    def messages(self, messages: list[BaseMessage], prompts: Prompts) -> list[BaseMessage]:
        """Only the assistant may speak after a tool."""
        taken: list[BaseMessage] = []
        for message in with_one_system_message(messages):
            if message.type == "human" and taken and taken[-1].type == "tool":
                taken.append(AIMessage(prompts.fill("no_reply")))
            taken.append(message)
        return taken
