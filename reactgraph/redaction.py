"""Keep keys and passwords out of prompts, streams and files."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from pydantic import SecretStr

MARK = "[redacted]"

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|_PASS|_PWD|_PAT)(_\d+)?$"
    r"|(^|_)(SECRET|PASSWORD|API_?KEY)_(?!.*(FILE|PATH|DIR|URL|NAME|ID)$)",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,256}:)([^\s/]{1,512})(?=@[^\s@/]*(?:[/\s]|$))")
_URL_PARAMETER = re.compile(
    r"([?&](?:api[_-]?key|access[_-]?token|client[_-]?secret|password|passwd)=)([^\s&#'\"]+)",
    re.IGNORECASE,
)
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
                found = _URL_PASSWORD.findall(value) + _URL_PARAMETER.findall(value)
                values += [unquote(secret) for _, secret in found]
        spellings = {
            spelling
            for value in filter(_is_secret, values)
            for spelling in (value, *(q(value, "", errors="replace") for q in (quote, quote_plus)))
        }
        self._secrets = sorted(spellings, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MARK)
        if "://" in text:
            text = _URL_PARAMETER.sub(rf"\1{MARK}", _URL_PASSWORD.sub(rf"\1{MARK}", text))
        return text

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
