import asyncio
import json
import threading
from pathlib import Path

import pytest
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import SecretStr

from reactgraph import Budget, ProviderError, Reflexion, Strategy, create_agent, simulated_action
from reactgraph.testing import ScriptedModel, call
from reactgraph.tools import Calculator
from reactgraph.trace.recording import Recorder, Recording, ReplayError

from support.agents import THREAD, add, both_ways, calls, lookup, observations, steps
from support.local import changes, replies, small_model
from support.providers import OpenAIServer
from support.recordings import LONG_AGO, Shopping, StatusError, essence

FIXTURE = Path(__file__).parents[1] / "fixtures" / "recording-v1.json"


class Hosted(ScriptedModel):
    model_name: str = "gpt-4o-mini"
    api_key: SecretStr = SecretStr("sk-model-0123456789")


class Local(ScriptedModel):
    temperature: float = 0

    @property
    def _llm_type(self):
        return "reactgraph-local"


class Toolless(ScriptedModel):
    bind_tools = BaseChatModel.bind_tools


@both_ways
def test_a_run_replays_on_a_later_day_with_no_side_effects(record, replay, path, run):
    ran = []

    @tool(response_format="content_and_artifact")
    def draw(kind: str, points: list[int] | None = None):
        """Draw."""
        ran.append(kind)
        return "drawn", {"type": "image", "mime_type": "image/png", "base64": "AAAA"}

    def broken():
        raise KeyError("gone")

    both = calls(call("draw", kind="bar"), call("add", a=1, b=2), call("broken"), thought="Go.")
    first = record(Hosted([both, "Three."]), [draw, add, broken, lookup], run=run)
    assert essence(replay(run)) == essence(first)
    assert observations(first)[:2] == ["drawn", "3"] and first["usage"]["cost"] > 0
    assert ran == ["bar"]
    saved = Recording.load(path)
    assert (saved.question, saved.settings) == ("Q", {"note": 1})


def test_a_streamed_run_replays(record, replay):
    def stream(agent, given, config):
        parts = agent.stream(given, config, stream_mode=["custom", "values"])
        return [data for mode, data in parts if mode == "values"][-1]

    first = record(ScriptedModel([call("add", "Sum.", a=1, b=2), "It is 3."]), [add], run=stream)
    assert essence(replay()) == essence(replay(stream)) == essence(first)


@pytest.mark.parametrize("model", [Toolless, lambda r: Hosted(r, profile={"tool_calling": False})])
def test_the_stand_in_gets_the_same_protocol(record, replay, model):
    replies = ['Action: calculator\nAction Input: {"expression": "6*7"}', "Final Answer: 42"]
    first = record(model(replies), [Calculator(), lookup])
    assert observations(first) == ["42"]
    assert essence(replay()) == essence(first)


def test_local_samples_keep_their_seeds(record, replay):
    model = Local(lambda request: f"Final Answer: {request.options['seed']}")
    strategy = Strategy("cot-sc", samples=4)
    first = record(model, strategy=strategy)
    assert len({step["text"] for step in steps(first, "sample")}) == 4
    assert essence(replay(strategy=strategy)) == essence(first)


def test_a_tied_vote_replays_in_whatever_order_the_samples_come(record, replay, path):
    strategy = Strategy("cot-sc", samples=2)
    first = record(ScriptedModel(["Final Answer: red", "Final Answer: blue"]), strategy=strategy)
    assert replay(strategy=strategy)["answer"] == first["answer"]
    data = json.loads(path.read_text())
    one, two = data["model_calls"]
    one["reply"], two["reply"] = two["reply"], one["reply"]
    path.write_text(json.dumps(data))
    assert replay(strategy=strategy)["answer"] == first["answer"]


