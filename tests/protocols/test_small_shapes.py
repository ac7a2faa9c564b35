"""What a tool's shape changes in a small model's steps. A script stands in for the model."""

import json

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver

from reactgraph import create_agent
from reactgraph.tools import Calculator, Chart, Files, SearchDocuments, Sql

from support.local import allows, reads, replies, small_model

QUESTION = 'Who hunts "after dark", in C:\\woods?'
OWLS = "Owls hunt at night, in the woods, and are kept by the warden Ida Brook of the north lodge."
IDA = "Ida Brook has been the warden since the flood, and she lives in the house by the old mill."


@pytest.fixture
def search(tmp_path):
    (tmp_path / "zoo.md").write_text(f"# Owls (birds)\n{OWLS}\n\n# Ida\n{IDA}\n", "utf-8")
    return SearchDocuments(tmp_path, embeddings=None, max_passages=1)


def searches(query):
    return reads("search_documents", query=query)


def reading(name, step):
    """`step` as it is written after the first search."""
    written = {"known": "Owls do.", "read_next": name, **json.loads(step.text)}
    if "search_documents" in written["action"]:
        del written["need"]
    return AIMessage(json.dumps(written))


def run(tools, *script, question=QUESTION):
    model = small_model(*script, replies("Done"), cache_prefix=True)
    return create_agent(model, tools).invoke(question), model.requests


def queries(result):
    return [step["args"]["query"] for step in result["steps"] if step["type"] == "action"]


def test_the_first_search_is_for_the_request_as_it_stands_and_is_not_forced(search):
    result, (first, _) = run([search], searches("(the request)"))
    assert queries(result) == [QUESTION]
    assert allows(first, searches("(the request)")) and allows(first, replies("Hello"))
    assert not allows(first, searches("owls"))


def test_a_follow_up_or_a_long_request_is_searched_in_the_models_words(search):
    _, (long,) = run([search], question="Owls? " * 100)
    model = small_model(replies("Hello"), replies("Bye"))
    agent = create_agent(model, [search], checkpointer=InMemorySaver())
    for question in ("Hello", "And they?"):
        agent.invoke(question, {"configurable": {"thread_id": "1"}})
    assert allows(long, searches("owls")) and allows(model.requests[-1], searches("owls"))


def test_a_tool_that_declares_no_shape_is_never_handed_the_request():
    def web(query: str) -> str:
        """Search the web."""
        return "[a.example] Owls."

    _, (first,) = run([web])
    assert allows(first, reads("web", query="owls"))


def test_the_first_reading_may_stop_at_what_was_read_and_searches_for_a_new_name(search):
    _, (_, second) = run([search, Calculator()], searches("(the request)"))
    for name in ("zoo.md: Owls (birds)", "Owls (birds)", "Owls", "nothing"):
        assert allows(second, reading(name, replies("Owls")))
        assert allows(second, reading(name, reads("calculator", expression="1 + 1")))
    assert allows(second, reading("Ida Brook", searches("Ida Brook")))
    assert not allows(second, reading("Ida Brook", replies("Owls")))


def test_passages_are_read_without_their_queries_and_each_once(search):
    script = searches("(the request)"), reading("Ida", searches("flood mill")), searches("hunt")
    result, (*_, third, fourth) = run([search], *script)
    page = fourth.messages[-1].text
    assert (page.count(OWLS), page.count(IDA), page.count("[zoo.md")) == (1, 1, 2)
    assert "flood mill" not in page
    assert any(step.get("text") == "Nothing yet. Needed: Ida" for step in result["steps"])
    # A search that found nothing new would only be made again.
    assert [allows(each, searches("bats")) for each in (third, fourth)] == [True, False]


def test_a_source_that_json_must_escape_stays_out_of_the_grammar(tmp_path):
    (tmp_path / "zoo.md").write_text(f'# The "night" shift\n{OWLS}\n', "utf-8")
    _, (_, second) = run([SearchDocuments(tmp_path, embeddings=None)], searches("(the request)"))
    assert "\\" not in json.dumps(second.options["response_format"])


def test_the_examples_are_those_of_the_tools_shapes(search, tmp_path):
    def examples(*tools):
        _, (request,) = run(tools)
        fixed = "".join(each.text for each in request.messages[:-1])
        return {name for name in ("search_archive", "GROUP BY", "move_artwork") if name in fixed}

    def stock(part: str) -> int:
        """Count a part."""
        return 3

    (tmp_path / "owls.csv").write_text("kind,count\nbarn,2\n", "utf-8")
    sql = Sql(tmp_path / "owls.csv")
    analyst = sql, Chart(tmp_path, database=sql), Files(tmp_path, database=sql)
    assert examples(Calculator()) == examples(stock) == {"move_artwork"}
    assert examples(search, Calculator()) == {"search_archive"}
    assert examples(*analyst) == {"GROUP BY"}
    assert examples(stock, search, sql) == {"search_archive", "GROUP BY", "move_artwork"}
