"""A client for OpenAI-compatible servers, such as Ollama, vLLM and llama.cpp."""

import os
from typing import Any

from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from reactgraph.graphs.providers.base import OWN_RETRIES
from reactgraph.models.overrides import ForOtherServers, forget_openai_headers, require_overridden


class ChatCompatible(ForOtherServers, ChatOpenAI):
    """The client behind `--base-url`."""

    @classmethod
    def connect(cls, model: str, base_url: str, **settings: Any) -> "ChatCompatible":
        """Build a client that tells `base_url` nothing of the user's OpenAI account."""
        require_overridden(ForOtherServers, ChatOpenAI)
        # The SDK wants some key, and would take OPENAI_API_KEY if it got none.
        key = os.environ.get("REACTGRAPH_API_KEY", "").strip() or "no-key"
        chat = cls(
            model=model,
            base_url=base_url,
            api_key=SecretStr(key),
            max_retries=0,
            stream_usage=True,
            use_responses_api=False,
            **settings,
        )
        for client in (chat.root_client, chat.root_async_client):
            client.organization = client.project = client.admin_api_key = None
            forget_openai_headers(client)
        vars(chat)[OWN_RETRIES] = None  # the 0 is ours
        return chat
