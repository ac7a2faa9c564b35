"""What the command line adds to a recording, so that `replay` needs nothing but the file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, StateSnapshot

from reactgraph import Attempt, Budget, Lessons, Reflexion, Verdict, create_agent
from reactgraph.cli.agents.building import Graph, agent_settings
from reactgraph.cli.agents.tool_search import searchable_tools, tool_search
from reactgraph.cli.errors import UsageError, as_usage_error
from reactgraph.cli.options.agent import AgentOptions
from reactgraph.cli.options.run import DEFAULT_USER
from reactgraph.graphs.compiled.internals import names_its_pauses
from reactgraph.trace.recording import Recorder, Recording, ReplayError

# Those that shape prompts and routing. None is a path, an address or code.
_REPLAYED = {
    *("system_prompt", "protocol", "strategy", "samples", "language", "max_attempts"),
    *(each.name for each in fields(Budget)),
}


def _runs_outside(check: str | None) -> bool:
    return (check or "").partition(":")[0].strip().lower() in ("tests", "sql")


class CommandRecorder(Recorder):
    def __init__(
        self, model: BaseChatModel, tools: Sequence[BaseTool], options: AgentOptions, user: str
    ) -> None:
        self._user, self._keeps_verdicts = user, _runs_outside(options.check)
        guarded = {*options.approve, *options.guarded}
        metadata = {tool.name: tool.metadata or {} for tool in tools}
        settings = {
            "options": {name: getattr(options, name) for name in sorted(_REPLAYED)},
            "approve": [name for name in metadata if name in guarded],
            # Each with its MCP server, whose name the search matches too.
            "searchable": {
                name: metadata[name].get("mcp", {}).get("server")
                for name in searchable_tools(tools, options.tool_search)
            },
            "check": None if self._keeps_verdicts else options.check,
            "own_prompts": options.prompts is not None,
        }
        super().__init__(model, tools, settings=settings)

    def save_run(self, path: Path, state: StateSnapshot, store: BaseStore | None) -> None:
        """Lessons and the verdicts of tests reach the prompts, and no callback reports them."""
        steps = state.values.get("steps", ())
        if self._keeps_verdicts:
            self.settings["verdicts"] = [step for step in steps if step["type"] == "verdict"]
        recalled = [step["text"] for step in steps if step["type"] == "lesson"]
        if store and recalled:
            asked = {each.text: each.question for each in Lessons(store, self._user).list()}
            self.settings["lessons"] = [{"question": asked.get(t, ""), "text": t} for t in recalled]
        self.save(path)


class Replay:
    """The agent of a recording, and what it was given."""

    def __init__(self, recording: Recording, *, prompts: str | None, strict: bool) -> None:
        self._recording, settings = recording, recording.settings
        if settings.get("own_prompts") and not prompts:
            raise UsageError("This run used its own templates. Give their folder as --prompts.")
        with as_usage_error():
            tools, servers = recording.tools(), dict(settings.get("searchable", {}))
            names = [tool.name for tool in tools if "stands_in" not in (tool.metadata or {})]
            for tool in tools:
                if server := servers.get(tool.name):
                    tool.metadata = {**(tool.metadata or {}), "mcp": {"server": server}}
            self.agent: Graph = create_agent(
                recording.model(strict=strict),
                tools,
                approve=settings.get("approve", ()),
                middleware=tool_search(list(servers), names),
                checkpointer=InMemorySaver(),
                store=_recalled_lessons(settings.get("lessons", ())),
                **_agent_settings(settings, prompts),
            )

    def inputs(self, state: Callable[[], StateSnapshot]) -> Iterator[Any]:
        """A recorded answer to a pause names that pause by an id, which is new in each run."""
        for given in self._recording.inputs():
            answers: Any = given.resume if isinstance(given, Command) else None
            if answers and names_its_pauses(answers):
                ids = (pause.id for pause in state().interrupts)
                yield Command(resume=dict(zip(ids, answers.values(), strict=False)))
            else:
                yield given


def _agent_settings(settings: Mapping[str, Any], prompts: str | None) -> dict[str, Any]:
    saved = {k: v for k, v in dict(settings.get("options", {})).items() if k in _REPLAYED}
    check = None if _runs_outside(settings.get("check")) else settings.get("check")
    options = replace(AgentOptions(**saved), check=check, prompts=prompts)
    arguments = agent_settings(options)
    if "verdicts" in settings:
        arguments["reflexion"] = _recorded_verdicts(settings["verdicts"], options.max_attempts)
    return arguments


def _recalled_lessons(lessons: Sequence[Mapping[str, str]]) -> InMemoryStore:
    """In their first stored format, which every version reads."""
    store = InMemoryStore()
    for number, lesson in enumerate(lessons):
        store.put(("reactgraph", "lessons", DEFAULT_USER), str(number), {**lesson, "format": 1})
    return store


def _recorded_verdicts(verdicts: Sequence[Mapping[str, Any]], max_attempts: int) -> Reflexion:
    def evaluate(attempt: Attempt) -> Verdict:
        for step in verdicts:
            if step["attempt"] == attempt.number:
                return Verdict(step["passed"], step["text"], step["score"], step.get("support", ()))
        raise ReplayError(f"The replay diverged: attempt {attempt.number} has no verdict.")

    return Reflexion(evaluate, max_attempts)
