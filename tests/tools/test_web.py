"""What all of the web tools share."""

import copy
import os
import socket
import threading
import time

import pytest
from langchain_core.tools import ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import ValidationError

from reactgraph.tools.convert_currency import ConvertCurrency
from reactgraph.tools.fetch_page import FetchPage
from reactgraph.tools.weather import Weather
from reactgraph.tools.web_search import WebSearch
from reactgraph.tools.wikipedia import Wikipedia

from support.loopback import LoopbackServer, Response
from support.web_services import MediaWiki


@pytest.mark.parametrize("kind", [ConvertCurrency, FetchPage, Weather, WebSearch, Wikipedia])
def test_is_a_plain_langchain_tool_that_is_safe_to_repeat(kind):
    assert copy.deepcopy(kind()).metadata == {"idempotent": True, "readOnlyHint": True}
    assert kind(metadata={"team": "a"}).metadata == kind().metadata | {"team": "a"}
    assert convert_to_openai_tool(kind())["function"]["parameters"]["required"]


@pytest.mark.parametrize(
    "setting",
    [{"time_out": 5}, {"timeout": 0}, {"forecast_url": "nowhere"}, {"user_agent": "a\r\nX: b"}],
)
def test_a_wrong_setting_is_refused_at_once(setting):
    with pytest.raises(ValidationError, match=next(iter(setting))):
        Weather(**setting)


async def test_works_asynchronously_on_a_tool_call():
    call = {"type": "tool_call", "id": "1", "name": "wikipedia", "args": {"query": "Taipei 101"}}
    with MediaWiki() as wiki:
        message = await Wikipedia(**wiki.settings).ainvoke(call)
    assert "skyscraper" in message.content


def test_a_reply_that_drips_in_is_cut_off_and_the_connection_closed():
    hung_up = threading.Event()

    def drip():
        try:
            while True:
                yield b" "
                time.sleep(0.02)
        finally:
            hung_up.set()

    with LoopbackServer(lambda request: Response(drip())) as server:
        with pytest.raises(ToolException, match="no complete reply in 1 s"):
            Wikipedia(api_url=server.url, timeout=1).invoke("x")
        assert hung_up.wait(10)


def test_the_time_limit_covers_dns(monkeypatch):
    released = threading.Event()

    def stall(*args, **kwargs):
        released.wait(30)
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", stall)
    with pytest.raises(ToolException, match="no complete reply"):
        FetchPage(timeout=0.2).invoke("http://slow.test/")
    released.set()


def test_without_a_network_it_fails_on_the_first_attempt(monkeypatch):
    attempts = []

    def offline(host, *args, **kwargs):
        attempts.append(host)
        raise socket.gaierror("Temporary failure in name resolution")

    monkeypatch.setattr(socket, "getaddrinfo", offline)
    with pytest.raises(ToolException, match=r"Cannot reach weather\.test.*Do not repeat"):
        Weather(geocoding_url="http://weather.test").invoke("台北")
    with pytest.raises(ToolException, match=r"Cannot reach page\.test"):
        FetchPage().invoke("http://page.test")
    assert len(attempts) == 2


@pytest.fixture
def set_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    def set_all(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_all


@pytest.mark.parametrize("exempt", ["127.0.0.1", "[::1], fd00::/8, 127.0.0.0/8", "a.test,*"])
def test_only_a_proxy_that_applies_is_used(set_proxies, exempt):
    with MediaWiki() as wiki, LoopbackServer(wiki.respond) as proxy:
        tool = Wikipedia(**wiki.settings)
        set_proxies(HTTP_PROXY=f"127.0.0.1:{proxy.port}", HTTPS_PROXY="odd://", NO_PROXY="[::1]")
        assert "skyscraper" in tool.invoke("Taipei 101")
        assert (len(proxy.requests), len(wiki.requests)) == (1, 0)
        set_proxies(NO_PROXY=exempt)
        assert "skyscraper" in tool.invoke("Taipei 101")
        assert (len(proxy.requests), len(wiki.requests)) == (1, 1)


@pytest.mark.parametrize(("scheme", "told"), [("socks", "socksio"), ("odd", "no HTTP or SOCKS5")])
def test_a_proxy_that_cannot_be_used_is_named_and_not_bypassed(
    set_proxies, monkeypatch, scheme, told
):
    monkeypatch.setattr("reactgraph.tools.web.proxies.find_spec", lambda name: None)
    with MediaWiki() as wiki:
        set_proxies(ALL_PROXY=f"{scheme}://ann:s3cret@127.0.0.1:{wiki.port}")
        with pytest.raises(ToolException, match=f"ALL_PROXY.*{told}") as caught:
            Wikipedia(**wiki.settings).invoke("Taipei 101")
    assert "s3cret" not in str(caught.value)
    assert not wiki.requests
