import asyncio
import errno
import io
import json
import sys
from typing import get_args

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import TypeAdapter

from reactgraph import ProviderError, Reflexion, Strategy, Verdict, create_agent
from reactgraph.testing import ScriptedModel, call
from reactgraph.trace import Event, Trace, awatch, stylesheet, watch
from reactgraph.trace.terminal import StepPrinter, plain_text

from support.agents import THREAD, add, calls
from support.traces import elements, long_run, model_call, printed, step

HOSTILE = (
    '</style><script>x</script><img src=x onerror="y">[red]\x1b[2J\x9b\u202e\r\ud800\nAnswer z'
)


def views(trace):
    return [printed(trace), trace.to_html(), trace._repr_html_(), json.dumps(trace.to_dict())]


def adder(**settings):
    model = ScriptedModel([call("add", "Sum them.", a=1, b=2), "It is 3."], repeat=True)
    return create_agent(model, [add], **settings)


def reflective():
    def judge(attempt):
        claims = [{"claim": attempt.answer, "source": None}]
        return Verdict(attempt.answer == "Three.", f"Judged {attempt.answer}", support=claims)

    replies = [
        "Thought: secret-reply\nAction: secret-tool\nAction Input: {}",
        'Thought: secret-thought\nAction: add\nAction Input: {"a": 1, "b": 2}',
        "Final Answer: secret-draft",
        "secret-critique",
        "Final Answer: Three.",
    ]
    return create_agent(ScriptedModel(replies), [add], protocol="text", reflexion=Reflexion(judge))


def voting():
    model = ScriptedModel(lambda request: "Thought: secret-sample\nFinal Answer: Three.")
    return create_agent(model, strategy=Strategy("cot-sc", samples=3))


def test_the_terminal_view():
    spent = {"purpose": "step", "input_tokens": 1200, "output_tokens": 20, "cost": 0.0002}
    steps = [
        step("model_call", seconds=1.5, **spent),
        step("thought", text="Sum them."),
        step("action", id="1", name="add", args={"a": 1, "b": 2}),
        step("observation", id="1", name="add", status="ok", text="3", seconds=0.004),
        step("model_call", seconds=0.5, **spent),
        step("answer", text="It is 3.", stop_reason="loop", seconds=2.1),
    ]
    assert printed(Trace(steps, question="1+2?")).splitlines() == [
        "Question    1+2?",
        "Thought     Sum them.  (1.5 s · 1,200 → 20 tokens · $0.0002)",
        "Action      add(a=1, b=2)",
        "Observation 3  (4 ms)",
        "Answer      It is 3.  (500 ms · 1,200 → 20 tokens · $0.0002)",
        "Stopped in a loop · 2.1 s · 2 model calls · 1 tool call · 2,400 → 40 tokens · $0.0004",
    ]


def test_every_form_of_a_run_gives_the_same_trace():
    agent = adder(checkpointer=InMemorySaver())
    events = list(agent.stream("1+2?", THREAD, stream_mode="custom"))
    state = agent.get_state(THREAD)
    expected = {key: state.values[key] for key in ("answer", "stop_reason", "usage", "steps")}
    expected["sources"] = state.values.get("sources", [])
    for run in (state, state.values, state.values["steps"], events, expected):
        assert Trace(run).to_dict() == expected
    assert Trace(agent.invoke("Again?", THREAD, version="v2")).question == "Again?"


def test_shown_thoughts_are_in_every_view_and_hidden_ones_in_none():
    for agent, secrets in (
        (reflective(), ["reply", "tool", "thought", "draft", "critique"]),
        (voting(), ["sample"]),
    ):
        result = agent.invoke("1+2?")
        for view in views(Trace(result, thoughts="hidden")):
            assert "secret" not in view and "Three." in view
        for view in views(Trace(result)):
            assert all(f"secret-{each}" in view for each in secrets)


def test_the_thoughts_of_an_agent_used_as_a_tool_are_hidden_too():
    inner = {"steps": reflective().invoke("1+2?")["steps"]}
    outer = [step("observation", name="ask", status="ok", text="Three.", artifact=inner)]
    assert "secret" not in json.dumps(Trace(outer, thoughts="hidden").to_dict())


