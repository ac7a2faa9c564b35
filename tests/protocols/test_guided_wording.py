"""Guided steps where people word a question, or tools a result, in their own way."""

import re
from functools import partial

import pytest

from reactgraph.tools import Calculator

from support import guided
from support.guided import answers_in, calls_in, moves, shown, tools_in

TRIPS = {"Holt": (40, "Red", "Heron"), "Voss": (95, "Blue", "Tern")}
BOATS = {"Heron": (6, 80), "Tern": (9, 130)}


def find_trip(customer: str):
    """Look up a customer's trip: its distance, crew and boat."""
    miles, crew, boat = TRIPS[customer]
    return f"{customer} goes {miles} miles, with the {crew} crew in the {boat} boat."


def crew_members(colour: str):
    """List the sailors in a crew."""
    return ["Ann Pike", "Li Wen", "Omar Tell"]


def sailor_record(name: str):
    """Get a sailor's home port, rank and age."""
    return {"port": "Ayr", "rank": "mate", "age": 30 + len(name)}


def boat_details(name: str):
    """Give the berths and the daily rate of a boat."""
    return "It sleeps {} people and costs {} EUR a day.".format(*BOATS[name])


def item_price(item: str):
    """Give the price of an item."""
    return 4


TOOLS = [find_trip, crew_members, sailor_record, boat_details, item_price, Calculator()]
run = partial(guided.run, tools=TOOLS)
TWO_TRIPS = 'find_trip("Holt")', 'find_trip("Voss")'


def request_after(question, *calls):
    return run(question, *calls)[1][len(calls)]


def test_a_miss_is_tried_again_without_the_title():
    question, miss = "What distance is Mrs Holt's trip?", 'find_trip("Mrs Holt")'
    assert calls_in(request_after(question, miss)) == ['find_trip(customer="Holt")']
    assert not tools_in(request_after(question, miss, TWO_TRIPS[0]))


def test_a_surname_is_the_last_word_of_a_name():
    def find_customer(surname: str):
        """Find a customer."""

    _, (request,) = run("Is Mrs Mira Holt a customer?", tools=[find_customer])
    assert re.findall(r'""(.*?)""', moves(request)) == ["Holt"]


def test_a_plural_in_es_has_its_singular():
    assert '""box""' in moves(request_after("What is the price of 3 boxes?"))


def test_the_noun_after_a_name_says_which_tool_takes_it():
    request = request_after("Which sailors go with Holt?", TWO_TRIPS[0])
    assert 'crew_members(colour="Red")' in calls_in(request)
    assert 'crew_members(colour="Heron")' not in calls_in(request)


def test_a_unit_says_what_is_compared():
    assert answers_in(request_after("Who goes further, Holt or Voss?", *TWO_TRIPS)) == ["Voss"]


def test_two_figures_in_one_clause_keep_their_own_labels():
    question = "How much more per day is the Tern than the Heron?"
    request = request_after(question, 'boat_details("Tern")', 'boat_details("Heron")')
    assert re.findall(r'"(\d[^"]*)"', moves(request)) == ["130 - 80"]


def test_only_the_winner_of_a_comparison_is_followed():
    question = "Take the longer trip, Holt's or Voss's. Which sailors are on it?"
    assert calls_in(request_after(question, *TWO_TRIPS)) == ['crew_members(colour="Blue")']


def test_a_field_of_the_winner_can_be_the_answer():
    calls = 'sailor_record("Ann Pike")', 'sailor_record("Li Wen")'
    request = request_after("Which port is the older from, Ann Pike or Li Wen?", *calls)
    assert answers_in(request) == ["Ayr"]


@pytest.mark.parametrize(("place", "name"), [("first", "Ann Pike"), ("last", "Omar Tell")])
def test_a_place_in_a_list_picks_its_item(place, name):
    question = f"What rank has the {place} sailor of the Red crew?"
    request = request_after(question, 'crew_members("Red")')
    assert calls_in(request) == [f'sailor_record(name="{name}")']


def test_a_list_is_counted_for_the_model():
    request = request_after("How many sailors are in the Red crew?", 'crew_members("Red")')
    assert shown(request) == "crew_members(Red): 3 in all (Ann Pike, Li Wen, Omar Tell)"


@pytest.mark.parametrize(
    ("question", "fields"),
    [
        ("What rank is Li Wen?", "rank: mate"),
        ("What rank is Li Wen, at what age?", "port: Ayr, rank: mate, age: 36"),
    ],
)
def test_a_record_is_cut_to_the_one_field_that_is_asked_for(question, fields):
    request = request_after(question, 'sailor_record("Li Wen")')
    assert shown(request) == f"sailor_record(Li Wen): {fields}"


@pytest.mark.parametrize(
    ("question", "missed", "retried"),
    [
        ("Give me the berths of the Gull ferry.", "Gull ferry", "Gull"),
        ("Give me the berths of the Gulls.", "Gulls", "Gull"),
        ("berths of the gull boat?", "Gull Boat", "Gull"),
        ("Give me the berths of A Fair Wind.", "Fair Wind", "A Fair Wind"),
    ],
)
def test_a_miss_is_tried_again_as_a_record_would_have_it(question, missed, retried):
    request = request_after(question, f'boat_details("{missed}")')
    assert calls_in(request) == [f'boat_details(name="{retried}")']


def test_a_rate_divides_where_its_unit_is_counted():
    request = request_after("At 8 miles an hour, how many hours is Holt's trip?", TWO_TRIPS[0])
    assert re.findall(r'"(\d[^"]*)"', moves(request)) == ["40 / 8"]


@pytest.mark.parametrize(("rest", "is_quoted"), [("?", True), (", and how many berths?", False)])
def test_a_result_of_the_calculator_is_the_answer(rest, is_quoted):
    calls = 'boat_details("Tern")', 'calculator("130 * 3")'
    answers = answers_in(request_after(f"What does the Tern cost for 3 days{rest}", *calls))
    assert ("390 EUR" in answers) is is_quoted
    assert all(answer.startswith("390") for answer in answers)


def test_a_count_in_a_sentence_is_the_answer():
    request = request_after("How many people does the Tern take?", 'boat_details("Tern")')
    assert answers_in(request) == ["9", "9 people"]


@pytest.mark.parametrize(("said", "is_held"), [("", True), (", as YYYY-MM", False)])
def test_a_month_is_passed_by_name_unless_a_format_is_given(said, is_held):
    def trips_in(month: str):
        pass

    trips_in.__doc__ = f"Count the trips in a month{said}."
    _, (request,) = run("How many trips were there in April?", tools=[trips_in])
    assert ('""April""' in moves(request)) is is_held
