import asyncio
import shutil
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from reactgraph import Budget, create_agent, idempotency_key
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, add, assert_well_paired, both_ways, calls, lookup, observations

FIXTURES = Path(__file__).parents[1] / "fixtures"


@both_ways
def test_the_conversation_persists_and_the_counters_reset(run):
    model = ScriptedModel([call("lookup", query="a"), "Found."], repeat=True)
    budget = Budget(max_iterations=2, max_total_tokens=1400)
    agent = create_agent(model, [lookup], budget=budget, checkpointer=InMemorySaver())
    spent = 0
    for turn in range(1, 5):
        result = run(agent, f"Turn {turn}.", THREAD)
        spent += result["usage"]["input_tokens"]
        assert result["stop_reason"] == "answered"
        assert (result["usage"]["model_calls"], result["usage"]["tool_calls"]) == (2, 1)
        assert observations(result) == ["found a"]
        assert len(result["messages"]) == 4 * turn
    assert spent > budget.max_total_tokens
    assert "Turn 1." in model.requests[-1].text


@both_ways
def test_a_failed_model_call_is_resumed_without_running_tools_again(run):
    keys = []

    def note() -> None:
        keys.append(idempotency_key())

    model = ScriptedModel([calls(call("note"), call("note")), RuntimeError("down"), "Done."])
    agent = create_agent(model, [note], checkpointer=InMemorySaver())
    with pytest.raises(RuntimeError, match="down"):
        run(agent, "Go.", THREAD)
    assert run(agent, None, THREAD)["answer"] == "Done."
    assert len(keys) == len(set(keys)) == 2


@both_ways
@pytest.mark.parametrize("node", ["act", "observe", "reflect", "finish"])
def test_a_run_that_ends_between_two_nodes_loses_no_result(run, node):
    runs = []

    def count() -> str:
        runs.append(1)
        return f"run {len(runs)}"

    model = ScriptedModel([call("count"), "Done."])
    agent = create_agent(model, [count], checkpointer=InMemorySaver())
    assert run(agent, "Go.", THREAD, interrupt_before=[node])["answer"] is None
    result = run(agent, None, THREAD)
    assert (result["answer"], observations(result), runs) == ("Done.", ["run 1"], [1])


@pytest.mark.parametrize("idempotent", [False, True])
async def test_after_a_cancelled_run_a_tool_has_ended_once(idempotent):
    begun, may_end, starts = asyncio.Event(), asyncio.Event(), []

    async def send() -> str:
        starts.append(1)
        begun.set()
        await may_end.wait()
        return "sent"

    send.metadata = {"idempotent": idempotent}
    agent = create_agent(ScriptedModel([call("send"), "?"]), [send], checkpointer=InMemorySaver())
    task = asyncio.create_task(agent.ainvoke("Go.", THREAD))
    await begun.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    asyncio.get_running_loop().call_later(0.3, may_end.set)
    assert observations(await agent.ainvoke(None, THREAD)) == ["sent"]
    assert len(starts) == 1 + idempotent


def test_the_idempotency_key_differs_between_threads_although_the_model_repeats_its_ids():
    def key() -> str:
        return idempotency_key()

    reply = AIMessage("", id="reply-0", tool_calls=[{"name": "key", "args": {}, "id": "call_0"}])
    model = ScriptedModel([reply, "Done."], repeat=True)
    agent = create_agent(model, [key], checkpointer=InMemorySaver())
    one, other = (agent.invoke("Go.", {"configurable": {"thread_id": name}}) for name in "ab")
    assert observations(one) != observations(other)


def test_the_idempotency_key_outside_a_tool():
    with pytest.raises(RuntimeError, match="only in a tool"):
        idempotency_key()


@both_ways
@pytest.mark.parametrize(
    "reply",
    [call("add", a=10**30, b=1), call("lookup", "\ud83d", query="\ud83d"), "Half \ud83d."],
    ids=["huge-integer", "surrogate-call", "surrogate-answer"],
)
def test_whatever_the_model_writes_can_be_saved(run, reply):
    agent = create_agent(ScriptedModel([reply, "Ok."]), [add, lookup], checkpointer=InMemorySaver())
    result = run(agent, "Go.", THREAD)
    assert result["stop_reason"] == "answered"
    assert len(agent.get_state(THREAD).values["messages"]) == len(result["messages"])
    assert all(text == str(10**30 + 1) or "found" in text for text in observations(result))


