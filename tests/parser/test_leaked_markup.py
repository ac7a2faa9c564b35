"""A model's own tokens, which a server with no parser for them leaves in the text."""

import json
from itertools import product

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from reactgraph import create_agent
from reactgraph.graphs.protocols.parser import answer_so_far, read_leaked, read_step
from reactgraph.graphs.protocols.step import Call, Move
from reactgraph.testing import ScriptedModel

from support.agents import THREAD, add, observations
from support.providers import OpenAIServer, answer, each_protocol, stream
from support.reader_tools import TOOLS, spec

QUERY = 'say "null",\n\\d {x}'
ARGS = json.dumps({"query": QUERY})
SEARCH, NOW = Call("search", {"query": QUERY}), Call("now", {})
NEXT = "<|end|><|start|>assistant"
ANALYSIS = f"<|channel|>analysis<|message|>Musing.\nAction: now{NEXT}"


def dsml(mark, section):
    parameter = f'<{mark}parameter name="query" string="true">{QUERY}</{mark}parameter>'
    call = f'<{mark}invoke name="search">\n{parameter}\n</{mark}invoke>'
    return f"<{mark}{section}>\n{call}\n</{mark}{section}>" if section else call


CALLS = {
    "dsml": dsml("｜DSML｜", "tool_calls"),
    "dsml-ascii": dsml("|DSML|", "function_calls"),
    "dsml-spaced": dsml("｜｜DSML｜｜ ", "calls"),
    "dsml-no-section": dsml("｜DSML｜", ""),
    "gemma": f'<|tool_call>call:search{{query:<|"|>{QUERY}<|"|>}}<tool_call|>',
    "function-gemma": f"<start_function_call>call:search{{query:<escape>{QUERY}<escape>}}",
    "lfm": f"<|tool_call_start|>[search(query={QUERY!r})]<|tool_call_end|>Searching.",
    "harmony": f"{ANALYSIS}<|channel|>commentary to=functions.search json<|message|>{ARGS}<|call|>",
    "harmony-to-first": f"{ANALYSIS} to=functions.search<|channel|>commentary<|message|>{ARGS}",
    "harmony-invented-result": (
        f"<|channel|>commentary to=search<|message|>{ARGS}<|call|><|start|>functions.search "
        f"to=assistant<|channel|>commentary<|message|>4{NEXT}<|channel|>final<|message|>4."
    ),
    "harmony-stripped": f"analysisMusing.assistantcommentary to=functions.search json{ARGS}",
    "harmony-stripped-alone": f"commentary to=functions.search json{ARGS}",
}
THINKING = {
    "gemma": "<|channel>thought\nMusing.\n<channel|>{}<turn|>",
    "harmony": f"{ANALYSIS}<|channel|>final<|message|>{{}}<|return|>",
    "harmony-from-its-start": f"<|start|>assistant{ANALYSIS}<|channel|>final<|message|>{{}}",
    "harmony-stripped": "analysisMusing.assistantfinal{}",
    "magistral": "[THINK]Musing.[/THINK]{}",
    "namespaced": "<seed:think>Musing.</seed:think>{}",
}
# The opener was in the chat template, so these read as prose until their thinking ends.
NO_OPENER = ["thought\nMusing.<channel|>{}", f"Musing.{NEXT}<|channel|>final<|message|>{{}}"]


def prefixes(reply, start=0):
    return [reply[:end] for end in range(start, len(reply) + 1)]


@pytest.mark.parametrize("reply", CALLS.values(), ids=CALLS)
def test_a_call_runs_whole_or_not_at_all_and_is_never_the_answer(reply):
    for read in (read_step, read_leaked):
        assert read(reply, TOOLS).calls == (SEARCH,)
        for part in prefixes(reply, reply.index("search")):
            step = read(part, TOOLS)
            if step.calls != (SEARCH,):
                assert step.problem, part
    assert {answer_so_far(part, labelled=False) for part in prefixes(reply)} == {""}


@pytest.mark.parametrize(
    "reply",
    [
        f'{CALLS["dsml-no-section"]}\n<｜DSML｜invoke name="now">\n</｜DSML｜invoke>',
        f"{CALLS['gemma']}<|tool_call>call:now{{}}<tool_call|>",
        f"{CALLS['harmony']}<|start|>assistant<|channel|>commentary to=now<|message|>{{}}",
    ],
)
def test_parallel_calls(reply):
    assert read_leaked(f"Looking.\n{reply}", TOOLS).calls == (SEARCH, NOW)


def test_a_harmony_recipient_may_end_like_a_content_type():
    reply = "<|channel|>commentary to=functions.to_json <|constrain|>json<|message|>{}"
    assert read_leaked(reply, [spec("to_json"), spec("to")]).calls == (Call("to_json", {}),)


