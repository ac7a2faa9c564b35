import gzip
import io
import re
import socket
import ssl
import sys
import tracemalloc

import pytest
import trustme
from langchain_core.tools import ToolException
from pypdf import PdfWriter

from reactgraph.tools.fetch_page import FetchPage

from support.loopback import Response, redirect
from support.pdf import make_pdf
from support.web_services import Website

PROSE = "<p>Acme makes anvils, and sold more of them in region {} than in any earlier year.</p>"
ARTICLE = f"""<html><head><title>Annual report</title><script>track()</script></head><body>
<nav><a href="/">Home</a> <a href="/shop">Shop</a></nav>
<article><h1>Results</h1>{"".join(map(PROSE.format, range(6)))}
<table><tr><th>Year</th><th>Revenue</th></tr><tr><td>2025</td><td>4,210</td></tr></table></article>
<footer>Cookie settings</footer></body></html>"""


@pytest.fixture
def site():
    with Website({"/": ARTICLE}) as server:
        yield server


def fetch(site, page, **settings):
    site.pages["/page"] = page
    return FetchPage(**site.settings, **settings).invoke(f"{site.url}/page")


def locked_pdf():
    writer = PdfWriter(clone_from=io.BytesIO(make_pdf(["secret"])))
    writer.encrypt("password")
    writer.write(file := io.BytesIO())
    return file.getvalue()


def test_gives_the_main_text_and_the_final_url(site):
    text = fetch(site, redirect("/"))
    assert text.startswith(f"[{site.url}/] Annual report\n")
    assert "| 2025 | 4,210 |" in text
    assert not any(noise in text for noise in ("track()", "Shop", "Cookie", "[Page"))


@pytest.mark.parametrize(
    ("words", "encoding", "header", "head"),
    [
        ("台北的天氣", "big5", "; charset=Big5", ""),
        ("東京の天気①", "cp932", "", '<meta charset="Shift_JIS">'),
        ("“café” €5", "cp1252", "; charset=iso-8859-1", '<meta charset="utf-8">'),
        ("café 台北", "utf-16", "; charset=utf-8", ""),
        ("café 台北", "utf-8", "; charset=nonsense", ""),
        ("café 台北", "utf-8", "; charset=hex", ""),
        ("café 台北", "utf-8", "", ""),
    ],
)
def test_honours_the_charset(site, words, encoding, header, head):
    body = f"<html><head>{head}</head><body><p>{words}</p></body></html>".encode(encoding)
    assert fetch(site, Response(body, content_type=f"text/html{header}")).endswith(f"] {words}")


def test_pages_hold_the_whole_text_and_share_one_download(site):
    lines = [f"Line {number} of the text." for number in range(100)]
    site.pages["/long"] = Response("\r\n".join(lines), content_type="text/plain")
    tool, url = FetchPage(**site.settings, page_chars=1000), f"{site.url}/long"
    pages = [tool.invoke({"url": url, "page": number}) for number in (1, 2, 3)]
    assert pages[0].endswith("\n\nPage 1 of 3. For more, use page=2 or find.")
    assert re.findall("Line .*", "\n".join(pages)) == lines
    with pytest.raises(ToolException, match="from 1 to 3"):
        tool.invoke({"url": url, "page": 4})
    assert len(site.requests) == 1
    site.pages["/long"] = "<p>Changed</p>"
    assert "Changed" in tool.invoke(url)


def test_finds_a_figure_deep_in_a_pdf_whatever_its_content_type(site):
    pdf = make_pdf(["Filler text.\n" * 40] * 20 + ["Net\nincome was 512 million."])
    site.pages["/r"] = Response(pdf, content_type="application/octet-stream")
    tool, url = FetchPage(**site.settings), f"{site.url}/r"
    assert f"[{url}] (page 3) Net income was 512 million." in tool.invoke(
        {"url": url, "find": "net income"}
    )
    assert "(PDF p. 21)\nNet" in tool.invoke({"url": url, "page": 3})
    assert "'zebra' is not in the text" in tool.invoke({"url": url, "find": "zebra"})


