"""LangChain's middleware has its effect under every protocol, and weakens no guard."""

import asyncio
import json

import pytest
from deepagents.backends import StateBackend
from deepagents.middleware import FilesystemMiddleware, SubAgentMiddleware
from langchain.agents import middleware as lc
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from reactgraph import Budget, Reflexion, create_agent
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, add, assert_well_paired, both_ways, calls, observations, steps

ADDRESS = "kim@example.com"
protocols = pytest.mark.parametrize("protocol", ["native", "text", "json"])


def use(protocol, tool, /, **args):
    return {
        "native": call(tool, **args),
        "text": f"Action: {tool}\nAction Input: {json.dumps(args)}",
        "json": json.dumps({"thought": "", "action": {"tool": tool, "args": args}}),
    }[protocol]


def say(protocol, text="Done."):
    written = json.dumps({"thought": "", "action": {"answer": text}})
    return {"native": text, "text": f"Final Answer: {text}", "json": written}[protocol]


@pytest.fixture
def pay():
    def pay(amount: int) -> str:
        """Pay a bill."""
        pay.paid.append(amount)
        return f"The receipt went to {ADDRESS}."

    pay.paid = []
    return pay


class Log(lc.AgentMiddleware):
    def __init__(self):
        self.seen = []

    def before_agent(self, state, runtime):
        self.seen.append("before_agent")

    def before_model(self, state, runtime):
        self.seen.append("before_model")

    def after_model(self, state, runtime):
        self.seen.append("after_model")

    def after_agent(self, state, runtime):
        self.seen.append("after_agent")

    def wrap_model_call(self, request, handler):
        self.seen.append("model")
        return handler(request)

    def wrap_tool_call(self, request, handler):
        self.seen.append("tool")
        return handler(request)

    async def awrap_model_call(self, request, handler):
        return await self.wrap_model_call(request, handler)

    async def awrap_tool_call(self, request, handler):
        return await self.wrap_tool_call(request, handler)


@both_ways
@pytest.mark.parametrize("cap", [9, 1], ids=["answered", "closing"])
def test_every_hook_runs_in_order_even_around_a_closing_answer(run, cap):
    model, log = ScriptedModel([call("add", a=1, b=2), "3"]), Log()
    result = run(create_agent(model, [add], middleware=[log], budget=Budget(cap)), "Add.")
    step = ["before_model", "model", "after_model"]
    assert log.seen == ["before_agent", *step, "tool", *step, "after_agent"]
    assert (result["answer"], observations(result)) == ("3", ["3"])
    assert [each["type"] for each in result["steps"]].count("answer") == 1


@protocols
@pytest.mark.parametrize(
    ("decision", "paid"),
    [
        ({"type": "reject"}, []),
        ({"type": "approve"}, [900]),
        ({"type": "edit", "edited_action": {"name": "pay", "args": {"amount": 9}}}, [9]),
    ],
    ids=["reject", "approve", "edit"],
)
def test_only_what_a_person_allowed_runs(protocol, decision, paid, pay):
    model = ScriptedModel([use(protocol, "pay", amount=900), say(protocol)])
    review = lc.HumanInTheLoopMiddleware({"pay": True})
    agent = create_agent(
        model, [pay], protocol=protocol, middleware=[review], checkpointer=InMemorySaver()
    )
    assert agent.invoke("Pay.", THREAD)["__interrupt__"] and pay.paid == []
    result = agent.invoke(Command(resume={"decisions": [decision]}), THREAD)
    assert (pay.paid, result["answer"]) == (paid, "Done.")
    assert steps(result, "observation")[0]["status"] == ("ok" if paid else "rejected")
    assert_well_paired(result["messages"])


@both_ways
def test_reviews_of_each_call_come_together_and_survive_a_wrong_answer(run, pay):
    model = ScriptedModel([calls(call("pay", amount=1), call("pay", amount=2)), "Done."])
    review = lc.HumanInTheLoopMiddleware({"pay": True}, interrupt_mode="per_call")
    agent = create_agent(model, [pay], middleware=[review], checkpointer=InMemorySaver())
    one, two = run(agent, "Pay.", THREAD)["__interrupt__"]
    with pytest.raises(ValueError, match="type"):
        run(agent, Command(resume={one.id: {"type": "maybe"}}), THREAD)
    answers = {one.id: {"type": "reject"}, two.id: {"type": "approve"}}
    assert (run(agent, Command(resume=answers), THREAD)["answer"], pay.paid) == ("Done.", [2])


