"""Search Wikipedia and look words up within a page, as in the ReAct paper."""

import re
import threading
from urllib.parse import quote, urljoin

from langchain_core.tools import ArgsSchema, ToolException
from pydantic import BaseModel, Field, field_validator

from reactgraph.files.citing import cited, paragraphs
from reactgraph.tools.web.base import Arguments, ServiceUrl, WebTool, from_env, one_line, shorten
from reactgraph.tools.web.http import Session, parse_url
from reactgraph.tools.web.lookup import look_up

_LANGUAGE = r"^[a-z]{2,12}(-[a-z]{1,12}){0,2}$"
_HEADING = re.compile(r"^(={2,6}) *(.+?) *\1 *$", re.M)
# A formula comes as indented lines of single symbols, and then once more as TeX.
_INDENTED_LINES = re.compile(r"(?<!\n)(?:\n++ {2}[^\n]*+)++(?:\n(?![\n=]))?")
_TEX = re.compile(r"\{\\(?:display|text|script)style (.*)\}")
# Wikimedia allows a client three requests at once.
_slots = threading.BoundedSemaphore(3)


class _Arguments(Arguments):
    query: str = Field(description="page title or topic")
    lookup: str | None = Field(None, description="word to find in the page")
    language: str | None = Field(None, description="code such as en")


class _Page(BaseModel):
    title: str
    extract: str = ""
    index: int = 0
    missing: bool = False
    invalid: bool = False
    special: bool = False
    pageprops: dict[str, object] = {}

    @field_validator("extract")
    @classmethod
    def _write_formulas_once(cls, text: str) -> str:
        def as_tex(lines: re.Match[str]) -> str:
            *pieces, rest = _TEX.split(lines[0])
            if not pieces:
                return lines[0]
            return " ".join(f"${formula.strip()}$" for formula in pieces[1::2]) + rest.rstrip()

        return _INDENTED_LINES.sub(as_tex, text)


class _Redirect(BaseModel):
    tofragment: str = ""


class _Query(BaseModel):
    pages: list[_Page] = []
    redirects: list[_Redirect] = []


class _Error(BaseModel):
    code: str
    info: str = ""


class _Result(BaseModel):
    query: _Query = _Query()
    error: _Error | None = None


