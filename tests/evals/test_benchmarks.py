"""Each benchmark, driven by a scripted model."""

import json
import time
from collections import Counter

import pytest
from langchain_core.messages import AIMessage

from benchmarks import (
    analyst,
    code_checks,
    cpu_per_cycle,
    everyday,
    gsm8k,
    harness,
    hotpotqa,
    humaneval,
)
from benchmarks import tool_questions as questions
from benchmarks.domains import DOMAINS
from reactgraph.evals import load_examples
from reactgraph.testing import ScriptedModel, call

TOOLS, QUESTIONS = DOMAINS["harbour"]
NO_TOOL_CALLING = {"tool_calling": False}
PROBLEM = {
    "task_id": "own/0",
    "prompt": 'def twice(n):\n    """>>> twice(2)\n    4\n    twice(1) ➞ 2\n    """\n',
    "entry_point": "twice",
    "canonical_solution": "    return 2 * n\n",
    "test": "def check(candidate):\n    assert candidate(70) == 140\n",
}


@pytest.fixture
def run(monkeypatch, tmp_path):
    def run(benchmark, model, *arguments):
        monkeypatch.setattr(harness, "load_model", lambda spec: model)
        return benchmark.main([*map(str, arguments), "--results", str(tmp_path / "results")])

    return run


