import io

import pytest
from PIL import Image
from pypdf import PdfWriter
from pypdf.annotations import FreeText
from pypdf.generic import NameObject, TextStringObject

from reactgraph.tools import SearchDocuments

from support.documents import folder
from support.pdf import make_pdf


def writer_of(*pages):
    return PdfWriter(clone_from=io.BytesIO(make_pdf(list(pages))))


def test_form_values_and_comments_are_read(tmp_path, passages):
    writer = writer_of("Booking")
    values = {
        "Name": TextStringObject("Ann"),
        "Paid": NameObject("/Yes"),
        "Late": NameObject("/Off"),
    }
    for name, value in values.items():
        field = {"/Subtype": NameObject("/Widget"), "/T": TextStringObject(name), "/V": value}
        writer.add_annotation(0, field)
    writer.add_annotation(0, FreeText(text="Bring chairs", rect=(0, 0, 9, 9)))
    writer.write(tmp_path / "a.pdf")
    assert passages(tmp_path) == ["[a.pdf: page 1] Booking Name: Ann Paid: Yes Bring chairs"]


def test_a_word_split_across_lines_is_found_in_both_readings(tmp_path):
    text = "A reim-\nbursement, a battery-\npowered lamp and an um-\nbrella. One umbrella."
    tool = SearchDocuments(folder(tmp_path, {"a.pdf": make_pdf([text])}))
    assert {tool.invoke(query) for query in ("reimbursements", "battery", "powered")} == {
        "[a.pdf: page 1] A reim-bursement, a battery-powered lamp and an umbrella. One umbrella."
    }


def test_scanned_pages_are_named_and_blank_ones_are_not(tmp_path, passages, caplog):
    writer, scan = writer_of("Lease", ""), io.BytesIO()
    Image.new("L", (8, 8)).save(scan, "PDF")
    for _ in range(2):
        writer.append(scan)
    writer.write(tmp_path / "a.pdf")
    assert passages(tmp_path) == ["[a.pdf: page 1] Lease"]
    assert "a.pdf: pages 3-4: a scan" in caplog.text


def test_a_lock_against_editing_is_no_obstacle_but_a_password_is(tmp_path, passages):
    for name, password in (("open.pdf", ""), ("shut.pdf", "secret")):
        writer = writer_of("Excess: 250")
        writer.encrypt(password, "owner", algorithm="AES-128")
        writer.write(tmp_path / name)
    assert passages(tmp_path / "open.pdf") == ["[open.pdf: page 1] Excess: 250"]
    with pytest.raises(ValueError, match="needs a password"):
        passages(tmp_path / "shut.pdf")