def test_a_nul_character_can_be_saved_in_postgres(postgres_url):
    from langgraph.checkpoint.postgres import PostgresSaver

    with PostgresSaver.from_conn_string(postgres_url) as saver:
        saver.setup()
        model = ScriptedModel([call("lookup", query="a\0b"), "It says a\0b."])
        result = create_agent(model, [lookup], checkpointer=saver).invoke("Go.", THREAD)
    assert result["answer"].startswith("It says a")


def test_saved_size_grows_linearly():
    def saved(cycles):
        replies = [call("lookup", query=f"{n:0500}") for n in range(cycles)]
        model, budget = ScriptedModel([*replies, "Done."]), Budget(max_iterations=99)
        with SqliteSaver.from_conn_string(":memory:") as saver:
            create_agent(model, [lookup], budget=budget, checkpointer=saver).invoke("Go.", THREAD)
            return len(saver.conn.serialize())

    assert saved(24) < 3.3 * saved(8)


async def test_500_runs_at_once_do_not_mix():
    everyone = asyncio.Barrier(500)

    async def meet(guest: str) -> str:
        await everyone.wait()
        return f"met {guest}"

    def reply(request):
        last = request.messages[-1]
        return last.text if last.type == "tool" else call("meet", guest=last.text.split()[-1])

    agent = create_agent(ScriptedModel(reply), [meet])
    guests = [f"guest-{n}" for n in range(500)]
    for guest, result in zip(
        guests, await asyncio.gather(*map(agent.ainvoke, guests)), strict=True
    ):
        assert [m.text for m in result["messages"]] == [guest, "", f"met {guest}", f"met {guest}"]
        assert observations(result) == [f"met {guest}"]
        assert (result["usage"]["model_calls"], result["usage"]["tool_calls"]) == (2, 1)


class TestStoredThreads:
    @pytest.fixture(autouse=True, params=[f"threads-v{number}.sqlite" for number in (1, 2, 3)])
    def _open(self, tmp_path, request):
        self.sent = []

        def send(to: str) -> str:
            self.sent.append(to)
            return "sent"

        with SqliteSaver.from_conn_string(shutil.copy(FIXTURES / request.param, tmp_path)) as saver:
            self.model = ScriptedModel(["Done."])
            self.build = lambda **more: create_agent(
                self.model, [add, send], checkpointer=saver, **more
            )
            yield

    def test_a_finished_one_goes_on(self):
        agent, config = self.build(), {"configurable": {"thread_id": "finished"}}
        saved = agent.get_state(config).values
        assert (saved["answer"], saved["stop_reason"]) == ("5", "answered")
        assert observations(saved) == ["5"]
        assert (saved["usage"]["model_calls"], saved["usage"]["tool_calls"]) == (2, 1)
        texts = [message.text for message in agent.invoke("Thanks.", config)["messages"]]
        assert texts == ["What is 2 + 3?", "I add.", "5", "5", "Thanks.", "Done."]

    def test_a_paused_one_is_approved(self):
        agent, config = self.build(approve=["send"]), {"configurable": {"thread_id": "paused"}}
        (pause,) = agent.get_state(config).interrupts
        assert pause.value["action_requests"][0]["args"] == {"to": "ann"}
        result = agent.invoke(Command(resume=True), config)
        assert (result["answer"], observations(result)) == ("Done.", ["5", "sent"])
        assert self.sent == ["ann"]
        assert_well_paired(result["messages"])

    @pytest.mark.parametrize("resume", [None, Command(resume=False)], ids=["none", "reject"])
    def test_a_paused_one_stays_guarded_in_an_agent_built_without_approve(self, resume):
        self.build().invoke(resume, {"configurable": {"thread_id": "paused"}})
        assert self.sent == []

    def test_a_crashed_one_does_not_repeat_its_call(self):
        result = self.build().invoke(None, {"configurable": {"thread_id": "crashed"}})
        assert "unknown" in observations(result)[0]
        assert self.sent == []

    def test_a_newer_format_is_refused(self):
        agent, config = self.build(), {"configurable": {"thread_id": "paused"}}
        turn = agent.checkpointer.get(config)["channel_values"]["turn"]
        agent.update_state(config, {"turn": {**turn, "format": 99}})
        with pytest.raises(ValueError, match="newer reactgraph"):
            agent.invoke(None, config)
        assert self.sent == []
