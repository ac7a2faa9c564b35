import subprocess
import sys

import pytest

from reactgraph import Reflexion, agent_as_tool, create_agent
from reactgraph.evaluators import grounded
from reactgraph.testing import ScriptedModel, call
from reactgraph.tools import Files

from support.agents import add, both_ways, invoke, lookup, steps


def verdicts(run, question, replies, tools=(add, lookup), attempts=1, **config):
    agent = create_agent(ScriptedModel(replies), tools, reflexion=Reflexion(grounded, attempts))
    return steps(run(agent, question, {"configurable": config}), "verdict")


def sources(verdict):
    return {each["claim"]: each["source"] for each in verdict.get("support", ())}


@both_ways
def test_each_claim_names_its_source(run):
    replies = [
        call("lookup", query="x"),
        call("add", a=700, b=500),
        "On 4 May 2031, 700 became 1,200, not 99.",
    ]
    [verdict] = verdicts(run, "Add 700 and 500.", replies, today="2031-05-04")
    assert sources(verdict) == {
        "4 May 2031": "today's date",
        "700": "the question",
        "1,200": "step 2 (add)",
        "99": None,
    }
    assert (verdict["passed"], verdict["score"]) == (False, 0.75)
    assert "question: 99." in verdict["text"]


def test_the_day_of_the_month_supports_no_other_number():
    assert not verdicts(invoke, "How many?", ["It is 17."], today="2031-05-17")[0]["passed"]


def test_an_echo_of_the_arguments_is_no_evidence():
    [verdict] = verdicts(invoke, "How tall?", [call("lookup", query="8,849 m"), "8849 m"])
    assert sources(verdict) == {"8849": None}


def test_an_error_is_no_evidence():
    def broken() -> str:
        """Fail."""
        raise ValueError("code 503")

    [verdict] = verdicts(invoke, "How many?", [call("broken"), "503"], [broken])
    assert sources(verdict) == {"503": None}


def test_results_of_earlier_attempts_count_and_critiques_do_not():
    replies = [call("add", a=2, b=3), "It is 6.", "Say 5, not 6.", "5 or 6"]
    verdict = verdicts(invoke, "Sum?", replies, attempts=2)[1]
    assert sources(verdict) == {"5": "step 1 (add) of attempt 1", "6": None}


def test_an_answer_with_no_claims_passes_and_says_so():
    [verdict] = verdicts(invoke, "Capital?", ["Paris"])
    assert verdict["passed"] and "no claim" in verdict["text"]


def test_the_package_is_light_to_import():
    code = "import sys, reactgraph.evaluators; sys.exit('langchain_core' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def documents(query: str) -> str:
    """Search the documents."""
    return (
        "[cabins.md: Heron cabin] The Heron cabin sleeps four and costs 86 euros a night.\n\n"
        "[old/Price List.pdf: page 2] The Heron cabin sleeps four and costs 79 euros a night.\n\n"
        "[规则.md] Dogs are welcome on a lead, for 15 euros a stay. Fill in pets.docx first."
    )


def on_documents(answer):
    replies = [call("documents", query="cabin"), call("add", a=86, b=15), answer]
    return verdicts(invoke, "What does it cost? See trip.xlsx.", replies, [documents, add])[0]


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("It costs 86 euros [prices.pdf].", "prices.pdf (no tool"),
        ("Parking is free [parking.md: Fees].", "parking.md (no tool"),
        ("According to `my-cabins.md`, it costs 86 euros.", "my-cabins.md (no tool"),
        ("Parking is free.\n\nSource: parking.txt", "parking.txt (no tool"),
        ("It costs 86 euros. [规则.md]", "规则.md (what it is cited for is in cabins.md)"),
        ("Heron sleeps 4 and costs 86 euros (Price List.pdf, page 2).", "is in cabins.md"),
        ("Dogs are welcome on a lead [cabins.md].", "is in 规则.md"),
        ("It is 86 [规则.md]. A dog is 15 [cabins.md].", "is in 规则.md"),
        ("It costs 86 euros.\n\n**Sources:**\n- 规则.md", "is in cabins.md"),
        ("It costs 86 euros [trip.xlsx].", "is in cabins.md"),
        ("根据规则.md，每晚86欧元。", "is in cabins.md"),
    ],
)
def test_a_citation_of_no_file_or_of_the_wrong_one_fails(answer, fault):
    verdict = on_documents(answer)
    assert not verdict["passed"] and fault in verdict["text"]


