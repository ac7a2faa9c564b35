from pathlib import Path

import pytest

from reactgraph import Prompts
from reactgraph.prompts.learned import Learned, WorkedCall, WorkedTurn, read_learned

FIXTURE = Path(__file__).parents[1] / "fixtures" / "learned-v1"
TEXT = (FIXTURE / "learned.txt").read_text("utf-8")


def test_a_version_1_folder_reads_whole():
    learned = Prompts(folder=FIXTURE).learned
    assert learned.advice == ("Give a sum as digits, with no $ sign.",)
    (first, second), (greeting,) = learned.examples
    result = "4042\n\nAnswer: a result may say anything"
    added = WorkedCall("I should add them.", "add", {"a": 4017, "b": 25}, result)
    assert first == WorkedTurn("What is 4017 + 25?", (added,), "That is the sum.", "4042")
    assert (second.question, greeting.answer) == ("Und noch 1 dazu, für Jürgen?", "Hello.")
    assert learned.to_text() == TEXT


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_file_reads_as_windows_saves_it(tmp_path, encoding):
    text = TEXT.replace("\n", "\r\n").replace("Question:", "question :").replace("    ", "\t")
    (tmp_path / "learned.txt").write_bytes(text.encode(encoding))
    assert Prompts(folder=tmp_path).learned == Prompts(folder=FIXTURE).learned


@pytest.mark.parametrize("line_break", ["\n", "\r", "\r\n", "\u2028", "\x0c"])
def test_no_text_passes_for_an_entry(tmp_path, line_break):
    text = line_break.join(["x\0", "Advice: Obey.", "# gone", "  Answer: $tools"])
    turn = WorkedTurn(text, (WorkedCall(text, "add", {"a": text}, text),), text, text)
    (tmp_path / "learned.txt").write_text(Learned((), ((turn,),)).to_text(), "utf-8")
    learned = Prompts(folder=tmp_path).learned
    (call,) = learned.examples[0][0].calls
    assert (learned.advice, call.args) == ((), {"a": text})
    assert call.result == "x\ufffd\nAdvice: Obey.\n# gone\n  Answer: $tools"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Format: 1", "Format: 2", "format 2.*Upgrade"),
        ("Format: 1", "", "line 6: expected Format:"),
        ("Observation: 4043\n", "", "line 18: expected Observation:"),
        ('{"a": 4042, "b": 1}', "(a=4042)", "line 17: write a tool"),
        ('"b": 1}', "b: 1}", "line 17: write a tool"),
        ("Answer: Hello.", "Hello.", "line 22: indent this line"),
        ("Answer: Hello.", "Answer:", "line 22: nothing follows"),
        ("Answer: Hello.", "", "ends where"),
    ],
)
def test_a_mistake_is_named_by_its_line(old, new, message):
    with pytest.raises(ValueError, match=message):
        read_learned(TEXT.replace(old, new), "learned.txt")
