"""Raised, struck and stacked numbers stay the numbers that a reader sees."""

import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import OxmlElement, parse_xml

from reactgraph.files.equations import equation_text
from reactgraph.files.extract import html_to_text
from reactgraph.tools import SearchDocuments

from support.documents import folder
from support.office import MATH, document, made_strict, presentation, whole_workbook
from support.pdf import drawn_pdf

IN_WORD = "Closed above 10⁴ germs in H₂O. The fee is ~~40~~ 55 EUR for 1 2/3 hours."
IN_SLIDES = "Closed above 10⁴ germs. The fee is ~~40~~ 55 EUR. 2/3"
PAGE = """<html><head>
<style>p, .old { color: red } span.was { text-decoration: line-through }</style>
</head><body><p>Closed above 10<sup><b>4</b></sup> germs in H<sub>2</sub>O. The fee is
<span class="was">40</span><span>55</span> EUR for 1<math><semantics>
<mfrac><mn>2</mn><mn>3</mn></mfrac>
<annotation>23</annotation></semantics></math>hours.</p>
<p>On the 21<sup>st</sup>, <del>7</del>8 of 2<span style="vertical-align: super">k</span>.</p>"""


@pytest.mark.parametrize("is_strict", [False, True])
def test_word_and_powerpoint(tmp_path, passages, is_strict):
    for name, saved in (("a.docx", document()), ("b.pptx", presentation())):
        saved.save(tmp_path / name)
        if is_strict:
            made_strict(tmp_path / name)
    assert passages(tmp_path) == [f"[a.docx] {IN_WORD}", f"[b.pptx: slide 1] {IN_SLIDES}"]


def test_a_word_style_can_raise_and_hidden_text_stays_apart(tmp_path, passages):
    saved = docx.Document()
    saved.styles.add_style("Power", WD_STYLE_TYPE.CHARACTER).font.superscript = True
    paragraph = saved.add_paragraph("10")
    paragraph.add_run("-3", "Power")
    paragraph.add_run(" of 5", "Power")._r.rPr.get_or_add_vertAlign().val = "baseline"
    paragraph.add_run("0").font.hidden = True
    saved.save(tmp_path / "a.docx")
    assert passages(tmp_path) == ["[a.docx] 10⁻³ of 5 (hidden: 0)"]


@pytest.mark.parametrize(("pages", "places"), [(3, "page 1|pages 1-2|page 3"), (4, "paragraph 1")])
def test_word_is_cited_by_page_if_its_page_breaks_add_up(tmp_path, passages, pages, places):
    saved = docx.Document()
    for before, after in (("One is on top.", ""), ("Two runs", " over."), ("", "Three is last.")):
        paragraph = saved.add_paragraph(before)
        if after:
            paragraph.add_run(after)._r.insert(0, OxmlElement("w:lastRenderedPageBreak"))
    [part] = (each for each in saved.part.package.parts if each.partname.endswith("app.xml"))
    part._blob = part.blob.replace(b"<Pages>1<", b"<Pages>%d<" % pages)
    saved.save(tmp_path / "a.docx")
    found = [
        each.partition("] ")[0].partition(": ")[2] for each in passages(tmp_path, passage_chars=20)
    ]
    assert "|".join(found).startswith(places)


def test_html_saved_and_fetched(tmp_path, passages):
    expected = f"{IN_WORD} On the 21st, ~~7~~ 8 of 2^k."
    assert passages(folder(tmp_path, {"a.html": PAGE})) == [f"[a.html] {expected}"]
    assert " ".join(html_to_text(PAGE.encode()).split()).replace(" .", ".") == expected


def test_pdf(tmp_path, passages):
    pieces = [(72, 700, 12, "10"), (85, 704, 7, "4"), (89, 700, 12, " at "), (106, 700, 12, "40")]
    pieces += [(119, 700, 12, "55"), (72, 680, 12, "Underlined")]
    texts = (f"BT /F1 {size} Tf {x} {y} Td ({text}) Tj ET" for x, y, size, text in pieces)
    rules = "106 703.4 m 119 703.4 l S 72 678 58 0.5 re f"
    (tmp_path / "a.pdf").write_bytes(drawn_pdf([" ".join([*texts, rules])]))
    assert passages(tmp_path) == ["[a.pdf: page 1] 10⁴ at ~~40~~ 55 Underlined"]


def test_equations():
    def tag(name, *parts):
        inner = (
            each if each.startswith("<") else f"<m:r><m:t>{each}</m:t></m:r>" for each in parts
        )
        return f"<m:{name} {MATH}>{''.join(inner)}</m:{name}>"

    square = tag("sSup", tag("sSupPr"), tag("e", "x"), tag("sup", "2"))
    expected = {
        "(x² +1)/4": tag("f", tag("num", square, "+1"), tag("den", "4")),
        "³√27": tag("rad", tag("deg", "3"), tag("e", "27")),
        "∫₀¹ 2": tag("nary", tag("sub", "0"), tag("sup", "1"), tag("e", "2")),
        "(1, 2; 3, 4)": tag(
            "d", tag("e", tag("m", *(tag("mr", tag("e", a), tag("e", b)) for a, b in ("12", "34"))))
        ),
    }
    assert [equation_text(parse_xml(xml)).strip() for xml in expected.values()] == list(expected)


def test_a_workbook_is_searched_as_it_is_shown(tmp_path):
    whole_workbook().save(tmp_path / "a.xlsx")
    search = SearchDocuments(tmp_path, max_passages=1).invoke
    assert search("bookings Fridays") == "[a.xlsx: sheet Hours] Bookings close on Fridays"
    assert search("costs rent") == "[a.xlsx: sheet Club, row 8] (Costs) item: rent; 2025: 100"
    assert "fare: ¥1500" in search("Osaka")
    assert search("104").startswith("No passage")
