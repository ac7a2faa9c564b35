"""What follows `Action:`: a name and an input, `name(...)`, `name[...]` or JSON."""

import re
from collections.abc import Sequence

from reactgraph.graphs.protocols.parser.arguments import (
    Written,
    read_bracketed,
    read_input,
    read_object,
)
from reactgraph.graphs.protocols.parser.binding import MAX_NAME, bind, find_tool
from reactgraph.graphs.protocols.parser.blobs import join, read_blob, resolve
from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.labels import (
    FINISH,
    INPUTS,
    fold,
    means_nothing,
    words_pattern,
)
from reactgraph.graphs.protocols.parser.literals import OPENING_FENCE, read_literal
from reactgraph.graphs.protocols.parser.marks import label_at, line_end, next_label, skip_space
from reactgraph.graphs.protocols.step import Move, ToolSpec

_INPUT_LABEL = rf"(?:\*\*)?{words_pattern(*INPUTS)}(?: ?\d\d?)?(?:\*\*)? ?[:：](?:\*\*)?"
_INPUT_HERE = re.compile(rf"[ \t,;|，`*]{{0,20}}?{_INPUT_LABEL}", re.IGNORECASE)
_NAME = re.compile(
    rf"[\[【]?(?:(?![ ,;|，]{_INPUT_LABEL}| [-–—] )[^\n(\[{{（【<:：]){{0,{MAX_NAME}}}+",
    re.IGNORECASE,
)
_JSON = re.compile(r"`?(?=\{|\[\s*+\{)")
_CALL_LIST = re.compile(r"\[\s*+(?=[\w.]++\()")
_NEXT_CALL = re.compile(r"[ \t]*+[,;\n]\s*+(?=([\w.]++)[(\[])")
_CARRIES_ON = re.compile(r"[ \t]*+(?:[-+*/^%]++[ \t]*+[\d(]|[^\n(\[]*+(?<=\w)[(\[])")
_NEXT_OBJECT = re.compile(r"\s*+[,;]?\s*+(?=\{\s*+[\"'](?:name|tool|action|type|function)[\"'])")
_OBJECT_AHEAD = re.compile(rf"(?:{OPENING_FENCE.pattern})?\s*+(?=\{{)")
_OPENERS = ("(", "[", "（", "【")


def read_action(text: str, position: int, tools: Sequence[ToolSpec]) -> tuple[Move, int]:
    """The action after a label that ends at `position`, and where it ends."""
    if label_at(text, position):
        return Move(), position
    fence = OPENING_FENCE.match(text, position)
    return read_calls(text, skip_space(text, fence.end() if fence else position), tools)


def read_calls(text: str, position: int, tools: Sequence[ToolSpec]) -> tuple[Move, int]:
    """One call, or several with only commas, semicolons or line breaks between them."""
    listed = _CALL_LIST.match(text, position)
    step, end = _read_call(text, listed.end() if listed else position, tools)
    while step.calls:
        if gap := _NEXT_CALL.match(text, end):
            if "\n" in gap[0] and not listed and not find_tool(gap[1], tools):
                break
        elif not (_JSON.match(text, position) and (gap := _NEXT_OBJECT.match(text, end))):
            break
        following, end = _read_call(text, gap.end(), tools)
        if not following.calls:
            break
        step = join(step, following)
    if listed:
        end = skip_space(text, end + text.startswith(",", end))
        if not text.startswith("]", end):
            raise Unreadable("cut_off", "[ is not closed")
        end += 1
    return step, end


def has_arguments(text: str, name_end: int) -> bool:
    """Whether arguments follow a name, as they would not in prose."""
    if text.startswith(("(", "[", "{"), name_end):
        return text[name_end - 1] != " " or "{" in text[name_end : name_end + 2]
    label = label_at(text, name_end)
    return bool(label and label.role in INPUTS) or _INPUT_HERE.match(text, name_end) is not None


