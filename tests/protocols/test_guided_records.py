"""Guided steps over linked records: where a chain starts, where it stops, and what is summed."""

import re
from functools import partial

import pytest

from reactgraph.tools import Calculator

from support import guided
from support.guided import answers_in, calls_in, may_answer, moves, shown, tools_in

ROOMS = {
    "Birch": {"price_per_night": 40, "beds": 4, "booked": 1, "keeper": "Ann Voss"},
    "Elm": {"price_per_night": 55, "beds": 6, "booked": 2, "keeper": "Li Wen"},
    "Oak": {"price_per_night": 35, "beds": 8, "booked": 3, "keeper": "Li Wen"},
}


def stays_by_guest(guest: str):
    """Find the ids of a guest's stays."""
    return "S7"


def get_stay(stay_id: str):
    """Get a stay's guest, room and nights."""
    return {"guest": "Mira Holt", "room": "Birch", "nights": 3}


def describe_room(name: str):
    """Describe a room: its nightly price, beds and keeper."""
    return ROOMS[name]


def keeper_info(name: str):
    """Say when a keeper joined, and give the phone extension."""
    return f"{name} joined in {2009 if name == 'Li Wen' else 2015}. Extension 41."


def rooms_on(floor: str):
    """List the rooms on a floor."""
    return ["Birch", "Elm"]


def meal_price(meal: str):
    """Get the price of a meal."""
    return {"breakfast": 7, "supper": 12}[meal]


HOSTEL = [stays_by_guest, get_stay, describe_room, keeper_info, rooms_on, meal_price, Calculator()]
run = partial(guided.run, tools=HOSTEL)
STAY = 'stays_by_guest("Mira Holt")', 'get_stay("S7")'
TWO_ROOMS = 'describe_room("Birch")', 'describe_room("Elm")'


def last_request(question, *calls):
    return run(question, *calls)[1][-1]


def arguments_in(request, tool):
    return re.findall(r'""(.*?)""', re.search(rf'"{tool}\(" "\w+=" \((.*?)\)', moves(request))[1])


def test_an_id_goes_only_to_a_tool_that_takes_ids():
    assert tools_in(last_request("Which keeper do I tell about S7?")) == {"get_stay"}


def test_a_full_name_may_go_to_the_far_end_of_the_chain():
    request = last_request("How many beds has Mira Holt got?")
    assert {"stays_by_guest", "describe_room"} <= tools_in(request)
    assert all(each.startswith("Mira Holt") for each in arguments_in(request, "stays_by_guest"))
    assert "Mira Holt" in arguments_in(request, "stays_by_guest")


@pytest.mark.parametrize(
    ("question", "argument"),
    [
        ("What do two suppers cost?", "supper"),
        ("What does fish and chips cost?", "fish and chips"),
        ("What is the price of Toad in the Hole?", "Toad in the Hole"),
        ("What is the price of O'Neil Stew?", "O'Neil Stew"),
    ],
)
def test_a_first_argument_comes_from_the_question(question, argument):
    _, (request,) = run(question, tools=[meal_price])
    assert argument in arguments_in(request, "meal_price")
    assert "price" not in arguments_in(request, "meal_price")


def test_an_argument_with_a_form_of_its_own_is_left_free():
    def exchange_rate(currency: str):
        """Get the price of a currency."""

    _, (request,) = run("What is the price of the yen?", tools=[exchange_rate])
    assert '"currency=" string' in moves(request)


def test_a_bare_id_is_followed_unless_it_is_what_was_asked_for():
    assert calls_in(last_request("Where is Mira Holt sleeping?", STAY[0])) == [
        'get_stay(stay_id="S7")'
    ]
    assert not tools_in(last_request("I need Mira Holt's stay id.", STAY[0]))


def test_a_stray_word_causes_no_look_up_once_the_answer_is_there():
    request = last_request("Someone on the phone asks how many beds Elm has.", TWO_ROOMS[1])
    assert may_answer(request) and not tools_in(request)