def test_a_pdf_that_outlasts_the_time_limit_gives_its_start(site, monkeypatch):
    monkeypatch.setattr("reactgraph.tools.web.http.Session.time_left", lambda session: 5)
    text = fetch(site, Response(make_pdf(["first", "second"])))
    assert "read only up to PDF p. 1" in text
    assert text.endswith("first\n\nThe time ran out: read only up to PDF p. 1.")


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (Response("Gone", 404), "HTTP 404"),
        (Response("No robots", 403), "Access is refused"),
        (Response(b"\x89PNG", content_type="image/png"), "image/png"),
        (Response("<html><body><script>app()</script></body></html>"), "JavaScript"),
        (Response(b"%PDF-1.7 and no more"), "damaged"),
        (Response(make_pdf([""])), "OCR"),
        (Response(locked_pdf()), "password"),
        (Response(b"not gzip", headers={"Content-Encoding": "gzip"}), "failed"),
        (Response(gzip.compress(b"text")[:-9], headers={"Content-Encoding": "gzip"}), "cut short"),
        (Response(b"half", headers={"Content-Length": "99"}), "failed"),
        (redirect("/page"), "too many times"),
        (redirect("file:///no/such/file"), "not an http"),
    ],
)
def test_failures_name_the_cause(site, page, message):
    with pytest.raises(ToolException, match=message):
        fetch(site, page)


@pytest.mark.parametrize("body", [b"x" * 2000, [b"x" * 500] * 4], ids=["declared", "streamed"])
def test_size_limit(site, body):
    with pytest.raises(ToolException, match="limit of 1,000 bytes"):
        fetch(site, Response(body), max_bytes=1000)


def test_compressed_pages_are_read_but_never_inflated_past_the_limit(site):
    gzipped = {"Content-Encoding": "gzip"}
    assert "anvils" in fetch(site, Response(gzip.compress(ARTICLE.encode()), headers=gzipped))
    huge = Response(gzip.compress(bytes(30_000_000)), headers=gzipped)
    tracemalloc.start()
    try:
        with pytest.raises(ToolException, match="over the limit"):
            fetch(site, huge, max_bytes=100_000)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("url", ["file:///no/such/file", "ftp://", "http://", "acme report", " "])
def test_only_http_urls(url):
    with pytest.raises(ToolException, match="not an http"):
        FetchPage().invoke(url)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_loopback_is_refused_by_default(site, host):
    with pytest.raises(ToolException, match="private or local"):
        FetchPage().invoke(f"http://{host}:{site.port}/")
    assert not site.requests


def test_each_redirect_is_checked(site):
    with pytest.raises(ToolException, match="localhost is a private"):
        fetch(site, redirect(f"http://localhost:{site.port}/"))
    assert [request.path for request in site.requests] == ["/page"]


@pytest.mark.parametrize("allowed", ["true", "wiki.test, 127.0.0.1"])
def test_the_user_can_allow_private_addresses(site, monkeypatch, allowed):
    monkeypatch.setenv("REACTGRAPH_ALLOW_PRIVATE", allowed)
    assert "anvils" in FetchPage().invoke(site.url)


def test_connects_to_the_checked_address_and_verifies_the_name(monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("news.test").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setattr("reactgraph.tools.web.addresses.is_public", lambda address: True)
    looked_up, resolve = [], socket.getaddrinfo

    def to_loopback(host, *args, **kwargs):
        looked_up.append(host)
        return resolve("127.0.0.1", *args, **kwargs)

    with Website({"/": ARTICLE}, tls) as site, Website() as proxy:
        monkeypatch.setattr(socket, "getaddrinfo", to_loopback)
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        assert "anvils" in FetchPage().invoke(f"news.test:{site.port}/")
        assert looked_up == ["news.test", "127.0.0.1"]
        assert site.requests[0].headers["Host"] == f"news.test:{site.port}"
        with pytest.raises(ToolException, match="CERTIFICATE_VERIFY_FAILED"):
            FetchPage().invoke(f"https://other.test:{site.port}/")


def test_a_missing_extra_gives_the_install_command(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "trafilatura", None)
    with pytest.raises(ToolException, match="pip install"):
        fetch(site, ARTICLE)


def test_cookies_follow_redirects_by_the_hosts_name_and_end_with_the_call(site, monkeypatch):
    monkeypatch.setattr("reactgraph.tools.fetch_page.public_addresses", lambda host: ["127.0.0.1"])
    hops = {"/in": "www.news.test", "/on": "other.test"}
    cookie = {"Set-Cookie": "seen=1; Domain=news.test"}
    for (path, host), target in zip(hops.items(), ["/on", "/"], strict=True):
        location = {"Location": f"http://{host}:{site.port}{target}"}
        site.pages[path] = Response(status=302, headers=location | cookie)
    tool = FetchPage()
    for _ in range(2):
        assert "anvils" in tool.invoke(f"http://news.test:{site.port}/in")
    assert [request.headers["Cookie"] for request in site.requests] == [None, "seen=1", None] * 2


@pytest.mark.live
def test_live():
    assert "Example Domain" in FetchPage().invoke("https://example.com")
