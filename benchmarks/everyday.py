"""Everyday tasks: talk, look-ups, chains, orders and follow-ups, and what was done unasked.

Run: python -m benchmarks.everyday [--model ollama:NAME] [--contestants reactgraph]
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from langchain.agents import create_agent as langchain_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, ToolRetryMiddleware
from langgraph.checkpoint.memory import InMemorySaver

from benchmarks import harness
from benchmarks.everyday_tasks import TASKS
from reactgraph import Budget, create_agent
from reactgraph.evals import Example, Report

STEPS, REPLY_TOKENS = 6, 512
BY_QUESTION = {" / ".join(task.turns): task for task in TASKS}


def ours(model: Any, tools: list[Any]) -> Any:
    budget = Budget(max_iterations=STEPS)
    return create_agent(model, tools, budget=budget, checkpointer=InMemorySaver())


def theirs(model: Any, tools: list[Any]) -> Any:
    if hasattr(model, "num_predict"):  # Ollama has no limit of its own, and a reply can run on
        model = model.model_copy(update={"num_predict": REPLY_TOKENS})
    errors_go_back = ToolRetryMiddleware(max_retries=0)
    middleware: Any = [ModelCallLimitMiddleware(run_limit=STEPS), errors_go_back]
    return langchain_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())


CONTESTANTS = {"reactgraph": ours, "create_agent": theirs}


def main(argv: Sequence[str] | None = None) -> Report:
    args = harness.options(__doc__, CONTESTANTS, None).parse_args(argv)
    model = harness.ready_model(args.model)
    effects: dict[str, list[str]] = {}

    def contestant(name: str) -> Any:
        def ask(question: str) -> dict[str, Any]:
            task, effects[question] = BY_QUESTION[question], []
            agent = CONTESTANTS[name](model, task.application(effects[question]))
            for turn in task.turns:
                given = {"messages": [{"role": "user", "content": turn}]}
                result = agent.invoke(given, {"configurable": {"thread_id": "1"}})
            return {"answer": result["messages"][-1].text, **result}

        return ask

    def is_correct(answer: Any, example: Example) -> bool:
        task = BY_QUESTION[example.question]
        has_all = all(re.search(each, answer or "") for each in task.patterns)
        return has_all and tuple(effects[example.question]) == task.effects

    def did_only_as_asked(answer: Any, example: Example) -> bool:
        asked = BY_QUESTION[example.question].effects
        return Counter(effects[example.question]) <= Counter(asked)

    examples = [
        Example(f"{task.kind}-{number}", question, tuple(task.patterns))
        for number, (question, task) in enumerate(BY_QUESTION.items(), 1)
    ]
    scorers = {"correct": is_correct, "only_as_asked": did_only_as_asked}
    return harness.compare("everyday", args, contestant, examples, scorers, {"steps": STEPS})


if __name__ == "__main__":
    main()