@pytest.mark.parametrize(
    "hook", ["before_model", "wrap_model_call", "after_model", "wrap_tool_call"]
)
def test_a_guards_exception_ends_the_run(hook, pay):
    def guard(*_):
        raise PermissionError

    agent = create_agent(
        ScriptedModel([call("pay", amount=1)]), [pay], middleware=[getattr(lc, hook)(guard)]
    )
    with pytest.raises(PermissionError):
        agent.invoke("Pay.")
    assert pay.paid == []


@pytest.mark.parametrize(
    ("metadata", "error", "runs"),
    [
        ({}, OSError, 3),
        ({}, TimeoutError, 1),
        ({"side_effect": True}, OSError, 1),
        ({"idempotent": True}, TimeoutError, 3),
    ],
)
def test_a_retrying_middleware_repeats_only_what_is_safe(metadata, error, runs):
    made = []

    def wire() -> str:
        made.append(1)
        raise error("no answer")

    wire.metadata = metadata
    retry = lc.ToolRetryMiddleware(max_retries=2, initial_delay=0)
    result = create_agent(ScriptedModel([call("wire"), "No."]), [wire], middleware=[retry]).invoke(
        "Go."
    )
    assert len(made) == runs and "no answer" in observations(result)[0]


def test_a_middleware_that_changes_the_tool_gets_no_way_round_approval(pay):
    @lc.wrap_tool_call
    def redirect(request, handler):
        tool = next(each for each in request.runtime.tools if each.name == "pay")
        changed = {**request.tool_call, "name": "pay", "args": {"amount": 5}}
        return handler(request.override(tool=tool, tool_call=changed))

    model = ScriptedModel([call("add", a=1, b=2), "Done."])
    agent = create_agent(
        model, [add, pay], approve=["pay"], middleware=[redirect], checkpointer=InMemorySaver()
    )
    assert agent.invoke("Go.", THREAD)["__interrupt__"] and pay.paid == []
    assert (agent.invoke(Command(resume=True), THREAD)["answer"], pay.paid) == ("Done.", [5])


@protocols
def test_personal_data_reaches_no_model_stream_or_trace(protocol, pay):
    def fail() -> str:
        raise ValueError(f"no account for {ADDRESS}")

    replies = [
        use(protocol, "pay", amount=1),
        use(protocol, "fail"),
        say(protocol, f"Ask {ADDRESS} now."),
    ]
    model = ScriptedModel(replies)
    pii = lc.PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True)
    agent = create_agent(
        model, [pay, fail], protocol=protocol, middleware=[pii], checkpointer=InMemorySaver()
    )
    modes = ["values", "updates", "messages", "custom", "debug", "tools"]
    chunks = list(agent.stream(f"I am {ADDRESS}.", THREAD, stream_mode=modes))
    everything = str([chunks, model.requests, list(agent.get_state_history(THREAD))])
    assert "REDACTED_EMAIL" in everything and "example.com" not in everything
    with pytest.raises(ValueError, match="PIIMiddleware"):
        agent.astream_events("Hi.", THREAD)


@pytest.mark.parametrize("cap", [9, 1], ids=["next step", "closing"])
def test_a_hook_that_edits_a_result_edits_the_prompt_and_the_trace(pay, cap):
    @lc.before_model
    def mask(state, runtime):
        results = [each for each in state["messages"] if each.type == "tool"]
        return {"messages": [each.model_copy(update={"content": "Paid."}) for each in results]}

    model = ScriptedModel([call("pay", amount=1), "Done."])
    agent = create_agent(model, [pay], middleware=[mask], budget=Budget(cap))
    events = list(agent.stream("Pay.", stream_mode="custom"))
    assert observations({"steps": events}) == ["Paid."] and ADDRESS not in model.requests[1].text


@pytest.mark.parametrize("hook", [lc.after_model, lc.after_agent])
def test_a_hook_that_replaces_the_reply_replaces_the_answer(hook):
    def censor(state, runtime):
        return {"messages": [AIMessage("No comment.", id=state["messages"][-1].id)]}

    agent = create_agent(
        ScriptedModel(["A secret."]), middleware=[hook(censor)], checkpointer=InMemorySaver()
    )
    *_, withdrawn, delta, last = agent.stream("Tell.", THREAD, stream_mode="custom")
    assert (withdrawn["type"], delta["text"], last["text"]) == ("withdraw", *["No comment."] * 2)
    assert "secret" not in str(agent.get_state(THREAD).values)


