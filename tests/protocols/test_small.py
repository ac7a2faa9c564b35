"""The steps of a small model. A script stands in for it, so this tests no skill."""

import json

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, Field

from reactgraph import Budget, Prompts, create_agent
from reactgraph.testing import ScriptedModel, call
from reactgraph.tools import Calculator, Files

from support.local import Local, allows, changes, is_check, reads, replies, small_model


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    @tool
    def parcel(parcel_id: str) -> str:
        """Look a parcel up."""
        ran.append(parcel_id)
        if parcel_id != "PK-71":
            raise ValueError(f"No parcel {parcel_id}")
        return "In transit, for kai@example.org"

    @tool
    def notify(to: str, minutes: int = Field(default=5, le=500)) -> str:
        """Send a reminder."""
        ran.append(to)
        return f"Receipt {len(ran)}"

    return [parcel, notify]


@pytest.fixture
def pay(ran):
    def pay(amount: float | str, tip: float = 2.5) -> str:
        """Pay a bill of up to 900."""
        ran.append(amount)
        return "Paid."

    return pay


def steps_of(model):
    return [request for request in model.requests if not is_check(request)]


def run(tools, *script, question="Where is pk 71?", **settings):
    model = small_model(*script, replies("Done"), cache_prefix=True)
    return create_agent(model, tools, **settings).invoke(question), steps_of(model)


def statuses(result):
    return [step["status"] for step in result["steps"] if step["type"] == "observation"]


def test_a_step_is_one_call_and_every_tool_and_reply_stay_open(tools):
    result, requests = run(tools, reads("parcel", parcel_id="PK-71"))
    assert (result["answer"], len(requests)) == ("Done", 2)
    for request in requests:
        assert allows(request, replies("Hello"))
        assert allows(request, reads("parcel", parcel_id="x"))
        assert allows(request, changes("notify", to="x", minutes=900))  # the tool checks ranges
        assert not allows(request, reads("parcel", parcel_id="x", colour="red"))
        assert not allows(request, reads("weather"))


def test_a_closing_step_can_only_reply(tools):
    _, requests = run(tools, reads("parcel", parcel_id="PK-71"), budget=Budget(max_iterations=1))
    assert allows(requests[-1], replies("Hello"))
    assert not allows(requests[-1], reads("parcel", parcel_id="x"))


@pytest.mark.parametrize(
    ("protocol", "profile"), [("small", {}), ("auto", {"small_model": True, "tool_calling": True})]
)
def test_any_model_can_take_the_steps_and_is_sent_only_a_schema(tools, protocol, profile):
    script = changes("notify", to="kai@example.org"), replies("Sent")
    model = small_model(*script, kind=ScriptedModel, **profile)
    result = create_agent(model, tools, protocol=protocol).invoke("Remind kai@example.org")
    assert (statuses(result), result["answer"]) == (["ok"], "Sent")
    assert all(set(request.options) == {"response_format"} for request in model.requests)
    # A server that keeps one prompt never has to read the examples or the tools again.
    *fixed, page = model.requests[0].messages
    setting = page.text.partition("(Today")[0]
    assert "notify(" in setting and len(model.requests) > 2
    for request in model.requests:
        assert request.messages[: len(fixed)] == fixed
        assert request.messages[len(fixed)].text.startswith(setting)


@pytest.mark.parametrize("form", ["On {}. " + "Lorem ipsum. " * 50, "[zoo.md] On {}."])
def test_texts_are_read_on_one_page_and_short_records_follow_their_steps(tools, form):
    def search(query: str) -> str:
        """Search."""
        return form.format(query)

    script = [reads("search", query=word) for word in ("owls", "bats")]
    _, requests = run([search, *tools], *script, reads("parcel", parcel_id="PK-71"))
    fixed = requests[0].options["cache_prefix"]
    _, one, two, three = ([m.text for m in request.messages[fixed:]] for request in requests)
    assert len(one) == len(two) == 1 and two[0].startswith(one[0].partition("\n\nRequest")[0])
    assert "On bats." in two[0] and two[0].endswith("Request: Where is pk 71?")
    assert three[:2] == [*two, reads("parcel", parcel_id="PK-71").text]
    assert three[2].endswith("In transit, for kai@example.org\n\nRequest: Where is pk 71?")


