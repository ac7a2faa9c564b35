"""The report in a real browser. Run with REACTGRAPH_TEST_BROWSER=chromium."""

import pytest

from reactgraph import Verdict
from reactgraph.evals import compare, evaluate

from support.traces import long_run, step

LONG = "Which day?\n\n" + "Say **exactly** <when>, please. " * 12 + "Is it 2 + 3?"


def report():
    def new(question):
        if question == "Which boat?":
            raise RuntimeError("down " + "x" * 300)
        if question == "Which cabin?":
            return {"answer": "Otter", "stop_reason": "max_iterations", "steps": long_run()}
        return "Monday"

    answers = {"Which cabin?": "Heron", "Which boat?": "Canoe", LONG: "Monday"}
    rows = [{"question": question, "answer": answer} for question, answer in answers.items()]
    return evaluate({"old": lambda _: "Heron", "new": new}, rows)


def changes():
    def saying(*answers):
        return lambda question: {
            "answer": (text := answers[int(question)]),
            "steps": [step("thought", text=f"I say {text}."), step("answer", text=text)],
        }

    rows = [{"id": f"r{n}", "question": str(n), "answer": "red green blue pink"} for n in range(3)]
    before = evaluate(saying(*["red green blue"] * 3), rows, settings={"system": None})
    after = evaluate(
        saying("red green", "red green blue", "red"), rows, settings={"system": "x" * 90}
    )
    return compare(before, after)


def test_the_filters_narrow_the_report(show):
    page = show(report().to_html())
    cases = [
        ({}, "", 6),
        ({"outcome": "right"}, "", 2),
        ({"outcome": "wrong"}, "", 3),
        ({"outcome": "error"}, "", 1),
        ({"outcome": "tool-error"}, "", 1),
        ({"stop": "max_iterations"}, "", 1),
        ({"outcome": "wrong", "agent": "old"}, "", 2),
        ({}, "BOAT which", 2),
        ({}, "refund", 1),
        ({}, "no page at", 1),
        ({"outcome": "right"}, "refund", 0),
        ({}, LONG.replace("\n", " "), 2),
        ({}, "2 + 3", 2),
        *(({}, furniture, 0) for furniture in ("Open all", "tokens", "Expected", "f1")),
    ]
    for choices, text, count in cases:
        for name in ("outcome", "stop", "agent"):
            page.select_option(f"[name={name}]", choices.get(name, ""))
        page.get_by_label("Text").fill(text)
        page.keyboard.press("Enter")
        assert page.locator(".ev-question:visible").count() == count, (choices, text)
        assert page.locator("output").inner_text() == f"{count} of 6"


def test_the_filters_live_in_the_address(show):
    page = show(report().to_html())
    page.select_option("[name=outcome]", "wrong")
    page.get_by_label("Text").fill("2 + 3")
    address = page.evaluate("location.href")
    assert address.endswith("?outcome=wrong&text=2+%2B+3")
    page.goto("about:blank")
    page.goto(address)
    assert page.get_by_label("Text").input_value() == "2 + 3"
    assert page.locator(".ev-question:visible").count() == 1


def test_rows_that_moved_come_largest_first_with_both_traces_side_by_side(show):
    page = show(changes().to_html())
    assert page.locator(".ev-change > summary > b").all_inner_texts() == ["r2.", "r0."]
    first = page.locator(".ev-change").first
    first.locator("summary").first.click()
    left, right = (first.get_by_text(t).bounding_box() for t in ("say red green blue.", "say red."))
    assert left["x"] + left["width"] <= right["x"] and abs(left["y"] - right["y"]) < 30


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_phone_shows_it_whole_with_room_for_a_finger(show, scheme):
    for view in (report(), changes()):
        page = show(view.to_html(cause="y" * 200), width=390)
        page.emulate_media(color_scheme=scheme)
        targets = ".ev-card > summary, .ev-moved > summary, select, input"
        assert min(page.eval_on_selector_all(targets, "all => all.map(e => e.offsetHeight)")) >= 44
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        widths = page.eval_on_selector_all(
            "html, .rg-trace, .ev-card", "all => all.map(e => e.scrollWidth - e.clientWidth)"
        )
        assert set(widths) == {0}


@pytest.mark.parametrize(
    ("scores", "tone", "shown"),
    [
        ((0.996, 1), "partly", "a 0.996 · b 1"),
        ((0.99996, 1), "partly", "a 0.999 · b 1"),
        ((0, 1), "wrong", "a 0 · b 1"),
        ((0, 0.1), "wrong", "a 0 · b 0.1"),
        ((Verdict(True, score=0.2), 1), "right", "a 0.2 · b 1"),
    ],
)
def test_a_rows_colour_and_figures_are_true(scores, tone, shown):
    scorers = {"a": lambda *_: scores[0], "b": lambda *_: scores[1]}
    page = evaluate(lambda _: "", [{"question": "Q"}], scorers=scorers).to_html()
    assert f"ev-question ev-{tone}" in page and f">{shown}<" in page
