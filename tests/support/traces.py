"""Steps to show, and ways to read the views."""

import io
from html.parser import HTMLParser

MARKDOWN = """## Totals
The **Heron** cabin costs 86*14*1 EUR; see [the list](https://example.com/prices).

| Cabin | Sleeps | Night | Week | Fortnight | Booking reference |
|---|--:|--:|--:|--:|---|
| Heron | 4 | 86 | 602 | 1204 | HERON20260714000000000000001 |

1. Book it.
2. Pay with `pay()`:

```python
pay(cabin="Heron", nights=14, reference="HERON20260714000000000000001", currency="EUR")
```"""


def step(kind, **details):
    return {"type": kind, "attempt": 1, "iteration": 1, **details}


def model_call(purpose="step", seconds=1.0, input_tokens=100, **details):
    spent = {"input_tokens": input_tokens, "output_tokens": 20, "cost": 0.0002}
    return step("model_call", purpose=purpose, seconds=seconds, **spent, **details)


def long_run():
    """25 steps in two attempts, with an error at 7, an approval at 16 and a rejection at 20."""
    outcomes = {
        7: {"status": "error", "text": "Error: no page at https://example.com/" + "a" * 120},
        16: {"approved": True},
        20: {"status": "rejected", "text": "Not today."},
        24: {"reused": True, "text": "A line of the result.\n" * 30},
    }
    steps = []
    for number in range(1, 25):
        name = "refund" if number in (16, 20) else "search"
        result = {"name": name, "status": "ok", "text": f"Found {number}.", "seconds": 0.2}
        own = [
            model_call(seconds=number % 5 + 0.5, input_tokens=400 * number),
            step("thought", text=f"I need record {number}."),
            step("action", id=str(number), name=name, args={"record": number}),
            step("observation", id=str(number), **result | outcomes.get(number, {})),
        ]
        if number == 12:
            own += [
                step("verdict", passed=False, text="No source.", score=0, answer="1,100 EUR"),
                step("critique", text="Look the price up."),
            ]
        steps += [each | {"attempt": 1 + (number > 12), "iteration": number} for each in own]
    last = {"attempt": 2, "iteration": 25}
    answer = step("answer", text=MARKDOWN, stop_reason="max_iterations", seconds=71.0, **last)
    return [*steps, model_call(cached_tokens=8000, input_tokens=10_000, **last), answer]


def cited_run():
    """An answer that rests on a long document, a web page and an agent that is a tool."""

    def used(name, text, iteration, **details):
        call = {"id": name, "name": name, "iteration": iteration}
        observation = step("observation", **call, status="ok", text=text, **details)
        return [model_call(iteration=iteration), step("action", **call, args={}), observation]

    def cite(name, source, text):
        return {"tool_call_id": name, "source": source, "text": text}

    due = {"text": "Due: 150.", "sources": [cite("ledger", "ledger.csv", "150")]}
    inner = [step("thought", text="Open the ledger."), *used("ledger", "Heron,150", 1)]
    clerk = {"steps": [*inner, step("answer", **due)], "stop_reason": "answered"}
    sources = [
        cite("search", "cabins.md: Heron", "The Heron sleeps four."),
        cite("fetch", "https://example.com/lake", "It is warm."),
        cite("clerk", "clerk", "Due: 150."),
    ]
    return [
        *used("search", "Other cabins.\n" * 60 + "The Heron sleeps four. It has a stove.", 1),
        *used("fetch", "The lake. It is warm.", 2),
        *used("clerk", "Due: 150.", 3, artifact=clerk),
        step("answer", text="Four, for 150.", stop_reason="answered", sources=sources, iteration=4),
    ]


def printed(trace):
    out = io.StringIO()
    trace.print(out)
    return out.getvalue()


def elements(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found
