"""Tool-call markup that a server left in the text instead of parsing it."""

import re
from collections.abc import Sequence

from reactgraph.graphs.protocols.parser.actions import read_action
from reactgraph.graphs.protocols.parser.arguments import MAX_ARGUMENTS
from reactgraph.graphs.protocols.parser.binding import Bare
from reactgraph.graphs.protocols.parser.blobs import resolve
from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.literals import OPENING_FENCE, read_literal, unique_keys
from reactgraph.graphs.protocols.parser.marks import CALL_OPENER, PREFIX, skip_space
from reactgraph.graphs.protocols.step import Move, ToolSpec

_NAME = r"([\w.\\-]{1,200}+)"
_SEPARATOR = "<[|｜]tool[_▁]sep[|｜]>"
# Each way to name the tool ahead of its arguments.
_HEADS = [
    re.compile(pattern)
    for pattern in (
        rf"<{PREFIX}(?:function|invoke)(?:=| name=)[\"']?{_NAME}[\"']?>?",  # Llama, Qwen, DSML
        rf"function{_SEPARATOR}{_NAME}",  # DeepSeek V3 and R1
        rf"{_NAME}{_SEPARATOR}",  # DeepSeek V3.1
        rf"{_NAME}(?:\[CALL_ID\]\w++)?\[ARGS\]",  # Mistral
        rf"{_NAME}(?::\d++)?\s*+<\|tool_call_argument_begin\|>",  # Kimi
        rf"call:{_NAME}",  # Gemma
        rf"{_NAME}\s*+(?=<arg_key>|</tool_call>|\{{)",  # GLM
        rf"<(?:tool_)?name>{_NAME}</(?:tool_)?name>\s*+<(?:arguments|parameters)>",
    )
]
_PARAMETER = re.compile(
    rf"\s*+(?:<{PREFIX}parameter(?:=| name=)[\"']?{_NAME}[\"']?[^<>]{{0,40}}>"
    rf"|<arg_key>{_NAME}</arg_key>\s*+<arg_value>)"
)
_PARAMETER_END = re.compile(
    rf"</{PREFIX}(?:parameter|arg_value)>|(<{PREFIX}parameter[= ]|<arg_key>)"
)
_CALL_END = re.compile(
    rf"\s*+(?:</{PREFIX}(?:function|invoke|tool_call|arguments|parameters)>|<[|｜]\w[\w▁]*+[|｜]>)"
)
_OPENERS = re.compile(rf"(?:\s*+(?:{CALL_OPENER})){{0,4}}\s*+", re.IGNORECASE)
_PAYLOAD = re.compile(r"[{\[]|```|[\w.]{1,200}+[(\[]|</|\Z")
_UNFINISHED = re.compile(r"(?<! )[\w.<=\"|｜:]{0,200}+\Z")


def starts_call(text: str, position: int) -> bool:
    """Whether a call follows the opener at `position`, which prose may merely mention."""
    start = _payload_start(text, position)
    if _UNFINISHED.match(text, start):
        return not text.endswith(".")
    # Whatever is joined to an opener at the start of a line is a call, even in an unknown form.
    is_joined = text[position - 1 : position] in ("", "\n") and text[start - 1] != " "
    return bool(is_joined or _PAYLOAD.match(text, start) or _head(text, start))


def read_markup(text: str, position: int, tools: Sequence[ToolSpec]) -> tuple[Move, int]:
    """The call whose opener is at `position`, and where it ends."""
    start = _payload_start(text, position)
    if head := _head(text, start):
        args, end = _arguments(text, head.end())
        return resolve(head[1], args, tools), end
    if _UNFINISHED.match(text, start):
        raise Unreadable("cut_off", "the call is not closed")
    step, end = read_action(text, start, tools)
    if not step.calls and not step.answer:
        raise Unreadable("empty", "the call names no tool")
    return step, end


def _payload_start(text: str, position: int) -> int:
    match = _OPENERS.match(text, position)
    return match.end() if match else position


def _head(text: str, position: int) -> re.Match[str] | None:
    return next((match for head in _HEADS if (match := head.match(text, position))), None)


def _arguments(text: str, position: int) -> tuple[object, int]:
    fence = OPENING_FENCE.match(text, position)
    start = skip_space(text, fence.end() if fence else position)
    if text.startswith(("{", '"'), start):
        return read_literal(text, start)
    pairs: list[tuple[str, object]] = []
    while parameter := _PARAMETER.match(text, position):
        end = _PARAMETER_END.search(text, parameter.end())
        if end is None or end[1]:
            raise Unreadable("cut_off", f"{parameter[1] or parameter[2]} is not closed")
        if len(pairs) == MAX_ARGUMENTS:
            raise Unreadable("bad_arguments", f"more than {MAX_ARGUMENTS} arguments")
        value = text[parameter.end() : end.start()]
        # Only the line breaks that frame a value are dropped: code keeps its indentation.
        bare = Bare(value.removeprefix("\n").removesuffix("\n"))
        is_string = 'string="true"' in parameter[0]
        pairs.append((parameter[1] or parameter[2], value if is_string else bare))
        position = end.end()
    if not _CALL_END.match(text, position):
        raise Unreadable("cut_off", "the call is not closed")
    return unique_keys(pairs), position
