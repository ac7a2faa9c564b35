"""A ddgs client that leaves the links of its results as the engine wrote them.

ddgs decodes every %XX in a link and turns spaces into "+", after which it may lead nowhere.
That cannot be undone, so the engines are given result classes that skip it.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar
from urllib.parse import unquote

from ddgs.base import BaseSearchEngine
from ddgs.ddgs import DDGS
from ddgs.engines import ENGINES
from ddgs.engines.duckduckgo_news import DuckduckgoNews
from ddgs.exceptions import DDGSException
from ddgs.results import BaseResult, NewsResult, TextResult


def _link(href: str) -> str:
    """ddgs takes a link out of DuckDuckGo's redirect still encoded as a whole."""
    return unquote(href) if href.lower().startswith(("http%3a", "https%3a")) else href


class _KeptLinks(BaseResult):
    _normalizers: ClassVar[Mapping[str, Callable[[Any], str]]] = {
        **BaseResult._normalizers,
        "href": _link,
        "url": str,
    }


class _Page(_KeptLinks, TextResult):
    pass


class _Story(_KeptLinks, NewsResult):
    pass


class _DuckduckgoNews(DuckduckgoNews):
    def extract_results(self, html_text: str) -> list[NewsResult]:
        """This engine makes its results without asking for their class."""
        rows, fields = json.loads(html_text).get("results", []), self.elements_replace.items()
        return [_Story(**{field: row.get(key) for key, field in fields}) for row in rows]


def got_no_reply(error: DDGSException) -> bool:
    """ddgs wraps its engine's error, which is one of its own only if the request itself failed."""
    return bool(error.args) and isinstance(error.args[0], DDGSException)


class SearchClient(DDGS):
    """Asks the one engine that `backend` names."""

    def _get_engines(self, category: str, backend: str) -> list[BaseSearchEngine[Any]]:
        engine = ENGINES[category][backend]
        base = _DuckduckgoNews if engine is DuckduckgoNews else engine
        kind = type(
            base.__name__, (base,), {"result_type": _Story if category == "news" else _Page}
        )
        return [kind(proxy=self._proxy, timeout=self._timeout)]