def test_each_item_of_a_list_is_looked_up_for_a_superlative():
    question, first = "Which room on the Top floor is cheapest?", 'rooms_on("Top")'
    assert calls_in(last_request(question, first, TWO_ROOMS[0])) == ['describe_room(name="Elm")']
    assert '"Answer: Birch"' in moves(last_request(question, first, *TWO_ROOMS))


def test_three_things_are_compared():
    question = "Which has the most beds, Birch, Elm or Oak?"
    assert '"Answer: Oak"' in moves(last_request(question, *TWO_ROOMS, 'describe_room("Oak")'))


def test_the_earlier_year_is_the_longer_service():
    calls = 'keeper_info("Ann Voss")', 'keeper_info("Li Wen")'
    request = last_request("Who has been here longer, Ann Voss or Li Wen?", *calls)
    assert '"Answer: Li Wen"' in moves(request)


@pytest.mark.parametrize(
    ("question", "calls", "expression"),
    [
        ("How many more beds has Elm than Birch?", TWO_ROOMS, "6 - 4"),
        ("How many beds have Birch and Elm in total?", TWO_ROOMS, "4 + 6"),
        ("How many beds are still free in Elm?", TWO_ROOMS[1:], "6 - 2"),
        ("If we take out 2 beds of Elm, how many are left?", TWO_ROOMS[1:], "6 - 2"),
        ("What does the room cost for Mira Holt's stay?", (*STAY, TWO_ROOMS[0]), "3 * 40"),
        (
            "What do 3 breakfasts and two suppers cost?",
            ('meal_price("breakfast")', 'meal_price("supper")'),
            "3 * 7 + 2 * 12",
        ),
    ],
)
def test_a_plain_sum_has_one_expression(question, calls, expression):
    request = last_request(question, *calls)
    assert f'("{expression}")' in moves(request) and not may_answer(request)


def test_a_rate_that_is_asked_for_is_not_multiplied():
    request = last_request("What does Mira Holt's room cost a night?", *STAY, TWO_ROOMS[0])
    assert may_answer(request) and not tools_in(request) and "40" in shown(request)


def test_a_freer_sum_takes_only_numbers_that_were_given_or_found():
    request = last_request("What do 5 suppers cost with 4 EUR off?", 'meal_price("supper")')
    assert '("12" | "5" | "4")' in moves(request) and " sum " not in moves(request)


def test_a_bill_is_not_calculated_before_its_prices_are_known():
    assert tools_in(last_request("What do 3 suppers and 2 lunches cost?")) >= {"meal_price"}
    assert "calculator" not in tools_in(last_request("What do 3 suppers and 2 lunches cost?"))
    assert "calculator" in tools_in(last_request("What do 3 suppers at 12 EUR each cost?"))


@pytest.mark.parametrize(
    ("question", "is_dated"),
    [("In what year did Li Wen join?", False), ("When does Li Wen next work?", True)],
)
def test_todays_date_is_not_shown_beside_a_recorded_one(question, is_dated):
    request = last_request(question, 'keeper_info("Li Wen")')
    assert bool(re.search(r"\d{4}-\d\d-\d\d", request.messages[-1].text)) == is_dated


def get_cleaning(job_id: str):
    """Get a cleaning job's room and cleaner id."""
    return {"room": "Elm", "cleaner_id": "K4"}


def get_cleaner(cleaner_id: str):
    """Get a cleaner's name and shift."""
    return {"name": "Ida Roth", "shift": "early"}


@pytest.mark.parametrize(
    ("question", "calls"),
    [
        ("What is the name of the cleaner for job J2?", ['get_cleaner(cleaner_id="K4")']),
        ("Which cleaner has job J2?", ['get_cleaner(cleaner_id="K4")']),
        ("What is the cleaner id for job J2?", []),
    ],
)
def test_an_id_is_followed_to_its_name_unless_the_id_was_asked_for(question, calls):
    _, requests = guided.run(question, 'get_cleaning("J2")', tools=[get_cleaning, get_cleaner])
    assert calls_in(requests[-1]) == calls
    assert may_answer(requests[-1]) == (not calls)