def test_an_earlier_turn_is_on_the_page_with_its_results_and_reply(tools):
    model = small_model(reads("parcel", parcel_id="PK-71"), replies("On its way"), replies("Bye"))
    agent = create_agent(model, tools, checkpointer=InMemorySaver())
    for question in ("Where is PK-71?", "Thanks"):
        agent.invoke(question, {"configurable": {"thread_id": "1"}})
    page = model.requests[-1].messages[-1].text
    assert "In transit" in page and "On its way" in page and page.endswith("Request: Thanks")


def test_before_any_result_the_model_cannot_claim_to_know_something(tools):
    recited = AIMessage(replies("Oslo").text.replace("Nothing yet.", "It is in Oslo."))
    _, requests = run(tools, reads("parcel", parcel_id="PK-71"))
    assert [allows(request, recited) for request in requests] == [False, True]


def test_the_cached_prefix_holds_nothing_of_the_users(tools):
    _, (one,) = run(tools, system_prompt="Serve Ada.")
    _, (other,) = run(tools[1:], question="Hello")
    fixed = one.options["cache_prefix"]
    assert one.messages[:fixed] == other.messages[:-1]
    assert "Serve Ada." in one.messages[fixed].text


def test_a_picture_in_the_question_is_passed_on(tools):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    model = small_model(replies("A cat"), kind=ScriptedModel)
    question = {"role": "user", "content": [{"type": "text", "text": "What is it?"}, picture]}
    create_agent(model, tools, protocol="small").invoke({"messages": [question]})
    assert picture in model.requests[0].messages[-1].content


@pytest.mark.parametrize(("times", "is_repeated"), [(1, True), (40, False)])
def test_a_short_system_prompt_follows_the_request(tools, times, is_repeated):
    rule = "Answer in one word. " * times
    _, requests = run(tools, reads("parcel", parcel_id="PK-71"), system_prompt=rule)
    after = requests[1].messages[-1].text.partition("Where is pk 71?")[2]
    assert ("Answer in one word." in after) is is_repeated


def test_own_examples_replace_ours(tools):
    _, (request,) = run(tools, prompts=Prompts(examples=["Question: Why?\nFinal Answer: So."]))
    assert "Question: Why?" in request.text
    assert "gallery" not in request.text


def test_a_reply_streams_without_its_step(tools):
    agent = create_agent(small_model(replies('Say "hi"\nto Kai')), tools)
    events = agent.stream("Hello", stream_mode="custom")
    assert "".join(e["text"] for e in events if e["type"] == "answer_delta") == 'Say "hi"\nto Kai'


def test_a_structured_answer_is_the_replys_text(tools):
    class Place(BaseModel):
        city: str

    result, (request, *_) = run(tools, replies({"city": "Oslo"}), response_format=Place)
    assert result["structured_response"] == Place(city="Oslo")
    assert not allows(request, replies("Oslo"))


def test_a_local_model_with_tool_calling_is_native(tools):
    model = Local([call("parcel", parcel_id="PK-71"), "Done"], profile={"tool_calling": True})
    assert statuses(create_agent(model, tools).invoke("PK-71?")) == ["ok"]
    assert "response_format" not in model.requests[0].options


def test_an_invented_value_goes_back_once(tools, ran):
    result, requests = run(tools, *[reads("parcel", parcel_id="PK-99")] * 2)
    assert (statuses(result), ran) == (["invalid", "error"], ["PK-99"])
    assert "learnt nothing. Nobody gave PK-99" in requests[1].messages[-1].text


def test_after_a_guess_the_next_step_is_left_to_the_tools_not_yet_tried(tools):
    guess = reads("parcel", parcel_id="PK-99")
    assert not allows(run(tools, guess)[1][1], guess)
    assert allows(run(tools[:1], guess)[1][1], guess)


@pytest.mark.parametrize("declared", [True, False])
def test_a_side_effect_never_runs_on_an_invented_identifier(tools, ran, declared):
    tools[1].metadata = {"side_effect": declared}
    guess = changes("notify", to="bob@example.org")
    if declared:
        guess.response_metadata["labels"] = ["read", "order"]
    right = changes("notify", to="kai@example.org")
    result, _ = run(tools, guess, guess, reads("parcel", parcel_id="PK-71"), right)
    assert statuses(result) == ["invalid", "invalid", "ok", "ok"]
    assert ran == ["PK-71", "kai@example.org"]


@pytest.mark.parametrize("amount", [250, 7, 900, 19.99, "$250", "250 EUR", "125 * 2"])
def test_an_amount_from_nowhere_never_runs(pay, ran, amount):
    result, _ = run([pay], *[changes("pay", amount=amount)] * 2, question="Pay my bill")
    assert (statuses(result), ran) == (["invalid", "invalid"], [])


