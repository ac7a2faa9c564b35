import html
import json
import random
import string
from urllib.parse import quote, quote_plus

import pytest

from reactgraph.redaction import MARK, Redactor

FIELDS = [
    *("https://acme.example", "http://localhost:8080", "https://acme.example:8443?to=a@b.example"),
    *("https://acme.example/a:b@c", "ssh://git@acme.example:22", "http://[::1]:80", "12:30"),
    *("bob@acme.example", "mailto:bob@acme.example", "@bob", "phone:555-0100", "1200", "Zoë"),
    *("https://acme.example/?api_key=${KEY}", "db://{user}:{password}@host", "db://me:<secret>@x"),
]
LAYOUTS = [
    *(separator.join for separator in (",", ";", "|", "\t", "\n", " ", "，", "、", "<br>")),
    lambda fields: json.dumps(dict(enumerate(fields)), separators=(",", ":")),
    lambda fields: json.dumps(json.dumps(fields, separators=(",", ":"))),
    lambda fields: json.dumps("\n".join(fields)),
    lambda fields: repr(fields).replace(" ", ""),
    lambda fields: "".join(f'<a href="{field}">{field}</a>' for field in fields),
    lambda fields: "".join(f"[{field}]({field})" for field in fields),
]
ENCODINGS = [
    *(str, repr, ascii, json.dumps, quote, quote_plus),
    lambda text: json.dumps(text, ensure_ascii=False).replace("/", "\\/"),
    lambda text: repr(text.encode()),
]


def test_text_with_no_secret_is_unchanged():
    draw, redact = random.Random(1), Redactor()
    for _ in range(3000):
        text = draw.choice(LAYOUTS)(draw.choices(FIELDS, k=draw.randint(1, 5)))
        assert redact(text) == text


def test_a_url_loses_its_secret_and_nothing_else():
    draw, redact = random.Random(2), Redactor()
    urls = ["db://shop:{}@db.example", "smtp://a@b.example:{}@host:25", "/v1?q=1&api_key={}"]
    for _ in range(1000):
        before, after = draw.choices(FIELDS, k=2)
        url, lay_out = draw.choice(urls), draw.choice(LAYOUTS)
        secret = "".join(draw.choices(string.ascii_letters + "!$*@%-_=", k=12))
        text, expected = (lay_out([before, url.format(each), after]) for each in (secret, MARK))
        assert redact(text) == redact(expected) == expected


def test_no_secret_comes_out_however_it_is_encoded(monkeypatch):
    draw = random.Random(3)
    for _ in range(150):
        odd = draw.choices(string.punctuation + "\"'\\ \n\téß密😀", k=6)
        secret = "Tq93{}{}xLm2{}{}{}{}Zp71".format(*odd)
        monkeypatch.setenv("SHOP_PASSWORD", secret)
        redact = Redactor()
        assert redact(f"<b>{html.escape(secret)}</b>") == f"<b>{MARK}</b>"
        for inner in ENCODINGS:
            for outer in ENCODINGS:
                text = redact(outer(inner(f"before {secret} after")))
                assert not any(part in text for part in ("Tq93", "xLm2", "Zp71")), (secret, text)
                assert all(part in text for part in ("before", MARK, "after"))


@pytest.mark.parametrize("password", ['k7"Tq93xLm2', "12,Tq93xLm2", "k@7/Tq93xLm2", "é%40Tq93xLm2"])
def test_the_password_in_a_variables_url_is_known_elsewhere(monkeypatch, password):
    monkeypatch.setenv("DATABASE_URL", f"postgresql://shop:{password}@db.example/shop")
    assert Redactor()(json.dumps({"tried": password})) == json.dumps({"tried": MARK})


@pytest.mark.parametrize("unit", ["://a:", "a", "a@!", "\\", "?api_key", "%5C", "@[a"])
def test_a_megabyte_of_near_misses_is_unchanged(monkeypatch, unit):
    """A search that is not linear would never end."""
    monkeypatch.setenv("SHOP_PASSWORD", '\\"\\"\\Tq93xLm2')
    text = "Tq93xLm2 x://user:" + unit * (1_000_000 // len(unit)) + "!"
    assert Redactor()(text) == text
