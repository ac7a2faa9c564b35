"""Run guided steps with a scripted model, and read which moves each request left open."""

import re

from reactgraph import create_agent
from reactgraph.testing import ScriptedModel


class Local(ScriptedModel):
    @property
    def _llm_type(self):
        return "reactgraph-local"


def run(question, *calls, tools, **settings):
    """Make the calls and answer. Gives the result and the requests."""
    steps = [f"Thought: I need to know.\nAction: {call}" for call in calls]
    model = Local([*steps, "Answer: Done"])
    return create_agent(model, tools, **settings).invoke(question), model.requests


def moves(request):
    """The grammar's first rule, without its escapes."""
    return request.options["grammar"].splitlines()[0].replace("\\", "")


def tools_in(request):
    return set(re.findall(r'"(\w+)\(', moves(request)))


def may_answer(request):
    return '"Answer: ' in moves(request)


def answers_in(request):
    """Empty where the answer is free."""
    return re.findall(r'"Answer: ([^"]+)"', moves(request))


def shown(request):
    return request.messages[-1].text.partition("Observations:\n")[2].partition("\nQuestion:")[0]


def calls_in(request):
    return re.findall(r'"(\w+\([^)]*\))"', moves(request))
