"""The local model's steps. A scripted model shows which moves are open, not which it would take."""

from functools import partial

import pytest

from reactgraph import Budget, Prompts, create_agent
from reactgraph.tools import Calculator, SearchDocuments

from support import guided
from support.guided import Local, calls_in, may_answer, moves, shown, tools_in

BOOKS = {
    "Salt Road": {"author": "Ann Voss", "pages": 310, "price": 12.5},
    "Low Tide": {"author": "Li Wen", "pages": 95, "price": 8},
}
TEAS = {"mint": 3, "green tea": 4}


def book_info(title: str):
    """Get a book's author, pages and price."""
    return BOOKS[title]


def writer(author: str):
    """Get the city where an author lives."""
    return "born=1961; city=Ghent"


def tea(kind: str):
    """Get the price of a tea."""
    if kind not in TEAS:
        raise ValueError(f"No tea {kind!r}. Choose from: {', '.join(TEAS)}.")
    return f"{TEAS[kind]} EUR"


def send_note(text: str):
    """Send a note about a book."""
    return "Sent."


TOOLS = [book_info, writer, tea, Calculator()]


run = partial(guided.run, tools=TOOLS)


def test_a_general_question_may_be_answered_in_one_call():
    result, (request,) = run("What is the boiling point of water?")
    assert result["answer"] == "Done"
    assert may_answer(request)
    _, (request,) = run("What is the boiling point of water?", tools=[Calculator()])
    assert may_answer(request) and "logit_bias" not in request.options


def test_an_unknown_name_makes_an_answer_less_likely():
    _, (general,) = run("What is the boiling point of water?")
    _, (named,) = run("Who is behind Salt Road?")
    assert may_answer(named)
    assert named.options["logit_bias"]["Answer"] < general.options["logit_bias"]["Answer"]


def test_a_chain_is_followed_and_then_only_the_answer_is_open():
    question = "In which city does the author of Salt Road live?"
    result, (first, second, last) = run(
        question, 'book_info(title="Salt Road")', 'writer("Ann Voss")'
    )
    assert not may_answer(first) and not may_answer(second)
    assert 'writer(author="Ann Voss")' in moves(second) and tools_in(second) == {"writer"}
    assert may_answer(last) and not tools_in(last)
    assert shown(last) == "writer: city: Ghent"
    assert "I need to know" not in last.messages[-1].text
    assert first.messages[:-1] == last.messages[:-1]
    assert [step["text"] for step in result["steps"] if step["type"] == "thought"] == [
        "I need to know."
    ] * 2


@pytest.mark.parametrize("count", ["6", "six"])
def test_a_calculation_gets_only_the_figures_asked_about(count):
    calls = 'book_info(title="Salt Road")', 'calculator(expression="12.5 * 6")'
    _, (_, second, last) = run(f"What do {count} copies of Salt Road cost?", *calls)
    assert shown(second) == "book_info(Salt Road): price: 12.5"
    assert "12.5 * 6" in moves(second) and "310" not in moves(second)
    assert not may_answer(second)
    assert shown(last).endswith("calculator(12.5 * 6): 75") and not tools_in(last)


def test_a_comparison_looks_up_both_and_says_which_figure_is_larger():
    calls = 'book_info(title="Salt Road")', 'book_info(title="Low Tide")'
    _, (_, second, last) = run("Which is cheaper, Salt Road or Low Tide?", *calls)
    assert 'book_info(title="Low Tide")' in moves(second) and "Salt Road" not in moves(second)
    assert (
        shown(last)
        == "book_info(Salt Road): price: 12.5 (more)\nbook_info(Low Tide): price: 8 (less)"
    )
    assert '"Answer: Low Tide"' in moves(last)
    _, (*_, last) = run("Which has more pages, Low Tide or Salt Road?", *calls)
    assert '"Answer: Salt Road"' in moves(last)
    _, (*_, last) = run("Which has the better price, Salt Road or Low Tide?", *calls)
    assert may_answer(last)


@pytest.mark.parametrize(("first", "other"), [("mint", "green tea"), ("green tea", "mint")])
def test_a_pair_in_lower_case_is_found_from_either_side(first, other):
    def drink(kind: str):
        """Get the price of a drink."""
        return tea(kind)

    _, requests = run("Which is cheaper, mint or green tea?", f'drink("{first}")', tools=[drink])
    assert f'drink(kind="{other}")' in moves(requests[1])


