"""A trace in a real browser."""

import re
import time

import pytest

from reactgraph import create_agent
from reactgraph.testing import ScriptedModel, call
from reactgraph.trace import Trace, watch

from support.agents import add
from support.browser import browser, show  # noqa: F401
from support.traces import cited_run, long_run, step

# ruff: noqa: F811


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


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_nothing_scrolls_sideways_or_is_cut_off_on_a_phone(show, scheme):
    odd = [step("action", name="x" * 200), step("answer", text="![a](https://a.invalid/a.png)")]
    for view in (Trace(long_run()), Trace(odd, question="y" * 200), Trace(cited_run())):
        page = show(view.to_html(), width=390)
        page.emulate_media(color_scheme=scheme)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        widths = page.eval_on_selector_all(
            "html, .rg-trace", "all => all.map(e => e.scrollWidth - e.clientWidth)"
        )
        assert set(widths) == {0}


def test_a_trace_reads_with_no_style_sheet(show):
    steps = [step("thought", text="One.\nTwo."), step("action", name="add", args={"a": 1})]
    page = show(f"<meta charset=utf-8>{Trace(steps, question='Q').to_fragment()}")
    lines = [line for line in page.inner_text("body").splitlines() if line]
    assert lines[2:] == ["Step 1 add", "Thought", "One.", "Two.", "Action", "add(a=1)"]
    label, text = (page.locator(tag).first.bounding_box()["x"] for tag in ("dt", "dd"))
    assert text > label


@pytest.mark.parametrize("width", [1000, 390])
def test_one_click_leads_from_a_source_to_its_passage(show, width):
    page = show(Trace(cited_run()).to_html(), width)
    for link, text in [("cabins.md: Heron", "The Heron sleeps four."), ("clerk", "Due: 150.")]:
        page.get_by_role("button", name="Close all").click()
        passage = page.locator("mark", has_text=text).last
        assert not passage.is_visible()
        page.get_by_role("link", name=link).click()
        assert passage.is_visible() and 0 <= passage.bounding_box()["y"] < 500


def test_a_long_question_folds_and_leaves_the_answer_in_view(show):
    question = "Sum this up\n\n" + "A line of notes.\n" * 400 + "The end."
    page = show(Trace([step("answer", text="Notes.")], question=question).to_html(), 390)
    assert page.locator(".rg-is-answer").bounding_box()["y"] < 300
    page.get_by_text("The whole question").click()
    assert page.locator(".rg-question .rg-text").inner_text() == question


def test_what_is_tapped_on_a_phone_is_large_enough(show):
    for steps in (long_run(), cited_run()):
        page = show(Trace(steps).to_html(), 390)
        targets = page.locator(":is(.rg-jump, .rg-visit, button, summary):visible").all()
        assert min(each.bounding_box()["height"] for each in targets) >= 43


def test_folds_hold_while_frames_arrive_and_a_saved_frame_is_not_running(show, frames):
    watch(create_agent(ScriptedModel([call("add", a=1, b=2), "It is 3."]), [add]), "Q")
    first, *_, last = (each for each in frames if "add(" in each)
    page = show("<meta charset=utf-8><main></main>")
    page.clock.set_fixed_time(time.time() + 3600)
    draw = """html => document.querySelector('main').replaceChildren(
        document.createRange().createContextualFragment(html))"""
    page.evaluate(draw, first)
    assert re.fullmatch(r"Unfinished at \d\d:\d\d", page.inner_text(".rg-status"))
    page.get_by_text("Step 1").hover()
    page.mouse.down()
    page.evaluate(draw, frames[frames.index(first) + 1])
    page.mouse.up()
    assert page.inner_text(".rg-status") == "Running"
    assert not page.get_by_text("add(a=1").is_visible()
    page.locator(".rg-title").click()
    page.evaluate(draw, last)
    assert page.inner_text(".rg-status") == "Answered"
    assert not page.get_by_text("It is 3.").is_visible()
