"""What follows `Action:`: a name and an input, `name(...)`, `name[...]` or JSON."""

import re
from collections.abc import Sequence

from reactgraph.graphs.protocols.parser.arguments import Arguments, read_bracketed
from reactgraph.graphs.protocols.parser.binding import MAX_NAME, bind, find_tool
from reactgraph.graphs.protocols.parser.blobs import join, read_blob, resolve
from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.inputs import read_input, read_object
from reactgraph.graphs.protocols.parser.labels import (
    FINISH,
    INPUTS,
    fold,
    means_nothing,
    words_pattern,
)
from reactgraph.graphs.protocols.parser.literals import OPENING_FENCE, read_literal
from reactgraph.graphs.protocols.parser.marks import label_at, line_end, next_label, skip_space
from reactgraph.graphs.protocols.step import Step, ToolSpec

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
_QUOTED_ANSWER = re.compile(r"[(\[](?:answer ?= ?)?\"(.*)\"[)\]]\s*+", re.DOTALL)


def read_action(text: str, position: int, tools: Sequence[ToolSpec]) -> tuple[Step, int]:
    """The action after a label that ends at `position`, and where it ends."""
    if label_at(text, position):
        return Step(), position
    fence = OPENING_FENCE.match(text, position)
    return read_calls(text, skip_space(text, fence.end() if fence else position), tools)


def read_calls(text: str, position: int, tools: Sequence[ToolSpec]) -> tuple[Step, int]:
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


def _read_call(text: str, position: int, tools: Sequence[ToolSpec]) -> tuple[Step, int]:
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
        return Step(), line_end(text, end)

    inline: object = None
    following = text[end : end + 1]
    if following and following in "([（【":
        if name.count("[") > name.count("]"):
            raise Unreadable("bad_arguments", f"{tool.name}: brackets around the whole call")
        inline, end = read_bracketed(text, end)
        if _CARRIES_ON.match(text, end) and not _continues(text, end):
            raise Unreadable("bad_arguments", f"{tool.name}: text after the closing bracket")
    elif following == "{":
        inline, end = read_object(text, end)
    elif following in (":", "：") and not _INPUT_HERE.match(text, end + 1):
        inline, end = read_input(text, end + 1)

    args, end = _input_after(text, end, tool, inline is not None)
    if args is None or (inline is not None and _is_nothing(args)):
        return Step(calls=(bind(tool, inline),)), end
    call = bind(tool, args)
    if _is_named(inline) and bind(tool, inline) != call:
        raise Unreadable("bad_arguments", f"{tool.name}: two different inputs")
    return Step(calls=(call,)), end


def _continues(text: str, position: int) -> bool:
    return bool(_NEXT_CALL.match(text, position) or _INPUT_HERE.match(text, position))


def _is_nothing(args: object) -> bool:
    return args == {} or (isinstance(args, Arguments) and means_nothing(args.raw))


def _is_named(args: object) -> bool:
    return isinstance(args, Arguments) and any(name for name, _ in args.items)


def _input_start(text: str, position: int) -> int | None:
    """The end of the input label that belongs to the name ending at `position`."""
    if same_line := _INPUT_HERE.match(text, position + text.startswith((":", "："), position)):
        return same_line.end()
    label = next_label(text, position)
    if label and label.role == "close":
        label = label_at(text, label.end)
    return label.end if label and label.role in INPUTS else None


def _input_after(text: str, position: int, tool: ToolSpec, has_inline: bool) -> tuple[object, int]:
    if (start := _input_start(text, position)) is not None:
        if text.startswith(f"{tool.name}(", first := skip_space(text, start)):
            repeated, end = read_bracketed(text, first + len(tool.name))
            if not text[end : line_end(text, end)].strip():
                return repeated, end
        return read_input(text, start)
    fence = OPENING_FENCE.match(text, position)
    start = skip_space(text, fence.end() if fence else position)
    if not has_inline and text.startswith("{", start):
        return read_object(text, start)
    return None, position


def _read_finish(text: str, name: str, position: int) -> tuple[Step, int]:
    following = text[position : position + 1]
    args: object = None
    end = position
    if following and following in "([（【":
        args, end = _bracketed_answer(text, position)
    elif following == "{":
        args, end = read_literal(text, position)
    if args is None or (isinstance(args, Arguments) and not args.raw):
        start = _input_start(text, end)
        if start is None and following in (":", "："):
            start = position + 1
        if start is not None:
            args, end = _whole_answer(text[start:].strip()), len(text)
    step = resolve(name, args, ())
    return (step if step.answer else Step()), end


def _bracketed_answer(text: str, position: int) -> tuple[object, int]:
    try:
        return read_bracketed(text, position, prose=True)
    except Unreadable as error:
        # Quotes inside the answer were not escaped, but they pair up and the call is closed.
        quoted = _QUOTED_ANSWER.fullmatch(text, position)
        if error.cut_off or not quoted or quoted[1].count('"') % 2:
            raise
        return quoted[1].replace("\\n", "\n"), len(text)


def _whole_answer(rest: str) -> object:
    if rest.count("```") % 2:
        rest = rest.removesuffix("```").rstrip()
    if rest.startswith(('"', "{")):
        try:
            value, end = read_literal(rest, 0)
        except Unreadable as error:
            if error.cut_off:
                raise
        else:
            if end == len(rest) or label_at(rest, end):
                return Arguments(rest[:end], [(None, value)])
    return rest