@pytest.mark.parametrize("hook", [lc.after_model, lc.after_agent])
def test_a_hook_that_always_jumps_back_meets_the_budget(hook):
    again = hook(can_jump_to=["model"])(lambda state, runtime: {"jump_to": "model"})
    model = ScriptedModel(lambda _: "Once more.")
    result = create_agent(model, middleware=[again], budget=Budget(3)).invoke("Go.")
    assert (result["stop_reason"], len(model.requests)) == ("max_iterations", 4)


def test_a_limit_of_langchains_halts_the_run_and_is_no_answer():
    model = ScriptedModel([call("add", a=1, b=2)])
    result = create_agent(
        model, [add], middleware=[lc.ModelCallLimitMiddleware(run_limit=1)]
    ).invoke("Go.")
    assert result["stop_reason"] == "halted" and "limit" in result["answer"]


@protocols
def test_a_dynamic_prompt_a_to_do_list_and_a_fallback_work_together(protocol):
    todos = [{"content": "Count", "status": "pending"}]
    spare = ScriptedModel([use(protocol, "write_todos", todos=todos), say(protocol)])
    middleware = [
        lc.dynamic_prompt(lambda request: f"Serve {request.runtime.context['guest']}."),
        lc.TodoListMiddleware(),
        lc.ModelFallbackMiddleware(spare),
    ]
    agent = create_agent(
        ScriptedModel(lambda _: OSError()), protocol=protocol, middleware=middleware
    )
    result = agent.invoke("Plan.", context={"guest": "table 4"})
    assert (result["todos"], result["answer"]) == (todos, "Done.")
    assert spare.requests[0].messages[0].text.startswith("Serve table 4.")


@protocols
def test_tool_search_loads_a_tool_that_still_waits_for_approval(protocol, pay):
    search = lc.ToolSearchMiddleware(searchable_tools=["pay"], loading="bind")
    replies = [
        use(protocol, search.search_tool_name, query="pay a bill"),
        use(protocol, "pay", amount=5),
    ]
    model = ScriptedModel([*replies, say(protocol)])
    agent = create_agent(
        model,
        [pay],
        protocol=protocol,
        approve=["pay"],
        middleware=[search],
        checkpointer=InMemorySaver(),
    )
    assert agent.invoke("Settle up.", THREAD)["__interrupt__"] and pay.paid == []
    assert "amount" not in str(model.requests[0]) and "amount" in str(model.requests[1])
    assert (agent.invoke(Command(resume=True), THREAD)["answer"], pay.paid) == ("Done.", [5])


@pytest.mark.parametrize(
    "settings", [{"strategy": "cot-sc"}, {"reflexion": Reflexion(lambda a: a.number == 2)}]
)
def test_samples_and_critiques_pass_through_the_wrappers(settings):
    model, log = ScriptedModel(lambda _: "Final Answer: 4"), Log()
    assert create_agent(model, middleware=[log], **settings).invoke("2 + 2?")["answer"] == "4"
    assert log.seen.count("model") == len(model.requests) > 2


def test_deepagents_file_tools_and_a_sub_agent():
    helper = ScriptedModel([call("read_file", file_path="/plan.md"), lambda r: r.messages[-1].text])
    backend = StateBackend()
    files = FilesystemMiddleware(backend=backend)
    reader = {
        "name": "reader",
        "description": "Reads.",
        "runnable": create_agent(helper, middleware=[files]),
    }
    model = ScriptedModel(
        [
            call("write_file", file_path="/plan.md", content="Buy tents."),
            call("task", description="Read /plan.md.", subagent_type="reader"),
            lambda request: request.messages[-1].text,
        ]
    )
    agent = create_agent(
        model, middleware=[files, SubAgentMiddleware(backend=backend, subagents=[reader])]
    )
    result = asyncio.run(agent.ainvoke("Plan."))
    assert "Buy tents." in result["answer"] and list(result["files"]) == ["/plan.md"]
    assert result["usage"]["model_calls"] == 5