def test_an_amount_may_come_from_the_user_in_digits_or_words_or_from_a_default(pay, ran):
    run([pay], changes("pay", amount=1200.5, tip=2.5), question="Pay 1,200.50 euros")
    run([pay], changes("pay", amount=40, in_words=[40]), question="Zahle vierzig Euro")
    run([pay], changes("pay", amount=50, in_words=[40]), question="Zahle vierzig Euro")
    assert ran == [1200.5, 40]


@pytest.mark.parametrize(("formula", "paid"), [("125 * 2", [250]), ("200 + 50", []), ("250", [])])
def test_an_amount_may_be_worked_out_but_not_from_made_up_numbers(pay, ran, formula, paid):
    sums = [reads("calculator", expression=formula)] * (1 if paid else 2)
    tools = [pay, Calculator()]
    result, _ = run(tools, *sums, changes("pay", amount=250), question="Pay 125 for each of 2")
    assert (statuses(result)[-2], ran) == ("ok", paid)


def test_a_second_sum_is_checked_like_the_first():
    sums = [reads("calculator", expression=each) for each in ("125 * 2", "250 + 47")]
    assert statuses(run([Calculator()], *sums, question="Twice 125, and the fee?")[0]) == [
        "ok",
        "invalid",
    ]


def test_a_yes_to_a_proposed_amount_is_enough(pay, ran):
    step = changes("pay", amount=250)
    model = small_model(step, replies("Shall I pay 250?"), step, replies("Paid."))
    agent, thread = create_agent(model, [pay], checkpointer=InMemorySaver()), {"thread_id": "1"}
    agent.invoke("Pay my bill", {"configurable": thread})
    assert ran == []
    agent.invoke("Yes", {"configurable": thread})
    assert ran == [250]


def test_the_checks_are_in_the_usage(pay):
    model = small_model(changes("pay", amount=5), replies("Paid."))
    result = create_agent(model, [pay]).invoke("Pay 5")
    calls = [step for step in result["steps"] if step["type"] == "model_call"]
    assert [each["purpose"] for each in calls] == ["step", "check", "check", "step"]
    assert all(each["input_tokens"] for each in calls)
    assert result["usage"]["input_tokens"] == sum(each["input_tokens"] for each in calls)


def test_a_change_is_not_repeated(tools, ran):
    step = changes("notify", to="kai@example.org")
    result, _ = run(tools, step, step, step, question="Remind kai@example.org")
    assert (statuses(result), len(ran)) == (["ok", "invalid", "invalid"], 1)


@pytest.mark.parametrize("idempotent", [False, True])
def test_a_repeated_look_up_goes_back_once_so_polling_stays_possible(tools, idempotent):
    tools[0].metadata = {"idempotent": idempotent}
    result, _ = run(tools, *[reads("parcel", parcel_id="PK-71")] * 3)
    assert statuses(result) == ["ok", "invalid", "ok"]


def test_a_repeat_that_the_graph_holds_back_cannot_be_run_again(tools, ran):
    wrongly_judged = reads("notify", to="kai@example.org")
    again = reads("run_again")
    _, requests = run(tools, *[wrongly_judged] * 2, again, question="Remind kai@example.org")
    assert ran == ["kai@example.org"]
    assert not any(allows(request, again) for request in requests)


def test_the_model_can_veto_its_own_call(tools, ran):
    step = changes("notify", told=False, to="kai@example.org")
    look = reads("parcel", parcel_id="PK-71")
    result, requests = run(tools, step, look, question="Was kai@example.org told of PK-71?")
    assert (statuses(result), ran) == (["invalid", "ok"], ["PK-71"])
    assert "you have learnt nothing" in requests[1].messages[-1].text
    assert [allows(request, step) for request in requests] == [True, False, False]


def test_a_check_that_cannot_be_read_holds_the_call_back(tools, ran):
    step = changes("notify", to="kai@example.org")
    step.response_metadata["labels"] = []
    assert statuses(run(tools, step, question="Remind kai@example.org")[0]) == ["invalid"]


