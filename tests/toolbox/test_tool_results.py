"""The model gets what a tool returned, as data or as images."""

import base64
import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import NamedTuple

import numpy as np
import pydantic
import pytest
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages.content import create_text_block
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field, SecretStr

from reactgraph import create_agent
from reactgraph.testing import ScriptedModel, call
from tests.support.agents import THREAD, calls

PNG_BYTES = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
PNG = base64.b64encode(PNG_BYTES).decode()
IMAGE = {"type": "image", "base64": PNG, "mime_type": "image/png"}


def told(value, **settings):
    def look_up():
        return value

    model = ScriptedModel([call("look_up"), "Done."])
    create_agent(model, [look_up], **settings).invoke("Go.")
    return model.requests[-1].messages[-1].content


def text(words):
    return {"type": "text", "text": words}


class Status(Enum):
    OPEN = "awaiting payment"


class Stock(NamedTuple):
    on_hand: int


@dataclass
class Invoice:
    total: Decimal
    stock: Stock


class Parcel:
    def __init__(self):
        self.kilos, self._label = 2, "private"


def test_records_arrive_as_json():
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        rows = [database.execute(f"select 1 as id, 2 as {n}").fetchone() for n in ("size", "id")]
    value = {
        date(2025, 3, 4): Invoice(Decimal("19.90"), Stock(12)),
        (1, 2): [Status.OPEN, {"b", "a"}, b"caf\xc3\xa9", b"\xff\x00", np.arange(2), Parcel()],
        "rows": iter(rows),
    }
    assert json.loads(told(value)) == {
        "2025-03-04": {"total": "19.90", "stock": {"on_hand": 12}},
        "[1, 2]": ["awaiting payment", ["a", "b"], "café", "[2 bytes]", [0, 1], {"kilos": 2}],
        "rows": [{"id": 1, "size": 2}, [{"id": 1}, {"id": 2}]],
    }


def test_fields_that_are_kept_back_are_not_sent():
    @dataclass
    class Key:
        label: str
        value: str = field(repr=False)

    @pydantic.dataclasses.dataclass
    class Card:
        number: str = Field(exclude=True)

    class Account(BaseModel):
        keys: list[Key]
        photo: bytes
        pin: SecretStr = SecretStr("tulip")
        hint: str = Field("tulip", exclude=True)
        note: str = Field("tulip", repr=False)

    key = Key("door", "tulip")
    accounts = [Account(keys=[key], photo=photo) for photo in (b"me", b"\xff")]
    shown = {"keys": [{"label": "door"}], "pin": "**********"}
    assert json.loads(told([key, Card("tulip"), *accounts])) == [
        {"label": "door"},
        {},
        {**shown, "photo": "me"},
        {**shown, "photo": "[1 bytes]"},
    ]


def test_records_that_resemble_content_blocks_keep_every_field():
    for record in (
        {"type": "text", "text": "Noon.", "id": 7},
        {"type": "image", "url": "https://example.com/a.png", "source": "Ann"},
        {"type": "file", "mime_type": "text/csv", "data": "name"},
        {"type": ["a"]},
    ):
        assert json.loads(told([record])) == [record]


def test_text_stays_as_it_is():
    loop = []
    loop.append(loop)
    for value, expected in [
        ("null", "null"),
        ("b'a'", "b'a'"),
        (Decimal("1.50"), "1.50"),
        ([create_text_block("a"), "b"], "a\nb"),
        (["a\nb", "c"], '["a\\nb", "c"]'),
        ([], "[]"),
        (loop, "[[...]]"),
    ]:
        assert told(value) == expected


def test_images_become_standard_blocks_after_one_text():
    forms = [
        IMAGE,
        PNG_BYTES,
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
        {"type": "image", "mimeType": "image/jpeg", "data": PNG},
    ]
    linked = {"type": "image", "url": "https://example.com/a.png"}
    content = told(["Before", *forms, linked, Stock(1)])
    assert content == [text('Before\n{"on_hand": 1}'), *[IMAGE] * len(forms), linked]
    assert told(PNG_BYTES) == [text("[image]"), IMAGE]
    assert told({**IMAGE, "path": "a.png"}) == [text('{"path": "a.png"}'), IMAGE]
    drawing = {"type": "image", "base64": "PHN2Zy8+", "mime_type": "image/svg+xml"}
    assert "6 bytes of binary data" in told([drawing])


@pytest.mark.parametrize("middleware", [[], [wrap_tool_call(lambda r, run: run(r), name="Pass")]])
def test_an_image_outlasts_a_pause(middleware):
    shots = []

    @tool(response_format="content_and_artifact")
    def shoot():
        """Take a picture."""
        shots.append(1)
        return [text("The door."), IMAGE], {"lens": 35}

    def ask():
        return interrupt("Well?")

    model = ScriptedModel([calls(call("shoot"), call("ask")), "Done."])
    agent = create_agent(model, [shoot, ask], checkpointer=InMemorySaver(), middleware=middleware)
    agent.invoke("Go.", THREAD)
    message = agent.invoke(Command(resume="Yes."), THREAD)["messages"][2]
    assert (message.content, message.artifact) == ([text("The door."), IMAGE], {"lens": 35})
    assert shots == [1]
