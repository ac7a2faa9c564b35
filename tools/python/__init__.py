"""Run model-written Python in a sandbox."""

import re
import textwrap
from typing import Any

from langchain_core.tools import ArgsSchema, ToolException
from pydantic import BaseModel, PositiveFloat, PositiveInt

from reactgraph.extras import require
from reactgraph.tools.base import ReadOnlyTool
from reactgraph.tools.python.sandbox import DEFAULT_MEMORY, DEFAULT_TIMEOUT, run_python

_FENCED = re.compile(r"\s*```[\w]*[ \t]*\r?\n(.*?)```\s*", re.DOTALL)
_ADVICE = {
    "ModuleNotFoundError": "Use plain Python, or math, re, json, datetime, collections, "
    "itertools, functools, random, statistics or decimal.",
    "NotImplementedError": "This sandbox runs a subset of Python. Write it in a simpler way.",
    "PermissionError": "There are no files here. Put the data in the code.",
    "NameError": "Nothing is kept between calls. Define every name in the code.",
    "TimeoutError": "Look for an endless loop, or use a faster method.",
    "MemoryError": "Build or print less data. Here a generator expression is built whole.",
}


class _Arguments(BaseModel):
    code: str


class Python(ReadOnlyTool):
    """Each call starts afresh, with no files and no network."""

    name: str = "python"
    description: str = "Run Python code and return what it prints. No files, network or packages."
    args_schema: ArgsSchema | None = _Arguments

    timeout: PositiveFloat = DEFAULT_TIMEOUT
    max_memory: PositiveInt = DEFAULT_MEMORY
    max_output_chars: PositiveInt = 4000

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        require("pydantic_monty", "sandbox")

    def _run(self, code: str) -> str:
        fenced = _FENCED.fullmatch(code)
        source = textwrap.dedent(fenced[1] if fenced else code)
        result = run_python(source, timeout=self.timeout, max_memory=self.max_memory, echo=True)
        if result.error:
            advice = _ADVICE.get(result.error.partition(":")[0], "Fix the code and run it again.")
            raise ToolException(f"{self._shorten(result.output)}\n{result.error}\n{advice}".strip())
        return self._shorten(result.output) or "No output. Use print() to show the result."

    def _shorten(self, text: str) -> str:
        """Keep both ends, since the result is usually printed last."""
        text = text.rstrip()
        if len(text) <= self.max_output_chars:
            return text
        half = self.max_output_chars // 2
        cut = len(text) - 2 * half
        return f"{text[:half]}\n[{cut:,} characters cut]\n{text[len(text) - half :]}"