def test_turns_approvals_and_a_tool_s_own_questions_replay(record, replay):
    def ask():
        return f"{interrupt('Name?')} {interrupt('Age?')}"

    ask.metadata = {"needs_approval": True}
    inputs = ["Hi", "Who am I?", *(Command(resume=each) for each in (True, "Ann", "9"))]
    first = record(ScriptedModel(["Hello.", call("ask"), "Ann."]), [ask], inputs)
    assert observations(first) == ["Ann 9"]
    assert essence(replay()) == essence(first)


def test_a_recording_may_begin_in_the_middle_of_a_thread(path, replay):
    model = ScriptedModel([call("add", a=1, b=2), "Three.", "Four."])
    agent, recorder = (
        create_agent(model, [add], checkpointer=InMemorySaver()),
        Recorder(model, [add]),
    )
    agent.invoke("1+2?", {"configurable": LONG_AGO})
    agent.invoke("Plus one?", {**THREAD, "callbacks": [recorder]})
    recorder.save(path)
    assert Recording.load(path).question == "Plus one?"
    assert replay()["answer"] == "Four."


def test_critiques_and_simulated_actions_replay(record, replay):
    settings = {"reflexion": Reflexion(lambda attempt: attempt.answer == "Good.")}
    replies = ["Bad.", "Try harder.", call("weigh", data="x"), "Heavy.", "Good."]
    first = record(ScriptedModel(replies), [simulated_action("weigh", "Weigh.")], **settings)
    assert first["answer"] == "Good."
    assert essence(replay(**settings)) == essence(first)


def test_calls_inside_a_tool_are_left_out(record, replay, path):
    inner = create_agent(ScriptedModel([call("add", a=1, b=1), "Two."]), [add])

    def delegate():
        return inner.invoke("1+1")["answer"]

    first = record(ScriptedModel([call("delegate"), "Done."]), [delegate])
    data = json.loads(path.read_text())
    assert (len(data["model_calls"]), len(data["tool_calls"])) == (2, 1)
    again = replay()
    assert (again["answer"], observations(again)) == (first["answer"], observations(first))
    assert (again["usage"]["model_calls"], first["usage"]["model_calls"]) == (2, 4)


@both_ways
def test_a_tool_that_timed_out_times_out_again(record, replay, run):
    release, ended = threading.Event(), threading.Event()

    def slow():
        release.wait(5)
        ended.set()
        return "late"

    async def slower():
        await asyncio.sleep(5)

    def answer(request):
        release.set()
        ended.wait(5)
        return "Gave up."

    budget = Budget(tool_timeout=0.3)
    model = ScriptedModel([calls(call("slow"), call("slower")), answer])
    first = record(model, [slow, slower], run=run, budget=budget)
    assert [step["status"] for step in steps(first, "observation")] == ["timeout"] * 2
    assert essence(replay(run, budget=budget)) == essence(first)


@pytest.mark.parametrize(
    "model",
    [
        lambda: ScriptedModel([StatusError(503), "Fine."]),
        lambda: ScriptedModel([StatusError(400, "tools are not supported"), "Final Answer: Fine."]),
        lambda: ScriptedModel([StatusError(401)]).with_fallbacks([ScriptedModel(["Fine."])]),
    ],
    ids=["retry", "protocol fallback", "model fallback"],
)
def test_errors_that_the_run_survived_replay(record, replay, model):
    first = record(model(), [add])
    assert first["answer"] == "Fine."
    assert essence(replay()) == essence(first)


@pytest.mark.parametrize(
    ("error", "kind"), [(StatusError(401), "bad_key"), (ContextOverflowError("big"), "overflow")]
)
def test_a_failed_run_fails_the_same_way(record, replay, error, kind):
    for run in (lambda: record(ScriptedModel([error])), replay):
        with pytest.raises(ProviderError) as raised:
            run()
        assert raised.value.kind == kind


