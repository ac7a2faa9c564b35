"""Have the model label texts after its reply, as part of the same model call."""

import json
from typing import Any

from reactgraph.models.local.connection import Call
from reactgraph.models.local.engine import Engine
from reactgraph.models.local.options import request_options

_LABELS_KEPT = 1024
_LABEL_TOKENS = 8


def answer_follow_up(
    engine: Engine, call: Call, follow_up: dict[str, Any], reply: str
) -> dict[str, str]:
    """Give each classifier's label for the case that `reply` selects.

    The reply is a JSON object, whose value at `key` names one of `cases`. A case has a text for
    some of the `classifiers`. They run in turn, for as long as each gives its `go_on_at` label.
    """
    try:
        case = follow_up["cases"].get(json.loads(reply, strict=False)[follow_up["key"]], {})
    except ValueError:  # cut off
        return {}
    labels = {}
    for name, text in case.items():
        classifier = follow_up["classifiers"][name]
        labels[name] = _classify(engine, call, classifier, text)
        if labels[name] != classifier["go_on_at"]:
            break
    return labels


def _classify(engine: Engine, call: Call, classifier: dict[str, Any], text: str) -> str:
    key = repr((classifier, text))
    if known := engine.labels.get(key):
        return known
    fixed = [{"role": "system", "content": classifier["system"]}]
    for example, label in classifier["examples"]:
        fixed += [{"role": "user", "content": example}, {"role": "assistant", "content": label}]
    choices = {classifier["go_on_at"], *(label for _, label in classifier["examples"])}
    options = request_options(
        max_tokens=_LABEL_TOKENS,
        temperature=0,
        seed=None,
        stop=None,
        grammar=f"root ::= {' | '.join(map(json.dumps, sorted(choices)))}",
        cache_prefix=len(fixed),
    )
    events = engine.generate(call, [*fixed, {"role": "user", "content": text}], options)
    chosen = "".join(event["content"] for event in events)
    if len(engine.labels) >= _LABELS_KEPT:
        engine.labels.clear()
    engine.labels[key] = chosen
    return chosen