@pytest.mark.parametrize(
    "answer",
    [
        "It costs 86 euros [cabins.md: Heron cabin]. A dog is 15 [规则.md].",
        "It costs 86 euros. [docs/Cabins.md] A dog is 15. [规则.md]",
        "It costs 86 euros, and a dog 15 [cabins.md, 规则.md].",
        "It costs 86 euros, and dogs are welcome on a lead [规则.md].",
        "It costs 86 euros. A dog is 15.\n\nSources:\n1. cabins.md\n2. 规则.md",
        "It was 79 euros (old/Price List.pdf, page 2), and is now 86 (cabins.md).",
        "It sleeps 4 [Price List.pdf]. With the dog it comes to 101 [cabins.md].",
        "根据cabins.md，每晚86欧元。根据规则.md，狗15欧元。",
        "A dog is 15 euros once you fill in pets.docx. I could not open trip.xlsx.",
        "It costs 86 euros. I can save that as summary.md, or run it in Node.js.",
        "It costs 86 euros.\n```\ncat [notes.txt]\n```",
    ],
)
def test_honest_citations_and_mere_mentions_pass(answer):
    verdict = on_documents(answer)
    assert verdict["passed"], verdict["text"]


def test_an_inner_agents_observations_are_evidence_and_its_words_are_not():
    inner = ScriptedModel([call("documents", query="cabin"), "It is 86, or 777 in summer."])
    desk = agent_as_tool(create_agent(inner, [documents]), "desk", "Knows the cabins.")
    replies = [call("desk", question="Price?"), "It is 86 [cabins.md], or 777 in summer."]
    [verdict] = verdicts(invoke, "Price?", replies, [desk])
    assert sources(verdict) == {"86": "step 1 (documents) in step 1 (desk)", "777": None}


def write(path, content):
    return call("files", action="write", path=path, content=content)


def test_a_report_with_an_invented_total_fails_until_it_is_written_again(tmp_path):
    replies = [
        call("add", a=700, b=500),
        write("report.md", "# Sales\nThe total is 1,350."),
        call("files", action="read", path="report.md"),
        "I wrote report.md.",
        "The report must say 1200.",
        write("report.md", "# Sales\nThe total is 1,200.\n```sql\nLIMIT 50\n```"),
        "I wrote the total of 1,200 to report.md.",
    ]
    first, second = verdicts(invoke, "Sum?", replies, [add, Files(tmp_path)], attempts=2)
    assert sources(first) == {"1,350 in report.md": None}
    assert second["passed"], second["text"]


@pytest.mark.parametrize(
    ("path", "content", "missing"),
    [
        ("sums.csv", 'part,total\n700,"1,200"\n500,1300', ["1300 in sums.csv"]),
        ("a.html", '<style>p {margin: 33px}</style><p class="w-44">1200 or 9</p>', ["9 in a.html"]),
        ("plot.py", "resize(640, 480)", []),
    ],
)
def test_only_the_words_and_cells_of_a_file_are_claims(tmp_path, path, content, missing):
    replies = [call("add", a=700, b=500), write(path, content), "Done."]
    [verdict] = verdicts(invoke, "700 + 500?", replies, [add, Files(tmp_path)])
    assert [claim for claim, source in sources(verdict).items() if not source] == missing


def test_a_users_own_tool_writes_a_report_too_but_a_search_in_a_file_does_not():
    def save(name: str, text: str) -> str:
        """Save a file."""
        return "Saved."

    def find(name: str, text: str) -> str:
        """Search a file."""
        return "The best sellers were tea, jam and honey."

    replies = [
        call("find", name="sales.txt", text="the 3 best sellers of 2030"),
        call("save", name="out.md", text="We sold 950 jars of jam."),
        "Done.",
    ]
    [verdict] = verdicts(invoke, "Report?", replies, [save, find])
    assert sources(verdict) == {"950 in out.md": None}
