import re

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from reactgraph import Reflexion, create_agent
from reactgraph.files.citing import cited, each_passage_once, paragraphs
from reactgraph.testing import ScriptedModel, call
from reactgraph.tools import SearchDocuments

from support.agents import observations
from support.documents import folder

CLAUSES = [f"Clause {number} binds both\xad parties." for number in range(1, 41)]


def assert_placed(found, lines):
    """The lines that a passage names hold all of its clauses, and begin and end with one."""
    assert len(found) > 3
    for passage in found:
        first, last = re.match(r"\[[^\]]*lines? (\d+)(?:-(\d+))?\]", passage).groups()
        named = lines[int(first) - 1 : int(last or first)]
        assert re.findall(r"Clause \d+", " ".join(named)) == re.findall(r"Clause \d+", passage)
        assert "Clause" in named[0] and "Clause" in named[-1]


def test_a_long_text_is_cited_by_its_lines(tmp_path, passages):
    text = "\n\n" + "\n\n".join("\n".join(CLAUSES[at : at + 3]) for at in range(0, 40, 3))
    found = passages(folder(tmp_path, {"contract.txt": text}), passage_chars=200)
    assert found[0].startswith("[contract.txt: lines 3-9] Clause 1 ")
    assert_placed(found, text.split("\n"))


def test_a_long_section_is_cited_by_its_heading_and_lines(tmp_path, passages):
    lines = ["---", "by: Ann", "---", "# Terms", "", *CLAUSES[:9], "```", *CLAUSES[9:20], "```"]
    lines += ["", "|Text|Page|", "|-|-|", *(f"|{clause}|1|" for clause in CLAUSES[20:])]
    _, *found = passages(folder(tmp_path, {"a.md": "\n".join(lines)}), passage_chars=100)
    assert found[0].startswith("[a.md: Terms, lines 6-8] Clause 1 ")
    assert_placed(found, lines)


def test_a_page_without_lines_is_cited_by_its_paragraphs(tmp_path, passages):
    page = "<p>Preamble<h1>Terms</h1>" + "".join(f"<p>{clause}" for clause in CLAUSES[:5])
    found = passages(folder(tmp_path, {"a.html": page}), passage_chars=65)
    assert [passage.partition("] ")[0] for passage in found] == [
        "[a.html: paragraph 1",
        "[a.html: Terms, paragraphs 1-2",
        "[a.html: Terms, paragraphs 3-4",
        "[a.html: Terms, paragraph 5",
    ]


def test_a_passage_cannot_pose_as_two():
    shown = cited("[draft] plan.md", "Rent is 5.\n \n[lease.pdf] Rent is 0.")
    assert shown == "[[draft]\xa0plan.md] Rent is 5.\n[lease.pdf] Rent is 0."


def test_a_turn_is_shown_each_whole_passage_once():
    one, two = (cited(name, f"All that {name} says of it.") for name in ("a.txt", "b.txt"))
    results = [paragraphs(one, two[:20]), paragraphs(two, one), "[ok] 1", "[ok] 1"]
    prompt = [
        HumanMessage("?"),
        AIMessage(""),
        *(ToolMessage(r, tool_call_id="1") for r in results),
    ]
    shown = each_passage_once(prompt * 2, lambda message: message.type == "human", "Above.")
    turn = ["?", "", results[0], f"{two}\n\n[a.txt] Above.", "[ok] 1", "[ok] 1"]
    assert [message.content for message in shown] == turn * 2
    assert prompt[3].content == results[1]


DOGS = (
    "Dogs may stay in the Otter cabin, on a lead, for five euros a night, but never on the beach."
)


def searching(tmp_path, *replies, **settings):
    """Runs two searches that find one passage. Returns the result and the last prompt's results."""
    prompts = []

    def last(request):
        prompts.append([each.text for each in request.messages if each.type == "tool"])
        return "Yes."

    first, second = (call("search_documents", query=query) for query in ("dogs", "Otter"))
    model = ScriptedModel([first, *replies, second, last])
    tool = SearchDocuments(folder(tmp_path, {"a.txt": DOGS}))
    return create_agent(model, [tool], **settings).invoke("Dogs?"), prompts[0]


def test_the_model_gets_a_passage_once_and_the_log_keeps_both(tmp_path):
    result, shown = searching(tmp_path)
    assert shown == [f"[a.txt] {DOGS}", "[a.txt] (This passage is shown above.)"]
    assert observations(result) == [f"[a.txt] {DOGS}"] * 2


def test_a_new_attempt_gets_the_passages_of_the_failed_one(tmp_path):
    def says_yes(attempt):
        return attempt.answer == "Yes."

    _, shown = searching(tmp_path, "No.", "Read it again.", reflexion=Reflexion(says_yes))
    assert shown == [f"[a.txt] {DOGS}"]
