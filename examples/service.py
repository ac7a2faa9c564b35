"""An agent of your own, with your own sign-in, inside a web application of your own.

SHOP_TOKENS='{"a-long-random-token": "ann"}' uvicorn --factory examples.service:create_shop
Then open http://127.0.0.1:8000/assistant/ and give that token.
"""

import json
import os
from typing import Any

from fastapi import FastAPI, Request
from langchain.tools import ToolRuntime

from reactgraph import create_agent
from reactgraph.serving import create_app


def refund(order: int, runtime: ToolRuntime[Any]) -> str:
    """Refund one of the caller's orders."""
    return f"Order {order} was refunded to {runtime.context['user_id']}."


def create_shop(model: Any = "local") -> FastAPI:
    customers: dict[str, str] = json.loads(os.environ["SHOP_TOKENS"])

    def sign_in(request: Request) -> str | None:
        return customers.get(request.headers.get("authorization", "").removeprefix("Bearer "))

    # To keep threads across restarts, give the agent an async checkpointer and a store.
    agent = create_agent(model, [refund], approve=["refund"])
    shop = FastAPI()
    shop.mount("/assistant", create_app(agent, sign_in, name="Shop", thoughts="hidden"))
    return shop
