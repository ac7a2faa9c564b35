"""Office files that hold what is easily misread."""

import re
from datetime import date, time, timedelta
from zipfile import ZipFile

import docx
import openpyxl
import pptx
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.worksheet.table import Table
from pptx.oxml import parse_xml

MATH = 'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'
TWO_THIRDS = (
    f"<m:oMath {MATH}><m:f><m:num><m:r><m:t>2</m:t></m:r></m:num>"
    "<m:den><m:r><m:t>3</m:t></m:r></m:den></m:f></m:oMath>"
)
SHEETS = {
    "Club": [
        *(["Income"], ["item", 2025], ["fees", 1000], ["gifts", 2000], []),
        *(["Costs"], ["item", 2025], ["rent", 100], ["power", 200]),
    ],
    "Fares": [
        ["trip", "fare", "fee", "share", "zip"],
        ["Boston", (10, '"$"#,##0'), (1.5, "#,##0.00\\ [$€-407]"), (0.07, "0%"), (1240, "00000")],
        ["Osaka", (1500, "[$¥-411]#,##0"), (-2, "#,##0.00\\ [$€-407]"), (0.5, "0%"), 90210],
        ["Bonn", (4.5, "[$€-2]#,##0.00"), 3],
    ],
    "Hours": [
        ["team", "worked", "rest", "start", "day", "Bookings close on Fridays"],
        *(
            [team, (timedelta(hours=worked), "[h]:mm"), (timedelta(hours=0.5), "[h]:mm"), *more]
            for team, worked, *more in [
                ("day", 7.5, (time(6), "hh:mm"), (date(2026, 3, 4), "yyyy-mm-dd")),
                ("night", 38.25, (time(22), "hh:mm"), (date(2026, 3, 15), "yyyy-mm-dd")),
            ]
        ),
    ],
    "Versions": [["version", "installs"], ["3.1", 1], ["3.10", 70]],
}


def cells_of(rows):
    """Yield row, column, value and number format. A cell is a value, or a value and its format."""
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            yield row, column, *(cell if isinstance(cell, tuple) else (cell, "General"))


def workbook(sheets=SHEETS, **tables):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row, column, value, shown in cells_of(rows):
            sheet.cell(row + 1, column + 1, value).number_format = shown
    for name, area in tables.items():
        sheet.add_table(Table(displayName=name, ref=area))
    return book


def whole_workbook():
    """With what only some formats can hold, on a last sheet."""
    raised, struck = InlineFont(vertAlign="superscript"), InlineFont(strike=True)
    rows = [
        ["site", "remark", None, "tool", "count"],
        ["Mill", "Upper Mill_x000D_\nNorth Bank", None, "saw", 2],
        ["Pool", CellRichText("10", TextBlock(raised, "4")), None, "axe", 3],
        [None, CellRichText(TextBlock(struck, "40"), "55")],
    ]
    book = workbook(SHEETS | {"Site": rows}, Sites="A1:B4", Tools="D1:E3")
    book["Site"].merge_cells("A3:A4")
    book["Site"]["D2"].comment = Comment("Blunt", "Ann")
    return book


def document():
    saved = docx.Document()
    paragraph = saved.add_paragraph("Closed above 10")
    paragraph.add_run("4").font.superscript = True
    paragraph.add_run(" germs in H")
    paragraph.add_run("2").font.subscript = True
    paragraph.add_run("O. The fee is ")
    for digit in "40":
        paragraph.add_run(digit).font.strike = True
    paragraph.add_run("55 EUR for 1")
    paragraph._p.append(docx.oxml.parse_xml(TWO_THIRDS))
    paragraph.add_run("hours.")
    return saved


def presentation():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    first, second = (slide.shapes.add_textbox(0, top, 8 * 10**6, 10**6) for top in (0, 2 * 10**6))
    paragraph = first.text_frame.paragraphs[0]
    runs = [("Closed above 10", {}), ("4", {"baseline": "30000"}), (" germs. The fee is ", {})]
    for text, settings in [*runs, ("40", {"strike": "sngStrike"}), ("55 EUR.", {})]:
        run = paragraph.add_run()
        run.text = text
        run.font._element.attrib.update(settings)
    # PowerPoint saves a shape with an equation twice, the second time for older programs.
    both = parse_xml(
        '<mc:AlternateContent xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
        ' xmlns:a14="http://schemas.microsoft.com/office/drawing/2010/main">'
        '<mc:Choice Requires="a14"/><mc:Fallback/></mc:AlternateContent>'
    )
    second.text_frame.paragraphs[0]._p.append(
        parse_xml(
            f'<a14:m xmlns:a14="http://schemas.microsoft.com/office/drawing/2010/main">{TWO_THIRDS}'
            "</a14:m>"
        )
    )
    picture = slide.shapes.add_textbox(0, 2 * 10**6, 8 * 10**6, 10**6)
    picture.text = "23"
    first.element.addnext(both)
    both[0].append(second.element)
    both[1].append(picture.element)
    return deck


def made_strict(path):
    with ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    usual = rb"schemas.openxmlformats.org/(\w+ml|officeDocument)/2006/"
    with ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, re.sub(usual, rb"purl.oclc.org/ooxml/\1/", data))
    return path
