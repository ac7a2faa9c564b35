"""Graph factories for LangGraph Studio and agent servers.

Whoever reaches the server fills in the settings, so they name no code, file, folder or
database. Those, and all keys, come from the server's environment.
"""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing
from functools import cache, lru_cache, partial
from typing import Any, Literal, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command
from pydantic import BaseModel, Field, ValidationError, field_validator

from reactgraph import Budget, Prompts, Reflexion, create_agent
from reactgraph.evaluators import Judge
from reactgraph.extras import MissingExtraError
from reactgraph.graphs.compiled import bridge
from reactgraph.graphs.compiled.agent import Agent
from reactgraph.graphs.compiled.internals import ensure_config
from reactgraph.models import choose_model, load_model
from reactgraph.testing import ScriptedModel
from reactgraph.tools.catalog import CATALOG, ToolSettings

__all__ = ["ReflexionSettings", "Settings", "graph", "reflexion_graph"]

Graph = CompiledStateGraph[Any, Any, Any, Any]

# Saved with each checkpoint, because servers forget a run's settings when it pauses.
_SAVED = "reactgraph_settings"
_SAVED_FORMAT = 1
_CACHED_GRAPHS = 32
_EDITORS: dict[str, dict[str, Any]] = {
    "prompt": {"langgraph_type": "prompt"},
    "tools": {"items": {"type": "string", "enum": list(CATALOG)}},
}
_TOOL_VARIABLES = {
    "search_documents": "REACTGRAPH_DOCS",
    "sql": "REACTGRAPH_DATABASE",
    "files": "REACTGRAPH_WORKSPACE",
}


def _field(default: Any, description: str, node: str, kind: str = "", **limits: Any) -> Any:
    """`node` is where Studio offers the field, and `kind` picks its editor."""
    extra: dict[str, Any] = {"langgraph_nodes": [node], **_EDITORS.get(kind, {})}
    return Field(default, description=description, json_schema_extra=extra, **limits)


