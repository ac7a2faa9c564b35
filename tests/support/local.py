"""A scripted model that an agent takes for the local one, and the steps that it writes."""

import json

from langchain_core.messages import AIMessage

from reactgraph.testing import ScriptedModel


class Local(ScriptedModel):
    @property
    def _llm_type(self):
        return "reactgraph-local"


def _step(action, answers, **fields):
    step = {"thought": "Well.", "still_to_do": "nothing", "action": action, **fields}
    return AIMessage(json.dumps(step), response_metadata={"follow_up": answers})


def reads(name, **args):
    return _step(name, {"kind": "read"}, args=args)


def changes(name, *, told=True, **args):
    return _step(name, {"kind": "write", "intent": "order" if told else "question"}, args=args)


def replies(text):
    return _step("reply", {}, language="English", text=text)
