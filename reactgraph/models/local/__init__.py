"""A model that runs in this process, on llama.cpp."""

from reactgraph.models.local.chat import LOCAL_PACKAGES, ChatLocal

__all__ = ["LOCAL_PACKAGES", "ChatLocal"]
