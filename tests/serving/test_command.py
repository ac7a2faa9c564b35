"""`reactgraph serve` as a process, with real clients and a real browser."""

import os
import shutil
import socket
import sys
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import openai
import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from reactgraph.cli.app import run

from support.providers import OpenAIServer, answer, use
from support.serving import TOKENS, command, said_in

BROWSER = os.environ.get("REACTGRAPH_TEST_BROWSER")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
MARKUP = "<img src=x onerror=alert(1)>"
SHOP = f'''
from pathlib import Path

def refund(order: int):
    """Refund an order."""
    print("chatter from the tool")
    with Path(__file__).with_name("refunds").open("a") as log:
        log.write(f"{{order}} ")
    return f"refunded {{order}} {MARKUP}"
'''
CONFIG = """
model = "scripted"
base-url = "{}"
tools = ["shop.py", "chart"]
approve = ["refund"]
docs = ["cabins.md"]
workspace = "files"
db = "threads.db"
port = 0
"""


@pytest.fixture
def shop(tmp_path):
    """A folder with agent.toml. Its model does what a question's last words say."""
    held = threading.Event()

    def reply(seen):
        if seen.messages[-1]["role"] == "tool":
            return answer(seen.news.splitlines()[-1])
        match seen.news.splitlines()[-1].split():
            case ["refund", order]:
                return use("refund", order=int(order))
            case ["search", query]:
                return use("search_documents", query=query)
            case ["write", name]:
                return use("files", action="write", path=name, content="Figures")
            case ["list"]:
                return use("files", action="list")
            case ["chart"]:
                return use("chart", kind="bar", title="Beds", labels=["Heron"], values=[4])
            case ["wait"]:
                held.wait(60)
        return answer(f"Message {sum(each['role'] == 'user' for each in seen.messages)}.")

    (tmp_path / "shop.py").write_text(SHOP)
    (tmp_path / "refunds").touch()
    (tmp_path / "cabins.md").write_text("# Heron cabin\n\nHeron sleeps 4 and costs $95 a night.")
    with OpenAIServer(reply) as model:
        (tmp_path / "agent.toml").write_text(CONFIG.format(model.base_url))
        flags = ["--config", str(tmp_path / "agent.toml")]
        yield SimpleNamespace(
            flags=flags,
            release=held.set,
            refunds=lambda: (tmp_path / "refunds").read_text().split(),
            serve=lambda *more, **env: command(*flags, *more, cwd=tmp_path, env=os.environ | env),
        )
        held.set()


async def converse_over_mcp(connect, shop):
    async def decide(context, form):
        return ElicitResult(action="accept" if "7" in form.message else "decline")

    async with connect(elicitation_callback=decide) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["ask"]
        found = await client.call_tool("ask", {"question": "search Heron"})
        thread = found.structured_content["thread"]
        for question in ("refund 7", "refund 8", "Thanks."):
            last = await client.call_tool("ask", {"question": question, "thread": thread})
    assert "cabins.md" in found.structured_content["sources"][0]["source"]
    assert (last.content[0].text, shop.refunds()) == ("Message 4.", ["7"])


async def test_two_people_use_the_openai_and_mcp_clients(shop, tmp_path):
    people = ("--person", "ann=ANN_TOKEN", "--person", "bo=BO_TOKEN")
    with shop.serve(*people, ANN_TOKEN=TOKENS["ann"], BO_TOKEN=TOKENS["bo"]) as site:
        assert "token" not in site.link
        client, messages = site.openai(), []
        (model,) = client.models.list()
        for number in (1, 2):
            messages.append({"role": "user", "content": "Hello."})
            reply = client.chat.completions.create(model=model.id, messages=messages)
            messages.append(reply.choices[0].message)
            assert messages[-1].content == f"Message {number}."
        with pytest.raises(openai.AuthenticationError):
            site.openai("wrong").models.list()
        await converse_over_mcp(site.mcp, shop)
        site.agent("write plan.md")
        assert "plan.md" in said_in(site.agent("list"))
        assert "plan.md" not in said_in(site.agent("list", "bo"))
    assert (tmp_path / "files" / "ann" / "plan.md").exists()


