"""A tool's function gets what the model sent, or the agent refuses the tool by name."""

import asyncio
import functools
import itertools
import random
import sqlite3
from datetime import date
from inspect import Parameter, Signature
from typing import Annotated, Any, Literal

import pytest
from langchain.agents.middleware import wrap_tool_call
from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, Callbacks
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, StructuredTool, Tool, tool
from langgraph.prebuilt import InjectedState, ToolRuntime
from pydantic import BaseModel, Field, v1

from reactgraph import Budget, create_agent
from reactgraph.testing import ScriptedModel, call
from tests.support.agents import ainvoke, both_ways, invoke, observations


def use(given, args, run=invoke, config=None, **settings):
    """The names that the model was offered, and what it was told of one call."""

    def first(request):
        reply = call(request.options["tools"][0]["function"]["name"])
        reply.tool_calls[0]["args"] = args
        return reply

    model = ScriptedModel([first, "Done."])
    [told] = observations(run(create_agent(model, [given], **settings), "Go.", config))
    offered = model.requests[0].options["tools"][0]["function"]["parameters"]
    return list(offered.get("properties", ())), told


class Seat(BaseModel):
    row: int


NAMES = [
    *("config", "callbacks", "run_manager", "runtime", "self", "cls", "args", "kwargs", "state"),
    *("store", "tool_call_id", "tool_input", "name", "type", "title", "description", "properties"),
    *("schema", "json", "copy", "model_config", "model_dump", "Config", "_id", "größe", "func"),
]
# A type, what the model sends, and what the function must get.
VALUES = [
    (str, "007", "007"),
    (int, 0, 0),
    (float, 2.5, 2.5),
    (bool, False, False),
    (str | None, None, None),
    (list[int], [1, 2], [1, 2]),
    (dict[str, Any], {"type": "tool_call"}, {"type": "tool_call"}),
    (Literal["a", "b"], "b", "b"),
    (date, "2025-03-04", date(2025, 3, 4)),
    (Seat, {"row": 7}, Seat(row=7)),
    (Annotated[int, "How many."], 3, 3),
]


def generated(chance):
    """Parameters, the arguments to send, and the values that must arrive."""
    kinds = [Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY]
    kinds = chance.choices(kinds, k=chance.randint(1, 4))
    kinds += chance.sample([Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD], chance.randint(0, 2))
    parameters, sent, expected, is_optional = [], {}, {}, False
    for name, kind in zip(chance.sample(NAMES, len(kinds)), sorted(kinds), strict=True):
        annotation, written, value = chance.choice(VALUES)
        default = fallback = Parameter.empty
        if kind is Parameter.VAR_POSITIONAL:
            written, value, fallback = [written] * 2, (value,) * 2, ()
        elif kind is Parameter.VAR_KEYWORD:
            written, value, fallback = {"a b": written}, {"a b": value}, {}
        elif is_optional := is_optional or chance.random() < 0.3:
            default = fallback = "left out"
        name = name if fallback is Parameter.empty else name.lstrip("_")
        parameters.append(Parameter(name, kind, default=default, annotation=annotation))
        if fallback is Parameter.empty or chance.random() < 0.6:
            sent[name], expected[name] = written, value
        else:
            expected[name] = fallback
    return parameters, sent, expected


def written_out(parameters, got, *, is_async):
    bare = Signature([each.replace(annotation=Parameter.empty) for each in parameters])
    scope = {"got": got}
    exec(f"{'async ' * is_async}def act{bare}:\n 'Act.'\n got.append(dict(locals()))", scope)
    scope["act"].__annotations__ = {each.name: each.annotation for each in parameters}
    return scope["act"]


def subclassed(function):
    class Act(BaseTool):
        name: str = "act"
        description: str = "Act."
        _run = staticmethod(function)

    return Act()


@pytest.mark.filterwarnings("ignore:Field name .* shadows", "ignore:Field .* protected namespace")
@pytest.mark.filterwarnings("ignore:fields may not start with an underscore")
@pytest.mark.parametrize("make", [lambda f: f, tool, subclassed], ids=["plain", "tool", "class"])
def test_generated_functions_get_what_was_sent(make):
    tried = 0
    for seed in (*range(40), 85):
        chance, got = random.Random(seed), []
        parameters, sent, expected = generated(chance)
        function = written_out(parameters, got, is_async=chance.random() < 0.5)
        try:
            given = make(function)
        except Exception:  # LangChain cannot make a tool of every function
            assert make is tool
            continue
        offered, told = use(given, sent, chance.choice([invoke, ainvoke]))
        assert (offered, got) == (list(expected), [expected]), (seed, parameters, told)
        tried += 1
    assert tried >= 20


@both_ways
def test_injection_goes_by_type(run):
    def look(
        settings: RunnableConfig | None,
        here: ToolRuntime,
        /,
        runtime: str,
        listeners: Callbacks = None,
        user: Annotated[str, InjectedToolArg] = "nobody",
    ) -> list:
        """Look."""
        is_manager = isinstance(listeners, BaseCallbackManager)
        return ["configurable" in settings, bool(here.tool_call_id), runtime, is_manager, user]

    told = '[true, true, "go", true, "nobody"]'
    assert use(look, {"runtime": "go"}, run) == (["runtime"], told)


