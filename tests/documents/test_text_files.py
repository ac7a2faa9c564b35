"""Markdown, HTML, e-mail and rows."""

from email.message import EmailMessage

from support.documents import folder


def test_markdown_loses_nothing(tmp_path, passages):
    text = (
        "---\nowner: Ann\n---\nBoats\n=====\n1. Run `hire <name>`, see [terms].\n\n"
        "[terms]: https://example.com/t\n\n## Prices ##\n"
        "| Boat | Euros | Deposit |\n|---|---|---|\n| Kayak \\| canoe | 42 | | wet |\n"
    )
    assert passages(folder(tmp_path, {"a.md": text})) == [
        "[a.md: line 2] owner: Ann",
        "[a.md: Boats] 1. Run `hire <name>`, see [terms]. [terms]: https://example.com/t",
        "[a.md: Prices] Deposit Boat: Kayak | canoe; Euros: 42; wet.",
    ]


def test_every_visible_part_of_a_page_is_read_under_its_heading(tmp_path, passages):
    page = """<title>Club</title><style>p { color: red }</style><![odd]><nav>Home</nav>
    <article><h1>Bo<b>ats</b></h1><p>One<br>two &amp; <i>th</i>ree<li>four</article>
    <aside><img alt="Map"><input value="typed"><input type=hidden value=token></aside>
    <table><tr><td><h2>Fees</h2><p>In a layout table
      <table><caption>Summer</caption><tr><th>Boat<th>Time<th>Euros
      <tr><td rowspan=2>Kayak<td>day<td>42<tr><td>week<td>200<tr><td colspan=2>Oar<td>3</table>
    </table><script>hidden()</script></html><footer>Last"""
    assert passages(folder(tmp_path, {"a.html": page})) == [
        "[a.html: Club] Home",
        "[a.html: Boats] One two & three four Map typed",
        "[a.html: Fees] In a layout table Summer Boat: Kayak; Time: day; Euros: 42. "
        "Boat: Kayak; Time: week; Euros: 200. Boat: Oar; Euros: 3. Last",
    ]


def test_a_table_with_no_marked_header_repeats_its_first_row(tmp_path, passages):
    rows = "".join(f"<tr><td>{a}<td>{b}" for a, b in [("Boat", "Fee"), ("Kayak", 4), ("Punt", 5)])
    assert passages(folder(tmp_path, {"a.html": f"<table>{rows}</table>"}), passage_chars=24) == [
        "[a.html: paragraph 1] Boat | Fee\nKayak | 4",
        "[a.html: paragraph 1] Boat | Fee\nPunt | 5",
    ]


def test_an_email_is_read_and_its_attachments_named(tmp_path, passages, caplog):
    message = EmailMessage()
    message["Subject"], message["From"] = "Été", "ann@example.com"
    message.set_content("<p>Opens in June</p>", subtype="html")
    message.add_attachment(b"x", "application", "pdf", filename="plan.pdf")
    assert passages(folder(tmp_path, {"a.eml": bytes(message)})) == [
        "[a.eml: Été] From: ann@example.com Opens in June"
    ]
    assert "plan.pdf" in caplog.text


def test_rows_of_untidy_tables_all_arrive(tmp_path, passages, caplog):
    files = {
        "a.csv": "Oar,3\nKayak,42\n",
        "b.csv": "Price list\n\nBoat,Euros\nPunt,5\nKayak,42,wet\nOar,3\n",
        "c.jsonl": '{"id": 7, "text": "Oar \\ud83d"}\n{"text": "Kay\n',
        "d.csv": "Oar,shed\nPunt,jetty\n",
    }
    assert passages(folder(tmp_path, files)) == [
        "[a.csv: line 1] Oar | 3",
        "[a.csv: line 2] Kayak | 42",
        "[b.csv: line 1] Price list",
        "[b.csv: line 4] Boat: Punt; Euros: 5",
        "[b.csv: line 5] Boat: Kayak; Euros: 42; column 3: wet",
        "[b.csv: line 6] Boat: Oar; Euros: 3",
        "[c.jsonl: line 1] Oar ? id: 7",
        '[c.jsonl: line 2] {"text": "Kay',
        "[d.csv: line 2] Oar: Punt; shed: jetty",
        "[d.csv] Oar | shed",
    ]
    assert "b.csv: searched as it stands, but see line 5" in caplog.text
