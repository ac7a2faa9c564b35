import json

import pytest

from benchmarks import harness, learning
from benchmarks.domains import DOMAINS, is_correct
from benchmarks.learning_rows import rows_to_learn
from reactgraph.testing import ScriptedModel


@pytest.mark.parametrize("domain", DOMAINS)
def test_the_rows_to_learn_from_share_no_answer_with_the_test(domain):
    rows = rows_to_learn(domain)
    assert len({row.question for row in rows}) == 30
    assert not {row.answer for row in rows} & {each.answer for each in DOMAINS[domain][1]}
    assert all(is_correct(f"It is {row.answer}.", row) for row in rows)
    assert not any(is_correct(row.question, row) for row in rows)


@pytest.mark.parametrize("contestant", learning.CONTESTANTS)
def test_a_contestant_is_measured_before_and_after_and_resumes(contestant, monkeypatch, tmp_path):
    """The script knows the answer to one test question only once an example is shown."""
    pytest.importorskip(contestant)
    rows = rows_to_learn("harbour")[:6]

    def reply(request):
        asked = [row for row in rows if row.question in request.messages[-1].text]
        is_taught = any(row.question in m.text for row in rows for m in request.messages[:-1])
        is_easy = asked and asked[0] in rows[::2]
        answer = "No" if not (is_taught or is_easy) else asked[0].answer if asked else "Paris"
        if contestant == "reactgraph":
            return answer
        calls = {"tool_calls": [{"name": "submit", "args": {"answer": answer}}]}
        return json.dumps({"next_thought": "So.", "tool_calls": calls})

    model = ScriptedModel(reply)
    monkeypatch.setattr(harness, "load_model", lambda spec: model)
    arguments = f"--domains harbour --learn-from 6 --limit 2 --contestants {contestant} --results"
    asked = []
    for _ in range(2):
        (report,) = learning.main([*arguments.split(), str(tmp_path)]).values()
        asked.append(len(model.requests))
    assert [each["scores"]["correct"]["mean"] for each in report.summary.values()] == [0, 0.5]
    assert asked[0] == asked[1]
