import json
import re
from pathlib import Path

import pytest

import reactgraph.prompts
from reactgraph import Budget, Prompts, Reflexion, create_agent
from reactgraph.graphs.protocols.parser import LABELS
from reactgraph.prompts import LANGUAGES, _read_folder
from reactgraph.testing import ScriptedModel, call

from support.agents import add, observations

FOLDER = Path(reactgraph.prompts.__file__).parent / "templates"
# The prompts that are tuned for the local model exist in English only.
LOCAL = ("small", "problem_invented", "problem_repeated", "problem_unasked")
ENGLISH = {k: v for k, v in _read_folder(FOLDER / "en").items() if not k.startswith(LOCAL)}

pytestmark = pytest.mark.parametrize("language", [each for each in LANGUAGES if each != "en"])


def fixed_parts(template):
    return set(re.findall(r'"\w+"(?=:)|PASS|FAIL', template.template, re.ASCII))


def test_every_template_is_translated_with_the_same_placeholders(language):
    own = _read_folder(FOLDER / language)
    assert {name for name in own if not name.startswith(LOCAL)} == set(ENGLISH)
    for name, english in ENGLISH.items():
        assert set(own[name].get_identifiers()) == set(english.get_identifiers()), name
        assert fixed_parts(own[name]) == fixed_parts(english), name
        assert own[name].template != english.template, name


def test_templates_teach_the_labels_that_are_read(language):
    own = _read_folder(FOLDER / language)
    for role, label in vars(LABELS["en"]).items():
        for name in (name for name in ENGLISH if f"{label}:" in ENGLISH[name].template):
            assert f"{getattr(LABELS[language], role)}:" in own[name].template, name


@pytest.mark.parametrize("protocol", ["native", "text", "json"])
def test_an_agent_acts_and_retries(language, protocol):
    labels, args = LABELS[language], {"a": 2, "b": 3}
    action, answer = {
        "native": (call("add", **args), "5"),
        "text": (
            f"{labels.thought}: …\n{labels.action}: add\n{labels.action_input}: {json.dumps(args)}",
            f"{labels.final_answer}: 5",
        ),
        "json": (
            json.dumps({"thought": "…", "action": {"tool": "add", "args": args}}),
            json.dumps({"thought": "…", "action": {"answer": "5"}}),
        ),
    }[protocol]
    model, prompts = ScriptedModel([answer, "…", action, answer]), Prompts(language)
    reflexion = Reflexion(lambda attempt: bool(attempt.evidence))
    agent = create_agent(model, [add], protocol=protocol, prompts=prompts, reflexion=reflexion)
    result = agent.invoke("2 + 3?")
    assert (result["answer"], result["stop_reason"]) == ("5", "answered")
    assert observations(result) == ["5"]
    assert prompts.fill("role") in model.requests[0].text
    assert prompts.fill("no_feedback") in model.requests[-1].text
    assert not any(re.search(r"\$[a-z]", request.text) for request in model.requests)


def test_a_stop_is_explained_in_the_language(language):
    prompts = Prompts(language)
    agent = create_agent(ScriptedModel([]), prompts=prompts, budget=Budget(max_total_tokens=1))
    assert prompts.fill("reason_token_budget") in agent.invoke("2 + 3?")["answer"]
