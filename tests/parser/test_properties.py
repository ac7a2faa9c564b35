import os

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from reactgraph.graphs.protocols.parser import (
    LABELS,
    answer_so_far,
    bind_call,
    read_leaked,
    read_step,
    render_step,
)
from reactgraph.graphs.protocols.step import Call, Move, Problem

from support.reader_tools import REPLIES, TOOLS, outcome, spec

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("READER_EXAMPLES", "100")),
    suppress_health_check=list(HealthCheck),
)

FRAGMENTS = [
    *(f"{word}: " for labels in LABELS.values() for word in vars(labels).values()),
    *(
        "\n",
        "\n",
        "\n",
        "\r\n",
        " ",
        ". ",
        "。",
        "\\",
        "**",
        "### ",
        "```",
        "\n```\n",
        "\n```json\n",
    ),
    *"\"'`{}[](),:=<>",
    *("<think>", "</think>", "<thought>", "</thought>", "<answer>", "</answer>", "<tool_call>"),
    *("[TOOL_CALLS]", "<function=search>", "<parameter=query>", "</parameter>", "</function>"),
    *("search", "now()", "Finish[", "None", "Answer:", '{"name": "now"', '"arguments": ', "1"),
    *("\nAction: ", "\nAction Input: ", "\nFinal Answer: ", "get_weather", "city="),
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=14).map("".join)
values = st.recursive(
    texts | st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=4,
)
ANY = spec("store.put", value={})
calls = st.one_of(
    st.just(Call("now", {})),
    texts.map(lambda query: Call("search", {"query": query})),
    values.map(lambda value: Call("store.put", {"value": value})),
)
thoughts = texts.map(str.strip)
steps = st.one_of(
    st.builds(Move, thoughts, st.lists(calls, min_size=1, max_size=3).map(tuple)),
    st.builds(Move, thoughts, answer=thoughts.filter(bool)),
)


@seeded
@given(steps, st.sampled_from(sorted(LABELS)))
@example(Move("a\nAction: now\n\\Action: now\n```\n<think>", answer="b\n</think>\nc"), "en")
@example(Move(answer="a\r\nb"), "en")
def test_what_is_rendered_reads_back(step, language):
    assert read_step(render_step(step, language), [*TOOLS, ANY]) == step


@seeded
@given(texts, st.sampled_from(REPLIES), st.integers(0, 200))
def test_no_input_raises(noise, row, cut):
    reply = row["reply"]
    for text in (noise, reply[:cut] + noise, reply[:cut] + noise + reply[cut:]):
        assert outcome(read_step(text, TOOLS))
        assert outcome(read_leaked(text, TOOLS))
        assert isinstance(answer_so_far(text, labelled=cut % 2 == 0), str)


@seeded
@given(st.sampled_from([*TOOLS, ANY]), values)
def test_no_arguments_raise(tool, args):
    assert isinstance(bind_call(tool.name, args, [tool]), Call | Problem)


@seeded
@given(texts)
def test_plain_prose_reads_as_it_does_behind_an_empty_thought(text):
    if "think" not in text and "\r" not in text and "\ufeff" not in text:
        assert read_leaked(text, TOOLS) == read_leaked(f"<think></think>{text}", TOOLS)


@seeded
@given(st.sampled_from(TOOLS), st.lists(st.none() | st.integers() | texts, max_size=3))
def test_a_call_binds_the_same_under_another_spelling_of_its_name(tool, given_values):
    args = dict(zip(tool.parameters["properties"], given_values, strict=False))
    assert bind_call(tool.name, args, TOOLS) == bind_call(f"functions.{tool.name}", args, TOOLS)


@pytest.mark.parametrize("read", [read_step, read_leaked])
def test_a_cut_inside_delimited_arguments_never_runs_another_call(read):
    for row in REPLIES:
        if "calls" in row["expect"] and "bare-string" not in row["id"]:
            reply = row["reply"]
            for end in range(reply.find("</think>") + 1, len(reply)):
                step = read(reply[:end], TOOLS)
                assert not step.calls or outcome(step) == row["expect"], reply[:end]


@pytest.mark.parametrize("start", ["Action: search\nAction Input: ", "Action: search(query="])
@pytest.mark.parametrize("closed", [True, False])
def test_deep_nesting_is_refused(start, closed):
    assert read_step(start + "[" * 10_000 + "]" * 10_000 * closed + ")", TOOLS).problem


def test_a_megabyte_is_read_whole():
    body = "word " * 200_000 + "end"
    for step in (Move(body, answer=body), Move(calls=(Call("search", {"query": body}),))):
        assert read_step(render_step(step), TOOLS) == step


def test_rendering_is_the_classic_form():
    step = Move("Hm.", (Call("search", {"query": "苔"}),))
    assert render_step(step) == 'Thought: Hm.\nAction: search\nAction Input: {"query": "苔"}'
    with pytest.raises(ValueError, match="zh-Hans"):
        render_step(step, "fr")
