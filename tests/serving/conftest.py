import asyncio
from contextlib import ExitStack

import pytest
from langgraph.types import interrupt

from reactgraph import create_agent
from reactgraph.serving import create_app
from reactgraph.testing import ScriptedModel, call

from support.serving import TOKENS, listening


def words_of(message):
    """Without the date, which the agent puts before a question."""
    return message.text.rpartition("\n")[2]


class Shop:
    """An agent that calls the tool that a question names, and otherwise repeats what it heard."""

    def __init__(self):
        self.refunds, self.naps = [], []
        self.model = ScriptedModel(self._reply)

    def _reply(self, request):
        last = request.messages[-1]
        if last.type == "tool":
            return f"Result: {last.text}"
        match words_of(last).split():
            case ["refund", order]:
                return call("refund", "A private thought.", order=int(order))
            case ["count" | "nap" as name]:
                return call(name)
        return " + ".join(words_of(each) for each in request.messages if each.type == "human")

    def agent(self, **settings):
        def refund(order: int):
            """Refund an order."""
            self.refunds.append(order)
            return f"refunded {order}"

        def count():
            """Ask for a number."""
            return interrupt("How many?", response_schema={"type": "integer"}) + 1

        async def nap():
            """Sleep."""
            self.naps.append("began")
            try:
                await asyncio.sleep(300)
            finally:
                self.naps.append("ended")

        nap.metadata = {"idempotent": True}
        settings = {"approve": ["refund"], **settings}
        return create_agent(self.model, [refund, count, nap], **settings)


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda agent, **settings: servers.enter_context(
            listening(create_app(agent, TOKENS, **settings))
        )


@pytest.fixture
def site(serve, shop):
    return serve(shop.agent())