def test_checks_see_what_was_said_and_no_result_and_skip_what_is_declared(tools):
    tools[0].metadata, tools[1].metadata = {"readOnlyHint": True}, {"side_effect": True}
    script = reads("parcel", parcel_id="PK-71"), changes("notify", to="kai@example.org")
    model = small_model(*script, replies("Done"), cache_prefix=True)
    create_agent(model, tools, system_prompt="Serve Ada.").invoke("Chase pk 71")
    (check,) = filter(is_check, model.requests)
    assert "In transit" not in check.text
    assert [check.messages[-1].text] == [
        "Tool: notify: Send a reminder.\nSystem: Serve Ada.\nUser: Chase pk 71"
    ]


def test_a_tool_that_keeps_failing_sits_one_step_out(tools):
    failing = reads("parcel", parcel_id="71")
    result, requests = run(tools[:1], failing, failing)
    assert [allows(request, failing) for request in requests] == [True, True, False]
    assert statuses(result) == ["error", "error"]


def test_a_call_that_has_just_failed_gives_way_to_an_untried_tool(tools, ran):
    failing, other = reads("parcel", parcel_id="71"), changes("notify", to="kai")
    result, (_, second, again, after) = run(tools, failing, failing, other)
    assert (statuses(result), ran) == (["error", "ok"], ["71", "kai"])
    assert again.messages == second.messages
    assert [allows(request, failing) for request in (second, again, after)] == [True, False, True]
    assert allows(again, replies("I cannot."))


def test_a_small_context_gets_fewer_examples_and_the_default_gets_all(tools):
    def examples(**profile):
        model = small_model(replies("Hi"), **profile)
        create_agent(model, tools).invoke("Hello")
        return [message.text for message in model.requests[0].messages[1:-1]]

    few = examples(max_input_tokens=2048)
    assert 0 < len(few) < len(examples())
    assert "action" in json.loads(few[-1])
    assert examples(max_input_tokens=8192) == examples()


def test_a_reply_in_another_form_or_cut_off_is_still_read(tools, ran):
    cut_off = '{"known": "Hm.", "need": "look", "action": {"parcel": {"parcel_id": "PK'
    result, _ = run(tools, cut_off, 'Thought: Look.\nAction: parcel(parcel_id="PK-71")')
    assert (result["answer"], ran) == ("Done", ["PK-71"])


def test_a_failed_step_is_shown_only_by_its_result_so_that_it_is_not_copied(tools):
    good, bad = reads("parcel", parcel_id="PK-71"), reads("parcel", parcel_id="71")
    _, requests = run(tools, good, bad)
    _, step, results = (
        m.text for m in requests[-1].messages[requests[0].options["cache_prefix"] :]
    )
    assert step == good.text
    assert "In transit" in results and "No parcel 71" in results


@pytest.mark.parametrize(
    ("first", "said", "answer"),
    [
        ("71", "It weighs 4.5 kg.", "Done"),
        ("71", "I found no parcel 71.", "I found no parcel 71."),
        ("71", 'I made 1 try, with "no luck".', 'I made 1 try, with "no luck".'),
        ("PK-71", "Allow 48 hours.", "Allow 48 hours."),
    ],
)
def test_straight_after_a_failed_call_a_figure_from_nowhere_goes_back(tools, first, said, answer):
    result, requests = run(tools, reads("parcel", parcel_id=first), replies(said))
    assert result["answer"] == answer
    assert ("no result has 4.5" in requests[-1].messages[-1].text) is (answer == "Done")


def test_a_figure_that_went_back_once_cannot_keep_the_turn_from_ending(tools):
    guess = replies("About 4.5 kg, I guess.")
    result, _ = run(tools, reads("parcel", parcel_id="71"), guess, guess)
    assert (result["answer"], result["stop_reason"]) == ("About 4.5 kg, I guess.", "answered")


def test_a_question_may_read_a_file_and_the_read_vouches_for_no_write(tmp_path):
    (tmp_path / "notes.txt").write_text("Buy felt.", "utf-8")
    read = changes("files", told=False, action="read", path="notes.txt")
    write = changes("files", told=False, action="write", path="todo.txt", content="Felt")
    result, _ = run([Files(tmp_path)], read, write, question="What is in notes.txt?")
    assert statuses(result) == ["ok", "invalid"]
    assert not (tmp_path / "todo.txt").exists()


def test_a_sum_done_in_the_head_goes_back_if_there_is_a_calculator(tools):
    script = reads("parcel", parcel_id="PK-71"), replies("It is 213.")
    worked_out = reads("calculator", expression="71 * 3"), replies("So 213.")
    result, _ = run([*tools, Calculator()], *script, *worked_out, question="PK-71 times 3?")
    assert (statuses(result)[-1], result["answer"]) == ("ok", "So 213.")
