import sys
from datetime import UTC, datetime, timedelta

import pytest
from ddgs.engines import ENGINES
from ddgs.exceptions import DDGSException, TimeoutException
from langchain_core.tools import ToolException

from reactgraph.tools.web_search import WebSearch

from support.web_services import SearchEngines

# ddgs switches engines off and on from one release to the next.
BRAVE = {"search.brave.com"} if "brave" in ENGINES["text"] else set()


@pytest.fixture
def engines(monkeypatch):
    return SearchEngines(monkeypatch)


def search(query="chips", **arguments):
    return WebSearch().invoke({"query": query, **arguments})


def test_web_results_have_title_date_url_and_snippet(engines):
    engines.add_page("Report", "https://a.example/r", "Mar 4, 2021 · Sales rose.")
    engines.add_page("About", "https://a.example/about", "Acme Corp - a maker of anvils")
    text = WebSearch().invoke("acme")
    assert "via duckduckgo" in text
    assert "\n\n[https://a.example/r] Report (2021-03-04)\nSales rose." in text
    assert "\n\n[https://a.example/about] About (undated)\nAcme Corp - a maker of anvils" in text


def test_this_weeks_news_holds_no_old_or_undated_story(engines):
    engines.add_story("Fresh", "https://n.example/1", days_old=2)
    engines.add_story("Stale", "https://n.example/2", days_old=8)
    engines.add_story("Timeless", "https://n.example/3", days_old=None)
    engines.add_yahoo_story("Breaking", "https://n.example/4", "an hour ago")
    engines.add_yahoo_story("Ancient", "https://n.example/5", "2 months ago")
    text = search(news=True, recency="week")
    assert f"Fresh (Example Post, {datetime.now(UTC) - timedelta(2):%Y-%m-%d})" in text
    assert "Breaking" in text
    assert not any(title in text for title in ("Stale", "Timeless", "Ancient"))


def test_every_web_engine_is_given_the_time_limit_and_old_pages_are_dropped(engines):
    engines.add_page("New", "https://a.example/1", "3 days ago — text")
    engines.add_page("Old", "https://a.example/2", "4 March 2021 — text")
    text = search(recency="week")
    assert "New" in text
    assert "Old" not in text
    asked = [params for _, params in engines.requests if params]
    assert len(asked) == 3 + len(BRAVE)
    assert all({"w", "pw"} & set(params.values()) for params in asked)


def test_only_old_stories_is_said_plainly(engines):
    engines.add_story("Stale", "https://n.example/2", days_old=40)
    with pytest.raises(ToolException, match="dated within the past month"):
        search(news=True, recency="month")


@pytest.mark.parametrize("status", [202, 403, 429])
@pytest.mark.parametrize("news", [False, True])
def test_throttling_is_not_reported_as_nothing_exists(engines, status, news):
    engines.failures["*"] = status
    with pytest.raises(ToolException, match=r"throttling.*does not show that nothing exists"):
        search(news=news)


def test_another_engine_answers_when_one_is_down(engines):
    engines.failures["duckduckgo.com"] = TimeoutException("operation timed out")
    engines.add_yahoo_story("Breaking", "https://n.example/4", "3 hours ago")
    assert "Breaking" in search(news=True)


@pytest.mark.parametrize(
    "error",
    [DDGSException("ConnectError: ConnectError('refused')"), TimeoutException("timed out")],
)
@pytest.mark.parametrize("switched_off", ["", "brave"])
def test_without_a_network_it_gives_up_after_two_engines(engines, error, switched_off, monkeypatch):
    monkeypatch.delitem(ENGINES["text"], switched_off, raising=False)
    engines.failures["*"] = error
    with pytest.raises(ToolException, match="Cannot reach the search engines"):
        search()
    assert len(engines.requests) == 2


def test_one_engine_is_enough_and_the_output_is_bounded(engines):
    engines.add_page("Script", "javascript:alert(1)")
    for number in range(30):
        engines.add_page("t" * 500, f"https://a.example/{number}/{'u' * 400}", "word " * 500)
    text = WebSearch(max_results=15).invoke("chips")
    assert len(text) < 8000
    assert "javascript" not in text
    assert len(engines.requests) == 1
    assert search().count("https://") == 5


@pytest.mark.parametrize(("query", "message"), [(" ", "Give some words"), ("x" * 3000, "under")])
def test_a_bad_query_is_refused_before_any_request(engines, query, message):
    with pytest.raises(ToolException, match=message):
        search(query)
    assert not engines.requests


def test_a_missing_extra_gives_the_install_command(engines, monkeypatch):
    monkeypatch.setitem(sys.modules, "ddgs", None)
    with pytest.raises(ToolException, match=r"pip install '\.\[web\]'"):
        search()


def test_links_stay_as_the_engine_wrote_them(engines):
    links = [f"https://{host}.example/a%20b/c%23/c++?q=x%26y" for host in "abc"]
    engines.add_page("Page", links[0])
    engines.add_page("Spaced", "https://d.example/a b")
    engines.add_story("Story", links[1], days_old=1)
    engines.add_yahoo_story("Other", links[2], "an hour ago")
    assert {f"[{link}]" for link in (*links, "https://d.example/a%20b")} <= set(
        f"{search()}\n{search(news=True)}".split()
    )


def test_a_link_that_is_encoded_as_a_whole_is_decoded_once(engines):
    engines.add_page("Page", "https%3A%2F%2Fa.example%2Fa%2520b")
    assert "[https://a.example/a%20b]" in search()


def test_strict_safe_search_asks_only_the_engines_that_are_told_of_it(engines):
    for news in (False, True):
        with pytest.raises(ToolException, match="no results"):
            WebSearch(safesearch="on").invoke({"query": "chips", "news": news})
    asked = {host for host, _ in engines.requests}
    assert asked == {*BRAVE, "www.startpage.com", "duckduckgo.com"}


@pytest.mark.live
def test_live():
    assert "https://" in search("technology", news=True, recency="week")
