"""The recipes of docs/serving.md do what it says."""

import re
import time
from pathlib import Path

import pytest
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from reactgraph import Budget, create_agent
from reactgraph.testing import ScriptedModel, call

from support.agents import add, both_ways
from support.serving import said_in

PAGE = (Path(__file__).parents[2] / "docs" / "serving.md").read_text("utf-8")
BLOCKS = re.findall(r"^```python\n(.*?)^```", PAGE, re.S | re.M)


def test_a_fact_reaches_its_owners_other_threads_and_nobody_elses(serve):
    def repeat(request):
        return f"Known: {request.messages[-1].text}"

    model = ScriptedModel([call("remember", fact="vegan"), "Noted.", *[call("recall"), repeat] * 2])
    names = {"create_agent": lambda _, *args, **kwargs: create_agent(model, *args, **kwargs)}
    names["__name__"] = "recipe"
    exec(next(block for block in BLOCKS if "def remember" in block), names)
    site = serve(names["agent"])
    assert "vegan" in said_in(site.agent("What do I eat?", "ann"))
    assert "vegan" not in said_in(site.agent("What do I eat?", "bo"))


@pytest.fixture
def spans():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    LangChainInstrumentor().instrument(tracer_provider=provider)
    yield exporter
    LangChainInstrumentor().uninstrument()


@both_ways
def test_a_tool_that_timed_out_is_an_error_span(run, spans):
    def slow():
        """Take too long."""
        time.sleep(0.3)

    model = ScriptedModel([call("slow"), "Sorry."], delay=0.2)  # so that the tool ends meanwhile
    run(create_agent(model, [slow], budget=Budget(tool_timeout=0.05)), "Go.")
    time.sleep(0.2)
    ended = [
        each.status.status_code.name for each in spans.get_finished_spans() if each.name == "slow"
    ]
    assert ended == ["ERROR"]


def test_five_cycles_are_one_tree_with_no_routing_runs(spans):
    script = [*(call("add", a=number, b=1) for number in range(5)), "Done."]
    agent = create_agent(ScriptedModel(script), [add])
    agent.invoke("Count.")
    ended = spans.get_finished_spans()
    (root,) = [each for each in ended if each.parent is None]
    assert {each.name for each in ended} - {root.name, *agent.nodes} == {"add", "ScriptedModel"}