class Settings(BaseModel, frozen=True):
    """The settings form."""

    model: str = _field(
        "", "PROVIDER:NAME, local, or a name at the base URL. Empty: the server chooses.", "reason"
    )
    base_url: str = _field("", "An OpenAI-compatible server.", "reason")
    system_prompt: str = _field("", "Who the agent is.", "reason", "prompt")
    protocol: Literal["auto", "native", "text", "json", "small"] = _field(
        "auto", "How steps are exchanged with the model.", "reason"
    )
    tools: tuple[str, ...] = _field(("calculator", "wikipedia"), "Built-in tools.", "act", "tools")
    approve: tuple[str, ...] = _field((), "Tools that wait for a person.", "act", "tools")
    max_iterations: int = _field(Budget.max_iterations, "Steps in one attempt.", "reflect", gt=0)
    max_total_tokens: int | None = _field(None, "Tokens in one turn.", "reflect", gt=0)
    max_cost: float | None = _field(None, "Dollars in one turn.", "reflect", gt=0)
    timeout: float | None = _field(None, "Seconds in one turn.", "reflect", gt=0)
    tool_timeout: float = _field(Budget.tool_timeout, "Seconds for one tool call.", "act", gt=0)

    @field_validator("*", mode="before")
    @classmethod
    def _blank_is_default(cls, value: object, info: Any) -> object:
        return cls.model_fields[info.field_name].default if value in (None, "") else value

    @field_validator("tools", "approve", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("tools", "approve")
    @classmethod
    def _built_in_only(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in CATALOG:
                raise ValueError(f"{name!r} is no built-in tool. Choose from {', '.join(CATALOG)}")
        return tuple(dict.fromkeys(names))

    def reflexion(self) -> Reflexion | None:
        return None


class ReflexionSettings(Settings, frozen=True):
    """The settings form, with a judge."""

    rubric: str = _field(
        "The answer addresses the whole question, and agrees with what the tools returned.",
        "What the judge asks of an answer.",
        "reflexion",
        "prompt",
    )
    max_attempts: int = _field(Reflexion.max_attempts, "Attempts in one turn.", "reflexion", gt=0)

    def reflexion(self) -> Reflexion:
        return Reflexion(Judge(self.rubric), self.max_attempts)


async def graph(config: RunnableConfig | None = None) -> Graph:
    """The plain agent. Each run brings its settings, so `config` is not needed yet."""
    # Building reads files, which servers do not allow on their event loop.
    return await asyncio.to_thread(_front, Settings)


async def reflexion_graph(config: RunnableConfig | None = None) -> Graph:
    """The agent with Reflexion, judged by its own model."""
    return await asyncio.to_thread(_front, ReflexionSettings)


class _Front(Agent):
    """Has the agent's shape and no model, and hands each run to the agent for its settings.

    A factory cannot choose that agent: it is not told whether the run is a resume.
    """

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        agent, kwargs = bridge.run_sync(self._choose(input, config, kwargs))
        yield from agent.stream(input, config, **kwargs)

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        agent, kwargs = await bridge.run_async(self._choose(input, config, kwargs))
        async with aclosing(
            cast(AsyncGenerator[Any, None], agent.astream(input, config, **kwargs))
        ) as run:
            async for part in run:
                yield part

    async def _choose(
        self, input: Any, config: RunnableConfig | None, kwargs: dict[str, Any]
    ) -> tuple[Graph, dict[str, Any]]:
        config = ensure_config(self.config, config)
        values = {**config["configurable"], **dict(kwargs.get("context") or {})}
        if input is None:
            values = await self._saved(config) | values
        elif isinstance(input, Command):  # a decision belongs to the agent that asked for it
            values |= await self._saved(config)
        try:
            settings = cast(type[Settings], self.context_schema).model_validate(values)
        except ValidationError as error:
            problems = (f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
            raise ValueError(f"Wrong settings. {'; '.join(problems)}.") from None
        try:
            agent = await bridge.call(partial(_build, settings), None)
        except MissingExtraError as error:  # a server shows its client no ImportError's text
            raise ValueError(str(error)) from error
        return (
            agent.copy({"checkpointer": self.checkpointer, "store": self.store}),
            kwargs | {"context": settings},
        )

    async def _saved(self, config: RunnableConfig) -> dict[str, Any]:
        """The settings of the turn that this run continues."""
        saver = self.saver_for(config)
        if saver is None or "thread_id" not in config["configurable"]:
            return {}
        last = await bridge.call(
            partial(saver.get_tuple, config), partial(saver.aget_tuple, config)
        )
        saved: dict[str, Any] = json.loads(str(last.metadata.get(_SAVED, "{}"))) if last else {}
        if saved.pop("format", _SAVED_FORMAT) > _SAVED_FORMAT:
            raise ValueError("This thread was saved by a newer reactgraph. Upgrade to resume it.")
        return saved


@cache
def _front(form: type[Settings]) -> Graph:
    front = create_agent(ScriptedModel([]), reflexion=form().reflexion(), context_schema=form)
    front.__class__ = _Front
    return front


@lru_cache(_CACHED_GRAPHS)
def _build(settings: Settings) -> Graph:
    limits = {"max_iterations", "max_total_tokens", "max_cost", "timeout", "tool_timeout"}
    prompts = Prompts(folder=_variable("REACTGRAPH_PROMPTS") or None)
    prompts.templates()  # reads the folder, which a server does not allow during a run
    agent = create_agent(
        _model(settings),
        [_tool(name) for name in settings.tools],
        system_prompt=settings.system_prompt or None,
        protocol=settings.protocol,
        budget=Budget(**settings.model_dump(include=limits)),
        reflexion=settings.reflexion(),
        approve=settings.approve,
        prompts=prompts,
        context_schema=type(settings),
    )
    saved = json.dumps({"format": _SAVED_FORMAT, **settings.model_dump()})
    return agent.with_config(metadata={_SAVED: saved})


def _model(settings: Settings) -> BaseChatModel:
    own_url = _variable("REACTGRAPH_BASE_URL")
    # The server's address goes with the server's model only.
    url = settings.base_url.strip() or ("" if settings.model else own_url)
    if url and url.rstrip("/") != own_url.rstrip("/") and _variable("REACTGRAPH_API_KEY"):
        raise ValueError(
            "The server's REACTGRAPH_API_KEY goes only to its own REACTGRAPH_BASE_URL. "
            "Change that variable to use another base URL, or unset the key."
        )
    if url and not (settings.model or _variable("REACTGRAPH_MODEL")):
        raise ValueError("A base URL needs the name of that server's model in `model`.")
    return load_model(choose_model(settings.model, url)[0], base_url=url or None)


@cache
def _tool(name: str) -> Any:
    """Shared by all graphs, so that documents are indexed once."""
    if name in _TOOL_VARIABLES and not _variable(_TOOL_VARIABLES[name]):
        raise ValueError(f"The {name} tool needs {_TOOL_VARIABLES[name]} set on the server.")
    settings = ToolSettings(
        docs=[path for path in _variable("REACTGRAPH_DOCS").split(os.pathsep) if path],
        database=_variable("REACTGRAPH_DATABASE"),
        charts=_variable("REACTGRAPH_CHARTS") or ToolSettings.charts,
        workspace=_variable("REACTGRAPH_WORKSPACE"),
        embeddings=_variable("REACTGRAPH_EMBEDDINGS") or None,
    )
    return CATALOG[name].build(settings)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
