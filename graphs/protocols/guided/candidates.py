"""The calls to a look-up that can be made from what has been named so far."""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import Any

from reactgraph.graphs.protocols.guided.english import CODE, names_a_day, stems
from reactgraph.graphs.protocols.guided.kinds import is_day, is_key, kind_taken, telling
from reactgraph.graphs.protocols.guided.options import modifiers, named_options, options
from reactgraph.graphs.protocols.guided.results import Value
from reactgraph.graphs.protocols.step import Call, ToolSpec

_MOST_CALLS = 200


def possible_calls(
    tool: ToolSpec,
    question: str,
    asked: Sequence[str],
    seen: Sequence[Value],
) -> Iterator[Call]:
    """`asked` comes from the question, and `seen` from results."""
    required = tool.parameters.get("required", ())
    choices = []
    for parameter in required:
        beside = modifiers(question, parameter) if len(required) > 1 and asked else []
        choices.append(
            named_options(tool, parameter, question)
            or named_options(tool, parameter, " ".join(value.text for value in seen))
            or options(tool, parameter)
            or arguments_for(tool, parameter, [*asked, *beside], seen)
        )
    for values in islice(product(*choices), _MOST_CALLS):
        texts = [str(value) for value in values]
        if not any(a.startswith(f"{b} ") for a in texts for b in texts) and (
            len(set(texts)) == len(texts)
        ):
            yield Call(tool.name, dict(zip(required, values, strict=True)))


def arguments_for(
    tool: ToolSpec, parameter: str, asked: Sequence[str], seen: Sequence[Value]
) -> list[Any]:
    schema = tool.parameters.get("properties", {}).get(parameter)
    schema = schema if isinstance(schema, dict) else {}
    kind = schema.get("type", "string")
    if kind not in ("string", "integer"):
        return []

    def fits(text: str) -> bool:
        if kind == "integer":
            return text.isdecimal()
        if is_day(parameter):
            return names_a_day(text)
        if is_key(parameter):
            return text.isdecimal() or text.isupper() or bool(CODE.fullmatch(text))
        return any(map(str.isalpha, text))

    def labelled_as(name: set[str]) -> list[str]:
        return [
            value.text
            for value in seen
            if name & telling(value.label)
            and (fits(value.text) or (kind == "string" and not value.needs_label))
        ]

    # "feed_price(brand)" takes what is labelled "feed", but not what is labelled "price".
    subject = telling(tool.name) | kind_taken(tool, parameter)
    by_tool = labelled_as(subject)
    ids = [
        v.text
        for v in seen
        if is_key(parameter) and (is_key(v.label) or not v.needs_label or stems(v.label) <= subject)
    ]
    labelled = labelled_as(telling(parameter)) or [
        text for text in by_tool if fits(text) and (text[:1].isalpha() or text in ids)
    ]
    # Where a result labels a value for this parameter, a name that was used for another is spent.
    spent = {value.text for value in seen if value.was_passed and labelled}
    others = [value.text for value in seen if not value.needs_label and fits(value.text)]
    unspent = [text for text in asked if fits(text) and text not in spent]
    texts = dict.fromkeys([*unspent, *(labelled or others)])
    return [int(text) if kind == "integer" else text for text in texts]
