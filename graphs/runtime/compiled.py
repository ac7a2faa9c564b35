"""The compiled graph, with the defaults that the guarantees rest on."""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any, cast

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import DEFAULT_RECURSION_LIMIT
from langgraph.graph.state import CompiledStateGraph

from reactgraph.graphs.model.drafts import WANTS_DRAFTS
from reactgraph.graphs.runtime import internals
from reactgraph.graphs.state import new_turn

# The budget ends every run, so LangGraph's own limit on steps has nothing to add.
_NO_RECURSION_LIMIT = 10**9


class Agent(CompiledStateGraph[Any, Any, Any, Any]):
    """A subclass and not a wrapper, which Studio and host graphs would not see as a graph.

    `invoke`, `batch` and the rest all go through `stream` or `astream`.
    """

    @classmethod
    def adopt(cls, graph: CompiledStateGraph[Any, Any, Any, Any], *, structured: bool) -> "Agent":
        internals.write_on_input(graph, partial(new_turn, structured=structured))
        graph.__class__ = cls
        return cast(Agent, graph).with_config(recursion_limit=_NO_RECURSION_LIMIT)

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        return super().stream(_as_input(input), **self._with_defaults(config, kwargs))

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        return super().astream(_as_input(input), **self._with_defaults(config, kwargs))

    def _with_defaults(
        self, given: RunnableConfig | None, kwargs: dict[str, Any]
    ) -> dict[str, Any]:
        config = cast(RunnableConfig, dict(given or {}))
        in_force = internals.ensure_config(self.config, config)
        # Chains and batches fill in LangChain's 25, which would end a run after six cycles.
        if in_force["recursion_limit"] == DEFAULT_RECURSION_LIMIT:
            config["recursion_limit"] = _NO_RECURSION_LIMIT
        added: dict[str, Any] = internals.without_saver() if self.checkpointer is False else {}
        if "custom" in (kwargs.get("stream_mode") or ()) or internals.host_streams_events(in_force):
            added[WANTS_DRAFTS] = True
        if added:
            config["configurable"] = {**config.get("configurable", {}), **added}
        # A step must be saved before the tool that it calls begins.
        saves = self._resolve_checkpointer(in_force) is not None
        chosen = kwargs.get("durability") or internals.host_chose_durability(in_force)
        # Agent servers fill in "async" when their client says nothing.
        is_server_default = chosen == "async" and "assistant_id" in in_force["configurable"]
        if saves and (not chosen or is_server_default):
            kwargs["durability"] = "sync"
        return {**kwargs, "config": config}


def _as_input(given: Any) -> Any:
    """Input as message objects: LangGraph gives no id to a message that is a string or a tuple."""
    if isinstance(given, PromptValue):
        return {"messages": given.to_messages()}
    if isinstance(given, dict) and "messages" not in given:
        raise ValueError(f'The input needs "messages", or can be a string; got {list(given)}.')
    if not isinstance(given, dict | list | str | BaseMessage):
        return given
    messages = given["messages"] if isinstance(given, dict) else given
    return {"messages": convert_to_messages(messages if isinstance(messages, list) else [messages])}
