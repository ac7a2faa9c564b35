"""Loopback stand-ins for the services behind the web tools. All of their data is made up.

Each follows its service's documented shapes and errors. Use one as a context manager; then
`Weather(**server.settings)` points a tool at it, and `server.env` does so for the command line.
"""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace
from urllib.parse import quote
from zoneinfo import ZoneInfo

from support.loopback import LoopbackServer, Response, json_response


class Website(LoopbackServer):
    """Serves `pages`, which maps a path to HTML or to a Response."""

    def __init__(self, pages=None, tls=None):
        super().__init__(tls=tls)
        self.pages = pages or {}
        self.settings = {"allow_private": ["127.0.0.1"]}
        self.env = {"REACTGRAPH_ALLOW_PRIVATE": "127.0.0.1"}

    def respond(self, request):
        page = self.pages.get(request.path, Response("Not found", 404))
        return page if isinstance(page, Response) else Response(page)


def _place(name, admin1, country, population, latitude, timezone, **other_names):
    row = {"name": name, "admin1": admin1, "country": country, "population": population}
    row |= {"latitude": latitude, "longitude": 10.0, "timezone": timezone}
    return {key: value for key, value in row.items() if value}, other_names


_PLACES = [
    _place("Taipei", "Taipei", "Taiwan", 7871900, 25.05, "Asia/Taipei", zh="臺北市"),
    _place("Tokyo", "Tokyo", "Japan", 9733276, 35.69, "Asia/Tokyo", ja="東京"),
    _place("Moscow", "Moscow", "Russia", 10381222, 55.75, "Europe/Moscow", ru="Москва"),
    _place("London", "England", "United Kingdom", 8961989, 51.51, "Europe/London"),
    _place("Paris", "Île-de-France", "France", 2138551, 48.85, "Europe/Paris"),
    _place("Paris", "Texas", "United States", 24782, 33.66, "America/Chicago"),
    _place("Bathinda", "Punjab", "India", 285788, 30.21, "Asia/Kolkata"),
    _place("Bath", "England", "United Kingdom", 94782, 51.38, "Europe/London"),
    _place("Bouvet Island", None, None, None, -54.42, "UTC"),
]


class OpenMeteo(LoopbackServer):
    """Day N of a month has a low of 20 + N/10 and a high of 30 + N/10; 12.5 mm fall if N % 3 == 0.

    `days[date]` overrides daily variables, and `current` holds the present conditions.
    """

    def __init__(self):
        super().__init__()
        self.settings = {
            "geocoding_url": f"{self.url}/v1/search",
            "forecast_url": f"{self.url}/v1/forecast",
            "archive_url": f"{self.url}/v1/archive",
        }
        self.env = {f"REACTGRAPH_{name.upper()}": url for name, url in self.settings.items()}
        self.days = {}
        self.current = {
            "temperature_2m": 21.4,
            "apparent_temperature": 19.8,
            "relative_humidity_2m": 71,
            "wind_speed_10m": 14.2,
            "weather_code": 61,
        }

    def respond(self, request):
        if request.path == "/v1/search":
            return self._geocode(request.query)
        try:
            return self._weather(request.query, archive=request.path == "/v1/archive")
        except (KeyError, ValueError) as error:
            return json_response({"error": True, "reason": str(error)}, 400)

    def _geocode(self, query):
        name, _, region = (part.strip().lower() for part in query["name"].partition(","))
        results = []
        for row, other_names in _PLACES:
            local = other_names.get(query.get("language"), row["name"])
            names = (local.lower(), row["name"].lower())
            regions = ("", row.get("admin1", "").lower(), row.get("country", "").lower())
            prefix = len(name) > 2 and any(each.startswith(name) for each in names)
            if (prefix or name in names) and region in regions:
                results.append(row | {"name": local})
        return json_response({"generationtime_ms": 0.4} | ({"results": results} if results else {}))

    def _weather(self, query, archive):
        zone = next(r["timezone"] for r, _ in _PLACES if r["latitude"] == float(query["latitude"]))
        now = datetime.now(ZoneInfo(zone))
        today = now.date()
        first = date(1940, 1, 1) if archive else today - timedelta(92)
        last = today if archive else datetime.now(UTC).date() + timedelta(15)
        start, end = (date.fromisoformat(query[name]) for name in ("start_date", "end_date"))
        if not first <= start <= end <= last:
            raise ValueError(
                f"Parameter 'start_date' is out of allowed range from {first} to {last}"
            )
        days = [start + timedelta(offset) for offset in range((end - start).days + 1)]
        known_until = today - timedelta(5) if archive else last
        daily = {
            name: [self._day(day, archive)[name] if day <= known_until else None for day in days]
            for name in query["daily"].split(",")
        }
        reply = {"timezone": zone, "daily": {"time": [str(day) for day in days], **daily}}
        if "current" in query:
            values = {name: self.current[name] for name in query["current"].split(",")}
            reply["current"] = {"time": f"{now:%Y-%m-%dT%H:00}", "interval": 900, **values}
        return json_response(reply)

    def _day(self, day, archive):
        wet = day.day % 3 == 0
        return {
            "temperature_2m_min": round(20 + day.day / 10, 1),
            "temperature_2m_max": round(30 + day.day / 10, 1),
            "precipitation_sum": 12.5 if wet else 0.0,
            "weather_code": 63 if wet else 1,
            **({} if archive else {"precipitation_probability_max": 90 if wet else 5}),
            **self.days.get(day, {}),
        }


