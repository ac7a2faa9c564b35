"""What happens when a turn asks for the same call again, for each kind of tool."""

import subprocess
import threading

import httpx
import pytest
from langchain.agents.middleware import PIIMiddleware, wrap_tool_call
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from reactgraph import Budget, Reflexion, create_agent
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, calls, observations, steps

MAIL = call("mail", to="ann")
KINDS = {
    "side effect": {"side_effect": True},
    "approved": {"needs_approval": True},
    "idempotent": {"idempotent": True},
    "undeclared": {},
}


def play(kind, replies, then=lambda: None, turns=1, **settings):
    sent = []

    def mail(to: str, copies: int = 1) -> str:
        sent.append(to)
        then()
        return f"receipt-{len(sent)}"

    mail.metadata = KINDS[kind]
    model = ScriptedModel(replies, repeat=True)
    agent = create_agent(model, [mail], checkpointer=InMemorySaver(), **settings)
    for _ in range(turns):
        result = agent.invoke("Mail.", THREAD)
        while "__interrupt__" in result:
            result = agent.invoke(Command(resume=True), THREAD)
    return len(sent), result, model


@pytest.mark.parametrize(("kind", "runs"), [*zip(KINDS, [1, 1, 3, 2], strict=True)])
def test_within_an_attempt(kind, runs):
    sent, result, _ = play(kind, [calls(MAIL, MAIL), call("mail", copies=1.0, to="ann"), "Done."])
    assert sent == result["usage"]["tool_calls"] == runs
    assert sum("reused" in step for step in steps(result, "observation")) == 3 - runs
    assert all("receipt-" in text for text in observations(result))


@pytest.mark.parametrize(("kind", "runs"), [*zip(KINDS, [1, 1, 3, 2], strict=True)])
def test_in_a_later_attempt_that_asks_twice(kind, runs):
    replies = [MAIL, "Done.", "Be polite.", MAIL, MAIL, "Done, thanks."]
    sent, result, model = play(kind, replies, reflexion=Reflexion(lambda a: a.number == 2))
    assert sent == runs
    assert ("old result" in observations(result)[1]) == (kind == "undeclared")
    assert '"to": "ann"' in model.requests[3].text and "receipt-1" in model.requests[3].text


@pytest.mark.parametrize(("kind", "runs"), [*zip(KINDS, [1, 1, 2, 1], strict=True)])
@pytest.mark.parametrize("whose", ["the budget's", "its own"])
def test_after_a_timeout(kind, runs, whose):
    over = threading.Event()

    def hang():
        if whose == "the budget's":
            over.wait(20)
        raise OSError("The server is slow.") from TimeoutError()

    sent, _, _ = play(kind, [MAIL, MAIL, "Unsure."], hang, budget=Budget(tool_timeout=0.5))
    over.set()
    assert sent == runs


def test_a_side_effect_runs_again_after_a_clean_error_with_other_arguments_or_in_a_later_turn():
    assert play("side effect", [MAIL, MAIL, "No."], lambda: 1 / 0)[0] == 2
    assert play("side effect", [MAIL, call("mail", to="bob"), "Done."])[0] == 2
    assert play("side effect", [MAIL, "Done."], turns=2)[0] == 2


def test_fresh_receipts_do_not_keep_a_side_effect_going():
    sent, result, _ = play("side effect", [MAIL])
    assert (sent, result["stop_reason"]) == (1, "loop")


AGAIN = call("run_again")


def offered(request):
    return [tool["function"]["name"] for tool in request.options["tools"]]


@pytest.mark.parametrize("between", [[], [call("missing")], ["<tool_call>{"]])
def test_a_stuck_model_runs_a_plain_function_once(between):
    sent, result, model = play("undeclared", [MAIL, *between, MAIL, MAIL, MAIL])
    assert (sent, result["stop_reason"]) == (1, "loop")
    assert "old result" in observations(result)[-1] and "receipt-1" in observations(result)[-1]
    assert offered(model.requests[1]) == ["mail"]
    assert offered(model.requests[-1]) == ["mail", "run_again"]