def test_langchain_tools_keep_their_conventions_and_their_state():
    class Count(BaseTool):
        name: str = "count"
        description: str = "Count."
        total: int = 0

        def _run(self, config: int, run_manager=None):
            self.total += config
            return bool(run_manager.run_id)

    count = Count()
    assert (use(count, {"config": 2}), count.total) == ((["config"], "true"), 2)
    assert use(Tool("shout", str.upper, "Shout."), {"__arg1": "hi"}) == (["__arg1"], "HI")

    class Old(v1.BaseModel):
        row: int

    def seat(where: Old):
        """Seat."""
        return where

    assert use(seat, {"where": {"row": 1}}) == (["where"], '{"row": 1}')


def test_fields_are_offered_under_their_aliases():
    class Trip(BaseModel):
        origin: str = Field("London", alias="from")
        end: str = Field(validation_alias="to", exclude=True)
        log: Annotated[list, InjectedState("messages")]

    @tool(args_schema=Trip, extras={"defer_loading": True})
    def trains(origin, end, log):
        """List trains."""
        return f"{origin}-{end} {log[0].text}"

    assert use(trains, {"from": "Leeds", "to": "York"}) == (["from", "to"], "Leeds-York Go.")

    class Binding(ScriptedModel):
        def bind_tools(self, tools, **options):
            extras.extend(each.extras for each in tools if each.name == "trains")
            return super().bind_tools(tools, **options)

    extras = []
    create_agent(Binding(["Done."]), [trains]).invoke("Go.")
    assert extras[0] == {"defer_loading": True}


def test_json_schema_arguments_arrive_flat_and_callbacks_see_them_all():
    sent = {"config": 1, "callbacks": 2, "run_manager": 3, "self": 4, "kwargs": 5}
    schema = {"type": "object", "properties": {name: {"type": "integer"} for name in sent}}
    got = []
    echo = StructuredTool(name="echo", args_schema=schema, func=lambda **kwargs: got.append(kwargs))

    class Watch(BaseCallbackHandler):
        def on_tool_start(self, serialized, text, *, inputs, **kwargs):
            got.append(inputs)

    use(echo, sent, config={"callbacks": [Watch()]})
    assert got == [sent, sent]


def orders(shop: sqlite3.Connection, status: str, customer: str, **filters: str) -> str:
    """List orders."""
    return f"{shop} {status} {customer} {filters}"


def test_what_a_partial_has_set_is_out_of_the_models_reach():
    bare = functools.partial(orders, "north", customer="c-17")
    named = functools.update_wrapper(functools.partial(orders, "north", customer="c-17"), orders)
    for each in (bare, named, tool(named)):
        assert use(each, {"status": "open"}) == (["status", "filters"], "north open c-17 {}")
    _, told = use(bare, {"status": "open", "filters": {"customer": "c-18"}})
    assert told == "Error: filters cannot hold customer."


def test_a_field_as_a_default_gives_its_value():
    def page(size: int = Field(20, gt=0), tags: list[str] = Field(default_factory=list)):  # noqa: B008
        """Page."""
        return [size, tags]

    assert use(page, {})[1] == "[20, []]"
    assert "size: Input should be greater than 0" in use(page, {"size": 0})[1]


@both_ways
def test_generators_and_decorated_async_functions_run_to_their_end(run):
    def lines():
        yield from ("anvil", "rope")

    async def async_lines():
        yield "anvil"
        yield "rope"

    async def listed():
        await asyncio.sleep(0)
        return lines()

    def unmarked():
        return listed()

    passed_on = functools.wraps(listed)(lambda: listed())
    run_inside = functools.wraps(listed)(lambda: asyncio.run(listed()))
    for each in (lines, async_lines, passed_on, run_inside, unmarked):
        assert use(each, {}, run)[1] == "anvil\nrope"


def test_an_endless_generator_is_stopped():
    def pages():
        return itertools.repeat("x" * 1_000_000)

    async def ticks():
        while True:
            yield 1

    assert "stopped after it yielded 101 items" in use(pages, {})[1]
    assert "0.05" in use(ticks, {}, ainvoke, budget=Budget(tool_timeout=0.05))[1]


def test_middleware_may_wrap_the_function_of_a_tool():
    def greet(config: str, runtime: ToolRuntime) -> str:
        """Greet."""
        return f"{config} {runtime.state['messages'][0].text}"

    @wrap_tool_call
    def loudly(request, handler):
        inner = request.tool.func
        louder = request.tool.model_copy(update={"func": lambda **given: inner(**given).upper()})
        return handler(request.override(tool=louder))

    assert use(greet, {"config": "hi"}, middleware=[loudly])[1] == "HI GO."


def test_a_tool_with_no_function_is_left_to_middleware():
    @wrap_tool_call
    def answer(request, handler):
        return ToolMessage("taken", tool_call_id=request.tool_call["id"])

    book = StructuredTool(name="book", args_schema=Seat)
    assert use(book, {"row": 1}, middleware=[answer]) == (["row"], "taken")


def test_a_parameter_that_cannot_work_is_refused_by_name():
    def private(_token: str = "tulip"): ...
    def undefined(seat: "Missing"): ...  # noqa: F821

    class Shop:
        def sell(self, item: str): ...

    class Settings(BaseModel):
        config: str

    def clash(config: RunnableConfig): ...

    refused = {
        "shop": orders,
        "_token": private,
        "seat": undefined,
        "self": Shop.sell,
        "config": StructuredTool(name="clash", func=clash, args_schema=Settings),
    }
    for name, each in refused.items():
        with pytest.raises(TypeError, match=f"its parameter '{name}'"):
            create_agent(ScriptedModel([]), [each])
