from collections import Counter

import pytest

from benchmarks.domains import DOMAINS, REPORTED, TUNING, bike_shop, harbour, is_correct

QUESTIONS = {each.id: each for _, questions in DOMAINS.values() for each in questions}


@pytest.mark.parametrize("domain", DOMAINS)
def test_each_domain_has_the_same_mix(domain):
    assert Counter(each.calls for each in DOMAINS[domain][1]) == {0: 4, 1: 7, 2: 8, 3: 5}


def test_the_reported_domain_is_held_out():
    assert sorted([*TUNING, REPORTED]) == sorted(DOMAINS)


@pytest.mark.parametrize("name", QUESTIONS)
def test_reference_calls_give_the_expected_answer(name):
    question = QUESTIONS[name]
    assert question.derived == (question.answer if question.calls else None)
    assert is_correct(question.answer, question)
    assert is_correct(f"The answer is {question.answer}.", question)
    assert not is_correct(question.question, question)
    if question.calls > 1 and any("," in seen or ";" in seen for seen in question.observations):
        assert not is_correct("\n".join(question.observations), question)


@pytest.mark.parametrize(
    ("name", "answer", "correct"),
    [
        ("harbour-02", "There are seven days in a week.", True),
        ("harbour-05", "The captain is **ilse varnum**.", True),
        ("harbour-05", "Ilse Varnum or Tomas Okwell", False),
        ("harbour-05", "It is not Ilse Varnum.", False),
        ("harbour-05", "{'captain': 'Ilse Varnum', 'crew': 19}", False),
        ("harbour-05", None, False),
        ("harbour-06", "Agent stopped due to iteration limit: 22", False),
        ("harbour-06", "Length 163, crew 22, cargo 9910", False),
        ("harbour-06", "122", False),
        ("harbour-06", "-22", False),
        ("harbour-06", "Crew - 22", True),
        ("harbour-06", "19 or 22", False),
        ("harbour-07", "Berth C2 is 14.8m deep.", True),
        (
            "harbour-07",
            "Berth C2: supervisor Yara Lindqvist, depth 14.8 m, daily fee 920 dollars.",
            False,
        ),
        ("harbour-15", "13 days at $685 a day come to $8,905.00.", True),
        ("harbour-15", "8905 dollars, at 685 a day", True),
        ("harbour-15", "8905 a day, so 115765 in all", False),
        ("harbour-18", "The Grey Petrel is longer than the Silver Heron.", True),
        ("harbour-18", "The Silver Heron (121 m) is shorter than the Grey Petrel.", True),
        ("harbour-18", "Of the Silver Heron and the Grey Petrel, the longer is Grey Petrel.", True),
        ("harbour-18", "Silver Heron is 121 m, Grey Petrel 142 m, so Grey Petrel is longer.", True),
        ("harbour-18", "Grey Petrel. It is 142 m, and the Silver Heron is 121 m.", True),
        ("harbour-18", "The Silver Heron is longer than the Grey Petrel.", False),
        ("harbour-18", "The Grey Petrel is shorter.", False),
        ("harbour-18", "The Grey Petrel is not longer than the Silver Heron.", False),
        ("harbour-18", "The Grey Petrel is 142 m and the Silver Heron is 121 m.", False),
        ("harbour-18", "Silver Heron and Grey Petrel", False),
        ("harbour-19", "Berth B4 is more expensive than berth A3.", True),
        ("harbour-19", "Berth B4 is cheaper.", False),
        ("bike_shop-18", "Nadia Brightwell has more points than Kwame Holloran.", True),
    ],
)
def test_scorer(name, answer, correct):
    assert is_correct(answer, QUESTIONS[name]) is correct


def test_tools_forgive_case_and_explain_unknown_keys():
    assert harbour.ship_details("the grey PETREL")["crew"] == 19
    with pytest.raises(ValueError, match="Choose from: Grey Petrel"):
        harbour.ship_details("Titanic")
    with pytest.raises(ValueError, match="search_parts"):
        bike_shop.check_stock("saddle", "Foxhill")
