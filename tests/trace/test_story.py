"""What a trace tells beyond its steps: sources, inner agents, edits, rewrites and endings."""

import asyncio
import re
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from langchain_core.exceptions import ModelError
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END
from langgraph.types import Command

from reactgraph import Budget, agent_as_tool, create_agent
from reactgraph.testing import ScriptedModel, call
from reactgraph.trace import Trace, watch

from support.agents import THREAD, add
from support.recordings import StatusError
from support.traces import cited_run, elements, printed, step


def labelled(text):
    """Each line of the terminal's view, without its facts."""
    return [" ".join(re.sub(r"  \(.*", "", line).split()) for line in text.splitlines()]


@pytest.mark.parametrize("thoughts", ["shown", "hidden"])
def test_sources_follow_the_answer_in_every_view(thoughts):
    trace = Trace(cited_run(), thoughts=thoughts)
    assert labelled(printed(trace))[-8:-5] == [
        "Answer Four, for 150.",
        "Sources 1. cabins.md: Heron",
        "The Heron sleeps four.",
    ]
    assert trace.to_dict()["sources"] == cited_run()[-1]["sources"]
    page = trace.to_html()
    assert page.index("Four, for 150.") < page.index("cabins.md: Heron") < page.index("Step 1")
    links = [a["href"] for _, a in elements(page) if "href" in a]
    marks = {f"#{a['id']}" for tag, a in elements(page) if tag == "mark"}
    assert set(links) == {*marks, "https://example.com/lake"} and len(marks) == 4


def test_a_source_leads_to_its_observation_though_the_passage_is_not_in_it():
    steps = cited_run()
    steps[-1]["sources"][0]["text"] = "Cut off."
    steps[-1]["sources"][1]["tool_call_id"] = "of an earlier turn"
    trace = Trace(steps)
    first, second, third = trace.source_targets()
    fragment = trace.to_fragment(steps_only=True)
    tags = {a["id"]: tag for tag, a in elements(fragment) if "id" in a}
    assert (tags[first], second, tags[third]) == ("dl", None, "mark")
    assert "Four, for 150." not in fragment
    assert Trace(steps[-1:]).to_fragment(steps_only=True) == ""


def test_the_steps_of_an_agent_that_is_a_tool_are_nested(capsys):
    agent = create_agent(ScriptedModel([call("add", "secret", a=1, b=2), "Three."]), [add])
    for name in ("clerk", "office"):
        model = ScriptedModel([call(name, question="1+2?"), "Done."])
        agent = create_agent(model, [agent_as_tool(agent, name, "Adds.")])
    result = watch(agent, "Q")
    for text in (capsys.readouterr().out, printed(Trace(result))):
        expected = ["Agent office: Answered", "│ Agent clerk: Answered", "│ │ Action add(a=1, b=2)"]
        expected += ["│ │ Answer Three.", "│ Observation Three.", "Observation Done."]
        assert [line for line in labelled(text) if line in expected] == expected
    assert "secret" in Trace(result).to_html()
    hidden = Trace(result, thoughts="hidden").to_html()
    assert "add(a=1, b=2)" in hidden and "secret" not in hidden


def test_an_edited_call_shows_what_ran(capsys):
    model = ScriptedModel([call("add", a=12, b=0), "Five."])
    agent = create_agent(model, [add], approve=["add"], checkpointer=InMemorySaver())
    agent.invoke("Q", THREAD)
    edit = {"type": "edit", "edited_action": {"name": "add", "args": {"a": 5, "b": 0}}}
    trace = Trace(watch(agent, Command(resume={"decisions": [edit]}), THREAD))
    assert "Edited add(a=5, b=0)" in labelled(capsys.readouterr().out)
    assert labelled(printed(trace))[1:3] == ["Proposed add(a=12, b=0)", "Edited add(a=5, b=0)"]
    assert "1. Edited: add" in trace.to_html() and "Approved" not in trace.to_html()


