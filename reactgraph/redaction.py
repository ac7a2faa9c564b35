"""Keep keys and passwords out of prompts, streams and files."""

import os
import re
from collections.abc import Callable, Iterable
from html.entities import codepoint2name
from typing import Any
from urllib.parse import unquote

from pydantic import SecretStr

MARK = "[redacted]"

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|_PASS|_PWD|_PAT)(_\d+)?$"
    r"|(^|_)(SECRET|PASSWORD|API_?KEY)_(?!.*(FILE|PATH|DIR|URL|NAME|ID)$)",
    re.IGNORECASE,
)
# What ends a URL in JSON, CSV, HTML, Markdown or a sentence, where no space need follow it.
_END = r"""\s,;|"'`<>()\[\]{}\\“”\u3001-\u303f\uff01-\uff20"""
_PLACEHOLDER = r"\$?\{\w++\}|<[\w-]++>"
_URL_PASSWORD = re.compile(
    rf"""(:\\?/\\?/[\w.~%+$@-]{{0,256}}+:)
    (?!\d{{2,5}}+(?:[{_END}]|\?\w++=)|(?:{_PLACEHOLDER})@)  # not a port
    ((?:(?!["'][,:}}\]>])[^\s/])+?)  # to the end of its string at most
    (?=@/|@(?:\[[\w:]++\]|[\w.:%-]++)(?:[{_END}/?]|\Z))""",
    re.VERBOSE,
)
_URL_PARAMETER = re.compile(
    r"((?:[?&]|&amp;|\\u0026)(?:api[_-]?key|access[_-]?token|client[_-]?secret|password|passwd)=)"
    rf"(?!{_PLACEHOLDER})([^{_END}&#]+)(?<!\.)",
    re.IGNORECASE,
)
# A variable that is one URL has nothing after it to spare, so its password may hold anything.
_WHOLE_URL_PASSWORD = re.compile(r"\A([\w+:]++//[^:/]*+:)(?!\d*+/)(.+)@")
_UNESCAPED = "A-Za-z0-9_.-"  # by any encoding
# A run is taken whole, from its start, which keeps a search linear.
_BACKSLASHES = r"(?<!\\)(?<!%5c)(?<!%255c)(?:\\|%(?:25)?5c)++"
_SHORT_ESCAPES = {"\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t", " ": r"\+|%2b"}
_SHORTEST_SECRET = 6
_LONGEST_WORD = 15


class Redactor:
    """Removes the secrets of the environment and of URLs, and those that `holders` keep.

    A holder is a model or a tool with `SecretStr` fields. The environment is read once, here.
    """

    def __init__(self, holders: Iterable[object] = ()) -> None:
        values = [
            field.get_secret_value()
            for holder in holders
            for field in getattr(holder, "__dict__", {}).values()
            if isinstance(field, SecretStr)
        ]
        for name, value in os.environ.items():
            if _SECRET_NAME.search(name):
                values.append(value.strip())
            if "://" in value:
                for pattern in (_WHOLE_URL_PASSWORD, _URL_PASSWORD, _URL_PARAMETER):
                    values += [unquote(secret) for _, secret in pattern.findall(value)]
        # Each with its longest plain stretch, which rules out most texts at once.
        self._secrets = [
            (secret, max(re.split(f"[^{_UNESCAPED}]", secret), key=len))
            for secret in sorted(set(filter(_is_secret, values)), key=len, reverse=True)
        ]

    def __call__(self, text: str) -> str:
        for secret, stretch in self._secrets:
            if stretch in text:
                text = re.sub(re.sub(r"(?s)\\+|.", _spellings, secret), MARK, text)
        return _URL_PARAMETER.sub(rf"\1{MARK}", _URL_PASSWORD.sub(rf"\1{MARK}", text))

    def data(self, value: Any) -> Any:
        """`value` with every string in its dicts and lists redacted."""
        return map_strings(self, value)


def map_strings(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, str):
        return change(value)
    if type(value) is dict:
        return {key: map_strings(change, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_strings(change, item) for item in value)
    return value


def _spellings(match: re.Match[str]) -> str:
    """A pattern for a character as JSON, Python, HTML or a URL writes it, or one in another."""
    character = match[0]
    if re.fullmatch(f"[{_UNESCAPED}]", character):
        return re.escape(character)
    if character[0] == "\\":
        return f"(?i:{_BACKSLASHES})"
    code, escaped = ord(character), f"(?:{_BACKSLASHES})?"
    octets = character.encode(errors="surrogatepass").hex(" ").split()
    halves = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    spellings = [
        escaped.join(f"(?:%(?:25)?|x){octet}" for octet in octets),
        escaped.join(f"u{half}" for half in halves),
        f"x{code:02x}|U{code:08x}|&(?:#0*{code}|#x{code:x}|{codepoint2name.get(code, '#')});",
        *([_SHORT_ESCAPES[character]] if character in _SHORT_ESCAPES else []),
        re.escape(character),
    ]
    return f"(?i:{escaped}(?:{'|'.join(spellings)}))"


def _is_secret(value: str) -> bool:
    """Replacing an ordinary word, such as a SORT_KEY of "created_at", would spoil results."""
    words = re.split(r"[_\-. ]", value)
    is_prose = all(
        word.isalpha()
        and len(word) <= _LONGEST_WORD
        and (word.isupper() or word[1:] == word[1:].lower())
        for word in words
    )
    is_long = len(words) > 2 and len(value) > _LONGEST_WORD
    is_small_number = value.isdigit() and len(value) < 2 * _SHORTEST_SECRET
    return len(value) >= _SHORTEST_SECRET and (is_long or not is_prose) and not is_small_number
