"""The pages in a real browser. Run with REACTGRAPH_TEST_BROWSER=chromium, or another path to it."""

import os
import shutil

import pytest

from reactgraph.evals import evaluate
from reactgraph.trace import Trace

from support.traces import long_run, step

BROWSER = os.environ.get("REACTGRAPH_TEST_BROWSER")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

pytestmark = pytest.mark.skipif(not BROWSER, reason="set REACTGRAPH_TEST_BROWSER=chromium")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        path = shutil.which(BROWSER) or BROWSER
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def show(browser, tmp_path):
    """Open HTML. It must ask for no other file, and draw no complaint from the browser."""
    page, complaints = browser.new_page(), []
    file = tmp_path / "page.html"
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.route("http*://**", lambda route: (complaints.append(route.request.url), route.abort()))

    def show(html, width=1000):
        file.write_text(html, encoding="utf-8")
        page.set_viewport_size({"width": width, "height": 500})
        page.goto(file.as_uri())
        return page

    yield show
    page.close()
    assert complaints == []


def report():
    def new(question):
        if question == "Which boat?":
            raise RuntimeError("down " + "x" * 300)
        if question == "Which cabin?":
            return {"answer": "Otter", "stop_reason": "max_iterations", "steps": long_run()}
        return "Monday"

    answers = {"Which cabin?": "Heron", "Which boat?": "Canoe", "Which day?": "Monday"}
    rows = [{"question": question, "answer": answer} for question, answer in answers.items()]
    return evaluate({"old": lambda _: "Heron", "new": new}, rows)


def test_the_outline_opens_and_jumps_to_its_step(show):
    page = show(Trace(long_run()).to_html())
    for link, text in [("7. Error", "no page at"), ("20. Rejected", "Not today.")]:
        target = page.get_by_text(text)
        assert not target.is_visible()
        page.get_by_role("link", name=link).click()
        assert target.is_visible() and 0 <= target.bounding_box()["y"] < 500
    page.get_by_role("link", name="Attempt 2").click()
    assert 0 <= page.locator(".rg-attempt").last.bounding_box()["y"] < 100


def test_all_steps_open_and_close(show):
    page = show(Trace(long_run()).to_html())
    for button, count in [("Open all", 24), ("Close all", 0)]:
        page.get_by_role("button", name=button).click()
        assert page.locator(".rg-is-action:visible").count() == count
    assert page.get_by_text("Step 25").is_visible()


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
        ({"outcome": "right"}, "refund", 0),
    ]
    for choices, text, count in cases:
        for name in ("outcome", "stop", "agent"):
            page.select_option(f"[name={name}]", choices.get(name, ""))
        page.get_by_label("Text").fill(text)
        page.keyboard.press("Enter")
        assert page.locator(".ev-question:visible").count() == count, (choices, text)
        assert page.locator("output").inner_text() == f"{count} of 6"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_nothing_scrolls_sideways_or_is_cut_off_on_a_phone(show, scheme):
    odd = [step("action", name="x" * 200), step("answer", text="![a](https://a.invalid/a.png)")]
    for view in (Trace(long_run()), Trace(odd, question="y" * 200), report()):
        page = show(view.to_html(), width=390)
        page.emulate_media(color_scheme=scheme)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        widths = page.eval_on_selector_all(
            "html, .rg-trace, .ev-card", "all => all.map(e => e.scrollWidth - e.clientWidth)"
        )
        assert set(widths) == {0}


def test_a_trace_reads_with_no_style_sheet(show):
    steps = [step("thought", text="One.\nTwo."), step("action", name="add", args={"a": 1})]
    page = show(f"<meta charset=utf-8>{Trace(steps, question='Q').to_fragment()}")
    lines = [line for line in page.inner_text("body").splitlines() if line]
    assert lines[2:] == ["Step 1 add", "Thought", "One.", "Two.", "Action", "add(a=1)"]
    label, text = (page.locator(tag).first.bounding_box()["x"] for tag in ("dt", "dd"))
    assert text > label