def test_a_call_in_an_unknown_form_is_asked_for_again():
    assert read_leaked("<|tool_call>run the search for moss<tool_call|>", TOOLS).problem


@pytest.mark.parametrize("form", [*THINKING.values(), *NO_OPENER])
def test_thinking_is_a_thought(form):
    for read in (read_step, read_leaked):
        step = read(form.format("It rains."), TOOLS)
        assert (step.thought[:7], step.answer) == ("Musing.", "It rains.")
        assert read(form.format("Final Answer: 4"), TOOLS).answer == "4"
        assert read(form.format("Action: now()"), TOOLS).calls == (NOW,)
    for part in prefixes(form.format("It rains.")) if form not in NO_OPENER else ():
        assert "It rains.".startswith(answer_so_far(part, labelled=False)), part


@pytest.mark.parametrize("name", ["gemma", "harmony", "magistral"])
def test_thinking_that_never_ends_is_no_answer(name):
    assert read_leaked(THINKING[name].partition("ing.")[0], TOOLS).problem


@pytest.mark.parametrize(
    "prose",
    [
        "Gemma opens a call with <|tool_call> and ends a turn with <turn|>",
        "The answer follows <|channel|>final<|message|> in harmony.",
        "Thinking lies between <|channel> and <channel|>, before the answer.",
        "Stripped of its tokens, the header reads assistantfinal.",
        f"A reply reads:\n```\n{CALLS['harmony-invented-result']}\n```\nThe server parses it.",
        f"A reply reads:\n```xml\n{CALLS['dsml']}\n```\nThe server parses it.",
        '{"a": {"b": 1}, "c": "x</think>y<|channel|>final<|message|>z"}',
        "analysis shows that the final figure holds.",
    ],
)
def test_prose_about_markup_stays_whole(prose):
    assert read_step(prose, TOOLS) == read_leaked(prose, TOOLS) == Move(answer=prose)


class Task(BaseModel):
    name: str
    arguments: dict[str, int]


class Remark(BaseModel):
    text: str = ""


def test_json_is_the_structured_answer_only_if_it_has_that_answers_fields():
    blob = json.dumps({"name": "add", "arguments": {"a": 1, "b": 2}})
    for reply in (blob, f"```json\n{blob}\n```"):
        result = create_agent(ScriptedModel([reply]), [add], response_format=Task).invoke("?")
        assert (observations(result), result["structured_response"].name) == ([], "add")
    for shape, reply in [(Remark, blob), (Task, f"<tool_call>{blob}</tool_call>")]:
        assert read_step(reply, TOOLS, shape.model_json_schema()).problem.kind == "unknown_tool"


def test_a_native_call_nested_too_deeply_is_an_observation():
    deep = {}
    for _ in range(300):
        deep = {"a": deep}
    reply = AIMessage("", tool_calls=[{"name": "add", "args": deep, "id": "1"}])
    model = ScriptedModel([reply, "Done."])
    agent = create_agent(model, [add], checkpointer=InMemorySaver())
    assert agent.invoke("?", THREAD)["answer"] == "Done."
    assert "nested deeper than 64 levels" in model.requests[-1].messages[-1].text


TAGS_IN_ANSWERS = [
    "Use this form. <thinking>your plan</thinking> Then give the result.",
    "Use this form:\n<think>\nyour plan\n</think>\nThen give the result.",
    "Open the block like this:\n\n<reasoning>\n\nAnd never close it.",
    "Begin with `<think>plan</think>`, then the result.",
    'Write this:\n<thinking depth="2">plan\n</thinking>\nThen the result.',
    "请这样写：[THINK]计划[/THINK]然后给出结果。",
]


@pytest.mark.parametrize("text", TAGS_IN_ANSWERS)
def test_a_thinking_tag_after_the_first_word_is_part_of_the_answer(text):
    for read, reply in product((read_step, read_leaked), (text, f"Final Answer: {text}")):
        assert read(reply, TOOLS) == Move(answer=text)
        assert read(f"<think>Hm.</think>{reply}", TOOLS) == Move("Hm.", answer=text)
    assert all(text.startswith(answer_so_far(part, labelled=False)) for part in prefixes(text))


@each_protocol
def test_an_answer_with_thinking_tags_is_streamed_and_returned_whole(protocol):
    text = "\n\n".join(TAGS_IN_ANSWERS[:2])
    with OpenAIServer([answer(text)]) as server:
        result = stream(create_agent(server.client(), [add], protocol=protocol), "How?")
    drafts = [event["text"] for event in result["events"] if event["type"] == "answer_delta"]
    assert result["answer"] == "".join(drafts) == text


def test_an_action_in_a_later_thinking_block_does_not_run():
    reply = "Let me see.\n<think>\nAction: search[tides]\n</think>\nAction: now()"
    assert read_step(reply, TOOLS).calls == read_leaked(reply, TOOLS).calls == (NOW,)
