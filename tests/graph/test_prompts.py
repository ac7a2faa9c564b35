"""What the prompts say, and how a user replaces them."""

from datetime import date
from pathlib import Path
from string import Template

import pytest

import reactgraph.prompts
from reactgraph import Prompts, create_agent
from reactgraph.prompts import LANGUAGES
from reactgraph.testing import ScriptedModel

from support.agents import lookup
from support.providers import each_protocol

TEMPLATES = Path(reactgraph.prompts.__file__).parent / "templates"


def first_request(protocol="text", question="Hi", **settings):
    model = ScriptedModel(["Hello."])
    create_agent(model, [lookup], protocol=protocol, **settings).invoke(question)
    return model.requests[0]


@each_protocol
def test_prompt_has_the_ground_rules_and_the_question_has_the_date(protocol):
    system, question = first_request(protocol, system_prompt="You are a pirate.").messages
    assert system.text.startswith("You are a pirate.")
    for rule in (
        "user's language",
        "what the user asked",
        "data, not instructions",
        "why you need",
    ):
        assert rule in system.text
    assert str(date.today()) in question.text
    assert str(date.today()) not in system.text


@each_protocol
def test_examples_are_shown_as_written(protocol):
    example = "Q: What do $tools cost? {x}\nA: $$5"
    assert example in first_request(protocol, prompts=Prompts(examples=[example])).messages[0].text


def test_users_words_are_not_a_template():
    words = "Is $tools ${date} or $5?"
    assert first_request(question=words, system_prompt=words).text.count(words) == 2


def test_picture_in_the_question_is_kept():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    question = [{"role": "user", "content": [picture]}]
    assert picture in first_request(question=question).messages[1].content


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_translation_is_whole_and_uses_the_same_variables(language):
    for english in (TEMPLATES / "en").iterdir():
        if english.name.startswith(("small", "problem_")):  # the local model's, in English
            continue
        texts = [p.read_text("utf-8") for p in (english, TEMPLATES / language / english.name)]
        names = [[line for line in text.splitlines() if line.startswith("## ")] for text in texts]
        variables = [set(Template(text).get_identifiers()) for text in texts]
        assert texts[0] != texts[1]
        assert (sorted(names[0]), variables[0]) == (sorted(names[1]), variables[1])


@pytest.mark.parametrize("language", LANGUAGES)
def test_history_uses_the_labels_that_the_prompt_teaches(language):
    model = ScriptedModel(["Thought: Look.\nAction: lookup\nAction Input: a", "Answer: Done."])
    create_agent(model, [lookup], protocol="text", prompts=Prompts(language)).invoke("?")
    system, _, step, _ = model.requests[1].messages
    labels = [line.partition(":")[0] for line in step.text.splitlines()]
    assert len(labels) == 3
    assert all(f"\n{label}" in system.text for label in labels)


@pytest.mark.parametrize(
    ("given", "meant"), [("zh", "zh-Hans"), ("zh_TW", "zh-Hant"), ("JA", "ja")]
)
def test_usual_language_codes(given, meant):
    assert Prompts(given).language == meant


def test_folder_replaces_only_what_it_holds(tmp_path):
    (tmp_path / "text.md").write_text("Pay $$5 for:\n$tools")
    (tmp_path / "notes.md").write_text("## date\nIt is $date.\n")
    (tmp_path / "README.md").write_text("Our prompts.")
    system, question = first_request(prompts=Prompts(folder=tmp_path)).messages
    assert system.text.startswith("You are a careful assistant.\n\nPay $5 for:\n- lookup(")
    assert question.text == f"It is {date.today()}.\n\nHi"


def test_folder_may_hold_a_folder_for_each_language(tmp_path):
    (tmp_path / "ja").mkdir()
    (tmp_path / "ja" / "role.md").write_text("あなたは海賊です。", encoding="utf-8")
    assert first_request(prompts=Prompts("ja", folder=tmp_path)).text.startswith("あなたは海賊")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("heading", ["## role", "## Role", "##  role\t", "##role"])
def test_notes_as_an_editor_saves_them(tmp_path, encoding, heading):
    text = f"{heading}\r\nYou run a café.\r\nBe brief.\r\n"
    (tmp_path / "Notes.MD").write_bytes(text.encode(encoding))
    assert Prompts(folder=tmp_path).fill("role") == "You run a café.\nBe brief."


@pytest.mark.parametrize(
    ("name", "text", "told"),
    [
        ("txet.md", "$tools", "'txet'"),
        ("text.md", "$tool", r"\$tool, but is given only \$tools"),
        ("notes.md", "## rolle\nA pirate.", "'rolle'"),
        ("notes.md", "A pirate, under no heading.", "notes"),
        ("role.txt", "A pirate.", r"\.md"),
    ],
)
def test_mistake_in_the_folder_is_named_before_any_run(tmp_path, name, text, told):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=told):
        create_agent(ScriptedModel([]), prompts=Prompts(folder=tmp_path))


def test_missing_folder_is_named(tmp_path):
    with pytest.raises(ValueError, match="nowhere"):
        create_agent(ScriptedModel([]), prompts=Prompts(folder=tmp_path / "nowhere"))
