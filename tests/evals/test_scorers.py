from math import comb

import pytest

from reactgraph.evals import Example, exact_match, f1, load_examples, numeric, python_tests
from reactgraph.evals.intervals import interval, paired_interval


def expecting(*answers):
    return Example("1", "?", answers)


@pytest.mark.parametrize(
    ("answer", "expected", "exact", "overlap"),
    [
        ("The Eiffel  Tower.", "eiffel tower", True, 1),
        ("in Paris, France", "Paris", False, 0.5),
        ("Paris Paris", "Paris", False, 2 / 3),
        ("yes it is", "yes", False, 0),
        ("no", "no way", False, 0),
        ("", "Paris", False, 0),
        ("215th", "4th", False, 0),
        ("首都是北京。", "北京", False, 4 / 7),
        ("กรุงเทพ ฯลฯ", "กรุงเทพ", False, 12 / 15),
        ("It costs 3.5 EUR", "35 EUR", False, 1 / 3),
    ],
)
def test_hotpotqa_scores(answer, expected, exact, overlap):
    assert exact_match(answer, expecting(expected)) is exact
    assert f1(answer, expecting(expected)) == pytest.approx(overlap)


def test_the_same_answer_in_another_spelling_is_equal():
    pairs = [
        ("「東京」", "東京"), ("O’Neill", "O'Neill"), ("¿Sí?", "sí"), ("दिल्ली।", "दिल्ली"),
        ("(A).", "a"), ("A dog", "dog"), ("The The", "the"), ("U.S.", "US"), ("B-52", "B52"),
        ("$1,200.", "1200"), ("20%", "20"), ("−4", "-4"), ("１２", "12"), ("STRASSE", "Straße"),
        ("1914–1918", "1914-1918"), ("**Paris**", "Paris"), ("?", "?"), ("1½", "1 1/2"),
    ]  # fmt: skip
    scores = {
        pair: (exact_match(pair[0], e := expecting(pair[1])), f1(pair[0], e)) for pair in pairs
    }
    assert scores == dict.fromkeys(pairs, (True, 1))


def test_another_answer_is_not_equal():
    pairs = [
        ("35", "3.5"), ("35", "3,5"), ("5", ".5"), ("4", "-4"), ("34", "3/4"), ("12", "1-2"),
        ("330", "3:30"), ("102", "10²"), ("11/2", "1½"), ("$5", "€5"), ("$5", "-$5"), ("<5", ">5"),
        ("?", "A"), ("", "A"), ("the", "A"), ("B", "A, B"), ("vitamin", "vitamin A"), ("!", "?"),
        ("C", "C++"), ("C", "C#"), ("A", "A-"), ("काल", "कल"), ("👍", "👎"),
    ]  # fmt: skip
    assert [p for p in pairs if exact_match(p[0], e := expecting(p[1])) or f1(p[0], e) == 1] == []


def test_any_alternative_counts():
    assert exact_match("NYC", expecting("New York", "NYC"))
    assert f1("NYC", expecting("New York", "NYC")) == 1


@pytest.mark.parametrize(
    ("answer", "expected", "correct"),
    [
        ("3 boxes cost $1,200.00.", "1200", True),
        ("The answer is 18, since 9 * 2 is twice 9.", "18", True),
        ("It fell to −4.5", "-4.5", True),
        ("A loss: -$5", "-5", True),
        ("10-4", "-4", False),
        ("About .5", "0.5", True),
        ("1.5e3", "1,500", True),
        ("18 or 19", "18", False),
        ("180", "18", False),
        ("1000001", "1000000", False),
        ("none", "0", False),
        ("72", "48 + 24 = 72\n#### 72", True),
    ],
)
def test_numeric(answer, expected, correct):
    assert numeric(answer, expecting(expected)) is correct


@pytest.mark.parametrize("expected", ["Paris", "3,5", "1.234,5", "0,125", "(40)", "3:30", "1/0"])
def test_numeric_refuses_to_guess(expected):
    with pytest.raises(ValueError, match="not one number"):
        numeric("1", expecting(expected))


def test_numeric_reads_the_whole_number():
    readings = {
        "3/4": "0.75", "1½": "1.5", "-1 1/2": "-3/2", r"\boxed{\frac{3}{4}}": "3/4",
        "3,5 km": "3.5",
        "1 200": "1200", "12,00,000": "1200000", "2×10^3": "2000", "10³": "1000", "25 m²": "25",
        "25 m^2": "25", "1.2 million": "1200000", "3万": "30000", "答案是-5": "-5", "20%": "20",
        "٤٢": "42", "有3，500个": "500", r"-\frac{1}{2}": "-0.5",
    }  # fmt: skip
    assert [text for text, value in readings.items() if not numeric(text, expecting(value))] == []
    parts = {"3/4": "4", "1½": "2", "3,5": "5", "3:30": "30", "1.2.3": "3", "5 million": "5"}
    assert [text for text, part in parts.items() if numeric(text, expecting(part))] == []


def test_python_tests():
    [example] = load_examples([{"question": "Write f.", "tests": ["assert f(1) == 2"]}])
    assert python_tests("```python\ndef f(x):\n    return x + 1\n```", example)
    assert not python_tests("def f(x):\n    return x", example)


def test_intervals():
    assert interval([1] * 14 + [0] * 6) == pytest.approx((0.4810, 0.8545), abs=1e-4)
    assert interval([0] * 10) == pytest.approx((0, 0.2775), abs=1e-4)
    # The standard error is 0.01, so about 0.5 give or take 0.02.
    assert interval([0.4, 0.6] * 50) == pytest.approx((0.48, 0.52), abs=0.003)
    low, high = interval([0.5])
    assert high - low > 0.8


@pytest.mark.parametrize(("gain", "loss"), [(0.05, 0.05), (0.3, 0.05), (0.1, 0)])
def test_the_paired_interval_holds_the_true_difference_95_times_in_100(gain, loss):
    count, covered = 30, 0
    for fixed in range(count + 1):
        for broke in range(count + 1 - fixed):
            same = count - fixed - broke
            ways = comb(count, fixed) * comb(count - fixed, broke)
            chance = ways * gain**fixed * loss**broke * (1 - gain - loss) ** same
            low, high = paired_interval([1] * fixed + [-1] * broke + [0] * same)
            covered += chance * (low <= gain - loss <= high)
    assert 0.94 < covered < 0.998
