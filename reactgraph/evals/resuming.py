"""Take up a results file again, if it was made by the same agents on the same questions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from reactgraph.evals.dataset import Example
from reactgraph.evals.fingerprints import agent_fingerprints, scorer_fingerprint
from reactgraph.evals.log import Contents, Key, Result, ResumeError, read_log, write_log
from reactgraph.evals.scorers import TEXT_SCORERS, Scorer
from reactgraph.evals.scoring import scored

# Among the settings for a reader's sake. With a new one, the saved answers are judged again.
RUBRICS = "rubrics"


def resume(
    path: Path,
    settings: dict[str, Any],
    agents: Mapping[str, object],
    scorers: Mapping[str, Scorer],
    examples: Sequence[Example],
    planned: int,
) -> dict[Key, Result]:
    """Make the file ready for more results, and return those that need not be run again."""
    saved = read_log(path) if path.exists() else Contents()
    fingerprints: dict[str, Any] = {
        "agents": {name: agent_fingerprints(agent) for name, agent in agents.items()},
        "scorers": {name: scorer_fingerprint(scorer) for name, scorer in scorers.items()},
    }
    by_id = {example.id: example for example in examples}
    if saved.results and (change := _change(saved, settings, fingerprints["agents"], by_id)):
        raise ResumeError(f"Cannot resume {path}{change}.")
    # A scorer may be slow or paid for, so its scores stand unless it or the right answer changed.
    unchanged = [
        name
        for name, mark in saved.fingerprints.get("scorers", {}).items()
        if fingerprints["scorers"].get(name) == mark and scorers[name] not in TEXT_SCORERS
    ]
    results = {}
    for key, result in saved.results.items():
        example = by_id[result.id]
        keep = unchanged if result.fingerprint == example.fingerprint else ()
        results[key] = scored(result, example, scorers, keep)
    if (contents := Contents(settings, fingerprints, results, planned)) != saved:
        write_log(path, contents)
    path.open("ab").close()  # a file that takes no more is found before a question is paid for
    return {key: result for key, result in results.items() if result.stop_reason != "error"}


def _change(
    saved: Contents,
    settings: Mapping[str, Any],
    agents: Mapping[str, Mapping[str, str]],
    examples: Mapping[str, Example],
) -> str:
    if changes := [
        f"{name} was {saved.settings.get(name)!r} and is now {settings.get(name)!r}"
        for name in {**saved.settings, **settings}
        if saved.settings.get(name) != settings.get(name) and name != RUBRICS
    ]:
        return f" with other settings: {'; '.join(changes)}"
    for name, before in saved.fingerprints.get("agents", {}).items():
        now = agents[name]
        has_answers = any(
            r.agent == name and r.stop_reason != "error" for r in saved.results.values()
        )
        parts = [part for part in {**before, **now} if before.get(part) != now.get(part)]
        if parts and has_answers:
            return (
                f": {name!r} is not the agent that gave those answers. Changed: {', '.join(parts)}"
            )
    for result in saved.results.values():
        example = examples.get(result.id)
        # The same row may now be read for another of its columns, and is then scored again.
        as_read = example and replace(example, answers=tuple(result.expected))
        if not as_read or as_read.fingerprint != result.fingerprint:
            return f": question {result.id} has changed or gone"
    return ""
