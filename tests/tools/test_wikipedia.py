import pytest
from langchain_core.tools import ToolException

from reactgraph.tools.wikipedia import Wikipedia

from support.loopback import Response, json_response
from support.web_services import MediaWiki


@pytest.fixture
def wiki():
    with MediaWiki() as server:
        yield server


def ask(wiki, query="Taipei 101", **arguments):
    return Wikipedia(**wiki.settings).invoke({"query": query, **arguments})


def test_a_title_gives_the_introduction_sections_and_source(wiki):
    assert ask(wiki) == (
        f"[{wiki.url}/wiki/Taipei_101] Taipei 101\nTaipei 101 is a skyscraper in Taiwan.\n\n"
        "Sections for lookup: History, Design"
    )


def test_lookup_finds_a_word_beyond_the_introduction(wiki):
    text = ask(wiki, lookup="DAMPER")
    assert text.endswith("#Design] Taipei 101, Design: A steel damper of 660 tonnes hangs inside.")
    assert "skyscraper" not in text


def test_lookup_of_a_heading_gives_the_section_with_its_subsections(wiki):
    text = ask(wiki, lookup="history")
    assert "1999" in text
    assert "2004" in text
    assert "damper" not in text


def test_lookup_falls_back_to_single_words_and_says_so(wiki):
    assert "No exact match" in (text := ask(wiki, lookup="damper weight"))
    assert "660 tonnes" in text
    assert "'(.*' is not in this page" in ask(wiki, lookup="(.*")


def test_a_long_page_is_bounded_and_keeps_its_source(wiki):
    wiki.pages["en"]["Long"] = "The cat sat on the mat. " * 5000
    for text in (ask(wiki, "Long"), ask(wiki, "Long", lookup="cat")):
        assert len(text) < 1800
        assert f"[{wiki.url}/wiki/Long] " in text
    assert "more not shown" in text


def test_redirects_and_letter_case(wiki):
    assert "] Taipei 101 (redirected from Taipei F" in ask(wiki, "Taipei Financial Center")
    assert "] Solar System\nThe Solar System is" in ask(wiki, "solar system")


def test_a_disambiguation_page_lists_its_meanings(wiki):
    text = ask(wiki, "Mercury")
    assert "several meanings" in text
    assert "Mercury (element), a metal" in text


@pytest.mark.parametrize("query", ["planet", "Sun|planet"])
def test_a_missing_page_suggests_similar_ones_in_order_of_rank(wiki, query):
    text = ask(wiki, query)
    assert text.startswith(f"No Wikipedia page is titled {query!r}")
    assert text.index("- Mercury (planet): Mercury is") < text.index("- Solar System:")


@pytest.mark.parametrize("query", ["Qwertyuiop", "<b>"])
def test_nothing_similar(wiki, query):
    with pytest.raises(ToolException, match=r"has no page for.*Check the spelling"):
        ask(wiki, query)


@pytest.mark.parametrize("language", ["zh", "zh-TW", "ZH_Hant"])
def test_another_language(wiki, language):
    assert "] 臺北市, 氣候: 冬季多雨。" in ask(wiki, "臺北市", lookup="冬季", language=language)


@pytest.mark.parametrize("language", ["English", "example.com/", "en@x"])
def test_the_language_cannot_change_the_host(wiki, language):
    with pytest.raises(ToolException, match="not a language code"):
        ask(wiki, language=language)
    assert not wiki.requests


def test_the_user_agent_is_a_setting(wiki, monkeypatch):
    monkeypatch.setenv("REACTGRAPH_USER_AGENT", "bot/1.0 (ops@example.com)")
    ask(wiki)
    assert wiki.requests[0].headers["User-Agent"] == "bot/1.0 (ops@example.com)"


def test_a_short_retry_after_is_honoured_and_a_long_one_is_reported(wiki):
    wiki.queued.append(Response("<h1>Slow down</h1>", 429, headers={"Retry-After": "0"}))
    assert "skyscraper" in ask(wiki)
    wiki.queued.append(Response("<h1>Slow down</h1>", 429, headers={"Retry-After": "60"}))
    with pytest.raises(ToolException, match=r"REACTGRAPH_USER_AGENT.*try again in 60 s"):
        ask(wiki)


def test_an_api_error_with_status_200_is_no_missing_page(wiki):
    wiki.queued.append(json_response({"error": {"code": "maxlag", "info": "Database is lagged"}}))
    with pytest.raises(ToolException, match="Database is lagged"):
        ask(wiki)


def test_a_hash_names_a_section_or_is_part_of_the_name(wiki):
    wiki.pages["en"] |= {"F": "F is a letter.", "F Sharp": "F# is a language. See F#m."}
    assert "660 tonnes" in ask(wiki, "Taipei 101#Design")
    for query in ("F#", "F#m"):
        assert "- F Sharp: F# is a language" in (text := ask(wiki, query))
        assert "letter" not in text


@pytest.mark.parametrize("anchor", ["Design", "steel damper", "gone"])
def test_a_redirect_into_a_page_gives_that_part(wiki, anchor):
    wiki.redirects["Damper"] = f"Taipei 101#{anchor}"
    assert "660 tonnes" in ask(wiki, "Damper")
    assert "2004" in ask(wiki, "Damper", lookup="opened")


@pytest.mark.parametrize(
    ("language", "query", "edition", "variant"),
    [
        ("zh-HK", "玉山", "zh", "zh-hk"),
        ("zh_Hant_TW", "玉山", "zh", "zh-hant"),
        ("zh", "臺北市", "zh", "zh-hant"),
        ("zh", "广州", "zh", "zh-hans"),
        ("zh-yue", "玉山", "zh-yue", None),
        ("nds-nl", "Zwolle", "nds-nl", None),
        ("pt-BR", "Recife", "pt", None),
    ],
)
def test_the_edition_and_its_script(wiki, language, query, edition, variant):
    wiki.pages[edition] = {query: "Text."}
    assert "Text." in ask(wiki, query, language=language)
    assert wiki.requests[0].query.get("variant") == variant


def test_a_formula_is_shown_once(wiki):
    symbols = "\n  \n    \n      \n        x\n        \n          2\n    \n"
    wiki.pages["en"]["Square"] = f"It is {symbols}    {{\\displaystyle x^{{2}}}}\n  \n in all."
    assert "It is $x^{2}$ in all." in ask(wiki, "Square")


@pytest.mark.live
def test_live():
    assert "damper" in Wikipedia().invoke({"query": "Taipei 101", "lookup": "damper"})
