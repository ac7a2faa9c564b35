"""GSM8K (Cobbe et al. 2021): direct, chain of thought, self-consistency, ReAct, and auto.

Run: python -m benchmarks.gsm8k QUESTIONS.jsonl
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks import harness
from reactgraph import Budget, Strategy, create_agent
from reactgraph.evals import Report, load_examples
from reactgraph.tools import Calculator

NUMBER_ONLY = "Give the final answer as one number."


def main(argv: Sequence[str] | None = None) -> Report:
    parser = harness.options(__doc__, ["direct", "cot", "cot-sc", "react", "auto"], 40)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--samples", type=int, default=5, help="for cot-sc; default: 5")
    parser.add_argument("--steps", type=int, default=8, help="ReAct's model turns; default: 8")
    args = parser.parse_args(argv)
    examples, model = load_examples(args.questions), harness.ready_model(args.model)

    def build(strategy: str) -> Any:
        return create_agent(
            model,
            [Calculator()] if strategy in ("react", "auto") else [],
            system_prompt=NUMBER_ONLY,
            strategy=Strategy(strategy, args.samples),
            budget=Budget(max_iterations=args.steps),
        )

    settings = {"samples": args.samples, "steps": args.steps, "system_prompt": NUMBER_ONLY}
    return harness.compare("gsm8k", args, build, examples, "numeric", settings)


if __name__ == "__main__":
    main()