def test_a_miss_by_name_is_followed_by_a_search_by_description():
    def find_rooms(description: str):
        """Find the rooms that match a description."""
        return ["Elm"]

    question = "How many beds has the sunny room?"
    _, requests = guided.run(question, 'describe_room("Sunny")', tools=[describe_room, find_rooms])
    assert tools_in(requests[-1]) == {"find_rooms"}


def test_the_next_leg_of_a_route_starts_where_the_last_ended():
    def distance(start: str, end: str):
        """Get the distance between two towns."""
        return "12 km"

    question = "We walk from Alby to Brock and then on to Corve. How far is that in all?"
    _, requests = guided.run(question, 'distance("Alby", "Brock")', tools=[distance, Calculator()])
    assert calls_in(requests[-1]) == ['distance(start="Brock", end="Corve")']


def test_the_end_of_a_chain_is_quoted():
    request = last_request("How many beds has Mira Holt got?", *STAY, TWO_ROOMS[0])
    assert answers_in(request) == ["beds: 4", "4"]


def test_a_quote_does_not_stop_at_the_subject_of_a_sentence():
    def find_keeper(name: str):
        """Say in which town a keeper lives."""
        return f"{name} lives at Tarn Cross, and cycles in."

    calls = TWO_ROOMS[1], 'find_keeper("Li Wen")'
    _, requests = run(
        "Which town is Elm's keeper from?", *calls, tools=[describe_room, find_keeper]
    )
    answers = answers_in(requests[-1])
    assert {"Tarn Cross", "Li Wen lives at Tarn Cross"} <= set(answers)
    assert "Li Wen" not in answers


def test_yes_or_no_is_not_quoted():
    question = "Does the room which Mira Holt has got have bunk beds?"
    request = last_request(question, *STAY, TWO_ROOMS[0])
    assert may_answer(request) and not answers_in(request)


@pytest.mark.parametrize(("label", "only_subtracts"), [("owed", True), ("saved", False)])
def test_a_payment_comes_off_a_debt_only(label, only_subtracts):
    def get_balance(guest: str):
        """Get a guest's balance."""
        return {f"balance_{label}": 90}

    question, tools = "Mira Holt pays 25. What is her balance then?", [get_balance, Calculator()]
    _, requests = run(question, 'get_balance("Mira Holt")', "calculator('1 + 1')", tools=tools)
    assert '"90 - 25"' in moves(requests[1])
    assert ('"90 + 25"' not in moves(requests[1])) is only_subtracts


def test_an_extra_is_added_to_a_rate_for_some_time():
    def locker_terms(size: str):
        """Check the weekly fee and the deposit of a locker."""
        return {"weekly_fee": 6, "deposit": 20}

    question = "What does a tall locker cost for 5 weeks, including the deposit?"
    calls = 'locker_terms("tall")', "calculator('6 * 5 + 20')"
    _, requests = run(question, *calls, tools=[locker_terms, Calculator()])
    assert re.findall(r'"(\d[^"]*)"', moves(requests[1])) == ["6 * 5 + 20"]


def test_a_saving_is_the_difference_between_two_look_ups():
    question = "How much do I save with breakfast instead of supper?"
    calls = 'meal_price("breakfast")', 'meal_price("supper")', "calculator('12 - 7')"
    _, requests = run(question, *calls, tools=[meal_price, Calculator()])
    assert calls_in(requests[1]) == ['meal_price(meal="supper")']
    assert re.findall(r'"(\d[^"]*)"', moves(requests[2])) == ["12 - 7"]


@pytest.mark.parametrize(("when", "is_open"), [(" on Friday", True), ("", False)])
def test_a_day_is_not_guessed(when, is_open):
    def keeper_on_duty(weekday: str):
        """Get the keeper on duty."""

    _, (request,) = run(f"Who is Elm's keeper{when}?", tools=[describe_room, keeper_on_duty])
    assert ("keeper_on_duty" in tools_in(request)) is is_open
