"""A model's chat template: what it does with tools, and what we add to it."""

import mmap
from contextlib import suppress
from pathlib import Path

# The key as a GGUF file stores it: its length, its name, and the type of a string.
_NAME = b"tokenizer.chat_template"
_KEY = len(_NAME).to_bytes(8, "little") + _NAME + (8).to_bytes(4, "little")
_METADATA_BYTES = 32 << 20

# SmolLM3's template asks for calls in this form, but leaves them out of earlier turns.
_CALLS_INTO_TEXT = r"""
{%- set rewritten = namespace(messages=[]) -%}
{%- for message in messages -%}
  {%- set turn = namespace(text=message.content or "") -%}
  {%- for call in message.tool_calls or [] -%}
    {%- set turn.text = turn.text ~ ("\n" if turn.text else "") ~ '<tool_call>\n{"name": "'
        ~ call.function.name ~ '", "arguments": ' ~ (call.function.arguments | tojson)
        ~ '}\n</tool_call>' -%}
  {%- endfor -%}
  {%- set rewritten.messages = rewritten.messages
      + [{"role": message.role, "content": turn.text}] -%}
{%- endfor -%}
{%- set messages = rewritten.messages -%}
"""
_NO_HEADER = "/system_override"


class ChatTemplate:
    """Read straight from the file, because the gguf package takes seconds to open one."""

    def __init__(self, model: Path) -> None:
        self._text = ""
        with (
            suppress(ValueError),  # an empty file, which llama.cpp will refuse
            model.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            if (at := data.find(_KEY, 0, _METADATA_BYTES)) >= 0:
                data.seek(at + len(_KEY))
                self._text = data.read(int.from_bytes(data.read(8), "little")).decode()

    @property
    def takes_tools(self) -> bool:
        return "tools" in self._text

    @property
    def shows_calls(self) -> bool:
        return self.takes_tools and "tool_calls" in self._text

    @property
    def repaired(self) -> str | None:
        """A template that also shows earlier calls, if this one needs that."""
        needs_repair = self.takes_tools and not self.shows_calls
        return _CALLS_INTO_TEXT + self._text if needs_repair else None

    def undated(self, system_prompt: str) -> str:
        """SmolLM3 starts with today's date unless told not to, which would expire a cache daily."""
        return system_prompt + _NO_HEADER if _NO_HEADER in self._text else system_prompt