async def test_mcp_on_standard_input_needs_no_token(shop):
    words = ["-m", "reactgraph", "serve", "--stdio", *shop.flags]
    server = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
    await converse_over_mcp(lambda **settings: Client(server, **settings), shop)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--person", "ann"], "NAME=VARIABLE"),
        (["--person", "ann=a-token-by-mistake"], "ann's token is not set"),
        (["--person", "ann=ANN_TOKEN", "--person", "bo=ANN_TOKEN"], "a token of their own"),
        (["--person", "../ann=ANN_TOKEN"], "cannot name a folder"),
        (["--port", "70000"], "--port"),
        (["--thoughts", "some"], "--thoughts"),
    ],
)
def test_wrong_usage_is_named(shop, capsys, monkeypatch, flags, cause):
    monkeypatch.setenv("ANN_TOKEN", TOKENS["ann"])
    assert run(["serve", *shop.flags, *flags]) == 2
    assert cause in (said := capsys.readouterr().err) and "by-mistake" not in said


def test_a_taken_port_is_named(shop, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert run(["serve", *shop.flags, "--port", str(taken.getsockname()[1])]) == 1
    assert "in use" in capsys.readouterr().err


def test_the_local_model_takes_one_question_at_a_time(tmp_path, monkeypatch):
    pytest.importorskip("xllamacpp")
    given = {}
    monkeypatch.setattr("reactgraph.models.ChatLocal.load", lambda _: None)
    monkeypatch.setattr("reactgraph.serving.create_app", lambda *_, **more: given.update(more))
    monkeypatch.setattr("reactgraph.cli.commands.serve._serve_http", lambda *_: None)
    flags = ["--model", "local", "--tools", "none", "--port", "0", "--db", str(tmp_path / "db")]
    assert (run(["serve", *flags]), given["runs_at_once"]) == (0, 1)


def test_the_server_outlives_its_postgres_connections(shop, postgres_url):
    import psycopg

    with shop.serve("--db", postgres_url, REACTGRAPH_TOKEN=TOKENS["ann"]) as site:
        site.agent("Hello \0 there.")
        with psycopg.connect(postgres_url) as admin:
            admin.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
        assert said_in(site.agent("Again.")) == "Message 2."
        assert "Again." in site.get("/thread", id="t").text
        assert [each["id"] for each in site.get("/threads").json()["threads"]] == ["t"]


@pytest.mark.skipif(not BROWSER, reason="set REACTGRAPH_TEST_BROWSER=chromium")
def test_a_colleague_chats_in_a_browser(shop):
    from playwright.sync_api import expect, sync_playwright

    def ask(question):
        page.get_by_label("Message").fill(question)
        press("Send")

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    def see_answer(text):
        expect(page.locator(".turn").last.locator(".answer")).to_contain_text(text, timeout=30_000)
        assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")

    with ExitStack() as stack:
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=shutil.which(BROWSER) or BROWSER, args=OFFLINE)
        page, errors, fetched = browser.new_page(), [], []
        page.on("pageerror", errors.append)
        page.on("request", lambda request: fetched.append(request.url))
        with shop.serve() as site:
            for width, order in ((1280, 1), (375, 4)):
                page.set_viewport_size({"width": width, "height": 700})
                page.goto(site.link)
                ask(f"refund {order}")
                press("Approve")
                see_answer(f"refunded {order} {MARKUP}")
                ask("refund 9")
                page.get_by_label("Reason").fill("Too late")
                press("Reject")
                see_answer("Too late")
            assert "token" not in page.url
            ask("refund 9")
            press("Edit")
            page.get_by_label("order").fill("five")
            press("Approve")
            expect(page.get_by_role("alert")).to_contain_text("order must be JSON")
            page.get_by_label("order").fill("12345678901234567891")
            press("Approve")
            see_answer("refunded")
            assert shop.refunds() == ["1", "4", "12345678901234567891"]
            assert page.locator("main img").count() == 0

            ask("wait")
            page.get_by_text("Working…").wait_for()
            press("Stop")
            shop.release()
            press("Continue")
            see_answer("Message 4.")
            ask("search Heron")
            sources = page.locator(".turn", has_text="search Heron").get_by_label("Sources")
            expect(sources).to_contain_text("cabins.md", timeout=30_000)
            ask("chart")
            expect(page.locator(".picture")).to_be_visible(timeout=30_000)
            ask("write plan.md")
            with page.expect_download() as download:
                page.get_by_role("button", name="plan.md").click()
            assert download.value.path().read_text() == "Figures"
            expect(sources).to_contain_text("cabins.md")  # still

        with shop.serve("--port", site.url.rpartition(":")[2], REACTGRAPH_TOKEN="a-new-token"):
            page.goto(site.url)
            page.get_by_label("Token").fill("a-new-token")
            press("Sign in")
            press("Conversations")
            page.get_by_role("link", name="refund 1").click()
            see_answer("Too late")
            ask("Still there?")
            see_answer("Message 3.")
    assert errors == [] and all(url.startswith((site.url, "blob:")) for url in fetched)
