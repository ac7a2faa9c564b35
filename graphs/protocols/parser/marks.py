"""Find the marks that give a reply its structure: labels, tags and fences.

Every repeat in these patterns is bounded or possessive, which keeps a search linear.
"""

import re
from typing import NamedTuple

from reactgraph.graphs.protocols.parser.labels import ANSWERS, ROLES, fold, words_pattern

_GAP = r"[ \t\u3000\xa0]"
_BULLET = rf"(?:(?:[-+•>]|\*(?= )|\d\d?[.)]|step \d\d?[:.]){_GAP}*+){{0,2}}"
_NUMBER = rf"(?:{_GAP}?[#(（]?\d{{1,3}}[)）]?)?"
_LABEL = (
    rf"(?=[^\n:：]{{2,70}}+[:：]|[#*_【][^\n]{{2}}){_BULLET}(?P<heading>#{{1,6}}{_GAP}*+)?"
    rf"(?P<bold>\*{{1,3}}|_{{1,2}})?(?P<lens>【)?(?P<word>{words_pattern()}){_NUMBER}"
    rf"(?P<shut>(?P=bold))?(?(lens)】[:：]?|(?:{_GAP}{{0,8}}[:：]"
    rf"|(?(heading)|(?(shut)|(?!)))(?={_GAP}*+$)))"
    r"(?(shut)|(?P<shut_late>(?P=bold))?)"
)
_FENCE = (
    r"(?P<fence>(?:`{3,}+|~{3,}+)(?:(?P<language>[\w+#-]{0,20}+)[ \t]*+$"
    rf"|(?={words_pattern('thought', 'action')}[:：])))"
)
_CALL_KEY = (
    r"(?:name|tool|tool_name|tool_calls|function|function_call|action|action_input|thought"
    r"|arguments|parameters|type|id)"
)
_BARE = (
    rf"(?P<bare>(?=(?:\[\s{{0,40}}+)?\{{\s{{0,40}}+[\"']?{_CALL_KEY}[\"']?\ ?:"
    r"|\[?(?P<callee>[^\W\d][\w.\\-]{0,80}+)[(\[]))"
)
_LINE = rf"{_GAP}*+(?=[^\n]{{3}}|\[\s*+\{{|\{{\s*+[\"'\w])(?:{_LABEL}|{_FENCE}|{_BARE})"

_THINK = r"(?:\w{1,12}:)?(?:think|thinking|reasoning|thought)"
# What may stand between "<" and a tag's name: a namespace, or DeepSeek's mark.
PREFIX = r"(?:\w{1,12}:|[|｜]{1,2}DSML[|｜]{1,2} ?)?"
CALL_OPENER = (
    rf"<{PREFIX}(?:(?:tool|function)_?calls?|(?<=[|｜] )calls|tool_use|start_function_call)>"
    r"|<[|｜](?:python_tag|python_start|start_action"
    r"|tool[_▁]calls?(?:[_▁]section)?(?:[_▁](?:begin|start))?)[|｜]?>"
    rf"|\[TOOL_CALLS\]|(?=<function[= ]|<{PREFIX}invoke name=)"
)
THINK_START = rf"<{_THINK}>|<\|channel>(?:thought)?|\[THINK\]"
THINK_END = r"</(?:\w{1,12}:)?think(?:ing)?>|<channel\|>|\[/THINK\]"
_TAG = (
    r"(?=<[/|｜\w][^<]|\[T)"
    rf"(?:(?P<think>{THINK_START})|(?P<call>{CALL_OPENER})"
    r"|<\|?(?P<tag>(?:final_)?answer|action(?:_input)?|observation|tool_(?:response|result))>"
    rf"|(?P<close></(?:{_THINK}|(?:final_)?answer|action(?:_input)?|tool_call)>))"
)
_SENTENCE_END = r"(?:(?<=[.!?。！？」] )|(?<=[。！？」]))"
_INLINE = rf"(?:\*\*)?(?P<inline>{words_pattern('action', *ANSWERS)}){_NUMBER}[:：](?:\*\*)?"

_FLAGS = re.IGNORECASE | re.MULTILINE
_HERE = re.compile(_LINE, _FLAGS)
ANY_MARK = re.compile(rf"^{_LINE}|(?<![\\`\"'“「]){_TAG}|{_SENTENCE_END}(?=[\w*]){_INLINE}", _FLAGS)
_NEXT_LABEL = re.compile(rf"^{_GAP}*+(?=\S){_LABEL}|(?<![\\`\"']){_TAG}", _FLAGS)
INLINE_OBSERVATION = re.compile(rf" {words_pattern('observation')}{_NUMBER}[:：]", re.IGNORECASE)
_SPACE = re.compile(r"\s*+")
FENCE_LINE = re.compile(r"^[ \t]*+(?:`{3,}+|~{3,}+)[\w+#-]{0,20}+[ \t]*+$", re.MULTILINE)

# A backslash in front of a mark makes it plain text.
_ESCAPABLE = rf"(?:(?<=\n)(?=\\*+{_LINE})|(?<!\\)(?=\\*+{_TAG})|{_SENTENCE_END}(?=\\*+{_INLINE}))"
_ESCAPE = re.compile(_ESCAPABLE, _FLAGS)
_UNESCAPE = re.compile(rf"(?=\\){_ESCAPABLE}\\", _FLAGS)

MAX_MARKS = 2_000


class Mark(NamedTuple):
    role: str  # a label's role, or "think", "call", "close", "fence" or "bare"
    start: int
    end: int
    form: str = "label"  # or "tag", or "inline" for a label in the middle of a line
    note: str = ""  # a fence's language, a bare call's name, or emphasis left open by a label


def _mark(match: re.Match[str] | None) -> Mark | None:
    if match is None:
        return None
    found, (start, end) = match.groupdict(), match.span()
    if found["word"]:
        left_open = "" if found["shut"] or found["shut_late"] else found["bold"] or ""
        return Mark(_role(found["word"]), start, end, "label", left_open)
    if found.get("inline"):
        return Mark(_role(found["inline"]), start, end, "inline")
    if found.get("tag"):
        return Mark(_role(found["tag"]), start, end, "tag")
    if found.get("fence"):
        return Mark("fence", start, end, note=(found["language"] or "").lower())
    if found.get("bare") is not None:
        return Mark("bare", start, end, note=found["callee"] or "")
    role = next(role for role in ("think", "call", "close") if found[role] is not None)
    return Mark(role, start, end, "tag")


def _role(word: str) -> str:
    # Case-blind matching also takes the Turkish dotless i for an i.
    return ROLES[fold(re.sub(r"\d", "", word).replace("ı", "i"))]


def mark_at(text: str, position: int) -> Mark | None:
    """The mark at `position`, taking that for the start of a line."""
    return _mark(_HERE.match(text, position))


def next_mark(text: str, position: int) -> Mark | None:
    return _mark(ANY_MARK.search(text, position))


def next_label(text: str, position: int) -> Mark | None:
    """The next label that starts a line, or the next tag."""
    return _mark(_NEXT_LABEL.search(text, position))


def label_at(text: str, position: int) -> Mark | None:
    """The label or tag that comes next, with nothing but white space before it."""
    start = skip_space(text, position)
    line_start = max(text.rfind("\n", position, start) + 1, position)
    return _mark(_NEXT_LABEL.match(text, line_start) or _NEXT_LABEL.match(text, start))


def skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def escape(text: str) -> str:
    return _ESCAPE.sub(r"\\", text)


def unescape(text: str) -> str:
    return _UNESCAPE.sub("", text) if "\\" in text else text
