"""Part a reply from the thinking that a server left in its text, in tags or in channels."""

import re
from contextlib import suppress

from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.literals import read_literal
from reactgraph.graphs.protocols.parser.marks import (
    FENCE_LINE,
    MAX_MARKS,
    THINK_END,
    THINK_START,
    Mark,
    mark_at,
    next_label,
    skip_space,
)

_CLOSERS = {"<|": "<channel|>", "[t": "[/think]"}
_OPENER = re.compile(rf"\s*+({THINK_START})", re.IGNORECASE)
_THINK_TAG = re.compile(
    rf"(?=<[/|\w]|\[/?T)(?<![\\`\"'])(?:({THINK_END})|{THINK_START})", re.IGNORECASE
)
_ESCAPED_END = re.compile(rf"(?=[\\<\[])(?<!\\)(\\*+)({THINK_END})", re.IGNORECASE)
# The sentence goes on after the tag, or after a short pair of them.
_MENTION = re.compile(r" (?!\s)|[.,;)`]|(?:[^<\n]{1,80}+</\w{1,20}+>)(?: [a-z]|[.,;)`])")
_END_TOKENS = (
    "<|return|>",
    "<|end|>",
    "<turn|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<｜end▁of▁sentence｜>",
)
# The header of a message in OpenAI's harmony format, and what is left of it without its tokens.
_HEADER = re.compile(
    r"(?=[< t])(?:<\|(?:end|call)\|>\n?)?(?:<\|start\|>[\w.]{0,200}+)?(?: ?to=[\w.-]{1,200}+ ?)?"
    r"<\|channel\|>(\w*+)[^\n<]{0,260}+(?:<\|constrain\|>[^\n<]{0,20}+)?"
    r"(?:<\|message\|>|[<|\w]{0,14}+\Z)"
)
_STRIPPED_HEADER = re.compile(
    r"(?:\A|assistant)(?: to=[\w.-]{1,200}?)?(analysis|commentary|final)"
    r"(?: to=[\w.-]{1,200}+ ?(?:json|code)?)?"
)
_STRIPPED = re.compile(
    r"\A(?:commentary|analysis) to="
    r"|assistant(?<![\s`\"']assistant)(?:final|commentary|analysis| to=)"
)
# A reply with none of these has no thinking, no end token and nothing to normalize.
WRAPPED = re.compile(r"[<\r\ufeff]|(?i:think\])|assistant| to=")
_RECIPIENT = re.compile(r"to=([\w.-]+)")


def normalize(text: str) -> str:
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n") if text.count("\r\n") == text.count("\n") else text


def protect_answer(answer: str) -> str:
    """Keep a `</think>` in an answer from turning all before it into thinking."""
    return _ESCAPED_END.sub(r"\\\1\2", answer)


def restore_answer(answer: str) -> str:
    return _ESCAPED_END.sub(lambda tag: tag[1][1:] + tag[2], answer) if "\\" in answer else answer


def split_thinking(reply: str) -> tuple[str, str | None]:
    """The thinking that opens a reply, and the rest: None if the thinking never ends.

    A tag that comes after the first word is part of what the model says.
    """
    if not WRAPPED.search(reply):
        return "", reply
    thoughts, text = _split_channels(normalize(reply))
    if text.rstrip().endswith(_END_TOKENS) and text[(end := text.rindex("<")) - 1] != " ":
        text = text[:end]
    if tag := _lone_closer(text):
        thoughts.append(text[: tag.start()].removeprefix("thought\n"))
        text = text[tag.end() :]
    position = 0
    while opener := _OPENER.match(text, position):
        closer = think_closer(text, opener[1], opener.end())
        thoughts.append(text[opener.end() : closer.start() if closer else None])
        if closer is None:
            return _joined(thoughts), None
        position = closer.end()
    return _joined(thoughts), text[position:]


def is_mention(text: str, tag: Mark) -> bool:
    """Whether a tag stands inside a sentence, as a word of it."""
    before = text[max(tag.start - 80, 0) : tag.start].rstrip(" \t")
    return before[-1:] not in ("", "\n") and _MENTION.match(text, tag.end) is not None


def think_closer(text: str, opener: str, position: int) -> re.Match[str] | None:
    tag = opener.lower()
    closer = re.escape(_CLOSERS.get(tag[:2], f"</{tag[1:]}"))
    return re.compile(f"(?<!`){closer}", re.IGNORECASE).search(text, position)


def _joined(thoughts: list[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, thoughts)))


def _lone_closer(text: str) -> re.Match[str] | None:
    """The `</think>` whose opener was in the chat template, and so not in the reply."""
    tag = _THINK_TAG.search(text)
    if tag is None or not tag[1] or _is_quoted(text, tag.start()):
        return None
    before, after = text[: tag.start()], text[tag.end() :]
    starts_line = before.rstrip(" \t")[-1:] in ("", "\n")
    opener = tag[0].replace("/", "")[:-1]
    if f"{opener} " in before or (opener in before and not starts_line):
        return None  # It has its opener after all, with attributes or in quotes.
    if starts_line or mark_at(after, skip_space(after, 0)):
        return tag
    return tag if after[:1] == "\n" or not (before[-1] == " " or next_label(before, 0)) else None


def _is_quoted(text: str, position: int) -> bool:
    """Whether `position` is inside a code fence or a JSON object."""
    if len(FENCE_LINE.findall(text, 0, position)) % 2:
        return True
    for start in {text.find("{", 0, position), text.rfind('{"', 0, position)} - {-1}:
        with suppress(Unreadable):
            if read_literal(text, start)[1] > position:
                return True
    return False


def _split_channels(text: str) -> tuple[list[str], str]:
    """The thoughts of a harmony reply, and its final text or its calls as `<function=…>` tags."""
    pattern = _HEADER if "<|channel|>" in text else _STRIPPED.search(text) and _STRIPPED_HEADER
    if not pattern or not (header := pattern.search(text)):
        return [], text
    before = text[: header.start()]
    in_sentence = before.strip() and before[-1] in " `\"'“「"
    label = next_label(before, 0)
    if in_sentence or (label and label.form == "label") or _is_quoted(text, header.start()):
        return [], text
    thoughts, calls = [before], ""
    while header and len(thoughts) < MAX_MARKS:
        following = pattern.search(text, header.end())
        body = text[header.end() : following.start() if following else None]
        recipient = _RECIPIENT.search(header[0])
        if recipient and recipient[1] != "assistant":
            calls += f"<function={recipient[1]}>{body}\n"
        elif calls:
            break  # What follows a call was invented.
        elif header[1] == "final":
            return thoughts, text[header.end() :]
        thoughts.append("" if calls else body.removesuffix("<|end|>"))
        header = following
    return thoughts, calls