def test_a_failed_answer_is_shown_with_its_verdict_unless_hidden():
    steps = [step("verdict", passed=False, text="No.", score=None, answer="secret")]
    assert all("secret" in view for view in views(Trace(steps)))
    assert not any("secret" in view for view in views(Trace(steps, thoughts="hidden")))


def test_collapsed_thoughts_are_one_line_or_folded():
    trace = Trace([step("thought", text="word\n" * 50 + "end")], thoughts="collapsed")
    line, _summary = printed(trace).splitlines()
    assert line.endswith("…")
    assert ("details", {"class": "rg-fold", "data-fold": "1-1"}) in elements(trace.to_html())
    assert "word\nend" in trace.to_html()


def test_text_stays_text():
    image = {"type": "image", "mime_type": "image/png", "base64": HOSTILE}
    source = dict.fromkeys(["tool_call_id", "source", "text"], HOSTILE)
    inner = {"steps": [step("thought", text=HOSTILE)], "stop_reason": HOSTILE}
    steps = [
        step("observation", id=HOSTILE, name=HOSTILE, text=HOSTILE, artifact=inner),
        step(HOSTILE, text=HOSTILE),
        step("action", name=HOSTILE, args={HOSTILE: HOSTILE}),
        step("observation", name=HOSTILE, status=HOSTILE, text=HOSTILE, artifact=image),
        step("format_error", text=HOSTILE, reply=HOSTILE),
        step("verdict", text=HOSTILE, support=[{"claim": HOSTILE, "source": HOSTILE}]),
        step("answer", text=HOSTILE, stop_reason=HOSTILE, sources=[source]),
    ]
    trace = Trace(steps, question=HOSTILE)
    found = elements(trace.to_html())
    assert not {"script", "img"} & {tag for tag, _ in found}
    scripted = [a["class"] for _, a in found if any(name[:2] == "on" for name in a)]
    assert scripted == ["rg-sources", "rg-outline"]
    for view in (printed(trace), trace.to_html()):
        assert not set("\x1b\x9b\u202e\r\ud800") & set(view) and "[red]" in view
    assert sum(line.startswith("Answer") for line in printed(trace).splitlines()) == 1


def test_plain_text_keeps_ordinary_text():
    assert plain_text("é\t字 👩‍🔬\r\n\x1b[0m\u2066") == "é\t字 👩‍🔬\n\\x1b[0m\\u2066"


def test_the_page_holds_its_charts_and_styles():
    image = {"type": "image", "mime_type": "image/png", "base64": "AAAA"}
    trace = Trace([step("observation", name="chart", status="ok", text="Drawn.", artifact=image)])
    page = trace.to_html()
    links = [a[name] for _, a in elements(page) for name in ("src", "href") if name in a]
    assert links == ["data:image/png;base64,AAAA"]
    assert stylesheet() in page and trace.to_fragment() in page


def test_a_paused_run_shows_what_it_waits_for():
    agent = adder(approve=["add"], checkpointer=InMemorySaver())
    result = agent.invoke("1+2?", THREAD)
    for run in (result, agent.get_state(THREAD), Trace(result).to_dict()):
        for view in views(Trace(run))[:3]:
            assert "Paused" in view and "Approval for add(a=1, b=2)" in view


def test_unknown_steps_are_shown():
    trace = Trace(
        [step("future_plan", text="Later.", depth=7, thought="secret")], thoughts="hidden"
    )
    assert printed(trace).startswith('Future plan Later. {"depth": 7}\n')


def test_parallel_results_name_their_call_and_long_ones_are_cut_in_the_terminal():
    def rows(count: int):
        return "\n".join(f"row{number}" for number in range(count))

    both = calls(call("add", a=1, b=2), call("rows", count=30))
    trace = Trace(create_agent(ScriptedModel([both, "Done."]), [add, rows]).invoke("Q"))
    assert "rows, 2 of 2" in printed(trace) and "24 more lines" in printed(trace)
    assert "row29" in trace.to_html()


def test_a_terminal_that_lacks_unicode_still_gets_the_steps():
    out = io.TextIOWrapper(io.BytesIO(), "ascii")
    Trace(adder().invoke("字?")).print(out)
    out.flush()
    assert b"Action      add(a=1, b=2)" in out.buffer.getvalue()


