"""The server on a free loopback port, in this process or as the command, and clients for it."""

import json
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager, contextmanager
from uuid import uuid4

import httpx
import httpx2
import uvicorn
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from openai import OpenAI

TOKENS = {"ann": "token-of-ann", "bo": "token-of-bo"}


@contextmanager
def listening(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
        wait_until(lambda: server.started)
        with httpx.Client(timeout=60) as http:
            yield Site(f"http://127.0.0.1:{listener.getsockname()[1]}", http)
        server.should_exit = True
        wait_until(lambda: not server.servers[0].is_serving())


@contextmanager
def command(*flags, cwd, env):
    """`reactgraph serve`, until Ctrl-C. The site's `link` is the one that it printed."""
    words = [sys.executable, "-m", "reactgraph", "serve", *map(str, flags)]
    with subprocess.Popen(words, cwd=cwd, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (found := re.search(r"Chat: +((http://[^/]+)\S*)", said)):
                said += (line := process.stderr.readline())
                assert line, said
            with httpx.Client(timeout=60) as http:
                site = Site(found[2], http)
                site.link = found[1]
                yield site
            process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=20)[1]
            assert process.returncode == 130 and "Traceback" not in said, said
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 15
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def bearer(user):
    return {"Authorization": f"Bearer {TOKENS[user]}"} if user else {}


def events_in(response):
    lines = response.raise_for_status().text.splitlines()
    return [json.loads(line[5:]) for line in lines if line.startswith("data: {")]


def said_in(events, kind="TEXT_MESSAGE_CONTENT"):
    return "".join(each["delta"] for each in events if each["type"] == kind)


def run_input(text=None, *, thread="t", id=None, **fields):
    messages = [{"id": id or uuid4().hex, "role": "user", "content": text}] if text else []
    return {"threadId": thread, "runId": "r", "messages": messages, **fields}


def resuming(pause_id, payload):
    return [{"interruptId": pause_id, "status": "resolved", "payload": payload}]


class Site:
    def __init__(self, url, http):
        self.url, self.http = url, http

    def get(self, path, user="ann", **query):
        return self.http.get(self.url + path, params=query, headers=bearer(user))

    def post(self, path, body, user="ann", headers=()):
        return self.http.post(self.url + path, json=body, headers=bearer(user) | dict(headers))

    def stream(self, path, body, user="ann"):
        return self.http.stream("POST", self.url + path, json=body, headers=bearer(user))

    def agent(self, text=None, user="ann", **fields):
        """The events of one AG-UI run."""
        return events_in(self.post("/agent", run_input(text, **fields), user))

    def openai(self, key=TOKENS["ann"]):
        return OpenAI(base_url=f"{self.url}/v1", api_key=key)

    @asynccontextmanager
    async def mcp(self, user="ann", **settings):
        async with httpx2.AsyncClient(headers=bearer(user), timeout=60) as http:
            transport = streamable_http_client(f"{self.url}/mcp", http_client=http)
            async with Client(transport, **settings) as client:
                yield client
