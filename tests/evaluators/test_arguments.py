import pytest

from reactgraph.grounding.arguments import invented_values
from reactgraph.grounding.claims import Source

SOURCES = [
    Source("注文ａｂ－１２３を確認。Send 1.250,50 € to Kai@Example.org, see example.org/a"),
    Source('{"order_id": 4410, "price": 171, "rates": [0.5,30]}'),
    Source("Error: no order 777", echoes='{"order_id": 777}'),
]


def invented(**args):
    return {value.text: value.is_identifier for value in invented_values(args, SOURCES)}


def test_what_a_source_holds_passes_however_it_is_written():
    assert not invented(code="AB123", to="kai@example.org", amount=1250.5, order_id="4410")
    assert not invented(url="https://example.org/a", price=171.0, sum="171 * 30 / 100 + 2")


def test_a_name_with_underscores_is_held_by_its_words_and_a_file_name_is_free():
    assert not invented(sort_by="order_id", path="new_report.md")
    assert not invented_values({"state": "in_progress"}, [Source("Mark it as in progress.")])


def test_dates_words_and_free_text_are_not_checked():
    assert not invented(day="2027-03-03", at="14:30", start="2027-03-03T09:00:00Z", origin="LIS")
    assert not invented(query="SELECT * FROM t LIMIT 50", nights=3, urgent=True, note=None)


@pytest.mark.parametrize(
    ("args", "found"),
    [
        ({"order_id": 441}, {"441": True}),
        ({"order_id": 777}, {"777": True}),
        ({"order_id": "no_order"}, {"no_order": True}),
        ({"userId": "admin"}, {"admin": True}),
        ({"items": [{"sku": "AB-12"}]}, {"AB-12": True}),
        ({"to": "kai@example.org, bo@example.org"}, {"bo@example.org": True}),
        ({"url": "https://example.org/b"}, {"https://example.org/b": True}),
        ({"email": "the customer"}, {"the customer": True}),
        ({"to": "customer_email"}, {"customer_email": True}),
        ({"to": "<address>", "cc": "{{boss}}"}, {"<address>": True, "{{boss}}": True}),
        ({"order_id": "order_id"}, {"order_id": True}),
        ({"amount": 100}, {"100": False}),
        ({"amount": 50}, {"50": False}),
        ({"sum": "171 * 1.08"}, {"1.08": False}),
    ],
)
def test_invented_values_and_whether_each_is_an_identifier(args, found):
    assert invented(**args) == found
