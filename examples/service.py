"""An agent behind a web application, over the AG-UI protocol.

pip install ag-ui-langgraph fastapi uvicorn
SHOP_TOKENS='{"a-long-random-token": "user-1"}' uvicorn --factory examples.service:create_app
"""

import json
import os
from collections import Counter
from collections.abc import AsyncIterator
from typing import Annotated, Any

from ag_ui.core import RunAgentInput
from ag_ui.encoder import EventEncoder
from ag_ui_langgraph import LangGraphAgent
from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from langchain.tools import ToolRuntime
from langgraph.checkpoint.memory import InMemorySaver

from reactgraph import Budget, create_agent


def refund(order: int, runtime: ToolRuntime[Any]) -> str:
    """Refund one of the caller's orders."""
    return f"Order {order} was refunded to {runtime.context['user_id']}."


def create_app(model: Any = "local", quota: int = 100_000) -> FastAPI:
    app, users = FastAPI(), json.loads(os.environ["SHOP_TOKENS"])
    spent: dict[str, Counter[str]] = {user: Counter() for user in users.values()}  # by thread

    def budget(runtime: Any) -> Budget:
        return Budget(max_total_tokens=max(quota - spent[runtime.context["user_id"]].total(), 1))

    # To keep threads across restarts, use AsyncSqliteSaver or AsyncPostgresSaver.
    agent = create_agent(
        model, [refund], approve=["refund"], budget=budget, checkpointer=InMemorySaver()
    )

    def caller(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> str:
        if bearer.credentials not in users:
            raise HTTPException(401)
        return str(users[bearer.credentials])

    @app.post("/agent")
    async def run(given: RunAgentInput, user: Annotated[str, Depends(caller)]) -> StreamingResponse:
        # The client chooses neither whose thread it gets nor the agent's state.
        thread = json.dumps([user, given.thread_id])
        command = {"command": (given.forwarded_props or {}).get("command", {})}
        given = given.model_copy(
            update={"thread_id": thread, "state": {}, "forwarded_props": command}
        )
        config: Any = {"configurable": {"thread_id": thread, "user_id": user}}
        adapter = LangGraphAgent(name="shop", graph=agent, config=config, emit_raw_events=False)

        async def events() -> AsyncIterator[str]:
            try:
                async for event in adapter.run(given):
                    if event.type != "STATE_SNAPSHOT":  # it holds every thought
                        yield EventEncoder().encode(event)
            finally:
                usage = (await agent.aget_state(config)).values.get("thread_usage", {})
                spent[user][thread] = usage.get("input_tokens", 0) + usage.get("output_tokens", 0)

        return StreamingResponse(events(), media_type="text/event-stream")

    return app