def test_the_printer_passes_over_other_events_and_hides_as_it_goes():
    out = io.StringIO()
    printer = StepPrinter(out, thoughts="hidden", answer=False)
    for event in ["50%", {"type": "progress"}, *reflective().stream("Q", stream_mode="custom")]:
        printer.show(event)
    labels = [line.split()[0] for line in out.getvalue().splitlines() if line[:1].strip()]
    first, second = ["Unreadable", "Action", "Observation", "Verdict"], ["Attempt", "Verdict"]
    assert labels == [*first, *second, "Sources"]
    assert "secret" not in out.getvalue()


def test_the_event_types_describe_the_stream():
    streams = (agent.stream("Q", stream_mode="custom") for agent in (reflective(), voting()))
    events = [event for stream in streams for event in stream]
    declared = {
        name: kind for kind in get_args(Event) for name in get_args(kind.__annotations__["type"])
    }
    assert len({event["type"] for event in events}) >= 12
    for event in events:
        assert TypeAdapter(declared[event["type"]]).validate_python(event) == event


@pytest.mark.parametrize("run", [watch, lambda *args: asyncio.run(awatch(*args))])
def test_watch_prints_and_returns_what_invoke_would(run, capsys):
    agent = adder(approve=["add"], checkpointer=InMemorySaver())
    assert len(run(agent, "1+2?", THREAD)["__interrupt__"]) == 1
    assert "Waiting     Approval for add" in capsys.readouterr().out
    result = run(agent, Command(resume=True), THREAD)
    assert "__interrupt__" not in result and result["answer"] == "It is 3."
    assert result["steps"] == agent.get_state(THREAD).values["steps"]
    assert capsys.readouterr().out.splitlines()[-1].startswith("Answered")


def test_watch_prints_each_step_before_the_next_and_reports_a_failure(capsys):
    def fail(request):
        assert "Observation 3" in capsys.readouterr().out
        return RuntimeError("down")

    with pytest.raises(RuntimeError, match="down"):
        watch(create_agent(ScriptedModel([call("add", a=1, b=2), fail]), [add]), "Q")
    assert capsys.readouterr().out.startswith("Failed · 1 model call · 1 tool call")


def test_wrong_arguments_are_named():
    with pytest.raises(ValueError, match="shown, collapsed, hidden"):
        Trace([], thoughts="hide")
    with pytest.raises(ValueError, match='needs "steps"'):
        Trace({"messages": [AIMessage("x")]})
    with pytest.raises(TypeError, match="not str"):
        Trace("answer")


def test_the_outcome_stands_above_an_outline_whose_links_lead_to_their_steps():
    page = Trace(long_run()).to_fragment()
    assert page.index("iteration limit") < page.index("Heron") < page.index("Attempt 1")
    labels = ["7. Error: search", "12. Failed verdict", "16. Approved: refund", "20. Rejected"]
    assert all(label in page for label in labels)
    targets = [a["href"][1:] for _, a in elements(page) if a.get("href", "").startswith("#")]
    assert targets == [a["id"] for _, a in elements(page) if "id" in a]
    assert len(set(targets)) == 6
    assert targets[0] not in Trace(long_run(), question="Another").to_fragment()


def test_a_steps_bars_are_its_share_of_the_largest():
    steps = [
        model_call(seconds=1, input_tokens=80),
        step("action", name="ask", args={}),
        model_call("nested", seconds=2, input_tokens=280),
        step("observation", name="ask", status="ok", text="", seconds=3),
        model_call(seconds=1, input_tokens=180, iteration=2),
    ]
    styles = [a.get("style", "") for _, a in elements(Trace(steps).to_fragment())]
    widths = [float(style[6:-1]) for style in styles if style.startswith("width:")]
    assert widths == [100, 100, 25, 50]


