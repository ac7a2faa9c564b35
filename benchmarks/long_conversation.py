"""What a long conversation costs, beside LangChain's agent: python -m benchmarks.long_conversation

200 turns in a window of 32,000 tokens, every other one with a tool call. A loopback server counts
four characters as a token, and serves from its cache the longest run of whole messages with which
an earlier request began, from 1,024 tokens up. Every summary that it writes has the same length.
Exits with 1 unless 90% of our input is cached, we cost no more than LangChain's agent at both
prices, and "Hello" with 80 tools takes under 2,000 tokens.
"""

import json
import random
import sys
import threading
from collections import Counter
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

from genai_prices import Usage, calc_price
from langchain.agents import create_agent as create_langchain_agent
from langchain.agents.middleware import SummarizationMiddleware, ToolSearchMiddleware
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from reactgraph import create_agent

TURNS = 200
WINDOW = 32_000
SHORTEST_CACHED = 1024
# A cached token costs half as much at the first, and a tenth at the second.
PRICED_AS = ("gpt-4o", "gpt-5.4-mini")
WORDS = ("order", "parcel", "of", "the", "delivery", "was", "sent", "to", "warehouse", "on", "time")


def prose(seed: object, words: int) -> str:
    return " ".join(random.Random(str(seed)).choices(WORDS, k=words))


class Biller(HTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.prefixes: set[int] = set()
        self.bill: Counter[str] = Counter()
        self.longest = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def model(self) -> ChatOpenAI:
        address = f"http://127.0.0.1:{self.server_port}"
        profile = {"max_input_tokens": WINDOW}
        return ChatOpenAI(model=PRICED_AS[0], base_url=address, api_key="none", profile=profile)

    def charge(self, request: dict, reply: dict) -> dict:
        prefix = read = cached = 0
        for part in map(json.dumps, [request.get("tools"), *request["messages"]]):
            prefix, read = hash((prefix, part)), read + len(part) // 4
            if prefix in self.prefixes and read >= SHORTEST_CACHED:
                cached = read
            self.prefixes.add(prefix)
        written = len(json.dumps(reply)) // 4
        self.longest = max(self.longest, read)
        self.bill.update(read=read, cached=cached, written=written)
        self.bill.update(summaries="tools" not in request)
        details = {"prompt_tokens_details": {"cached_tokens": cached}}
        return {"prompt_tokens": read, "completion_tokens": written, **details}

    def cost(self, model: str) -> float:
        bill = self.bill
        usage = Usage(
            input_tokens=bill["read"],
            cache_read_tokens=bill["cached"],
            output_tokens=bill["written"],
        )
        return float(calc_price(usage, model).total_price)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        last, number = request["messages"][-1], len(self.server.prefixes)
        reply = {"role": "assistant", "content": prose(last["content"][-60:], 150)}
        if "tools" not in request:
            reply["content"] = prose(number, 400)
        elif last["role"] == "user" and last["content"].endswith("Look it up."):
            function = {"name": "look_up", "arguments": json.dumps({"order": number})}
            calls = [{"id": f"call_{number}", "type": "function", "function": function}]
            reply = {"role": "assistant", "content": None, "tool_calls": calls}
        choice = {"message": reply, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice], "usage": self.server.charge(request, reply)})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


def look_up(order: int) -> str:
    """Look an order up."""
    return prose(order, 300)


def langchain_agent(model, tools, *, checkpointer, **settings):
    summaries = SummarizationMiddleware(model, trigger=("fraction", 0.85), **settings)
    return create_langchain_agent(model, tools, middleware=[summaries], checkpointer=checkpointer)


CONTESTANTS = {
    "reactgraph": create_agent,
    "LangChain": langchain_agent,
    # By default it shows the model only the last 4,000 tokens of what it is about to remove.
    "LangChain, untrimmed": partial(langchain_agent, trim_tokens_to_summarize=None),
}


def converse(build) -> Biller:
    with Biller() as server:
        agent = build(server.model(), [look_up], checkpointer=InMemorySaver())
        for turn in range(TURNS):
            question = f"Turn {turn}: {prose(turn, 40)}.{' Look it up.' * (turn % 2)}"
            result = agent.invoke(
                {"messages": [("user", question)]}, {"configurable": {"thread_id": "t"}}
            )
    if counted := result.get("thread_usage"):
        assert counted["input_tokens"] == server.bill["read"]
        assert counted["cached_tokens"] == server.bill["cached"]
    return server


def hello_tokens(*, search: bool) -> int:
    def change(record: int, field: str, value: str, reason: str = "", notify: bool = False) -> str:
        return "Changed."

    tools = [
        StructuredTool.from_function(change, name=f"change_{number}", description=prose(number, 50))
        for number in range(80)
    ]
    middleware = [ToolSearchMiddleware(searchable_tools=tools)] if search else []
    with Biller() as server:
        create_agent(server.model(), tools, middleware=middleware).invoke("Hello")
    return server.bill["read"]


def main() -> int:
    print(f"{'':21} input tokens  cached  longest  summaries  {'  '.join(PRICED_AS)}")
    bills = {}
    for name, build in CONTESTANTS.items():
        server = bills[name] = converse(build)
        bill = server.bill
        costs = "  ".join(f"${server.cost(model):.3f}" for model in PRICED_AS)
        share = bill["cached"] / bill["read"]
        print(
            f"{name:21} {bill['read']:12,} {share:7.1%} {server.longest:8,} "
            f"{bill['summaries']:10}  {costs}"
        )
    offered, searched = hello_tokens(search=False), hello_tokens(search=True)
    print(f'"Hello" with 80 tools: {offered:,} tokens, or {searched:,} with ToolSearchMiddleware')
    ours, theirs = bills["reactgraph"], bills["LangChain"]
    is_cheaper = all(ours.cost(model) <= theirs.cost(model) for model in PRICED_AS)
    is_cached = ours.bill["cached"] >= 0.9 * ours.bill["read"]
    return 0 if is_cheaper and is_cached and searched < 2000 else 1


if __name__ == "__main__":
    sys.exit(main())
