from itertools import product

import pytest

from reactgraph.graphs.protocols.parser import answer_so_far, read_leaked, read_step

from support.reader_tools import REPLIES, TOOLS

ANSWERED = [row["reply"] for row in REPLIES if "answer" in row["expect"]] + [
    "**Final Answer: 42**",
    "### Thought\nHm.\n### Final Answer\n42",
    "### Thought:\nHm.\n### Final Answer:\n42",
    "<think>Final Answer: 41</think>Final Answer: 42",
    "```\nThought: So.\nFinal Answer: Run:\n```sh\nmake\n```\n```",
    "Thought: Hm.\r\nAction: None\r\nFinal Answer: One.\r\nTwo.",
    "Suy luận 1: Xong.\nCâu trả lời cuối cùng: Có.",
]


def shown(reply, labelled):
    return [answer_so_far(reply[:end], labelled=labelled) for end in range(len(reply) + 1)]


def test_only_the_start_of_the_answer_is_ever_shown():
    for reply, labelled in product(ANSWERED, [True, False]):
        answer = (read_step if labelled else read_leaked)(reply, TOOLS).answer
        assert [part for part in shown(reply, labelled) if not answer.startswith(part)] == [], reply


def test_nothing_of_a_call_is_shown():
    for row in (row for row in REPLIES if "calls" in row["expect"]):
        assert set(shown(row["reply"], labelled=True)) == {""}, row["id"]
        if row["id"] != "think-no-opening-then-action":  # Prose, until its closing tag comes.
            thought = read_leaked(row["reply"], TOOLS).thought
            assert all(map(thought.startswith, shown(row["reply"], False))), row["id"]


@pytest.mark.parametrize(
    ("partial", "labelled", "expected"),
    [
        ("Thought: Hm.\nFinal Answer: It is co", True, "It is co"),
        ("<answer>It is cold</ans", True, "It is cold"),
        ("It is co", True, ""),
        ("It is co", False, "It is co"),
        ("今天很冷", False, "今天很冷"),
        ("<think>Hm.</think>It is co", False, "It is co"),
        ("Let me check. <tool_", False, "Let me check."),
        ("Minutes\nAction: buy felt\nOwner: Ada", False, "Minutes\nAction: buy felt\nOwner: Ada"),
        ("Run:\n```python\nprint(1)\nx = 2", False, "Run:\n```python\nprint(1)\nx = 2"),
    ],
)
def test_known_text_is_not_held_back(partial, labelled, expected):
    assert answer_so_far(partial, labelled=labelled) == expected
