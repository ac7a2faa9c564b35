import random

import pytest

from reactgraph.evals import Example, Report
from reactgraph.evals.learning.trials import AS_IT_IS, Trials
from reactgraph.evals.log import Result

SHORTEST_FIRST = [AS_IT_IS, "advice", "examples", "both"]


def race(scores, repeats=1):
    """`scores` has a list for each try, with a score for each row."""
    rows = [Example(str(at), "Q") for at in range(len(scores[AS_IT_IS]))]
    asked = []

    def measure(name, learned, rows, until):
        results = []
        for row in list(rows) * repeats:
            if not until(results):
                asked.append((name, row.id))
                score = {"s": scores[name][int(row.id)]}
                results.append(Result("agent", row.id, "Q", [], "", "A", "answered", score, 0))
        return Report(results, planned=len(rows) * repeats)

    trials = Trials({AS_IT_IS: measure(AS_IT_IS, None, rows, lambda _: False)})
    asked.clear()
    trials.run(dict.fromkeys(["examples", "advice", "both"]), rows, measure)
    return trials, asked


@pytest.mark.parametrize("repeats", [1, 3])
def test_stopping_early_never_changes_the_winner(repeats):
    chance = random.Random(0)
    for _ in range(200):
        scores = {name: chance.choices([0, 0.5, 1, 1], k=4) for name in SHORTEST_FIRST}
        best = max(SHORTEST_FIRST, key=lambda name: sum(scores[name]))
        assert race(scores, repeats)[0].best == best, scores


def test_a_try_meets_the_hardest_rows_first_and_stops_once_it_cannot_win():
    scores = {AS_IT_IS: [1, 0, 0, 0], "examples": [1, 1, 1, 0], "advice": [1, 0, 0, 0]}
    trials, asked = race(scores | {"both": scores["examples"]})
    assert (trials.best, trials.stopped) == ("examples", ["advice", "both"])
    assert asked[4:] == [("advice", "3"), ("advice", "1"), ("both", "3")]
