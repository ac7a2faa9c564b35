"""Plain text, Markdown and saved e-mail."""

import email
import email.policy
import re
from pathlib import Path

from markdown_it import MarkdownIt

from reactgraph.files.documents.html import add_html
from reactgraph.files.documents.sections import Outline, Section, Warn
from reactgraph.files.text import read_text

_FRONT_MATTER = re.compile(r"---\n(.*?\n)---\n", re.DOTALL)
_CELL_BORDER = re.compile(r"(?<!\\)\|")


def read_plain(path: Path, warn: Warn) -> list[Section]:
    text = read_text(path)
    return [Section("", "", text, numbers=range(1, text.count("\n") + 2))]


def read_markdown(path: Path, warn: Warn) -> list[Section]:
    """The parser finds headings, tables and code. All between them is kept as it was written."""
    outline, text = Outline("line"), read_text(path)
    if (front := _FRONT_MATTER.match(text)) and re.match(r"[\w-]+:", front[1]):
        outline.paragraph(f"\n{front[1]}")
        text = "\n" * front[0].count("\n") + text[front.end() :]
    lines, done = text.split("\n"), 0
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline").parse(text)
    for index, token in enumerate(tokens):
        if (
            token.level
            or not token.map
            or token.type not in ("heading_open", "table_open", "fence")
        ):
            continue
        start, end = token.map
        outline.at = done + 1
        outline.paragraph("\n".join(lines[done:start]))
        outline.at, done = start + 1, end
        if token.type == "heading_open":
            outline.heading(int(token.tag[1]), tokens[index + 1].content)
        elif token.type == "fence":
            outline.paragraph(f"\n{token.content}")
        else:
            numbers = [start + 1, *range(start + 3, end + 1)]
            rows = (_cells(lines[number - 1]) for number in numbers)
            outline.table(rows, has_header=True, numbers=numbers)
    outline.at = done + 1
    outline.paragraph("\n".join(lines[done:]))
    return outline.sections()


def _cells(row: str) -> list[str]:
    """Split a row here, since the parser drops the cells that have no header."""
    cells = _CELL_BORDER.split(row.strip().removeprefix("|"))
    return [cell.replace("\\|", "|") for cell in (cells if cells[-1] else cells[:-1])]


def read_email(path: Path, warn: Warn) -> list[Section]:
    message = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
    outline = Outline()
    outline.heading(0, message.get("subject", ""))
    for name in ("From", "To", "Cc", "Date"):
        if name in message:
            outline.paragraph(f"{name}: {message[name]}")
    body = message.get_body(("plain", "html"))
    if body is not None and body.get_content_subtype() == "html":
        add_html(outline, body.get_content())
    elif body is not None:
        outline.paragraph(body.get_content())
    if attached := [part.get_filename() or "a part" for part in message.iter_attachments()]:
        warn(f"attachments are not searched: {', '.join(attached)}")
    return outline.sections()
