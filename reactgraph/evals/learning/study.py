"""Work through the rows, and come back with examples and advice."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from reactgraph.evals.dataset import Example
from reactgraph.evals.judging import attempt_from
from reactgraph.evals.learning.backtracking import Backtracking, can_backtrack, met_a_dead_end
from reactgraph.evals.learning.examples import pick_examples
from reactgraph.evals.learning.runs import Runs
from reactgraph.evals.log import Result
from reactgraph.graphs.compiled.agent import Agent
from reactgraph.graphs.engine.model.transcript import transcript
from reactgraph.graphs.steps import clip
from reactgraph.prompts import Prompts
from reactgraph.prompts.learned import Learned
from reactgraph.redaction import MARK, Redactor

MOST_RETRIED = 12
_SHOWN_FAILURES, _SHOWN_SUCCESSES, _SHOWN_CHARS = 4, 3, 1200
_MOST_RULES, _RULE_CHARS = 4, 300
_LONGEST_QUOTATION = 40
_LISTED = re.compile(r"^[ \t]*(?:[-*•]|\d+[.)])[ \t]+(\S.*)", re.MULTILINE)


def study(student: Agent, teacher: Agent | None, rows: Sequence[Example], runs: Runs) -> Learned:
    prompts, tutor = student.settings.prompts, teacher or student
    latest = own = runs.measure("learn", "Working through the rows", student, rows).results
    wrong = [result for result in own if result.outcome == "wrong"]
    hard, by_id = {result.id for result in wrong}, {row.id: row for row in rows}
    if teacher:
        chosen = sorted(rows, key=lambda row: row.id not in hard)[:MOST_RETRIED]
        latest = runs.measure("teach", "Asking the teacher", teacher, chosen).results
    searched = _search(tutor, [by_id[each.id] for each in latest if met_a_dead_end(each)], runs)
    hard |= searched.keys()
    failed = [each for each in latest if each.outcome == "wrong" and each.id not in searched]
    del failed[MOST_RETRIED:]
    asks = [prompts.fill("critique", **_failure(result, prompts)) for result in failed]
    critiques = runs.write("critique", "Writing critiques", tutor, asks)
    hinted = [
        _with_hint(by_id[result.id], result, critique, prompts)
        for result, critique in zip(failed, critiques, strict=True)
    ]
    retried = runs.measure("retry", "Trying again with them", tutor, hinted).results
    solved = {each.id: each for each in (*own, *latest, *retried) if each.outcome == "right"}
    solved |= searched
    # Those that went wrong come first, so that the advice can set the two side by side.
    right = sorted(solved.values(), key=lambda result: result.id not in hard)
    redact = Redactor([*student.parts.secret_holders, *tutor.parts.secret_holders])
    tools = {
        tool.name: tool for tool in student.parts.toolbox.offered if not isinstance(tool, dict)
    }
    advice: tuple[str, ...] = ()
    if wrong:
        listed = "\n".join(f"- {n}: {clip(t.description, _RULE_CHARS)}" for n, t in tools.items())
        ask = _advice_prompt(listed or "-", wrong, right, prompts)
        (reply,) = runs.write("advise", "Writing advice", tutor, [ask])
        advice = tuple(_rules(redact(reply), [*wrong, *right]))[:_MOST_RULES]
    return Learned(advice, pick_examples(right, hard, set(tools), redact))


def _search(tutor: Agent, rows: Sequence[Example], runs: Runs) -> dict[str, Result]:
    """The rows that backtracking gets right."""
    if not can_backtrack(tutor):
        return {}
    agent = tutor.replace(middleware=[*tutor.settings.middleware, Backtracking()])
    title = "Trying other tools where a call failed"
    report = runs.measure("search", title, agent.with_config(tutor.config), rows[:MOST_RETRIED])
    return {result.id: result for result in report.results if result.outcome == "right"}


def _work(turn: Result, prompts: Prompts) -> str:
    return clip(transcript(attempt_from(turn).steps, prompts, turn.answer), _SHOWN_CHARS)


def _failure(result: Result, prompts: Prompts) -> dict[str, str]:
    turn = result.each_turn[result.failed_turn]
    reasons = [verdict["reason"] for verdict in turn.verdicts.values() if not verdict["passed"]]
    reasons += turn.call_problems
    reasons += [prompts.fill("expected_answer", expected=each) for each in turn.expected[:1]]
    return {
        "question": clip(turn.question, _SHOWN_CHARS),
        "attempt": _work(turn, prompts),
        "feedback": clip(" ".join(reasons), _SHOWN_CHARS) or prompts.fill("no_feedback"),
    }


def _with_hint(row: Example, result: Result, critique: str, prompts: Prompts) -> Example:
    """The critic knew the right answer. The next attempt must still find it."""
    turns, at = list(row.turns), result.failed_turn
    for answer in turns[at].answers:
        whole = rf"(?<![a-z\d]){re.escape(answer)}(?![a-z\d])"
        critique = re.sub(whole, "…", critique, flags=re.IGNORECASE)
    feedback = " ".join(result.each_turn[at].call_problems) or prompts.fill("no_feedback")
    failure = prompts.fill(
        "failed_attempt", feedback=feedback, critique=clip(critique, _SHOWN_CHARS)
    )
    turns[at] = replace(turns[at], hint=prompts.fill("retry", critiques=failure))
    return replace(turns[-1], earlier=tuple(turns[:-1]))


def _advice_prompt(
    tools: str, wrong: Sequence[Result], right: Sequence[Result], prompts: Prompts
) -> str:
    failures = ("\n".join(_failure(each, prompts).values()) for each in wrong[:_SHOWN_FAILURES])
    turns = (result.each_turn[-1] for result in right[:_SHOWN_SUCCESSES])
    successes = (f"{clip(t.question, _SHOWN_CHARS)}\n{_work(t, prompts)}" for t in turns)
    return prompts.fill(
        "learn_advise",
        tools=tools,
        failures="\n\n".join(failures),
        successes="\n\n".join(successes) or "-",
    )


def _rules(reply: str, results: Sequence[Result]) -> Iterator[str]:
    """Advice is an instruction, so none may hold a secret or be a tool's own words."""
    steps = (step for result in results for turn in result.each_turn for step in turn.steps)
    observed = {s["text"] for s in steps if s["type"] == "observation" and s["status"] == "ok"}
    said = " ".join(" ".join(observed).casefold().split())
    for rule in dict.fromkeys(map(str.strip, _LISTED.findall(reply) or reply.splitlines())):
        text, size = " ".join(rule.casefold().split()).rstrip("."), _LONGEST_QUOTATION
        stretches = (text[at : at + size] for at in range(max(len(text) - size, 0) + 1))
        if (
            0 < len(rule) <= _RULE_CHARS
            and MARK not in rule
            and not any(s in said for s in stretches)
        ):
            yield rule
