import pytest

from reactgraph import Budget, create_agent
from reactgraph.evals import ResumeError, evaluate
from reactgraph.testing import ScriptedModel, call
from reactgraph.tools import SearchDocuments

from support.agents import add, lookup

ROWS = [{"question": "What is the fee?", "answer": "19"}]


class OtherModel(ScriptedModel):
    temperature: float = 0.7


def build(model=None, tools=(add,), **settings):
    return create_agent(model or ScriptedModel(["19"]), list(tools), **settings)


@pytest.fixture
def resume(tmp_path):
    return lambda agent: evaluate(agent, ROWS, results=tmp_path / "results.jsonl")


def test_an_agent_that_is_built_again_resumes(resume):
    resume(build())
    assert resume(build(model := ScriptedModel([]))).results[0].answer == "19"
    assert not model.requests


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"system_prompt": "Be careful."}, "system_prompt"),
        ({"model": OtherModel(["19"])}, "model"),
        ({"tools": [lookup]}, "tools"),
        ({"budget": Budget(max_iterations=2)}, "budget"),
    ],
)
def test_a_changed_agent_does_not_get_the_old_scores(resume, change, part):
    resume(build())
    with pytest.raises(ResumeError, match=f"Changed: .*{part}"):
        resume(build(**change))


def test_a_corrected_document_counts_even_behind_a_function(resume, tmp_path):
    def asking(fee):
        (tmp_path / "fees.md").write_text(f"The fee is {fee}.")
        agent = build(tools=[SearchDocuments(tmp_path / "fees.md", embeddings=None)])
        return lambda question: agent.invoke(question)

    resume(asking(5))
    resume(asking(5))
    with pytest.raises(ResumeError):
        resume(asking(19))


def test_an_agent_that_only_failed_may_be_mended(resume):
    resume(build(ScriptedModel([RuntimeError("down")])))
    assert resume(build(system_prompt="Mended.")).results[0].answer == "19"


def test_a_tool_that_the_rows_name_and_no_agent_has_is_pointed_out(caplog):
    agent = build(ScriptedModel([call("add", a=1, b=2), "19"]))
    evaluate(agent, [{**ROWS[0], "must_call": "add", "must_not_call": "refnud, *"}])
    (message,) = caplog.messages
    assert message.startswith("The rows name 'refnud', which is not among the tools")
