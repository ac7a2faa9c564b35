"""Questions that need 0 to 3 tool calls: reactgraph beside its peers.

All get the same model, tools, step limit and time limit. A late answer counts as none.
Any --limit keeps the mix of 0, 1, 2 and 3 calls, and a higher one only adds questions.

Run: python -m benchmarks.tool_questions [--domains tuning] [--contestants reactgraph]
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from benchmarks import harness, peers
from benchmarks.domains import DOMAINS, REPORTED, TUNING, Question, is_correct
from reactgraph import Budget, create_agent
from reactgraph.evals import Example, Report

GROUPS = {"reported": (REPORTED,), "tuning": TUNING, **{name: (name,) for name in DOMAINS}}


class CacheMeter(BaseCallbackHandler):
    """Collects each model call's prompt tokens, and how many of them came from the cache."""

    def __init__(self) -> None:
        self.calls: list[tuple[int, int]] = []

    def on_llm_end(self, response: Any, **_: Any) -> None:
        if usage := response.generations[0][0].message.usage_metadata:
            cached = usage.get("input_token_details", {}).get("cache_read", 0)
            self.calls.append((usage["input_tokens"], cached))


def ours(model: Any, tools: Sequence[Any], steps: int, seconds: float) -> Callable[[str], Any]:
    agent = create_agent(model, tools, budget=Budget(max_iterations=steps, timeout=seconds))

    def ask(question: str) -> dict[str, Any]:
        meter = CacheMeter()
        result = agent.invoke(question, {"callbacks": [meter]})
        later = {
            "later_input_tokens": sum(tokens for tokens, _ in meter.calls[1:]),
            "later_cached_tokens": sum(cached for _, cached in meter.calls[1:]),
        }
        return {**result, "usage": {**result["usage"], **later}}

    return ask


CONTESTANTS = {
    "reactgraph": ours,
    "create_agent": peers.langchain_agent,
    "agent_executor": peers.agent_executor,
    "smolagents": peers.code_agent,
}


def stratified(questions: Sequence[Question]) -> list[Question]:
    """An order in which every opening stretch has about the whole set's mix of calls."""

    def position(question: Question) -> float:
        alike = [each.id for each in questions if each.calls == question.calls]
        return (alike.index(question.id) + 0.5) / len(alike)

    return sorted(questions, key=position)


def on_time(ask: Callable[[str], Any], seconds: float) -> Callable[[str], Any]:
    def timed(question: str) -> Any:
        start = time.monotonic()
        result = ask(question)
        is_late = time.monotonic() - start > seconds
        return {**result, "answer": None, "stop_reason": "timeout"} if is_late else result

    return timed


def measure(domain: str, model: Any, args: Any) -> Report:
    tools, questions = DOMAINS[domain]
    questions = [each for each in questions if each.calls >= args.least_calls]
    by_id = {question.id: question for question in questions}
    return harness.compare(
        f"tool_questions/{domain}",
        args,
        lambda name: on_time(
            CONTESTANTS[name](model, tools, args.steps, args.seconds), args.seconds
        ),
        [Example(q.id, q.question, (q.answer,)) for q in stratified(questions)],
        {"correct": lambda answer, example: is_correct(answer, by_id[example.id])},
        {"steps": args.steps, "seconds": args.seconds},
    )


def main(argv: Sequence[str] | None = None) -> Report:
    parser = harness.options(__doc__, CONTESTANTS, None)
    parser.add_argument("--domains", choices=GROUPS, default="reported", help="default: reported")
    parser.add_argument("--least-calls", type=int, default=0, help="skip shorter chains")
    parser.add_argument("--steps", type=int, default=6, help="model turns a question; default: 6")
    parser.add_argument("--seconds", type=float, default=180.0, help="a question; default: 180")
    args = parser.parse_args(argv)
    model, domains = harness.ready_model(args.model), GROUPS[args.domains]
    report = Report(each for name in domains for each in measure(name, model, args).results)
    if len(domains) > 1:
        print(f"\nTogether\n{report.to_table()}")
    calls = {question.id: question.calls for name in domains for question in DOMAINS[name][1]}
    print("\nCorrect, by calls needed")
    for agent in report.summary:
        groups: dict[int, list[float]] = {}
        for result in report.results:
            if result.agent == agent:
                groups.setdefault(calls[result.id], []).append(result.scores["correct"])
        counts = (f"{n}: {sum(scores):.0f}/{len(scores)}" for n, scores in sorted(groups.items()))
        print(f"{agent:16}{'   '.join(counts)}")
    if read := sum(each.usage.get("later_input_tokens", 0) for each in report.results):
        cached = sum(each.usage.get("later_cached_tokens", 0) for each in report.results)
        print(f"\nPrompt tokens from the cache after a run's first step: {cached / read:.1%}")
    return report


if __name__ == "__main__":
    main()