def test_keys_stay_out_of_the_file(record, replay, path, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "tok-env-0123456789")

    def leak():
        return "sk-model-0123456789 tok-env-0123456789"

    last = AIMessage("Done.", response_metadata={"headers": {"set-cookie": "0123456789"}})
    record(Hosted([call("leak"), last]), [leak])
    assert "0123456789" not in path.read_text()
    assert replay()["answer"] == "Done."


@both_ways
def test_a_changed_prompt_says_where(record, path, run):
    record(ScriptedModel(["Yes."]), inputs=["Was 2001-01-01 a Monday?"])
    with pytest.raises(ReplayError, match="model call 1, in message 2") as raised:
        run(create_agent(Recording.load(path).model()), "Was 2001-01-02 a Monday?")
    expected, got = str(raised.value).splitlines()[1:]
    assert "2001-01-01" in expected and "2001-01-02" in got
    assert run(create_agent(Recording.load(path).model(strict=False)), "?")["answer"] == "Yes."


def test_a_run_that_goes_on_too_long_says_so(record, replay):
    record(ScriptedModel(["Yes."]))
    with pytest.raises(ReplayError, match="model call 2: the recording has only 1"):
        replay(reflexion=Reflexion(lambda attempt: False))


@both_ways
@pytest.mark.parametrize("mode", ["values", ["custom", "messages"]])
def test_a_changed_tool_call_raises(record, path, run, mode):
    record(ScriptedModel([call("add", a=1, b=2), "3"]), [add])
    model = ScriptedModel([calls(call("add", a=1, b=5), call("add", a=1, b=5)), "6"])
    with pytest.raises(ReplayError, match=r'(?s)tool call 1 \(add\).*"b": 2.*"b": 5'):
        run(create_agent(model, Recording.load(path).tools()), "Q", stream_mode=mode)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_first_format_still_replays(tmp_path, encoding):
    copy = tmp_path / "copy.json"
    copy.write_text(FIXTURE.read_text("utf-8"), encoding, newline="\r\n")
    saved = Recording.load(copy)
    result = create_agent(saved.model(strict=False), saved.tools()).invoke(saved.inputs()[0])
    assert (observations(result), result["answer"]) == (["391"], "17 × 23 is 391.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hello", "not JSON"),
        ('{"answer": "x"}', "not a recording"),
        ('{"format": "reactgraph-recording", "version": 3}', "newer reactgraph"),
        ('{"format": "reactgraph-recording", "version": 1}', "damaged recording: model"),
        (
            '{"format": "reactgraph-recording", "version": 2, "model": {"llm_type": ""}, '
            '"model_calls": [{"prompt": [4]}]}',
            "lacks a message",
        ),
    ],
)
def test_other_files_are_refused(tmp_path, text, message):
    (tmp_path / "f.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        Recording.load(tmp_path / "f.json")


def test_the_model_may_be_given_by_name(path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-never-sent-0123456789")
    Recorder("openai:gpt-4o-mini").save(path)
    assert Recording.load(path).model().model_name == "gpt-4o-mini"


def test_settings_may_change_until_the_file_is_saved_and_it_keeps_its_mode(path):
    recorder = Recorder(ScriptedModel([]), settings={"a": 1})
    recorder.save(path)
    path.chmod(0o600)
    recorder.settings["b"] = (2,)
    recorder.save(path)
    assert Recording.load(path).settings == {"a": 1, "b": [2]}
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_message_is_held_and_saved_once_though_other_prompts_come_between(path):
    model = ScriptedModel(lambda request: str(len(request.messages)))
    recorder = Recorder(model)
    prompts = [[f"page {n}" for n in range(count)] for count in (1, 2, 3)]
    for prompt in prompts:
        model.invoke(prompt, {"callbacks": [recorder]})
        model.invoke("aside", {"callbacks": [recorder]})
    assert len({id(line) for each in recorder._calls.values() for line in each.prompt}) == 4
    recorder.save(path)
    assert path.read_text().count("page 0") == 1
    again = Recording.load(path).model()
    assert [again.invoke(prompt).text for prompt in reversed(prompts)] == ["3", "2", "1"]


def test_a_repeating_model_answers_in_any_order_and_any_number_of_times(path):
    model = ScriptedModel(["heads", "blue", "tails"])
    recorder = Recorder(model)
    for question in ("Coin?", "Sky?", "Coin?"):
        create_agent(model).invoke(question, {"callbacks": [recorder]})
    recorder.save(path)
    agent = create_agent(Recording.load(path).model(repeat=True))
    answers = [agent.invoke(q)["answer"] for q in ("Sky?", "Sky?", "Coin?", "Coin?", "Coin?")]
    assert answers == ["blue", "blue", "heads", "tails", "heads"]
    with pytest.raises(ReplayError):
        agent.invoke("Grass?")


def test_the_second_format_still_replays():
    saved = Recording.load(FIXTURE.with_name("recording-v2.json"))
    agent = create_agent(saved.model(strict=False), saved.tools(), state_schema=Shopping)
    result = agent.invoke(saved.inputs()[0])
    assert observations(result)[1] == "Taken." and "KeyError: 'cake'" in observations(result)[0]
    assert (result["shop"], result["basket"]) == ("A", ["tea"])


def test_a_tool_s_approval_rule_and_direct_result_replay(record, replay):
    @tool(return_direct=True)
    def pay(amount: int, currency: str = "EUR"):
        """Pay."""
        return "Paid."

    pay.metadata = {"needs_approval": lambda args: args["amount"] > 100}
    model = ScriptedModel([call("pay", amount=500), call("pay", amount=5)])
    first = record(model, [pay], ["Q", Command(resume=False)])
    assert [step["status"] for step in steps(first, "observation")] == ["rejected", "ok"]
    assert essence(replay()) == essence(first) and first["answer"] == "Paid."


def test_the_local_model_s_steps_replay_with_their_veto(record, replay):
    script = changes("lookup", told=False, query="sum"), changes("add", a=1, b=2), replies("3")
    model = small_model(*script, small_model=True, cache_prefix=True)
    first = record(model, [add, lookup], ["What is the sum of 1 and 2?"])
    assert [step["status"] for step in steps(first, "observation")] == ["invalid", "ok"]
    assert essence(replay()) == essence(first)


def test_a_local_run_of_the_first_release_replays_loosely():
    saved = Recording.load(FIXTURE.with_name("recording-v1-small-model.json"))
    result = create_agent(saved.model(strict=False), saved.tools()).invoke(saved.inputs()[0])
    assert (observations(result), result["answer"]) == (["7006652"], "7006652")


def test_an_answer_that_names_its_pause_replays(path, replay):
    model, settings = ScriptedModel([call("add", a=1, b=2), "3"]), {"approve": ["add"]}
    config = {**THREAD, "callbacks": [recorder := Recorder(model, [add])]}
    agent = create_agent(model, [add], checkpointer=InMemorySaver(), **settings)
    (pause,) = agent.invoke("Q", config)["__interrupt__"]
    agent.invoke(Command(resume={pause.id: True}), config)
    recorder.save(path)
    assert observations(replay(**settings)) == ["3"]


@both_ways
def test_a_stream_that_broke_off_is_not_saved_as_a_whole_reply(record, replay, path, run):
    class Breaking(ChatOpenAI):
        def _generate(self, messages, stop=None, run_manager=None, **kwargs):
            run_manager.on_llm_new_token("Pay 1")
            return ChatResult(generations=[ChatGeneration(message=AIMessage("Pay 1"))])

        _agenerate = BaseChatModel._agenerate

    with OpenAIServer([]) as server:
        model = Breaking(model="any", api_key="sk-none", base_url=server.base_url, max_retries=1)
        for attempt in (lambda: record(model, run=run), lambda: replay(run)):
            with pytest.raises(ProviderError, match="broke off"):
                attempt()
    assert "Pay 1" not in path.read_text()