def name_at(text: str, position: int, tools: Sequence[ToolSpec]) -> tuple[str, int]:
    """The action's name as written, and where it ends."""
    line = text[position : position + MAX_NAME].partition("\n")[0]
    if any(tool.name == line for tool in tools):
        return line, position + len(line)
    match = _NAME.match(text, position)
    return (match[0].strip(), match.end()) if match else ("", position)


def _read_call(text: str, position: int, tools: Sequence[ToolSpec]) -> tuple[Move, int]:
    if blob := _JSON.match(text, position):
        value, end = read_literal(text, blob.end())
        return read_blob(value, tools), end
    name, end = name_at(text, position, tools)
    tool = find_tool(name, tools)
    if tool is None:
        if fold(name) in FINISH:
            return _read_finish(text, name, end)
        if not means_nothing(name) and not means_nothing(re.split("[,.;，。]", name)[0]):
            raise Unreadable("unknown_tool", name.strip("`*\"'[]"))
        return Move(), line_end(text, end)

    inline: object = None
    if text.startswith(_OPENERS, end):
        if name.count("[") > name.count("]"):
            raise Unreadable("bad_arguments", f"{tool.name}: brackets around the whole call")
        inline, end = read_bracketed(text, end)
        continues = _NEXT_CALL.match(text, end) or _INPUT_HERE.match(text, end)
        if _CARRIES_ON.match(text, end) and not continues:
            raise Unreadable("bad_arguments", f"{tool.name}: text after the closing bracket")
    elif text.startswith((":", "："), end) and not _INPUT_HERE.match(text, end + 1):
        inline, end = read_input(text, end + 1)
    elif ahead := _OBJECT_AHEAD.match(text, end):
        inline, end = read_object(text, ahead.end())

    args, end = _labelled_input(text, end, tool)
    is_nothing = args == {} or (isinstance(args, Written) and means_nothing(args.raw))
    if args is None or (inline is not None and is_nothing):
        return Move(calls=(bind(tool, inline),)), end
    call = bind(tool, args)
    if isinstance(inline, Written) and "=" in inline.raw and bind(tool, inline) != call:
        raise Unreadable("bad_arguments", f"{tool.name}: two different inputs")
    return Move(calls=(call,)), end


def _input_start(text: str, position: int) -> int | None:
    """The end of the input label that belongs to the name ending at `position`."""
    if same_line := _INPUT_HERE.match(text, position + text.startswith((":", "："), position)):
        return same_line.end()
    label = next_label(text, position)
    if label and label.role == "close":
        label = label_at(text, label.end)
    return label.end if label and label.role in INPUTS else None


def _labelled_input(text: str, position: int, tool: ToolSpec) -> tuple[object, int]:
    if (start := _input_start(text, position)) is None:
        return None, position
    if text.startswith(f"{tool.name}(", first := skip_space(text, start)):
        repeated, end = read_bracketed(text, first + len(tool.name))
        if not text[end : line_end(text, end)].strip():
            return repeated, end
    return read_input(text, start)


def _read_finish(text: str, name: str, end: int) -> tuple[Move, int]:
    args: object = None
    if text.startswith(_OPENERS, end):
        args, end = read_bracketed(text, end, prose=True)
    elif text.startswith("{", end):
        args, end = read_literal(text, end)
    if args is None or (isinstance(args, Written) and not args.raw):
        start = _input_start(text, end) or (text.startswith((":", "："), end) and end + 1)
        if start:
            args, end = _whole_answer(text[start:].strip()), len(text)
    step = resolve(name, args, ())
    return (step if step.answer else Move()), end


def _whole_answer(rest: str) -> object:
    if rest.count("```") % 2:
        rest = rest.removesuffix("```").rstrip()
    if rest.startswith(('"', "{")):
        try:
            _, end = read_literal(rest, 0)
        except Unreadable as error:
            if error.cut_off:
                raise
        else:
            if end == len(rest) or label_at(rest, end):
                return Written(rest[:end])
    return rest