class Frankfurter(LoopbackServer):
    """`per_euro` gives the rates, on weekdays since 1999."""

    def __init__(self):
        super().__init__()
        self.settings = {"base_url": f"{self.url}/v2"}
        self.env = {"REACTGRAPH_CURRENCY_URL": f"{self.url}/v2"}
        self.per_euro = {"EUR": "1", "USD": "1.25", "GBP": "0.8", "TWD": "40", "JPY": "160"}

    def respond(self, request):
        route = re.fullmatch(r"/V2/RATE/(\w+)/(\w+)", request.path.upper())
        if not route:
            return self._error(404, "not found")
        base, quote = route.groups()
        for name in request.query.keys() - {"date", "providers"}:
            return self._error(422, f"unknown parameter: {name}")
        for code in {base, quote} - self.per_euro.keys():
            return self._error(422, f"invalid currency: {code}")
        try:
            day = date.fromisoformat(request.query.get("date", str(date.today())))
        except ValueError:
            return self._error(422, "invalid date")
        if day.year < 1999:
            return self._error(404, "not found")
        day -= timedelta(max(0, day.weekday() - 4))
        rate = float(Decimal(self.per_euro[quote]) / Decimal(self.per_euro[base]))
        if rate < 1:
            rate = round(rate, 5 if rate > 0.0001 else 6)
        return json_response({"date": str(day), "base": base, "quote": quote, "rate": rate})

    def _error(self, status, message):
        return json_response({"status": status, "message": message}, status)


