"""A scripted model that an agent takes for the local one, and the steps that it writes."""

import json

import jsonschema
from langchain_core.messages import AIMessage

from reactgraph.testing import ScriptedModel


class Local(ScriptedModel):
    @property
    def _llm_type(self):
        return "reactgraph-local"


def is_check(request):
    return request.options.get("response_format", {}).get("json_schema", {}).get("name") == "check"


def small_model(*steps, kind=Local, **profile):
    """Gives `steps` in turn. A check gets what the latest step says of itself."""
    waiting, given = [AIMessage(s) if isinstance(s, str) else s for s in steps], []

    def answer(request):
        if not is_check(request):
            given.append(waiting.pop(0))
            return AIMessage(given[-1].text)
        (asked,) = request.options["response_format"]["json_schema"]["schema"][
            "properties"
        ].values()
        own = {"labels": ["read"], "numbers": [], **given[-1].response_metadata}
        if "enum" not in asked:
            return json.dumps({"numbers": own["numbers"]})
        return json.dumps({"label": next((x for x in own["labels"] if x in asked["enum"]), "?")})

    model = kind(answer)
    model.profile = profile or None
    return model


def _step(action, **for_checks):
    step = {"known": "Nothing yet.", "need": "nothing", "action": action}
    return AIMessage(json.dumps(step), response_metadata=for_checks)


def reads(name, **args):
    return _step({name: args})


def changes(name, *, told=True, in_words=(), **args):
    labels = ["write", "order" if told else "question"]
    return _step({name: args}, labels=labels, numbers=list(in_words))


def replies(text):
    return _step({"reply": {"language": "English", "text": text}})


def allows(request, step):
    schema = request.options["response_format"]["json_schema"]["schema"]
    return jsonschema.Draft202012Validator(schema).is_valid(json.loads(step.text))
