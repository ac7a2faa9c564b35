"""Run an answer's code against tests, in the sandbox."""

import ast
import re
import time
from textwrap import dedent

from reactgraph.evaluators._fences import fenced
from reactgraph.evaluators._suite import Suite, is_main_guard
from reactgraph.extras import require
from reactgraph.graphs.budget import require_positive
from reactgraph.graphs.reflexion import Attempt, Verdict
from reactgraph.graphs.steps import clip
from reactgraph.tools.python.sandbox import DEFAULT_MEMORY, DEFAULT_TIMEOUT, run_python

_SHOWN_FAILURES = 3
_FAILURE_CHARS = 600
_MAX_CODE_CHARS = 200_000
_CODE_START = re.compile(r"^(?:def |class |import \w|from \S+ import |@\w)", re.MULTILINE)
_OWN_CALL = re.compile(r"\n  in the tests: (?:test\w*\(\)|check\(\w+\))$", re.MULTILINE)
_FRAME = re.compile(r"^  line (\d+)(?:, in \S+)?: ", re.MULTILINE)


class PythonTests:
    """Pass when the code in the answer passes every test. The score is the share that pass.

    Args:
        code: Bare asserts, `test_*` functions, or a `check(candidate)` function.
        timeout: Seconds for one run of the tests. After a failure they are run one by one, and
            none is started once as much time again has passed.
        max_memory: Bytes.
    """

    def __init__(
        self, code: str, *, timeout: float = DEFAULT_TIMEOUT, max_memory: int = DEFAULT_MEMORY
    ) -> None:
        if not isinstance(code, str):
            raise TypeError(f"Give the tests as text, such as path.read_text(), not {code!r}.")
        require_positive("timeout", timeout, whole=False)
        require_positive("max_memory", max_memory, whole=True)
        require("pydantic_monty", "sandbox")
        self.code = code  # public, so that an agent's description holds it
        self._suite = Suite(dedent(code))
        self._timeout, self._max_memory = timeout, max_memory

    def identity(self) -> list[object]:
        return [self.code, self._timeout, self._max_memory]

    def __call__(self, attempt: Attempt) -> Verdict:
        code = _code(attempt.answer)
        if len(code) > _MAX_CODE_CHARS:
            return Verdict(False, f"The code is over {_MAX_CODE_CHARS:,} characters long.", 0.0)
        try:
            # Parsed alone, so that an open string or bracket cannot swallow the tests.
            module = ast.parse(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line = getattr(error, "text", None) or ""
            problem = f"The answer is not valid Python. {type(error).__name__}: {error}\n  {line}"
            return Verdict(False, problem.replace("<unknown>, ", "").rstrip(), 0.0)
        if replaced := self._replaced_builtins(module, attempt.question):
            problem = f"The code replaces built-ins that the tests use. Rename {replaced}."
            return Verdict(False, problem, 0.0)
        code = _without_demo(code, module)
        candidate = self._suite.candidate or _candidate(module, attempt.question)
        # A pass is a run with no error, so nothing that the code prints or returns can fake one.
        error_text = self._run(code, self._suite.program(candidate))
        if error_text is None:
            return Verdict(
                True, f"Passed {len(self._suite.tests)} of {len(self._suite.tests)} tests.", 1.0
            )
        if failure := self._run(code, ""):
            return Verdict(False, f"The code failed before any test ran: {failure}", 0.0)
        return self._one_by_one(code, candidate, error_text)

    def _replaced_builtins(self, module: ast.Module, question: str) -> str:
        """The tests share the code's globals, so its own `abs` or `sorted` could fool them."""
        names = {each.name for each in module.body if isinstance(each, ast.FunctionDef)}
        for each in module.body:
            if isinstance(each, ast.Assign):
                names.update(map(ast.unparse, each.targets))
        asked_for = re.findall(r"\w+", question, re.ASCII)
        return ", ".join(sorted((names & self._suite.builtins).difference(asked_for)))

    def _one_by_one(self, code: str, candidate: str, together: str) -> Verdict:
        tests, passed, failures = self._suite.tests, 0, []
        deadline = time.monotonic() + self._timeout
        for test in tests:
            if error := self._run(code, self._suite.program(candidate, test)):
                error = _OWN_CALL.sub("", error)
                failure = clip(f"{test.name} failed: {error}", _FAILURE_CHARS)
                failures.append(failure + _demand(failure))
            else:
                passed += 1
            if time.monotonic() > deadline:
                break
        if not failures:
            passed = min(passed, len(tests) - 1)
            failures = [f"Run together, the tests failed: {together}"]
        lines = [f"Passed {passed} of {len(tests)} tests.", *failures[:_SHOWN_FAILURES]]
        return Verdict(False, "\n".join(lines), passed / len(tests))

    def _run(self, code: str, tests: str) -> str | None:
        result = run_python(f"{code}\n{tests}", timeout=self._timeout, max_memory=self._max_memory)
        own_lines = code.count("\n") + 1
        return result.error and _FRAME.sub(
            lambda frame: frame[0] if int(frame[1]) <= own_lines else "  in the tests: ",
            result.error,
        )


def _demand(failure: str) -> str:
    """The failed assertion in words: a small model overlooks the value that it asks for."""
    asserted = re.search(r"^  in the tests: assert (\w+\(.*\) == .+)", failure, re.MULTILINE)
    match ast.parse(asserted[1]).body if asserted and _parses(asserted[1]) else None:
        case [ast.Expr(ast.Compare(ast.Call() as call, [ast.Eq()], [expected]))]:
            return f"\n  {ast.unparse(call)} must return {ast.unparse(expected)}."
    return ""


def _code(answer: str) -> str:
    """The blocks that define something; a later definition replaces an earlier one."""
    if blocks := fenced(answer, r"py(?:thon)?3?"):
        return "\n\n".join([block for block in blocks if _CODE_START.search(block)] or blocks)
    code = dedent(answer.replace("\r\n", "\n")).strip().strip("`")
    start = _CODE_START.search(code)
    if start is None or len(code) > _MAX_CODE_CHARS or _parses(code):
        return code
    # Bare code may have a sentence before it and a paragraph after it.
    code = code[start.start() :]
    body, *_ = re.split(r"\n\n(?=[A-Z][a-z]* \w)", code, maxsplit=1)
    return body if _parses(body) else code


def _parses(code: str) -> bool:
    try:
        ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _without_demo(code: str, module: ast.Module) -> str:
    """Blank out `if __name__ == "__main__":`, which an import would not run either."""
    lines = code.split("\n")
    for guard in filter(is_main_guard, module.body):
        span = slice(guard.lineno - 1, guard.end_lineno)
        lines[span] = [""] * len(lines[span])
    return "\n".join(lines)


def _candidate(module: ast.Module, question: str) -> str:
    """The function for `check`: the last that no other calls, and by choice one that was named."""
    functions = [each for each in module.body if isinstance(each, ast.FunctionDef)]
    helpers = {
        node.id
        for function in functions
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and node.id != function.name
    }
    words = set(re.findall(r"\w+", question, re.ASCII))
    names = [function.name for function in reversed(functions)]
    return max(names, key=lambda name: (name in words, name not in helpers), default="candidate")
