"""Tools that may change something. They are offered to the model, and never forced."""

from collections.abc import Sequence

from reactgraph.graphs.protocols.guided.english import stems, words
from reactgraph.graphs.protocols.guided.progress import Progress
from reactgraph.graphs.protocols.step import ToolSpec


def actions_for(progress: Progress) -> list[ToolSpec]:
    """Tools that the question speaks of, and that are left to the model."""
    return [
        tool
        for tool in progress.others
        if (tool not in progress.used or progress.open_names)
        and stems(progress.question) & stems(f"{tool.name} {tool.description}")
    ]


def is_told_to(progress: Progress, actions: Sequence[ToolSpec]) -> bool:
    """Whether the question has the verb of a tool that has not run."""
    waiting = [tool for tool in actions if tool not in progress.used]
    verbs = [w for tool in waiting for w in words(tool.name)[:1] + words(tool.description)[:1]]
    return bool(stems(progress.question) & stems(" ".join(verbs)))
