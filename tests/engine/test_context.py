import itertools

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from reactgraph import Budget, ProviderError, create_agent

from support.agents import THREAD, assert_well_paired, both_ways, steps
from support.providers import PROTOCOLS, AnthropicServer, OpenAIServer, Step, answer, use

SYSTEM = "You keep the archive."


def read(page: int) -> str:
    """Read a page."""
    return f"page {page}: " + "lorem ipsum " * 200


def reading(pages, turns=1, thinking=None):
    """Plays the turns, and sums up whenever it is asked to."""
    script = turns_of(pages, turns, thinking)
    return lambda seen: next(script) if seen.system else answer("Some pages were read.")


def turns_of(pages, turns, thinking):
    numbers = itertools.count()
    for _ in range(turns):
        for _ in range(pages):
            yield Step("Next.", [("read", {"page": next(numbers)})], thinking=thinking)
        yield Step(answer="Read.", thinking=thinking)


def ask(run, server, model, turns=1, window=None, **settings):
    agent = create_agent(
        model,
        [read],
        system_prompt=SYSTEM,
        budget=Budget(context_window=window),
        checkpointer=InMemorySaver(),
        **settings,
    )
    for turn in range(turns):
        first = len(server.seen)
        result = run(agent, f"Question {turn}?", THREAD)
        assert result["answer"] == "Read."
        for seen in (each for each in server.seen[first:] if "Update the notes" not in each.text):
            assert SYSTEM in seen.system and f"Question {turn}?" in seen.text
    assert server.violations == []
    assert "were left out" in server.seen[-1].text or "Some pages" in server.seen[-1].text
    assert_well_paired(result["messages"])
    assert all(len(m.text) > 2400 for m in result["messages"] if m.type == "tool")
    return result


@both_ways
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_near_the_window_old_observations_shrink_before_any_error(run, protocol):
    with OpenAIServer(reading(5), window=2500) as server:
        result = ask(run, server, server.client(), window=2500, protocol=protocol)
    assert len(server.seen) == 6
    assert read(4).strip() in server.seen[-1].text
    assert steps(result, "notice")


@both_ways
@pytest.mark.parametrize("wording", ["openai", "vllm", "llama.cpp"])
def test_an_overflow_error_shrinks_the_prompt_and_the_run_goes_on(run, wording):
    with OpenAIServer(reading(4), window=2000, wording=wording) as server:
        result = ask(run, server, server.client())
    assert len(server.seen) > result["usage"]["model_calls"] == 5


@both_ways
@pytest.mark.parametrize("window", [2000, None], ids=["known-window", "overflow-errors"])
def test_thinking_signatures_stay_valid_over_several_compacted_turns(run, window):
    with AnthropicServer(reading(3, turns=3, thinking="Hmm."), window=2000) as server:
        model = server.client(thinking={"type": "enabled", "budget_tokens": 1024})
        ask(run, server, model, turns=3, window=window)
    assert "signature" in str(server.seen[1].body)


def test_a_long_thread_drops_whole_groups():
    with OpenAIServer(reading(2, turns=6), window=1300) as server:
        ask(lambda agent, *args: agent.invoke(*args), server, server.client(), turns=6)
    assert "page 0:" not in server.seen[-1].text


@both_ways
def test_one_observation_larger_than_the_window(run):
    with OpenAIServer([use("read", page=1), answer("Read.")], window=600) as server:
        ask(run, server, server.client())


@both_ways
def test_a_question_that_cannot_fit_is_an_error_that_says_so(run):
    with OpenAIServer([], window=300) as server, pytest.raises(ProviderError, match="do not fit"):
        run(create_agent(server.client()), "Why? " * 1000)
    assert len(server.seen) == 1