@pytest.mark.parametrize("key", ["answer", "messages"])
def test_an_answer_is_shown_as_a_later_node_rewrote_it(capsys, key):
    def censor(state):
        message = state["messages"][-1].model_copy(update={"content": "Ask us."})
        return {key: "Ask us." if key == "answer" else [message]}

    graph = create_agent(ScriptedModel(["It is secret."])).builder
    graph.edges.remove(("finish", END))
    graph.add_node(censor).add_edge("finish", "censor").add_edge("censor", END)
    result = watch(graph.compile(), "Q", thoughts="hidden")
    hidden = Trace(result, thoughts="hidden")
    for view in (capsys.readouterr().out, hidden.to_html(), str(hidden.to_dict())):
        assert "Ask us." in view and "secret" not in view
    page = Trace(result).to_html()
    assert page.index("Ask us.") < page.index("Before it was rewritten") < page.index("secret")


def test_a_failed_answer_is_rendered_and_a_near_miss_is_no_full_mark():
    failed = step("verdict", passed=False, score=0.9996, answer="```python\nx = 1\n```")
    page = Trace([failed]).to_html()
    assert "```" not in page and "x = 1\n</code>" in page and "score 0.999" in page


def test_a_page_says_when_it_was_made():
    (made,) = (a["datetime"] for tag, a in elements(Trace([]).to_html()) if tag == "time")
    assert abs((datetime.now(UTC) - datetime.fromisoformat(made)).total_seconds()) < 60


def test_every_turn_of_a_thread_keeps_its_ending():
    def pay():
        return "Paid."

    replies = [call("add", a=1, b=2), "So far, 3.", ValueError("It's down."), call("pay")]
    asked = threading.Event()
    replies.append(lambda request: asked.set() or "Slow.")
    model = ScriptedModel([*replies, "Other branch.", "Hello.", ValueError("Again.")])
    settings = {"budget": Budget(max_iterations=1), "checkpointer": InMemorySaver()}
    agent = create_agent(model, [add, pay], approve=["pay"], **settings)

    async def cancel():
        task = asyncio.create_task(agent.ainvoke("Cancelled", THREAD))
        await asyncio.to_thread(asked.wait, 30)
        task.cancel()
        await asyncio.wait([task])

    for question in ("Capped", "Failing", "Abandoned"):
        with suppress(ValueError):
            agent.invoke(question, THREAD)
    model.delay = 60
    asyncio.run(cancel())
    model.delay, fork = 0, agent.get_state(THREAD).config
    agent.invoke("Undone", THREAD)
    agent.invoke("Hi", fork)
    with suppress(ValueError):
        agent.invoke("Last", THREAD)

    trace = Trace.of_thread(agent, THREAD)
    assert [(turn.question, turn.summary()[0]) for turn in trace.turns()] == [
        ("Capped", "Stopped at the iteration limit"),
        ("Failing", "Failed"),
        ("Abandoned", "Left while paused"),
        ("Cancelled", "Interrupted"),
        ("Hi", "Answered"),
        ("Last", "Failed"),
    ]
    assert trace.turns()[0].summary()[1:3] == ["2 model calls", "1 tool call"]
    for view in (printed(trace), trace.to_html()):
        assert all(text in view for text in ("So far, 3.", "s down.", "ValueError: Again."))
    assert (
        Trace.of_thread(agent, {"configurable": {"thread_id": "new"}}).summary()[0] == "Unfinished"
    )


def test_a_long_wait_is_told_off_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr("reactgraph.progress.QUIET_SECONDS", 0.02)
    told = []

    def until(words):
        deadline = time.monotonic() + 10
        while words not in capsys.readouterr().err and time.monotonic() < deadline:
            time.sleep(0.01)
        told.append(time.monotonic() < deadline)

    def dig():
        until("Waiting for dig (")

    model = ScriptedModel([call("dig"), lambda _: until("Waiting for the model (") or "Done."])
    watch(create_agent(model, [dig]), "Q")
    assert told == [True, True]


@pytest.mark.parametrize("error", [StatusError(401), KeyboardInterrupt()])
def test_a_notebook_gets_one_line_for_a_providers_error_or_stop(frames, error):
    with pytest.raises((ModelError, KeyboardInterrupt)) as raised:
        watch(create_agent(ScriptedModel([error])), "Q")
    (line,) = raised.value._render_traceback_()
    assert "API key" in line or "stopped" in line


def test_a_bug_keeps_its_traceback_in_a_notebook(frames):
    with pytest.raises(KeyError) as raised:
        watch(create_agent(ScriptedModel([KeyError("x")])), "Q")
    assert not hasattr(raised.value, "_render_traceback_")