def test_a_plain_function_runs_again_after_another_call_or_a_clean_error():
    assert play("undeclared", [MAIL, call("mail", to="bob"), MAIL, "Done."])[0] == 3
    assert play("undeclared", [MAIL, MAIL, "No."], lambda: 1 / 0)[0] == 2


def test_a_repeat_stays_held_while_its_sibling_runs():
    replies = [calls(MAIL, call("mail", to=name)) for name in ("bob", "cy", "di")]
    assert play("undeclared", [*replies, "Done."])[0] == 4


@pytest.mark.parametrize("protocol", ["native", "text"])
@pytest.mark.parametrize("metadata", [{}, {"idempotent": True}])
def test_deliberate_polling_is_no_loop(metadata, protocol):
    states = iter(["pending"] * 5 + ["ready"])

    def job(name: str) -> str:
        return next(states)

    job.metadata, polls = metadata, 4 if metadata else 5
    model = ScriptedModel([call("job", name="a")] * 2 + [AGAIN] * polls + ["Final Answer: Ready."])
    result = create_agent(model, [job], protocol=protocol).invoke("Wait.")
    assert (result["stop_reason"], observations(result)[-1]) == ("answered", "ready")
    assert {step["name"] for step in steps(result, "action")} == {"job"}
    # The model sees its own replies as it wrote them.
    own = [str(m.tool_calls) + m.text for m in model.requests[-1].messages if m.type == "ai"]
    assert sum("run_again" in text for text in own) == polls


def test_run_again_repeats_no_side_effect_and_asks_for_approval_as_usual():
    ran = []

    def look() -> str:
        ran.append("look")
        return "Same."

    def pay() -> str:
        ran.append("pay")
        return "Paid."

    both = calls(call("look"), call("pay"))
    model = ScriptedModel([both, both, calls(AGAIN, AGAIN), "Done.", AGAIN, "Nothing."])
    agent = create_agent(model, [look, pay], approve=["pay"], checkpointer=InMemorySaver())
    agent.invoke("Go.", THREAD)
    assert agent.invoke(Command(resume=True), THREAD)["answer"] == "Done."
    assert "no earlier call" in observations(agent.invoke("Next.", THREAD))[0]
    assert sorted(ran) == ["look", "look", "pay"]


@pytest.mark.parametrize(
    ("error", "runs"),
    [
        (httpx.ReadTimeout("slow"), 1),
        (subprocess.TimeoutExpired("lp", 1), 1),
        (type("BadTimeoutSetting", (ValueError,), {})(), 2),
    ],
)
def test_doubt_comes_from_an_errors_type_and_not_its_name(error, runs):
    def fail():
        raise error

    assert play("side effect", [MAIL, MAIL, "Unsure."], fail)[0] == runs


@wrap_tool_call
def running_it_itself(request, handler):
    return request.tool.invoke(request.tool_call)


@pytest.mark.parametrize("kind", ["side effect", "undeclared"])
@pytest.mark.parametrize(
    "middleware",
    [running_it_itself, PIIMiddleware("email", apply_to_input=False, apply_to_tool_results=True)],
    ids=["middleware runs the tool", "the trace is redacted"],
)
def test_a_repeat_is_known_by_the_call_as_it_ran(kind, middleware):
    assert play(kind, [call("mail", to="ann@example.com")], middleware=[middleware])[0] == 1


def test_run_again_passes_the_real_arguments_and_is_on_offer_after_any_held_repeat():
    asked = []

    def look(who: str) -> str:
        asked.append(who)
        return "Nothing."

    ann, bob = call("look", who="ann@example.com"), call("look", who="bob")
    hide = PIIMiddleware("email", apply_to_input=False, apply_to_tool_results=True)
    model = ScriptedModel([calls(ann, bob), ann, AGAIN, "Done."])
    create_agent(model, [look], middleware=[hide]).invoke("Look.")
    assert sorted(asked) == ["ann@example.com", "ann@example.com", "bob"]


def test_a_retry_that_gets_several_old_results_is_no_loop():
    attempt = [*(call("mail", to=name) for name in "abc"), "Done."]
    reflexion = Reflexion(lambda attempt: attempt.number == 2)
    sent, result, _ = play("undeclared", [*attempt, "Be polite.", *attempt], reflexion=reflexion)
    assert (sent, result["stop_reason"]) == (3, "answered")
