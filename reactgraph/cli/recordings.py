"""What the command line adds to a recording, so that `replay` needs nothing but the file."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, StateSnapshot

from reactgraph.agent import create_agent
from reactgraph.cli.building import Graph, agent_settings
from reactgraph.cli.errors import UsageError, as_usage_error
from reactgraph.cli.options import AgentOptions
from reactgraph.graphs.budget import Budget
from reactgraph.graphs.reflexion import Attempt, Reflexion, Verdict
from reactgraph.graphs.reflexion.lessons import LESSON_FORMAT, Lessons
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
        settings = {
            "options": {name: getattr(options, name) for name in sorted(_REPLAYED)},
            "approve": [tool.name for tool in tools if tool.name in guarded],
            "check": None if self._keeps_verdicts else options.check,
            "own_prompts": options.prompts is not None,
        }
        super().__init__(model, tools, settings=settings)

    def add_outside_facts(self, state: StateSnapshot, store: BaseStore | None) -> None:
        """Lessons and the verdicts of tests reach the prompts, and no callback reports them."""
        steps, settings = state.values.get("steps", ()), self._tape.settings
        if self._keeps_verdicts:
            settings["verdicts"] = [step for step in steps if step["type"] == "verdict"]
        recalled = [step["text"] for step in steps if step["type"] == "lesson"]
        if store and recalled:
            questions = {each.text: each.question for each in Lessons(store, self._user).list()}
            settings["lessons"] = [{"question": questions.get(t, ""), "text": t} for t in recalled]


def replaying_agent(recording: Recording, *, prompts: str | None, strict: bool) -> Graph:
    settings = recording.settings
    if settings.get("own_prompts") and not prompts:
        raise UsageError("This run used its own templates. Give their folder as --prompts.")
    with as_usage_error():
        saved = {k: v for k, v in dict(settings.get("options", {})).items() if k in _REPLAYED}
        check = None if _runs_outside(settings.get("check")) else settings.get("check")
        options = replace(AgentOptions(**saved), check=check, prompts=prompts)
        arguments = agent_settings(options)
        if "verdicts" in settings:
            arguments["reflexion"] = _recorded_verdicts(settings["verdicts"], options.max_attempts)
        store = InMemoryStore()
        for number, lesson in enumerate(settings.get("lessons", ())):
            value = {**lesson, "format": LESSON_FORMAT}
            store.put(("reactgraph", "lessons", "default"), str(number), value)
        return create_agent(
            recording.model(strict=strict),
            recording.tools(),
            approve=settings.get("approve", ()),
            checkpointer=InMemorySaver(),
            store=store,
            **arguments,
        )


def _recorded_verdicts(verdicts: Sequence[Mapping[str, Any]], max_attempts: int) -> Reflexion:
    def evaluate(attempt: Attempt) -> Verdict:
        for step in verdicts:
            if step["attempt"] == attempt.number:
                return Verdict(step["passed"], step["text"], step["score"], step.get("support", ()))
        raise ReplayError(f"The replay diverged: attempt {attempt.number} has no verdict.")

    return Reflexion(evaluate, max_attempts)


def readdressed(given: Any, state: StateSnapshot) -> Any:
    """A recorded answer to a pause names that pause by an id, which is new in each run."""
    answers = given.resume if isinstance(given, Command) else None
    if isinstance(answers, dict) and answers and all(len(key) == 32 for key in answers):
        ids = (pause.id for pause in state.interrupts)
        return Command(resume=dict(zip(ids, answers.values(), strict=False)))
    return given