def test_a_miss_that_lists_what_was_asked_for_is_corrected():
    _, requests = run("How much is green tea?", 'tea(kind="green")')
    assert 'tea(kind="green tea")' in moves(requests[1]) and "mint" not in moves(requests[1])


def test_after_a_miss_the_other_tools_and_the_answer_are_open_in_a_clean_prompt():
    _, (first, second) = run("Who wrote the first dictionary?", 'tea(kind="oolong")')
    assert may_answer(second) and tools_in(second) == {"book_info", "writer"}
    assert second.messages == first.messages


def test_when_every_look_up_missed_the_model_may_say_so():
    calls = 'tea(kind="Tin Drum")', 'book_info(title="Tin Drum")'
    _, (*_, last) = run("Who is behind Tin Drum?", *calls, tools=[tea, book_info])
    assert "I could not find Tin Drum with my tools." in moves(last)
    assert may_answer(last) and not tools_in(last)


def test_the_only_look_up_can_be_put_right_once():
    _, (_, second, last) = run("What does oolong cost?", 'tea("oolong")', 'tea("wu")', tools=[tea])
    assert tools_in(second) == {"tea"} and "No tea 'oolong'" in shown(second)
    assert not tools_in(last) and "No tea 'wu'" in shown(last)


def test_a_tool_that_changes_something_is_never_forced_and_not_offered_twice():
    question = "Send a note with the author of Salt Road."
    calls = 'book_info(title="Salt Road")', 'send_note(text="Ann Voss")'
    _, requests = run(question, *calls, tools=[book_info, send_note])
    assert ["send_note" in tools_in(each) for each in requests] == [True, True, False]
    assert all(map(may_answer, requests))


def test_documents_are_searched_with_the_question_and_then_for_what_the_best_hit_names(tmp_path):
    (tmp_path / "notes.md").write_text(
        "# Kiln\n\nThe kiln was built by Orla Finch.\n\n# Orla Finch\n\nShe lives in Cork.\n"
    )
    question = "In which county is the builder of the kiln?"
    calls = f'search_documents(query="{question}")', 'search_documents(query="Orla Finch")'
    _, (first, second, last) = run(question, *calls, tools=[SearchDocuments(tmp_path)])
    assert question in moves(first) and not may_answer(first)
    assert "Orla Finch" in moves(second) and not may_answer(second)
    assert "Orla Finch: She lives in Cork." in shown(last) and not tools_in(last)


def test_at_the_cap_only_an_answer_is_open():
    question = "In which city does the author of Salt Road live?"
    result, requests = run(question, 'book_info("Salt Road")', budget=Budget(max_iterations=1))
    assert result["stop_reason"] == "max_iterations"
    assert may_answer(requests[1]) and not tools_in(requests[1])


def test_a_follow_up_sees_the_earlier_turn():
    earlier = [("user", "Who wrote Salt Road?"), ("assistant", "Ann Voss")]
    _, (request,) = run({"messages": [*earlier, ("user", "Where does she live?")]})
    assert "Question: Who wrote Salt Road?\nAnswer: Ann Voss" in request.text
    assert "writer" in tools_in(request) and may_answer(request)


@pytest.mark.parametrize(
    "settings", [{"protocol": "json"}, {"prompts": Prompts(language="ja")}], ids=["asked", "ja"]
)
def test_json_steps_are_used_where_guidance_does_not_fit(settings):
    model = Local(['{"thought": "Easy.", "action": {"answer": "Done"}}'])
    assert create_agent(model, TOOLS, **settings).invoke("Q")["answer"] == "Done"
    assert "grammar" not in model.requests[0].options


def cup(tea_name: str, cup_size: str):
    """Get the price of a cup of tea. The size is small or large."""
    return f"{len(tea_name) + len(cup_size)} EUR"


def order_of(customer: str):
    """Get a customer's usual tea."""
    return "Tea: Sencha; table: T4"


def waiter(table_id: str):
    """Get the name of a table's waiter."""
    return {"name": "Ann Voss", "age": 31}


CAFE = [cup, order_of, waiter, Calculator()]


