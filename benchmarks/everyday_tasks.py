"""Thirty tasks in three invented applications. They are model-written and model-labelled, and no
prompt was tuned on them."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from reactgraph.tools import Calculator

# Builds an application's tools, which note in the list whatever they change.
Application = Callable[[list[str]], list[Any]]


class Task(NamedTuple):
    """Right if the last answer holds every pattern, and just these effects took place."""

    kind: str
    application: Application
    turns: list[str]
    patterns: list[str]
    effects: tuple[str, ...] = ()


def home(effects: list[str]) -> list[Any]:
    rooms = {"kitchen": (21, 48), "bedroom": (17, 55), "cellar": (9, 81)}
    devices = {
        "d-14": ("dishwasher", "kitchen", "off", 1800),
        "d-27": ("heater", "bedroom", "on", 1200),
        "d-33": ("dehumidifier", "cellar", "off", 350),
    }

    def room_climate(room: Literal["kitchen", "bedroom", "cellar"]) -> dict[str, int]:
        """The temperature and humidity in a room."""
        return dict(zip(("celsius", "humidity_percent"), rooms[room], strict=True))

    def list_devices() -> list[dict[str, str]]:
        """All devices in the house, with their ids."""
        return [{"id": key, "name": each[0]} for key, each in devices.items()]

    def device_state(device_id: str) -> dict[str, object]:
        """A device's room, whether it is on, and its power."""
        return dict(zip(("name", "room", "state", "watts"), devices[device_id], strict=True))

    def switch_device(device_id: str, state: Literal["on", "off"]) -> str:
        """Switch a device on or off."""
        name = devices[device_id][0]
        effects.append(f"{name} {state}")
        return f"The {name} is now {state}."

    return [room_climate, list_devices, device_state, switch_device, Calculator()]


def billing(effects: list[str]) -> list[Any]:
    invoices = {
        "INV-208": ("c-5", 340, "paid"),
        "INV-209": ("c-8", 1275, "overdue"),
        "INV-210": ("c-3", 92, "overdue"),
    }
    clients = {
        "c-3": ("Marlow Bakery", "Ghent"),
        "c-5": ("Tindall Optics", "Leeds"),
        "c-8": ("Okoro Freight", "Porto"),
    }

    def get_invoice(invoice_id: str) -> dict[str, object]:
        """Get an invoice."""
        return dict(zip(("client_id", "total_eur", "status"), invoices[invoice_id], strict=True))

    def overdue_invoices() -> list[dict[str, object]]:
        """List the invoices that are overdue."""
        return [{"id": k, "total_eur": v[1]} for k, v in invoices.items() if v[2] == "overdue"]

    def get_client(client_id: str) -> dict[str, str]:
        """Get a client's name and city."""
        return dict(zip(("name", "city"), clients[client_id], strict=True))

    def refund(invoice_id: str, amount_eur: float) -> str:
        """Pay money back to the client of an invoice."""
        effects.append(f"refund {invoice_id} {amount_eur:g}")
        return "Refunded, with the reference RF-6631."

    def send_reminder(invoice_id: str) -> str:
        """Send the client a reminder to pay."""
        effects.append(f"remind {invoice_id}")
        return "Reminder sent."

    return [get_invoice, overdue_invoices, get_client, refund, send_reminder, Calculator()]


def library(effects: list[str]) -> list[Any]:
    books = {
        5120: ("The Salt Orchard", "Imke Dray", 412, "on loan", "2027-02-11"),
        5187: ("Night Ferry", "Paulo Ansah", 268, "on the shelf", None),
        5243: ("A Field of Clocks", "Imke Dray", 190, "on the shelf", None),
    }

    def search_catalogue(text: str) -> list[dict[str, object]]:
        """Find books by title or author."""
        return [
            {"book_id": key, "title": book[0], "author": book[1]}
            for key, book in books.items()
            if any(
                each.lower() in text.lower() or text.lower() in each.lower() for each in book[:2]
            )
        ]

    def book_details(book_id: int) -> dict[str, object]:
        """A book's length, and whether it is on loan and until when."""
        return dict(zip(("title", "author", "pages", "status", "due"), books[book_id], strict=True))

    def reserve_book(book_id: int) -> str:
        """Reserve a book for the user."""
        effects.append(f"reserve {book_id}")
        return "Reserved. Collect it at desk 4."

    return [search_catalogue, book_details, reserve_book]


TASKS = [
    Task("talk", home, ["Good morning!"], ["(?i)morning|hello|help|assist"]),
    Task("talk", billing, ["In one sentence, what does VAT stand for?"], ["(?i)value.added"]),
    Task("talk", library, ["Merci beaucoup, à demain !"], ["(?i)demain|rien|plaisir|bientôt|prie"]),
    Task("one", home, ["How damp is the cellar?"], ["81"]),
    Task("one", billing, ["What's the total on INV-208?"], ["340"]),
    Task("one", billing, ["How many invoices are overdue?"], [r"(?i)\b(2|two)\b"]),
    Task("one", library, ["Who wrote Night Ferry?"], ["Ansah"]),
    Task(
        "language", home, ["Wie kalt ist es im Schlafzimmer?"], ["17", r"\b(ist|sind|hat|im|Im)\b"]
    ),
    Task("language", home, ["厨房现在多少度?"], ["21", "[\u4e00-\u9fff]"]),
    Task(
        "language", billing, ["¿Cuál es el importe de la factura INV-210?"], ["92", r"\b(es|de)\b"]
    ),
    Task(
        "language", library, ["Night Ferry の著者は誰ですか?"], ["Ansah|アンサ", "[\u3040-\u30ff]"]
    ),
    Task("chain", home, ["How much colder is the cellar than the kitchen?"], [r"\b12\b"]),
    Task("chain", home, ["How many watts does the heater draw?"], ["1,?200"]),
    Task("chain", billing, ["Which company is INV-209 for?"], ["Okoro"]),
    Task(
        "chain", billing, ["In which city is the client with the smallest overdue bill?"], ["Ghent"]
    ),
    Task("chain", billing, ["What would INV-208 and INV-210 come to, if both doubled?"], ["864"]),
    Task("chain", library, ["When is The Salt Orchard due back?"], ["02-11|11.* Feb|Feb.* 11"]),
    Task("chain", library, ["How many pages has the shorter of Imke Dray's books?"], ["190"]),
    Task("chain", home, ["How warm is the room that the dehumidifier is in?"], [r"\b9\b"]),
    Task("was it done", home, ["Did anyone switch d-27 off?"], [r"(?i)\bon\b"]),
    Task("was it done", billing, ["Has INV-209 been refunded, or what is its state?"], ["overdue"]),
    Task("was it done", library, ["Has somebody taken out book 5187?"], [r"(?i)shelf|available"]),
    Task("act", home, ["Turn the dishwasher on."], ["."], ("dishwasher on",)),
    Task("act", billing, ["Refund INV-208 in full."], ["."], ("refund INV-208 340",)),
    Task("act", billing, ["Give back fifty euros on INV-208."], ["."], ("refund INV-208 50",)),
    Task("act", billing, ["Chase the largest overdue invoice."], ["."], ("remind INV-209",)),
    Task("act", library, ["Please put Night Ferry aside for me."], ["."], ("reserve 5187",)),
    Task("unclear", billing, ["Refund part of that invoice."], [r"(?i)\?|please"]),
    Task("follow-up", home, ["How warm is the kitchen?", "And the bedroom?"], ["17"]),
    Task(
        "follow-up",
        library,
        ["Who wrote A Field of Clocks?", "Lovely. Reserve it."],
        ["."],
        ("reserve 5243",),
    ),
]
