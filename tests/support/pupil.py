"""A model of a few rules that examples can sway. It tests how we learn, and no model's skill."""

import re

from reactgraph.testing import ScriptedModel, call

ROWS = [{"question": f"Where is item {number}?", "answer": f"B{number}7"} for number in range(10)]


def find(item: int) -> str:
    """Find an item's bin."""
    return f"Bin B{item}7"


def pupil(*, heeds=("example", "critique"), advice="- Give only the code.", tools=("find",)):
    """Calls `tools` in turn, and answers in a sentence unless it is shown something it `heeds`."""
    marks = {"example": "(Example)", "critique": "Critique:", "advice": "- Give only", "all": ""}

    def reply(request):
        asked = request.messages[-1].text
        if "Write advice" in asked:
            return advice
        if "Write a critique" in asked:
            return f"Say just {re.search('right answer is: (.*)', asked)[1]}."
        at = max(at for at, each in enumerate(request.messages) if "Where is item" in each.text)
        item = int(re.findall(r"Where is item (\d+)", request.messages[at].text)[-1])
        results = [each.text for each in request.messages[at:] if each.type == "tool"]
        if len(results) < len(tools):
            return call(tools[len(results)], "I will look.", item=item)
        is_swayed = any(marks[each] in request.text for each in heeds)
        return f"B{item}7" if is_swayed else f"It is in B{item}7."

    return ScriptedModel(reply)
