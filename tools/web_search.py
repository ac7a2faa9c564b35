"""Search the web and the news through ddgs."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from langchain_core.tools import ArgsSchema, ToolException
from pydantic import Field

from reactgraph.extras import require
from reactgraph.files.citing import cited
from reactgraph.tools.web.base import MAX_OUTPUT_CHARS, Arguments, WebTool, from_env, one_line
from reactgraph.tools.web.http import CONNECT_TIMEOUT, Session

_Recency = Literal["day", "week", "month", "year"]
_HOURS = {"minute": 1 / 60, "hour": 1, "day": 24, "week": 7 * 24, "month": 31 * 24, "year": 8784}
# The engines to which ddgs passes a time limit, and whether it passes `safesearch` too.
_WEB_ENGINES = {"duckduckgo": False, "brave": True, "yahoo": False, "startpage": True}
# Bing is left out: ddgs reads its "2 months ago" as two days ago.
_NEWS_ENGINES = {"duckduckgo": True, "yahoo": False}
_AGE = re.compile(r"(\d{1,3}|an?) (minute|hour|day|week|month|year)s? ago", re.I)
_DATE_BEFORE_SNIPPET = re.compile(r"(.{6,20}?) ?[·—–-] ")
_DATE_FORMATS = ("%b %d, %Y", "%B %d, %Y", "%d %b %Y", "%d %B %Y")


class _Arguments(Arguments):
    query: str
    news: bool = Field(False, description="true for news stories")
    recency: _Recency | None = Field(None, description="only results this recent")


@dataclass(frozen=True)
class _Hit:
    title: str
    url: str
    snippet: str
    publisher: str
    published: datetime | None

    def __str__(self) -> str:
        date = f"{self.published:%Y-%m-%d}" if self.published else "undated"
        origin = ", ".join(filter(None, (self.publisher, date)))
        return cited(self.url, f"{self.title} ({origin})\n{self.snippet}")


class WebSearch(WebTool):
    """Web or news results with their dates. Engines are asked in turn until there are enough."""

    name: str = "web_search"
    description: str = "Search the web or the news. Gives titles, dates, URLs and snippets."
    args_schema: ArgsSchema | None = _Arguments

    max_results: int = Field(default=5, ge=1, le=15)
    region: str = from_env("SEARCH_REGION", "us-en", pattern=r"^[a-z]{2}-[a-z]{2,3}$")
    safesearch: Literal["on", "moderate", "off"] = "moderate"

    def _answer(
        self, session: Session, query: str, news: bool = False, recency: _Recency | None = None
    ) -> str:
        if not (query := query.strip()):
            raise ToolException("Give some words to search for as the query.")
        now = datetime.now(UTC)
        hits, engines = self._collect(session, query, news, recency, now)
        period = f" from the past {recency}" if recency else ""
        text = (
            f"{'News' if news else 'Web'} results{period}, "
            f"via {' and '.join(engines)} on {now:%Y-%m-%d}:"
        )
        for hit in hits[: self.max_results]:
            entry = f"\n\n{hit}"
            if len(text) + len(entry) <= MAX_OUTPUT_CHARS:
                text += entry
        return text

    def _collect(
        self, session: Session, query: str, news: bool, recency: _Recency | None, now: datetime
    ) -> tuple[list[_Hit], list[str]]:
        require("ddgs", "web")
        from ddgs.engines import ENGINES
        from ddgs.exceptions import DDGSException

        from reactgraph.tools.web.search_client import SearchClient, got_no_reply

        client = SearchClient(timeout=CONNECT_TIMEOUT)
        engines = _NEWS_ENGINES if news else _WEB_ENGINES
        hits: dict[str, _Hit] = {}
        sources: list[str] = []
        answered = unreachable = too_old = 0
        # One engine a call: given several, ddgs can drop one's results when another fails first.
        for engine, takes_safesearch in engines.items():
            is_off = engine not in ENGINES["news" if news else "text"]  # as ddgs may decide
            if is_off or (self.safesearch == "on" and not takes_safesearch):
                continue
            enough = len(hits) >= self.max_results
            if enough or (session.time_left() < 2 * CONNECT_TIMEOUT and hits):
                break
            try:
                rows = (client.news if news else client.text)(
                    query,
                    backend=engine,
                    region=self.region,
                    safesearch=self.safesearch,
                    timelimit=recency[0] if recency else None,
                    max_results=None,
                )
            except DDGSException as error:
                if not got_no_reply(error):
                    answered += 1
                elif (unreachable := unreachable + 1) == 2 and not answered:
                    break
                continue
            answered += 1
            found = [hit for row in rows if (hit := _read_row(row, now))]
            fresh = [hit for hit in found if _is_recent(hit, news, recency, now)]
            too_old += len(found) - len(fresh)
            if new := {hit.url: hit for hit in fresh if hit.url not in hits}:
                hits |= new
                sources.append(engine)
        if hits:
            return list(hits.values()), sources
        if not answered:
            raise ToolException(
                "Cannot reach the search engines; the network may be down. "
                "Do not repeat this call: use another source, or tell the user."
            )
        if too_old:
            raise ToolException(
                f"None of the {too_old} results is dated within the past {recency}. "
                "Others may exist: try other words or a longer recency."
            )
        raise ToolException(
            "The search engines sent no results. They may be throttling requests, so this does "
            "not show that nothing exists. Try simpler words once, or use another source."
        )


def _read_row(row: dict[str, Any], now: datetime) -> _Hit | None:
    url = (row.get("url") or row.get("href") or "").replace(" ", "%20")
    if not re.fullmatch(r"https?://\S{1,1500}", url):
        return None
    snippet = row.get("body") or ""
    published = _read_date(row.get("date") or "", now)
    # Web results have no date of their own, but engines often put one before the snippet.
    lead = _DATE_BEFORE_SNIPPET.match(snippet)
    if "date" not in row and lead and (published := _read_date(lead[1], now)):
        snippet = snippet[lead.end() :]
    title, publisher = one_line(row.get("title") or "", 120), one_line(row.get("source") or "", 40)
    return _Hit(title, url, one_line(snippet, 250), publisher, published)


def _read_date(text: str, now: datetime) -> datetime | None:
    if age := _AGE.search(text):
        count = int(age[1]) if age[1].isdecimal() else 1
        return now - timedelta(hours=count * _HOURS[age[2].lower()])
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    for pattern in _DATE_FORMATS:
        with suppress(ValueError):
            # With no time given, the end of the day keeps yesterday within "the past day".
            return datetime.strptime(text, pattern).replace(hour=23, minute=59, tzinfo=UTC)
    return None


def _is_recent(hit: _Hit, news: bool, recency: _Recency | None, now: datetime) -> bool:
    """Engines let old results through their own filters."""
    if recency is None:
        return True
    if hit.published is None:
        return not news  # Most web pages show no date, but a story without one may be old.
    return now - hit.published <= timedelta(hours=_HOURS[recency])
