"""Fixtures for pages in a real browser: REACTGRAPH_TEST_BROWSER=chromium, or another path to it."""

import os
import shutil

import pytest

BROWSER = os.environ.get("REACTGRAPH_TEST_BROWSER")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not BROWSER:
        pytest.skip("set REACTGRAPH_TEST_BROWSER=chromium")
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
