import pytest

from reactgraph.graphs.protocols.parser import bind_call, parse_literal, read_step
from reactgraph.graphs.protocols.step import Call, Problem, ToolSpec

from support.reader_tools import STRING, TOOLS, spec

NULLABLE_INT = {"anyOf": [{"type": "integer"}, {"type": "null"}]}


@pytest.mark.parametrize(
    ("schema", "given", "bound"),
    [
        ({"type": "number"}, "64", 64),
        ({"type": "number"}, "0.1", 0.1),
        ({"type": "number"}, "0.12345678901234567890123", "0.12345678901234567890123"),
        ({"type": "integer"}, 64.0, 64),
        ({"type": "integer"}, 64.5, 64.5),
        ({"type": "integer"}, "007", "007"),
        ({"type": "boolean"}, "True", True),
        ({"type": "array"}, "[1, 2]", [1, 2]),
        ({"type": "object"}, {"a": {"b": "1"}}, {"a": {"b": "1"}}),
        (STRING, 64, "64"),
        (STRING, True, True),
        (STRING, "None", "None"),
        (STRING, "", ""),
        ({"type": ["string", "integer"]}, "64", "64"),
        (NULLABLE_INT, "64", 64),
        (NULLABLE_INT, None, None),
        ({"anyOf": [{"type": "integer"}, {"$ref": "#/$defs/Size"}]}, "64", "64"),
        ({"enum": ["a", 1]}, 1, 1),
        ({}, "64", "64"),
        (True, None, None),
    ],
)
def test_values_change_type_only_without_loss(schema, given, bound):
    value = bind_call("f", {"x": given}, [spec("f", x=schema)]).args["x"]
    assert (value, type(value)) == (bound, type(bound))


@pytest.mark.parametrize("args", [{"city": "Oslo"}, '{"city": "Oslo"}', "Oslo", '"Oslo"', ["Oslo"]])
def test_forms_of_arguments_and_no_defaults(args):
    assert bind_call("get_weather", args, TOOLS) == Call("get_weather", {"city": "Oslo"})


@pytest.mark.parametrize("args", [None, "", "{}", "null", {}, []])
def test_no_arguments(args):
    assert bind_call("now", args, TOOLS) == Call("now", {})
    assert bind_call("search", args, TOOLS).kind == "bad_arguments"


def test_exact_name_wins_and_an_ambiguous_spelling_is_unknown():
    tools = [spec("math.sum"), spec("math_sum"), spec("geo.area")]
    assert bind_call("math_sum", {}, tools).name == "math_sum"
    assert bind_call("functions.math.sum", {}, tools).name == "math.sum"
    assert bind_call("geo_area", {}, tools).name == "geo.area"
    assert bind_call("MathSum", {}, tools) == Problem("unknown_tool", "MathSum")


def test_missing_and_unknown_arguments_are_named():
    problem = bind_call("convert_currency", {"amount": 1, "from_currency": "A", "to": "B"}, TOOLS)
    assert problem.detail == "convert_currency: missing to_currency; unknown argument to"
    assert bind_call("search", {"query": None}, TOOLS).detail == "search: missing query"


@pytest.mark.parametrize("schema", [{"properties": {}, "additionalProperties": True}, {}])
def test_open_schemas_take_extra_arguments(schema):
    assert bind_call("f", {"x": 1}, [ToolSpec("f", "", schema)]) == Call("f", {"x": 1})


def test_arguments_may_be_nested_64_deep_and_no_deeper():
    tools, args = [ToolSpec("f", "", {})], {}
    for depth in range(2, 100_001):
        args = {"child": args}
        if depth == 64:
            assert bind_call("f", args, tools) == Call("f", args)
        elif depth in (65, 300, 100_000):
            text = '{"child": ' * (depth - 1) + "{}" + "}" * (depth - 1)
            problems = {
                bind_call("f", form, tools) for form in (args, text, text.replace('"', "'"))
            }
            problems.add(read_step(f"Action: f\nAction Input: {text}", tools).problem)
            assert problems == {Problem("bad_arguments", "nested deeper than 64 levels")}


def test_a_parameter_may_share_its_name_with_a_key_of_the_call():
    tools = [spec("delete", ["id", "type"], id={"type": "integer"}, type=STRING)]
    step = read_step('Action: {"tool": "delete", "id": 5, "type": "draft"}', tools)
    assert step.calls == (Call("delete", {"id": 5, "type": "draft"}),)


def test_cut_off_json_is_not_a_bare_value():
    assert bind_call("search", '{"query": "com', TOOLS).kind == "cut_off"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("```json\n[1, 2.5e1,]\n```", [1, 25.0]),
        ("{a: True, 'b': None, c: (1, -2)}", {"a": True, "b": None, "c": [1, -2]}),
        ('"""two\nlines"""', "two\nlines"),
        ("'\\ud83d\\ude00 it\\'s'", "😀 it's"),
        ("42", 42),
    ],
)
def test_loose_literals(text, value):
    assert parse_literal(text) == value


@pytest.mark.parametrize(
    "text",
    ["", "{", '{"a": 1', '"a', "[1 2]", "[1] 2", "[NaN]", "[1e999]", "word", '{"a": tru}']
    + ["[" * depth + "]" * depth for depth in (100, 10_000)],
    ids=lambda text: text[:12],
)
def test_malformed_literals_raise(text):
    with pytest.raises(ValueError, match=r"\w"):
        parse_literal(text)