def test_caches_summaries_approvals_and_reused_results_are_shown():
    result = {"name": "pay", "text": "Paid.", "seconds": 0}
    steps = [
        model_call("summary", cached_tokens=64),
        step("summary", text="secret: Ann has a dog."),
        model_call("nested"),
        step("observation", status="ok", approved=True, **result),
        step("observation", status="ok", reused=True, **result),
        step("observation", status="skipped", **result),
    ]
    thread = {"model_calls": 9, "input_tokens": 7000, "output_tokens": 90, "cost": 0.5}
    run = {"steps": steps, "thread_usage": thread}
    for view in views(Trace(run))[:2]:
        shown = ["64 cached", "Ann has a dog", "1 nested model call", "approved", "reused"]
        shown += ["Skipped", "1 tool call", "whole thread: 7,000 → 90 tokens, $0.5000"]
        assert [text for text in shown if text not in view] == []
    assert not any("secret" in view for view in views(Trace(run, thoughts="hidden")))


def test_a_pause_on_the_stream_waits_until_the_run_goes_on():
    events = [step("action", name="ask"), {"type": "pause", "id": "p", "value": "Which day?"}]
    assert Trace(events).to_dict()["interrupts"] == ["Which day?"]
    assert not Trace([*events, step("observation", text="Monday")]).interrupts
    StepPrinter(out := io.StringIO()).show(events[1])
    assert out.getvalue() == "Waiting     Which day?\n"


def test_a_failed_run_shows_its_error_and_what_it_did(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-81f2c7a90b")
    error = ProviderError("Refused sk-81f2c7a90b.")
    error.steps = [model_call(), step("action", name="stock", args={})]
    for trace in (Trace(error), Trace(error.steps, error=error), Trace(Trace(error).to_dict())):
        assert trace.summary()[0] == "Failed"
        for view in views(trace):
            assert "ProviderError: Refused [redacted]." in view and "stock" in view
    assert Trace([], error=KeyboardInterrupt()).summary()[0] == "Interrupted"


def test_every_turn_of_a_thread_is_shown():
    replies = [call("add", "secret plan", a=1, b=2), "It is 3.", "Hello, Ann.", "Goodbye."]
    agent = create_agent(ScriptedModel(replies), [add], checkpointer=InMemorySaver())
    for question in ("1+2?", "I am Ann.", "Bye."):
        agent.invoke(question, THREAD)
    state = agent.get_state(THREAD)
    for view in views(Trace(state, all_turns=True))[:3]:
        texts = ["1+2?", "secret plan", "I am Ann.", "Hello, Ann.", "Bye.", "Goodbye."]
        assert sorted(texts, key=view.index) == texts and view.count("It is 3.") == 1
        assert view.rindex("add(a=1, b=2)") in range(view.index("secret plan"), view.index("I am"))
    assert "Ann" not in Trace(state).to_html()
    assert "secret" not in Trace(state, all_turns=True, thoughts="hidden").to_html()


@pytest.mark.parametrize("code", [errno.EPIPE, errno.ENOSPC])
def test_a_run_outlives_the_file_that_its_steps_go_to(monkeypatch, code):
    class Gone(io.StringIO):
        def write(self, text):
            raise OSError(code, "gone")

    monkeypatch.setattr(sys, "stdout", Gone())
    result = watch(adder(), "1+2?")
    assert result["answer"] == "It is 3."
    with pytest.raises(OSError):
        Trace(result).print()


def test_after_stop_the_trace_says_so(frames):
    model = ScriptedModel([call("add", a=1, b=2), KeyboardInterrupt()])
    with pytest.raises(KeyboardInterrupt):
        watch(create_agent(model, [add]), "Q")
    assert "Unfinished at" in frames[-2] and "Unfinished" not in frames[-1]
    assert "Interrupted" in frames[-1] and "add(a=1, b=2)" in frames[-1]


def test_a_live_frame_does_not_grow_with_the_answer(frames, monkeypatch):
    monkeypatch.setattr("reactgraph.trace.live._FRAME_SECONDS", 0)
    answer = " ".join(f"{number:0500}" for number in range(60))
    watch(create_agent(ScriptedModel([answer])), "Q")
    drafts = [frame for frame in frames if "Draft" in frame]
    assert len(drafts) > 1 and answer[-500:] in drafts[-1]
    assert max(map(len, drafts)) - len(stylesheet()) < len(answer) / 5 and answer in frames[-1]