@pytest.mark.parametrize(
    ("question", "first", "second"),
    [
        (
            "Add up the price of a small Assam and a large Sencha.",
            'cup(tea_name="Assam", cup_size="small")',
            'cup(tea_name="Sencha", cup_size="large")',
        ),
        (
            "What do the small and the large Assam cost together?",
            'cup(tea_name="Assam", cup_size="small")',
            'cup(tea_name="Assam", cup_size="large")',
        ),
        (
            "How much is a large cup of what Mira drinks?",
            'order_of(customer="Mira")',
            'cup(tea_name="Sencha", cup_size="large")',
        ),
        (
            "What is the name of the one serving Mira?",
            'order_of(customer="Mira")',
            'waiter(table_id="T4")',
        ),
    ],
)
def test_the_next_look_up_takes_what_the_question_and_the_result_name(question, first, second):
    _, (_, request) = run(question, first, tools=CAFE)
    assert calls_in(request) == [second] and not may_answer(request)


def parcel(number: int):
    """Get what a parcel holds."""
    return f"Parcel {number} holds 4 boxes of dried mint."


def product(name: str):
    """Get the price of a product."""
    return "3 EUR"


def test_an_id_goes_to_the_tool_of_its_kind_and_a_sentence_gives_the_next_argument():
    question = "What is the price of the product in parcel 12?"
    _, (first, second) = run(question, "parcel(12)", tools=[parcel, product])
    assert tools_in(first) == {"parcel"}
    assert calls_in(second) == ['product(name="dried mint")']


def test_a_tool_that_missed_is_tried_again_with_what_was_found_since():
    def team_lead(team: str):
        """Get the leader of a team."""
        return "Not found"

    def seat(desk_id: str):
        """Get who sits at a desk."""
        return "employee: Ann Voss"

    def staff(employee: str):
        """Get an employee's team."""
        return "team: Roofing"

    calls = 'seat("D4")', 'team_lead("Ann Voss")', 'staff("Ann Voss")'
    _, (*_, last) = run("Who is the leader for desk D4?", *calls, tools=[team_lead, seat, staff])
    assert calls_in(last) == ['team_lead(team="Roofing")']


def club(name: str):
    """Get a club's record."""
    return {"Reds": "founded: 1894\npoints: 67", "Blues": "founded: 1887\npoints: 52"}[name]


@pytest.mark.parametrize(
    ("asked", "answer"),
    [("is older", "Blues"), ("is younger", "Reds"), ("was founded earlier", "Blues")],
)
def test_the_earlier_year_is_the_greater_age(asked, answer):
    calls = 'club("Reds")', 'club("Blues")'
    _, (*_, last) = run(f"Which club {asked}, Reds or Blues?", *calls, tools=[club])
    assert f'"Answer: {answer}"' in moves(last)


def test_one_amount_for_two_things_is_calculated():
    calls = 'book_info(title="Salt Road")', 'book_info(title="Low Tide")'
    _, (*_, last) = run("How many pages must I read for Salt Road and Low Tide?", *calls)
    assert "310 + 95" in moves(last) and not may_answer(last)
    _, (*_, last) = run("How many pages do Salt Road and Low Tide each have?", *calls)
    assert may_answer(last)


def test_a_lone_year_forces_no_calculation():
    _, (request,) = run("Who won the race of 1911?", tools=[Calculator()])
    assert may_answer(request)
    _, (request,) = run("What is the square root of 7569?", tools=[Calculator()])
    assert not may_answer(request)


@pytest.mark.parametrize(
    ("question", "lead_in", "avoided"),
    [
        ("The kiln of Orla Finch was built in what town?", "Thought: The town is ", [" Orla"]),
        ("Who taught Orla Finch?", "Answer: ", [" Orla"]),
        ("Who built the kiln, Orla Finch or Li Wen?", "Answer: ", []),
        ("Tell me about Orla Finch.", "Answer: ", []),
    ],
)
def test_an_answer_from_passages_is_aimed_at_what_was_asked(question, lead_in, avoided):
    def search_documents(query: str):
        """Search the documents."""
        return "Li Wen taught Orla Finch, who built the kiln in Cork."

    model = Local([f'Action: search_documents("{question}")', "Thought: It is Cork\nAnswer: Cork"])
    assert create_agent(model, [search_documents]).invoke(question)["answer"] == "Cork"
    last = model.requests[1]
    assert moves(last).startswith(f'root ::= ("{lead_in}"')
    assert list(last.options.get("logit_bias", ())) == avoided
