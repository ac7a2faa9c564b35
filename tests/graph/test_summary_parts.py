from langchain_core.exceptions import ContextOverflowError

from reactgraph import Budget, create_agent
from reactgraph.testing import ScriptedModel

from support.agents import steps


def test_a_part_that_the_server_finds_too_long_is_summed_up_in_halves():
    summed_up = []

    def answer(request):
        if "[user]" not in request.text:
            return "Done."
        if len(request.text) > 5000:
            raise ContextOverflowError("Too many tokens.")
        summed_up.append(request.text)
        return "- Notes."

    facts = [f"Fact {number}. {'So it goes. ' * 30}" for number in range(40)]
    turns = [each for fact in facts for each in (("user", fact), ("assistant", "Noted."))]
    agent = create_agent(ScriptedModel(answer), budget=Budget(context_window=4000))
    result = agent.invoke({"messages": [*turns, ("user", "And?")]})
    (summary,) = steps(result, "summary")
    assert not steps(result, "notice") and summary["turns"] > 25
    assert all(f"Fact {number}." in "".join(summed_up) for number in range(summary["turns"]))