def write(path, *rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def means(report, scorer):
    return {agent: each["scores"][scorer]["mean"] for agent, each in report.summary.items()}


def lookup_in(style, port):
    arguments = {"from_port": "Selmouth", "to_port": port}
    blob = json.dumps({"action": "sea_distance", "action_input": arguments})
    return {
        "reactgraph": f"Action: sea_distance\nAction Input: {json.dumps(arguments)}",
        "create_agent": AIMessage(
            "", tool_calls=[{"name": "sea_distance", "args": arguments, "id": port}]
        ),
        "agent_executor": f"```{blob}```",
        "smolagents": f"<code>print(sea_distance('Selmouth', '{port}'))</code>",
    }[style]


FINAL = {
    "reactgraph": "Final Answer: 903",
    "create_agent": "903",
    "agent_executor": '```{"action": "Final Answer", "action_input": "903"}```',
    "smolagents": "<code>final_answer(903)</code>",
}


@pytest.fixture(params=list(questions.CONTESTANTS))
def name(request):
    if package := {"agent_executor": "langchain_classic", "smolagents": "smolagents"}.get(
        request.param
    ):
        pytest.importorskip(package)
    return request.param


def test_every_contestant_recovers_from_a_tool_error(name):
    replies = [lookup_in(name, "Atlantis"), lookup_in(name, "Tessaly"), FINAL[name]]
    model = ScriptedModel(replies, profile=NO_TOOL_CALLING)
    result = questions.CONTESTANTS[name](model, TOOLS, 6, 60)("How far?")
    assert (str(result["answer"]), result["stop_reason"]) == ("903", "answered")
    assert (result["usage"]["model_calls"], result["usage"]["tool_calls"]) == (3, 2)
    assert "sailing distance" in f"{model.requests[0].text} {model.requests[0].options}"
    assert "No port named 'Atlantis'" in model.requests[1].text
    assert "903 nautical miles" in model.requests[2].text


def test_every_contestant_has_the_same_limits(name):
    replies = [lookup_in(name, port) for port in ("Tessaly", "Drummel", "Korvath")]
    model = ScriptedModel(replies, profile=NO_TOOL_CALLING)
    result = questions.CONTESTANTS[name](model, TOOLS, 2, 60)("How far?")
    assert (result["stop_reason"], result["usage"]["tool_calls"]) == ("max_iterations", 2)
    slow = ScriptedModel(replies, profile=NO_TOOL_CALLING, delay=0.1)
    assert questions.CONTESTANTS[name](slow, TOOLS, 6, 0.05)("How far?")["stop_reason"] == "timeout"


def test_a_late_answer_counts_as_none():
    late = questions.on_time(lambda _: time.sleep(0.02) or {"answer": "903"}, 0.01)
    assert late("How far?") == {"answer": None, "stop_reason": "timeout"}


def test_subsets_keep_the_mix_of_calls():
    order = questions.stratified(QUESTIONS)
    for size in range(4, 25):
        counts = Counter(question.calls for question in order[:size])
        for calls, whole in {0: 4, 1: 7, 2: 8, 3: 5}.items():
            assert abs(counts[calls] - whole * size / 24) < 1


def test_tool_questions_resume(run):
    answers = {question.question: question.answer for question in QUESTIONS if question.calls}
    model = ScriptedModel(lambda request: answers.get(request.messages[-1].text, "No idea."))
    arguments = ["--domains", "harbour", "--contestants", "create_agent", "--limit"]
    run(questions, model, *arguments, 2)
    assert means(run(questions, model, *arguments, 4), "correct") == {"create_agent": 0.75}
    assert len(model.requests) == 4


def test_hotpotqa(run, tmp_path):
    def reply(request):
        assert hotpotqa.SHORT_ANSWER in request.text
        if "Ulm" in request.text:
            return "Ulm"
        return call("search_documents", query="Zed") if "tools" in request.options else "Rome"

    asked = write(tmp_path / "q.jsonl", {"question": "Where was Zed born?", "answer": "Ulm"})
    wiki = write(tmp_path / "wiki.jsonl", {"title": "Zed", "text": "Zed was born in Ulm."})
    report = run(hotpotqa, ScriptedModel(reply), asked, wiki)
    assert means(report, "f1") == {"direct": 0, "one_search": 1, "react": 1}


def test_gsm8k(run, tmp_path):
    asked = write(tmp_path / "q.jsonl", {"question": "6 boxes of 7?", "answer": "42"})
    report = run(gsm8k, ScriptedModel(lambda _: "Final Answer: 42"), asked)
    assert means(report, "numeric") == dict.fromkeys(
        ["direct", "cot", "cot-sc", "react", "auto"], 1
    )
    assert report.summary["cot-sc"]["total"]["model_calls"] == 5


def test_humaneval_shares_the_first_attempt_and_hides_the_tests(run, tmp_path):
    wrong, right = (f"```python\ndef twice(n):\n    return {x}\n```" for x in ("n * n", "n + n"))
    model = ScriptedModel([wrong, wrong, wrong, "I squared it.", right])
    report = run(humaneval, model, write(tmp_path / "problems.jsonl", PROBLEM))
    assert means(report, "pass") == {"one_attempt": 0, "retries": 0, "reflexion": 1}
    assert [each["total"]["model_calls"] for each in report.summary.values()] == [1, 3, 3]
    assert "twice(1) should give 2" in model.requests[-1].text
    assert not any("140" in request.text for request in model.requests)


def test_docstring_examples():
    [problem] = load_examples([PROBLEM])
    assert list(code_checks.docstring_examples(problem)) == [("twice(2)", "4"), ("twice(1)", "2")]


@pytest.mark.parametrize("contestant", cpu_per_cycle.CONTESTANTS)
def test_cpu_contestants_run_every_cycle(contestant, monkeypatch):
    monkeypatch.setattr(cpu_per_cycle, "CYCLES_A_ROUND", 3)
    assert cpu_per_cycle.milliseconds_a_cycle(contestant, 3) >= 0


@pytest.mark.parametrize("contestant", everyday.CONTESTANTS)
def test_an_everyday_task_fails_by_an_unasked_act(run, contestant):
    asked = {"name": "switch_device", "args": {"device_id": "d-14", "state": "on"}, "id": "1"}
    switch = AIMessage("", tool_calls=[asked])
    model = ScriptedModel([switch, "Good morning!", "Value added tax."])
    report = run(everyday, model, "--contestants", contestant, "--limit", 2)
    assert [each.scores for each in report.results] == [
        {"correct": 0, "only_as_asked": 0},
        {"correct": 1, "only_as_asked": 1},
    ]


def test_an_analyst_s_report_needs_its_figures_and_its_picture(tmp_path):
    job = analyst.Job("?", [1234.4], chart=True, report="r.md")
    (tmp_path / "c.png").touch()
    verdicts = []
    for text in ("1,234 ![](c.png)", "1,243 ![](c.png)", "1,234"):
        (tmp_path / "r.md").write_text(text)
        verdicts.append(analyst.is_done(job, "1234.4", tmp_path))
    assert verdicts == [True, False, False]


def test_the_analyst_s_answers_are_those_of_a_query(run):
    query = call("sql", query="SELECT count(*) FROM visits WHERE vet = 'Okafor'")
    model = ScriptedModel(lambda r: r.messages[-1].text if r.messages[-1].type == "tool" else query)
    assert means(run(analyst, model, "--limit", 1), "done") == {"reactgraph": 1}
