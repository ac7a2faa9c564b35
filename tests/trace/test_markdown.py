import io
from html import escape

import pytest

from reactgraph.trace import Trace
from reactgraph.trace.terminal import print_answer

from support.traces import MARKDOWN, elements, printed, step


def answering(text):
    return Trace([step("answer", text=text, stop_reason="answered")])


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_lists_tables_and_code_are_rendered(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    trace = answering(MARKDOWN)
    tags = {tag for tag, _ in elements(trace._repr_html_())}
    assert {"h2", "strong", "table", "ol", "pre", "code", "a"} <= tags
    text = printed(trace)
    assert [mark for mark in ("**", "|--", "```", "…") if mark in text] == []
    assert "86*14*1" in text and "https://example.com/prices" in text


def test_only_a_terminal_gets_a_rendered_answer():
    print_answer(MARKDOWN, pipe := io.StringIO())
    print_answer(MARKDOWN, terminal := Terminal())
    assert pipe.getvalue() == MARKDOWN + "\n"
    assert "Heron" in terminal.getvalue() and "**" not in terminal.getvalue()


def test_nothing_runs_or_loads_and_links_are_http():
    trace = answering(
        "<script>x</script> <img src=x onerror=y>\n\n"
        "[a](javascript:x) [b](data:text/html,x) [c](/here) <mailto:a@b.c> [d](//e.f)\n"
        '![chart](https://e.f/a.png) ![](data:image/png;base64,AA) [g](http://e.f "&#x202e;")\n'
        "&#27;[2J &#x202e; <http://e.f/%1b%0a>\n```&#x202e;\nx\n```"
    )
    found = elements(trace.to_fragment())
    assert not {"script", "img"} & {tag for tag, _ in found}
    links = [each["href"] for tag, each in found if tag == "a"]
    assert links == ["https://e.f/a.png", "http://e.f", "http://e.f/%1b%0a"]
    for view in (printed(trace), trace.to_html()):
        assert "javascript:x" in view and "onerror" in view and "Image: chart" in view
        assert not set("\x1b\u202e") & set(view)


@pytest.mark.parametrize(
    "answer",
    [
        "391.",
        "> 100",
        "- 5",
        "2*3*4 is (1+1)*(3)*4, and 2**3**2 is 512",
        "def f(x):\n    return x",
        "See below.\n\n[1]: https://example.com",
        "Deep:\n" + ">" * 50 + " end",
    ],
)
def test_an_answer_that_only_looks_like_markdown_is_shown_as_written(answer):
    trace = answering(answer)
    assert escape(answer) in trace.to_fragment()
    assert all(line in printed(trace) for line in answer.splitlines())
