import pytest

from reactgraph.grounding.sources import sources_of

HERON = "[cabins.md: Heron cabin] The Heron cabin sleeps four and costs 86 euros a night."
OTTER = "[cabins.md: Otter cabin] The Otter cabin sleeps two and costs 64 euros a night."
PETS = "[rules.pdf: page 3] Dogs are welcome in every cabin, but must stay on a lead."
FOUND = f"{HERON}\n\n{OTTER}\n\n{PETS}"


def trace(*calls):
    """Each call is (name, args, text), and maybe more fields of its observation."""
    steps = []
    for number, (name, args, text, *more) in enumerate(calls, 1):
        call = {"id": f"c{number}", "name": name}
        steps.append({"type": "action", **call, "args": args})
        steps.append({"type": "observation", **call, "status": "ok", "text": text, **dict(*more)})
    return steps


def search(text, query="cabins", **more):
    return "search", {"query": query}, text, more


def named(answer, *calls, question=""):
    return [each["source"] for each in sources_of(answer, trace(*calls), question)]


def test_a_plain_result_is_named_by_its_call():
    steps = trace(("calculator", {"expression": "17 * 23"}, "391"))
    assert sources_of("17 × 23 is 391.", steps) == [
        {"tool_call_id": "c1", "source": 'calculator(expression="17 * 23")', "text": "391"}
    ]


def test_only_the_passages_that_were_used_are_sources_in_the_answers_order():
    answer = "Dogs are welcome if they stay on a lead. The Heron cabin is 86 euros a night."
    assert named(answer, search(FOUND)) == ["rules.pdf: page 3", "cabins.md: Heron cabin"]


def test_a_chain_is_followed_past_a_sum_that_was_not_used():
    calls = [
        search(FOUND),
        ("calculator", {"expression": "64 * 14"}, "896"),
        ("calculator", {"expression": "86 * 14"}, "1204"),
    ]
    assert named("That comes to €1,204.00.", *calls, question="Heron for 14 nights?") == [
        'calculator(expression="86 * 14")',
        "cabins.md: Heron cabin",
    ]


@pytest.mark.parametrize("more", [{"status": "error"}, {"status": "timeout"}, {"simulated": True}])
def test_errors_and_simulated_results_are_no_sources(more):
    assert named("The Heron cabin costs 86 euros.", search(FOUND, **more)) == []


def test_an_agents_observations_are_sources_and_its_words_are_not():
    inner = {"stop_reason": "answered", "steps": trace(search(FOUND))}
    steps = trace(("clock", {}, "noon"), ("ask", {"question": "?"}, "86", {"artifact": inner}))
    [source] = sources_of("Heron costs 86 euros.", steps)
    assert (source["tool_call_id"], source["source"]) == ("c2", "cabins.md: Heron cabin")
    idle = {"stop_reason": "answered", "steps": []}
    assert named("It is 777.", ("ask", {}, "It is 777.", {"artifact": idle})) == []
