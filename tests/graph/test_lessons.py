import json
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import AsyncSqliteStore, SqliteStore
from langgraph.types import Command, interrupt

from reactgraph import Lessons, Reflexion, create_agent
from reactgraph.testing import ScriptedModel

from support.agents import THREAD, both_ways, invoke, steps

QUESTION = "What is the total price of the orders in March?"
SIMILAR = "What is the total price of the orders in April?"
LESSON = "Prices are in cents, so divide by 100."
LEARNING = ["wrong", "A useless critique.", "wrong", LESSON, "right"]
FIXTURE = Path(__file__).parents[1] / "fixtures" / "lessons-v1.json"


@pytest.fixture(params=["memory", "sqlite"])
def store(request):
    if request.param == "memory":
        yield InMemoryStore()
    else:
        with SqliteStore.from_conn_string(":memory:") as opened:
            opened.setup()
            yield opened


def build(store, replies, evaluator=lambda attempt: attempt.answer == "right", **settings):
    model = ScriptedModel(replies)
    return model, create_agent(model, reflexion=Reflexion(evaluator), store=store, **settings)


def user(name):
    return {"configurable": {"user_id": name}}


def learn(store, name="ann", question=QUESTION, run=invoke):
    run(build(store, LEARNING)[1], question, user(name))


def recalled(store, name="ann", question=SIMILAR, run=invoke):
    model, agent = build(store, ["right"])
    texts = [step["text"] for step in steps(run(agent, question, user(name)), "lesson")]
    assert (LESSON in model.requests[0].text) == (LESSON in texts)
    return texts


def test_the_critique_that_worked_is_recalled_for_similar_questions_only(store):
    learn(store)
    assert recalled(store) == [LESSON]
    assert recalled(store, question="Who wrote Emma?") == []


@both_ways
def test_questions_without_spaces_are_compared_too(run):
    store = InMemoryStore()
    learn(store, question="三月份订单的总价是多少？", run=run)
    assert recalled(store, question="四月份订单的总价是多少？", run=run) == [LESSON]


async def test_lessons_outlive_the_connection(tmp_path):
    path = str(tmp_path / "lessons.db")
    async with AsyncSqliteStore.from_conn_string(path) as store:
        await store.setup()
        await build(store, LEARNING)[1].ainvoke(QUESTION, user("ann"))
    with SqliteStore.from_conn_string(path) as store:
        assert recalled(store) == [LESSON]


@pytest.mark.parametrize("replies", [["right"], ["wrong", "critique"] * 3])
def test_nothing_is_kept_unless_a_critique_led_to_success(store, replies):
    build(store, replies)[1].invoke(QUESTION)
    assert Lessons(store).list() == []


@pytest.mark.parametrize(
    ("owner", "other"),
    [("anna", "ann"), ("Ann", "ann"), ("a.b@example.org", "a"), ("axb", "a_b"), ("ann", None)],
)
def test_each_user_has_their_own(store, owner, other):
    learn(store, owner)
    assert recalled(store, other) == []
    assert Lessons(store, other or "default").list() == []
    assert recalled(store, owner) == [LESSON]


def test_lessons_are_listed_once_and_deleted_by_their_owner(store):
    learn(store)
    learn(store)
    [lesson] = Lessons(store, "ann").list()
    assert (lesson.question, lesson.text) == (QUESTION, LESSON)
    with pytest.raises(KeyError, match="no lesson"):
        Lessons(store, "bob").delete(lesson.id)
    Lessons(store, "ann").delete(lesson.id)
    assert recalled(store) == []


@both_ways
def test_the_user_in_the_context_keeps_the_lesson_after_a_pause(run):
    store = InMemoryStore()
    replies = ["wrong", LESSON, "right"]
    _, agent = build(
        store, replies, lambda a: interrupt("Right?") == "y", checkpointer=InMemorySaver()
    )
    run(agent, QUESTION, THREAD, context={"user_id": "ann"})
    run(agent, Command(resume="n"), THREAD)
    run(agent, Command(resume="y"), THREAD)
    assert [lesson.text for lesson in Lessons(store, "ann").list()] == [LESSON]
    assert Lessons(store).list() == []


def test_a_lesson_stays_in_view_for_a_retry(store):
    learn(store)
    model, agent = build(store, ["wrong", "critique", "right"])
    agent.invoke(SIMILAR, user("ann"))
    assert LESSON in model.requests[-1].text


def test_lessons_saved_in_format_1_are_read(store):
    for item in json.loads(FIXTURE.read_text()):
        store.put(tuple(item["namespace"]), item["key"], item["value"])
    assert recalled(store, "ann@example.org") == [LESSON]
    assert [lesson.question for lesson in Lessons(store, "ann@example.org").list()] == [QUESTION]


def test_a_lesson_in_a_newer_format_is_left_alone(store):
    learn(store)
    store.put(("reactgraph", "lessons", "ann"), "newer", {"format": 99, "advice": []})
    assert recalled(store) == [LESSON]


def test_an_unnamed_callers_lesson_stays_in_its_thread(store):
    def ask(replies, thread, **more):
        config = {"configurable": {"thread_id": thread, **more}}
        return steps(build(store, replies)[1].invoke(QUESTION, config), "lesson")

    ask(LEARNING, "mine")
    assert ask(["right"], "mine") and not ask(["right"], "other")
    assert not ask(["right"], "other", user_id="default")
    assert [lesson.text for lesson in Lessons(store).list()] == [LESSON]


def test_lessons_of_format_2_are_read_and_go_with_their_thread(store):
    for item in json.loads(FIXTURE.with_name("lessons-v2.json").read_text()):
        store.put(tuple(item["namespace"]), item["key"], item["value"])
    Lessons.delete_threads(store, ["another"])
    assert recalled(store) == [LESSON]
    Lessons.delete_threads(store, ["march"])
    assert Lessons(store, "ann").list() == []


def test_a_lesson_is_recalled_however_many_there_are():
    store = InMemoryStore()
    for number in range(1200):
        other = {"format": 1, "question": "Who wrote Emma?", "text": "Look it up."}
        store.put(("reactgraph", "lessons", "ann"), str(number), other)
    learn(store)
    assert recalled(store) == [LESSON]
