import pytest

from reactgraph.grounding.claims import Source, find_support


def unsupported(answer, sources):
    found = find_support(answer, [Source(text) for text in sources])
    return [claim for claim, source in found.items() if source is None]


SUPPORTED = [
    ("1,200 people", "1200"),
    ("1 200 people", "1,200"),
    ("1\u202f200", "1200.0"),
    ("CHF 1'200", "1200"),
    ("1.200,50 €", "1200.5"),
    ("$1200.50", "1.200,50"),
    ("12,34,567", "1234567"),
    ("3,5 km", "3.5"),
    ("3.14", "3.14159"),
    (".5", "0.5"),
    ("43", "42.5"),
    ("about 40", "42"),
    ("1,200", "1234"),
    ("12%", "0.1204"),
    ("12 percent", "12.0%"),
    ("0.12", "12%"),
    ("1.2 million", "1,234,567"),
    ("1,200,000", "1.2 million"),
    ("$3.4B", "3400000000"),
    ("5m long", "5 metres"),
    ("5.5 million", "in millions: 5.5"),
    ("1,2 triệu người", "1200000"),
    ("1.5e3 or 1.5 × 10^3", "1500"),
    ("人口は１，２００人です", "1200"),
    ("人口约为1400万人", "13,960,000"),
    ("1億2500万人", "125000000"),
    ("分别是100，200", "100 and 200"),
    ("It fell by 5, to −3", "-5 -3"),
    ("10-20", "from 10 to 20"),
    ("200", "a,100,200,b"),
    ("3 moons", "It has three moons."),
    ("version 3.11.4", "Python 3.11.4"),
    ("H2O and CO2", ""),
    ("1. Paris\n2) Rome\n**3.** Oslo\n4、东京\nStep 5: done [1].", ""),
    ("March 5, 2024", "2024-03-05T14:30:00Z"),
    ("5th of March", "2024-03-05"),
    ("in March 2024", "5 Mar 2024"),
    ("in 2024", "2024-03-05"),
    ("05/03/2024", "March 5, 2024"),
    ("2024年3月5日14時30分", "2024-03-05 14:30"),
    ("ngày 5 tháng 3 năm 2024", "2024-03-05"),
    ("2:30 PM", "2024-03-05T14:30:00Z"),
    ("5 March 1999", "am 5. März 1999"),
    ("3 p.m.", "15:00"),
    ("See [it](https://www.Example.org/a_(b)/).", "http://example.org/a_(b)"),
    ("见https://example.org/a。", "(https://example.org/a#top)"),
    ("https://example.org/caf%C3%A9", "https://example.org/café"),
    ("He said “Don’t panic, ever.”", "don't  panic\never"),
    ('"the plan ... has failed"', "The plan, we think, has failed"),
    ("「吾輩は猫である」", "冒頭は吾輩は猫である。"),
    ('"café au lait"', '{"drink": "caf\\u00e9 au lait"}'),
    ("It's the dogs' bowl, isn't it", ""),
    ('Call `greet("good day")`', ""),
    ('{"home town": "New York"}', ""),
]

UNSUPPORTED = [
    ("It is 1,300.", "1200", "1,300"),
    ("42.", "41", "42"),
    ("42. That is all.", "41", "42"),
    ("The result is [4].", "5", "4"),
    ("USD500", "400", "500"),
    ("5 March 1999", "5 April 1999", "5 March 1999"),
    ("3.15", "3.14159", "3.15"),
    ("40", "42", "40"),
    ("in 2020", "2024", "2020"),
    ("200", "1,200", "200"),
    ("12", "123", "12"),
    ("1,200", "1.2", "1,200"),
    ("-5", "5", "-5"),
    ("13%", "0.12", "13%"),
    ("1.2 billion", "1.2 million", "1.2 billion"),
    ("5 million", "5", "5 million"),
    ("人口は１３００人", "1200", "1300"),
    ("3.11.5", "3.11.4", "3.11.5"),
    ("77", "https://example.org/77", "77"),
    ("March 6, 2024", "2024-03-05 and 6", "March 6, 2024"),
    ("2024年4月5日", "2024-03-05", "2024年4月5日"),
    ("2:30 PM", "02:30", "2:30 PM"),
    ("1. It has 8 legs", "1", "8"),
    ("https://example.org/a.", "https://example.org/ab", "https://example.org/a"),
    *(
        (f"He said {quote}.", "we shall never give up", quote)
        for quote in (
            f"{a}we shall give up{b}" for a, b in ('""', "“”", "''", "‘’", "«»", "„“", "「」")
        )
    ),
]


@pytest.mark.parametrize(("answer", "source"), SUPPORTED)
def test_supported(answer, source):
    assert unsupported(answer, [source]) == []


@pytest.mark.parametrize(("answer", "source", "claim"), UNSUPPORTED)
def test_unsupported(answer, source, claim):
    assert unsupported(answer, [source]) == [claim]


def test_claims_are_named_once_and_in_order():
    assert unsupported("9, 7, www.example.org and 9 again, not 8", ["x", "8"]) == [
        "9",
        "7",
        "www.example.org",
    ]


@pytest.mark.parametrize("piece", ["9", "1,", "“", " 'a", "[", "```", "1e999 ", "http://a)"])
def test_long_repetitive_text_is_read(piece):
    text = piece * 5000
    assert unsupported(f"{text}\n\nIt is 77.", [text]) == ["77"]