class Wikipedia(WebTool):
    """A page's introduction, the passages of it that hold a word, or similar titles."""

    name: str = "wikipedia"
    description: str = "Read the start of a Wikipedia page, or look up a word in it."
    args_schema: ArgsSchema | None = _Arguments

    api_url: ServiceUrl = from_env("WIKIPEDIA_URL", "https://{language}.wikipedia.org/w/api.php")
    language: str = from_env("WIKIPEDIA_LANGUAGE", "en", pattern=f"(?i){_LANGUAGE}")
    max_chars: int = Field(default=1500, ge=200, le=6000)

    def _answer(
        self, session: Session, query: str, lookup: str | None = None, language: str | None = None
    ) -> str:
        if not (query := query.strip()):
            raise ToolException("Give a page title or topic as the query.")
        url = self._url(language, f"{query}{lookup or ''}")
        if text := self._open(session, url, query, lookup):
            return text
        similar = self._search(session, url, query)
        same = next((page for page in similar if page.title.casefold() == query.casefold()), None)
        return (same and self._open(session, url, same.title, lookup)) or _suggest(query, similar)

    def _url(self, language: str | None, words: str) -> str:
        """The API of an edition, with the script that its pages are to be converted to."""
        code = (language or self.language).lower().replace("_", "-")
        # zh-TW and pt-BR are locales, not editions, while zh-yue and nds-nl are editions.
        edition = re.sub(r"(?<!^nds)(-([a-z]{2}|han[st]))+$", "", code)
        is_word = len(edition.partition("-")[0]) > 3 and edition != "simple"
        if is_word or not re.fullmatch(_LANGUAGE, edition):
            raise ToolException(f"{code[:40]!r} is not a language code. Use one such as en or zh.")
        url = self.api_url.replace("{language}", edition)
        if edition != "zh":
            return url
        # Chinese pages are stored in a mix of scripts.
        if code == "zh" and self.language.lower().startswith("zh-"):
            code = self.language.lower()
        if not (variant := re.match(r"zh-(han[st]|cn|tw|hk|mo|sg|my)\b", code)):
            is_simplified = all(x.encode("gb2312", "ignore") for x in re.findall("[一-鿿]", words))
            code = "zh-hans" if is_simplified else "zh-hant"
        return str(parse_url(url).copy_set_param("variant", variant[0] if variant else code))

    def _open(self, session: Session, url: str, query: str, lookup: str | None) -> str | None:
        """What the page with this title says, or None if there is no such page."""
        # The API would read "A|B" as two titles, and "C#" as "C".
        title, mark, section = query.partition("#")
        if "|" in title or (mark and not (title and section)):
            return None
        found = self._ask(session, url, titles=title, converttitles="1")
        pages = (page for page in found.pages if not (page.missing or page.invalid or page.special))
        page = next(pages, None)
        if page is None or (section and not _section(page.extract, section)):
            return None
        heading = f"{page.title} (redirected from {query})" if found.redirects else page.title
        section = section or (found.redirects[-1].tofragment if found.redirects else "")
        # A redirect may lead to an anchor that is no heading, and then its words are looked up.
        if not lookup and section:
            is_there = _section(page.extract, section) or section.lower() in page.extract.lower()
            lookup = section if is_there else query
        link = urljoin(url, "/wiki/" + _in_url(page.title))
        return self._read(page, lookup, heading, link)

    def _search(self, session: Session, url: str, query: str) -> list[_Page]:
        found = self._ask(
            session, url, generator="search", gsrsearch=query[:300], gsrlimit="5", exintro="1"
        )
        return sorted(found.pages, key=lambda page: page.index)

    def _ask(self, session: Session, url: str, **params: str) -> _Query:
        common = {
            "action": "query",
            "format": "json",
            "formatversion": "2",
            "prop": "extracts|pageprops",
            "ppprop": "disambiguation",
            "explaintext": "1",
            "redirects": "1",
        }
        with _slots:
            reply = session.call(url, common | params)
        hint = "The user can raise the limit by putting a contact address in REACTGRAPH_USER_AGENT"
        reply.raise_for_status(hint if reply.status in (403, 429) else "")
        result = reply.parse(_Result)
        if result.error:
            raise ToolException(
                f"Wikipedia refused ({one_line(result.error.info or result.error.code, 200)}). "
                "Try again with other words, or use another source."
            )
        return result.query

    def _read(self, page: _Page, lookup: str | None, title: str, link: str) -> str:
        pieces = _HEADING.split(page.extract)
        intro, headings = pieces[0].strip(), pieces[2::3]
        if "disambiguation" in page.pageprops and not lookup:
            meanings = "\n".join(filter(None, _HEADING.sub("", page.extract).splitlines()))
            advice = "This title has several meanings. Ask again with one of them."
            return paragraphs(advice, cited(link, f"{title}\n{shorten(meanings, self.max_chars)}"))
        main = [name for name, level in zip(headings, pieces[1::3], strict=True) if level == "=="]
        contents = f"Sections for lookup: {one_line(', '.join(main), 300)}" if main else ""
        if not lookup:
            return paragraphs(cited(link, f"{title}\n{shorten(intro, self.max_chars)}"), contents)
        if section := _section(page.extract, lookup):
            name = section.partition("\n")[0].strip("= ")
            return cited(f"{link}#{_in_url(name)}", f"{title}\n{shorten(section, self.max_chars)}")
        sources = [link, *(f"{link}#{_in_url(name)}" for name in headings)]
        labels = [f"{title}:", *(f"{page.title}, {name}:" for name in headings)]
        parts = zip(sources, labels, pieces[0::3], strict=True)
        return look_up(lookup, parts, self.max_chars) or paragraphs(
            f"{lookup!r} is not in this page ({title}). Try another word or page.", contents
        )


def _in_url(name: str) -> str:
    return quote(name.replace(" ", "_"), safe="/:(),")


def _section(text: str, name: str) -> str:
    """The section with this heading, and its subsections."""
    headings = list(_HEADING.finditer(text))
    for position, heading in enumerate(headings):
        if heading[2].casefold() == name.replace("_", " ").strip().casefold():
            peers = (later for later in headings[position + 1 :] if later[1] <= heading[1])
            end = next((peer.start() for peer in peers), len(text))
            return re.sub(r"\n+", "\n", text[heading.start() : end]).strip()
    return ""


def _suggest(query: str, similar: list[_Page]) -> str:
    if not similar:
        raise ToolException(
            f"Wikipedia has no page for {query[:80]!r}. "
            "Check the spelling, use fewer words, or try another language."
        )
    lines = [f"- {page.title}: {one_line(page.extract, 200)}" for page in similar]
    heading = f"No Wikipedia page is titled {query!r}. Ask again with one of these titles:"
    return "\n".join([heading, *lines])
