import io
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import openpyxl
import pptx
import pytest
from docx.oxml import parse_xml
from openpyxl.comments import Comment
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from reactgraph.files import workbooks
from reactgraph.files.documents import office

NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)
BOX = (0, 0, 10**6, 10**6)


def run(text, tag="t"):
    return f"<w:r><w:{tag}>{text}</w:{tag}></w:r>"


def test_word(tmp_path, passages):
    document = docx.Document()
    document.add_heading("Boats", 1)
    paragraph = document.add_paragraph("Hire\tby the day.")
    document.add_comment(paragraph.runs, text="Ask Ann")
    box = f"<w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent>"
    paragraph._p.addnext(
        parse_xml(
            f"<w:sdt {NAMESPACES}><w:sdtContent><w:p><w:del>{run('Old', 'delText')}</w:del>"
            f"<w:ins>{run('Ne')}</w:ins><w:hyperlink>{run('w')}</w:hyperlink>"
            f"<w:r><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></w:r>"
            f"{run('after')}</w:p></w:sdtContent></w:sdt>"
        )
    )
    document.add_heading("Prices", 2)
    table = document.add_table(3, 2)
    for index, text in enumerate(["Boat", "Euros", "Kayak", "42", "", "50"]):
        table.cell(*divmod(index, 2)).paragraphs[0].add_run(text).bold = index < 2
    table.cell(1, 0).merge(table.cell(2, 0))
    document.sections[0].footer.paragraphs[0].text = "Version 3"
    document.save(tmp_path / "a.docx")
    assert passages(tmp_path) == [
        "[a.docx: Boats] Hire by the day. New Boxed after",
        "[a.docx: Prices] Boat: Kayak; Euros: 42. Boat: Kayak; Euros: 50.",
        "[a.docx: comments] Ask Ann",
        "[a.docx: footer] Version 3",
    ]


def test_bold_lines_are_the_headings_of_a_word_file_that_has_no_others(tmp_path, passages):
    document = docx.Document()
    document.add_paragraph().add_run("Boats").bold = True
    document.add_paragraph("Hire by the day.")
    document.save(tmp_path / "a.docx")
    assert passages(tmp_path) == ["[a.docx: Boats] Hire by the day."]


def test_a_scan_pasted_into_word_is_named(tmp_path, passages, caplog):
    document, picture = docx.Document(), io.BytesIO()
    Image.new("L", (8, 8)).save(picture, "PNG")
    document.add_paragraph("Lease")
    document.add_picture(picture)
    document.save(tmp_path / "a.docx")
    assert passages(tmp_path) == ["[a.docx] Lease"]
    assert "a.docx: it is mostly pictures" in caplog.text


def test_excel(tmp_path, passages):
    workbook = openpyxl.Workbook()
    sheet = workbook.create_sheet("Prices")
    for row in (["Summer"], [], ["Boat", "Euros"], ["Kayak", 42], ["Punt", 5.5]):
        sheet.append(row)
    sheet["B4"].comment = Comment("Oars included", "Ann")
    workbook.create_sheet("Memo").append(["Closed on Mondays"])
    workbook.save(tmp_path / "a.xlsx")
    assert passages(tmp_path) == [
        "[a.xlsx: sheet Prices, row 1] Summer",
        "[a.xlsx: sheet Prices, row 4] Boat: Kayak; Euros: 42",
        "[a.xlsx: sheet Prices, row 5] Boat: Punt; Euros: 5.5",
        "[a.xlsx: sheet Memo] Closed on Mondays",
        "[a.xlsx: sheet Prices, note on B4] Oars included",
    ]


def test_powerpoint(tmp_path, passages, caplog):
    deck, picture, data = pptx.Presentation(), io.BytesIO(), CategoryChartData()
    first, second, third = (deck.slides.add_slide(deck.slide_layouts[n]) for n in (5, 6, 6))
    first.shapes.title.text = "Boats"
    first.shapes.add_group_shape().shapes.add_textbox(*BOX).text = "In a\vgroup"
    first.notes_slide.notes_text_frame.text = "Mention oars"
    table = second.shapes.add_table(2, 2, *BOX).table
    for index, text in enumerate(["Boat", "Euros", "Kayak", "42"]):
        table.cell(*divmod(index, 2)).text = text
    data.categories = ["May", "June"]
    data.add_series("Hires", [7, 9])
    second.shapes.add_chart(XL_CHART_TYPE.PIE, *BOX, data)
    Image.new("L", (8, 8)).save(picture, "PNG")
    third.shapes.add_picture(picture, 0, 0)
    deck.save(tmp_path / "a.pptx")
    assert passages(tmp_path) == [
        "[a.pptx: slide 1, Boats] In a group Notes: Mention oars",
        "[a.pptx: slide 2] Boat | Euros\nKayak | 42",
        "[a.pptx: slide 2] Hires May: 7; Hires June: 9",
    ]
    assert "slide 3: a picture" in caplog.text


@pytest.mark.parametrize("name", ["a.docx", "a.xlsx", "a.pptx"])
def test_a_file_that_unpacks_too_far_or_needs_a_password_is_refused(
    tmp_path, passages, monkeypatch, name
):
    for module in (office, workbooks):
        monkeypatch.setattr(module, "MAX_UNPACKED_BYTES", 10**6)
    with ZipFile(tmp_path / name, "w", ZIP_DEFLATED) as archive:
        archive.writestr("part.xml", " " * (10**6 + 1))
    with pytest.raises(ValueError, match="unpacks to more than 1 MB"):
        passages(tmp_path)
    (tmp_path / name).write_bytes(b"\xd0\xcf\x11\xe0" + bytes(100))
    with pytest.raises(ValueError, match="needs a password"):
        passages(tmp_path)
