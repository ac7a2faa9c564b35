"""Judge an answer to a HumanEval problem, by its docstring's examples or by its hidden tests."""

import ast
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from reactgraph import Verdict
from reactgraph.evals import Example
from reactgraph.evaluators._fences import fenced
from reactgraph.tools.python.sandbox import run_python

_SECONDS = 10
_LIMITS = """import resource
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
"""
_FINISHED = 42  # Not 0, which `sys.exit()` in an answer would give.
_EXAMPLE = r"{name}(\(.*?\))[ \t]*(?:\n|#? ?(?:=+>|->|➞|==?|(?:should )?returns?))\s*([^\n#]+)"


def passes_hidden_tests(answer: str, problem: Example) -> bool:
    call = f"check({problem.fields['entry_point']})"
    return _run(f"{_program(answer, problem)}\n{problem.tests}\n{call}") is None


def check_examples(answer: str, problem: Example) -> Verdict:
    """With no example to read, code passes if it loads."""
    program = _program(answer, problem)
    if error := _run(program):
        return Verdict(False, f"The code does not load: {error}", 0)
    examples, failures = list(docstring_examples(problem)), []
    for call, expected in examples:
        same = "abs(got - want) < 1e-6 if isinstance(want, float) else got == want"
        test = f"got, want = {call}, {expected}\nassert {same}, 'it gave ' + repr(got)"
        if error := _run(f"{program}\n{test}"):
            failures.append(f"{call} should give {expected}. {error[:200]}")
    return Verdict(not failures, "\n".join(failures[:3]), 1 - len(failures) / max(len(examples), 1))


def docstring_examples(problem: Example) -> Iterator[tuple[str, str]]:
    """Each call and its result, whether written as a doctest, with an arrow or with `==`."""
    name = problem.fields["entry_point"]
    for arguments, result in re.findall(_EXAMPLE.format(name=rf"\b{name}"), problem.question):
        with suppress(SyntaxError, ValueError):
            ast.literal_eval(arguments)
            yield name + arguments, repr(ast.literal_eval(result.strip().rstrip(".")))


def _program(answer: str, problem: Example) -> str:
    """The prompt, for its imports and helpers, then the answer without its demonstrations."""
    blocks = fenced(answer, r"py(?:thon)?3?") or [answer]
    signature = f"def {problem.fields['entry_point']}("
    code = next((block for block in reversed(blocks) if signature in block), blocks[0])
    program = f"{problem.question}\n{code}"
    with suppress(SyntaxError, ValueError):
        module = ast.parse(program)
        kept = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef | ast.Assign
        module.body = [node for node in module.body if isinstance(node, kept)]
        return ast.unparse(module)
    return program


@cache
def runner() -> str:
    """Bubblewrap if it is installed and works here. The sandbox lacks some of Python."""
    return "bubblewrap" if shutil.which("bwrap") and _in_bubblewrap("") is None else "sandbox"


def _run(program: str) -> str | None:
    """The error in one line, or None."""
    if runner() == "bubblewrap":
        return _in_bubblewrap(program)
    error = run_python(program, timeout=_SECONDS).error
    return error and error.splitlines()[0]


def _in_bubblewrap(program: str) -> str | None:
    """CPython with no network, no home folder and nothing writable on disk."""
    command = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--clearenv"]
    for folder in ("/usr", "/lib", "/lib64", sys.base_prefix):
        command += ["--ro-bind-try", folder, folder]
    try:
        finished = subprocess.run(
            [*command, Path(sys.executable).resolve(), "-I", "-"],
            input=f"{_LIMITS}{program}\nraise SystemExit({_FINISHED})",
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"It ran for over {_SECONDS} seconds."
    if finished.returncode == _FINISHED:
        return None
    return finished.stderr.strip().rpartition("\n")[2] or "It exited early."