class MediaWiki(LoopbackServer):
    """`pages[language][title]` is a page's plain text. "may refer to" marks a disambiguation."""

    def __init__(self):
        super().__init__()
        self.settings = {"api_url": self.url + "/{language}/w/api.php"}
        self.env = {"REACTGRAPH_WIKIPEDIA_URL": self.settings["api_url"]}
        self.redirects = {"Taipei Financial Center": "Taipei 101"}
        self.pages = {
            "en": {
                "Taipei 101": (
                    "Taipei 101 is a skyscraper in Taiwan.\n\n\n"
                    "== History ==\nWork began in 1999.\n\n\n"
                    "=== Opening ===\nThe tower opened in 2004.\n\n\n"
                    "== Design ==\nIt sways little. A steel damper of 660 tonnes hangs inside."
                ),
                "Mercury": (
                    "Mercury may refer to:\n\n\n== Science ==\n"
                    "Mercury (planet), nearest to the Sun\nMercury (element), a metal"
                ),
                "Mercury (planet)": "Mercury is the planet nearest to the Sun.",
                "Solar System": "The Solar System is the Sun and each planet around it.",
            },
            "zh": {"臺北市": "臺北市位於臺灣北部。\n\n\n== 氣候 ==\n夏季炎熱。冬季多雨。"},
        }

    def respond(self, request):
        query, pages = request.query, self.pages.get(request.path.split("/")[1], {})
        if query.get("formatversion") != "2" or query.get("format") != "json":
            return json_response({"error": {"code": "badvalue", "info": "Unsupported format."}})
        if query.get("generator") == "search":
            words = query["gsrsearch"].lower().replace("|", " ").split()
            titles = [t for t in pages if all(word in f"{t} {pages[t]}".lower() for word in words)]
            found = [
                self._page(title, pages, query) | {"index": rank}
                for rank, title in enumerate(titles[: int(query["gsrlimit"])], 1)
            ]
            # The list is not in the order of rank.
            return json_response({"query": {"pages": found[::-1]}} if found else {})
        result = {"pages": []}
        for title in query["titles"].split("|"):
            title = title[:1].upper() + title[1:].partition("#")[0]
            if "redirects" in query and title in self.redirects:
                target, _, section = self.redirects[title].partition("#")
                fragment = {"tofragment": section} if section else {}
                result["redirects"] = [{"from": title, "to": target, **fragment}]
                title = target
            result["pages"].append(self._page(title, pages, query))
        return json_response({"batchcomplete": True, "query": result})

    def _page(self, title, pages, query):
        if re.search(r"[<>\[\]{}]", title):
            return {"title": title, "invalid": True}
        if title not in pages:
            return {"ns": 0, "title": title, "missing": True}
        text = pages[title].partition("\n\n\n==")[0] if "exintro" in query else pages[title]
        props = {"pageprops": {"disambiguation": ""}} if "may refer to" in text else {}
        return {"ns": 0, "title": title, "extract": text, **props}


class SearchEngines:
    """Replaces ddgs at its HTTP client, so its own engines build the requests and parse the pages.

    DuckDuckGo serves what `add_page` and `add_story` were given, and ignores the time limit, as
    engines sometimes do. Yahoo serves `yahoo_stories`. `failures[host]` is a status or an
    exception, and the key "*" stands for every host.
    """

    def __init__(self, monkeypatch):
        self.pages, self.stories, self.yahoo_stories = [], [], []
        self.failures = {}
        self.requests = []
        monkeypatch.setattr("ddgs.http_client.HttpClient.request", self._request)

    def add_page(self, title, url, snippet=""):
        self.pages.append(f'<div class="body"><h2>{title}</h2><a href="{url}">{snippet}</a></div>')

    def add_story(self, title, url, days_old, snippet="", source="Example Post"):
        """`days_old=None` gives a story without a date."""
        story = {"title": title, "url": url, "excerpt": snippet, "source": source, "image": url}
        if days_old is not None:
            story["date"] = int((datetime.now(UTC) - timedelta(days_old)).timestamp())
        self.stories.append(story)

    def add_yahoo_story(self, title, url, age):
        """`age` is as Yahoo shows it, such as "3 hours ago"."""
        link = f"https://r.search.yahoo.com/RU={quote(url, safe='')}/RK=2"
        self.yahoo_stories.append(
            f'<li><a></a><h4><a href="{link}">{title}</a></h4><span class="time">{age}</span></li>'
        )

    def _request(self, method, url, params=None, data=None):
        host, _, path = url.removeprefix("https://").partition("/")
        self.requests.append((host, params or data or {}))
        status = self.failures.get(host, self.failures.get("*", 200))
        if isinstance(status, Exception):
            raise status
        text = {
            ("html.duckduckgo.com", "html/"): f"<html>{''.join(self.pages)}</html>",
            ("duckduckgo.com", ""): '<script>vqd="4-1"</script>',
            ("duckduckgo.com", "news.js"): json_response({"results": self.stories}).body,
            ("news.search.yahoo.com", "search"): (
                f'<html><div id="web"><ol>{"".join(self.yahoo_stories)}</ol></div></html>'
            ),
        }.get((host, path) if status == 200 else None, "<html></html>")
        return SimpleNamespace(status_code=status, text=text, content=text.encode())
