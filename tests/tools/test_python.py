import time

import pytest
from langchain_core.tools import ToolException

from reactgraph.tools import Python
from reactgraph.tools.python.sandbox import SandboxResult, run_python


def run(code, **settings):
    return Python(**settings).invoke({"code": code})


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("print('total')\nsum(range(101))", "total\n5050"),
        ("```python\nimport math\nprint(math.comb(5, 2))\n```", "10"),
        ("    print('台北')", "台北"),
        ("if __name__ == '__main__':\n    print(1)", "1"),
        ("0", "0"),
        ("class P:\n  def __repr__(self): return 'P!'\nx = 'é'; (P()\n)  # shown", "P!"),
        ("x = 1", "No output. Use print() to show the result."),
    ],
)
def test_shows_output_and_last_value(code, shown):
    assert run(code) == shown


def test_result_has_output_and_value():
    assert run_python("print(1)\n{'a': [2]}") == SandboxResult("1\n", {"a": [2]})


def test_error_gives_each_line_and_keeps_the_output():
    result = run_python("def first(items):\n    return items[0]\nprint('start')\nfirst([])")
    assert result.output == "start\n"
    assert result.error.splitlines() == [
        "IndexError: list index out of range",
        "  line 4: first([])",
        "  line 2, in first: return items[0]",
    ]


def test_endless_recursion_gives_a_short_error():
    error = run_python("def f():\n    return f()\nf()").error
    assert error.startswith("RecursionError")
    assert len(error.splitlines()) == 3


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\nif x = 2: pass", r"(?s)SyntaxError.*line 2: if x = 2"),
        ("x = 0\n1 / x", "line 2: 1 / x"),
        ("import numpy", "Use plain Python"),
        ("import socket", "ModuleNotFoundError"),
        ("import subprocess", "ModuleNotFoundError"),
        ("'x' * 10**9", "MemoryError"),
        ("print('x' * 2_000_000)", "MemoryError"),
        ("10**5000", "digits"),
        ("print('\ud800')", "Error"),
    ],
    ids=ascii,
)
def test_failures_say_what_went_wrong(code, message):
    with pytest.raises(ToolException, match=message):
        run(code)


@pytest.mark.parametrize("code", ["while True: pass", "import time\ntime.sleep(5)"])
def test_time_is_bounded(code):
    with pytest.raises(ToolException, match="TimeoutError"):
        run(code, timeout=0.2)


def test_showing_a_value_is_bounded_too():
    with pytest.raises(ToolException, match=r"MemoryError|TimeoutError"):
        run("a = [1]\nfor i in range(60): a = [a, a]\na", timeout=0.2, max_memory=2**24)


def test_files_are_out_of_reach(tmp_path):
    (tmp_path / "in.txt").write_text("private")
    for code in (f"open({str(tmp_path / 'in.txt')!r})", f"open({str(tmp_path / 'out')!r}, 'w')"):
        with pytest.raises(ToolException, match="no files here"):
            run(code)
    assert not (tmp_path / "out").exists()


def test_environment_is_out_of_reach(monkeypatch):
    monkeypatch.setenv("SAMPLE_SETTING", "private")
    assert "private" not in repr(run_python("import os\nos.getenv('SAMPLE_SETTING')"))


def test_calls_share_nothing():
    tool = Python()
    tool.invoke({"code": "kept = 1"})
    with pytest.raises(ToolException, match="NameError"):
        tool.invoke({"code": "kept"})


def test_long_output_keeps_both_ends():
    shown = run("print('start', 'x' * 1000, 'end')", max_output_chars=20)
    assert shown == "start xxxx\n[990 characters cut]\nxxxxxx end"


@pytest.mark.parametrize(("zone", "hours"), [("America/New_York", "7 8"), ("XYZ-9", "21 21")])
def test_the_clock_is_in_this_machines_time_zone(monkeypatch, zone, hours):
    noons = "(1704110400, 1719835200)"  # 1 January and 1 July 2024, in UTC
    code = (
        f"from datetime import datetime\nprint(*[datetime.fromtimestamp(t).hour for t in {noons}])"
    )
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            assert run(code) == hours
    finally:
        time.tzset()
