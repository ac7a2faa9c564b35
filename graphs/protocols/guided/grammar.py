"""The GBNF grammar of a step, narrowed to the moves that are open."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.protocols.step import Call, ToolSpec

_SHARED = r"""
line ::= [^ \n] [^\n]{0,200}
sum ::= [0-9(] [0-9.() %]{0,24} [-+*/] [-+*/0-9.() %]{1,80}
text ::= [^ \n] [^\x00]*
string ::= "\"" ([^"\\\x00-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,17})
number ::= integer ("." [0-9]{1,16})?
boolean ::= "true" | "false"
null ::= "null"
value ::= string | number | boolean | null | array | object
array ::= "[" (value (", " value)*)? "]"
object ::= "{" (string ": " value (", " string ": " value)*)? "}"
"""
_TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")
# The model would rather invent a record than look it up. In logits against answering. It prefers
# answering by 1 to 2.5 where it knows a name, and by less than 1.5 where it does not.
LITTLE_DOUBT, SOME_DOUBT, MUCH_DOUBT = 0.8, 1.5, 3.0


@dataclass(frozen=True)
class Moves:
    """What the next step may be."""

    tools: Sequence[ToolSpec] = ()  # with any arguments
    calls: Sequence[Call] = ()  # exactly these
    calculators: Sequence[ToolSpec] = ()  # with plain arithmetic
    sums: Sequence[str] = ()  # their expressions, where it is plain which numbers to take
    numbers: Sequence[str] = ()  # else the numbers that they may take, if those are known
    answers: bool = False
    choices: Sequence[str] = ()  # the possible answers, where the results settle them
    doubt: float = 0  # a bias against answering, where a call is open too
    giving_up: str = ""  # the answer for a model that would otherwise look further
    lead_in: str = ""  # the opening of a thought that must come before the answer
    avoided: Sequence[str] = ()  # words that are unlikely to be the answer


def step_grammar(moves: Moves) -> str:
    """The opening words of a thought tell the model which kind of step it is writing."""
    calls = [*map(_any_call, moves.tools), *map(_exact_call, moves.calls)]
    steps = [f'"Thought: I need to " line "\\nAction: " {_either(calls)}'] if calls else []
    if sums := [_sum_call(tool, moves) for tool in moves.calculators]:
        steps.append(f'"Thought: I need to calculate " line "\\nAction: " {_either(sums)}')
    if moves.giving_up:
        steps.append(_literal(f"Thought: No look-up found it.\nAnswer: {moves.giving_up}"))
    if moves.lead_in:
        steps.append(f'{_literal(f"Thought: {moves.lead_in}")} line "\\nAnswer: " text')
    elif moves.answers:
        answers = [_literal(f"Answer: {choice}") for choice in moves.choices]
        steps += answers or ['"Answer: " text']
    return f"root ::= {_either(steps)}{_SHARED}"


def _any_call(tool: ToolSpec) -> str:
    return f'{_literal(tool.name + "(")} {_fields(tool.parameters, "{}=")} ")"'


def _exact_call(call: Call) -> str:
    arguments = ", ".join(f"{name}={compact_json(value)}" for name, value in call.args.items())
    return _literal(f"{call.name}({arguments})")


def _sum_call(tool: ToolSpec, moves: Moves) -> str:
    opening = f'{tool.name}({tool.parameters["required"][0]}="'
    expression = "sum"
    if moves.sums:
        expression = _either([_literal(each) for each in moves.sums])
    elif moves.numbers:
        number = _either([_literal(each) for each in moves.numbers])
        expression = f'{number} (" " [-+*/] " " {number}){{1,3}}'
    return f'{_literal(opening)} {expression} "\\")"'


def _fields(schema: dict[str, Any], label: str) -> str:
    """Required fields in order, then any of the others."""
    required = schema.get("required", ())
    rules = {
        name: f"{_literal(label.format(name))} {_value(inner)}"
        for name, inner in schema.get("properties", {}).items()
    }
    needed = [rule for name, rule in rules.items() if name in required]
    optional = [rule for name, rule in rules.items() if name not in required]
    if needed:
        return ' ", " '.join(needed) + _any_of(optional)
    starts = [rule + _any_of(optional[at + 1 :]) for at, rule in enumerate(optional)]
    return f"({' | '.join(starts)})?" if starts else ""


def _any_of(rules: Sequence[str]) -> str:
    return "".join(f' (", " {rule})?' for rule in rules)


def _value(schema: Any) -> str:
    """Only shapes are enforced. The tool checks ranges and patterns, and says what is wrong."""
    if not isinstance(schema, dict):
        return "value"
    if constants := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return _either([_literal(compact_json(each)) for each in constants])
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return _either([_value(option) for option in options])
    kind = schema.get("type")
    if isinstance(kind, list):
        return _either([_value({**schema, "type": each}) for each in kind])
    if kind == "array" and schema.get("items"):
        item = _value(schema["items"])
        return f'("[" ({item} (", " {item})*)? "]")'
    if schema.get("properties"):
        fields = _fields(schema, '"{}": ')
        return f'("{{" {fields} "}}")'
    return kind if kind in _TYPES else "value"


def _either(rules: Sequence[str]) -> str:
    return f"({' | '.join(rules)})"


def _literal(text: str) -> str:
    for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("\r", "\\r")):
        text = text.replace(plain, escaped)
    return f'"{text}"'
