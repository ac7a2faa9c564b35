"""Time the step reader on 1 MB replies of awkward shapes: python -m benchmarks.reader_speed

Exits with 1 when any reply takes over a second of CPU time.
"""

import sys
import time
import timeit
from functools import partial
from itertools import product

from reactgraph.graphs.protocols.parser import answer_so_far, bind_call, read_leaked, read_step
from reactgraph.graphs.protocols.step import ToolSpec

SIZE = 1_000_000
LIMIT = 1.0
TEXT = {"type": "string"}
TOOLS = [
    ToolSpec("search", "", {"properties": {"query": TEXT}, "required": ["query"]}),
    ToolSpec("mail", "", {"properties": {"to": TEXT, "body": TEXT}, "required": ["to", "body"]}),
]
STARTS = [
    "",
    "Thought: ",
    "```\nFinal Answer: ",
    "Action: search[",
    "Action: search[x]",
    "Action: Finish(",
    "Action: mail\nAction Input: ",
    'Action: search\nAction Input: {"query": [',
    "<tool_call>",
]
FILLERS = [
    *" \n\"'[(\\`*<。a",
    *("word ", "a\n", "a:\n", "1,", "[],", "{},", "()", '"a" ', "```\n", "\n{", ". Action: "),
    *("\nThought: a", "\nAction: None", "\nAction: search[x]", "\nsearch(", "\nObservation: a"),
    *("<think>a</think>", "</think> ", "<tool_call>", " <tool_call> a", "</tool_call>"),
    *("<|channel|>", "<|channel|>analysis<|message|>", ".assistantfinal", "<|channel>", '<|"|>'),
]
READERS = {
    "read_step": partial(read_step, tools=TOOLS),
    "read_leaked": partial(read_leaked, tools=TOOLS),
    "answer_so_far": partial(answer_so_far, labelled=False),
}


def main() -> int:
    timings = []
    for start, filler in product(STARTS, FILLERS):
        reply = start + filler * (SIZE // len(filler))
        # The readers part ways only on a reply that does not open with a label.
        for name in READERS if start in STARTS[:3] else ["read_step"]:
            began = time.process_time()
            READERS[name](reply)
            timings.append((time.process_time() - began, f"{name}: {start!r} + {filler!r} * n"))
    timings.sort(reverse=True)
    print(f"{len(timings)} readings, median {timings[len(timings) // 2][0]:.3f} s. The slowest:")
    for seconds, shape in timings[:10]:
        print(f"  {seconds:.3f} s  {shape}")

    clean = 'Thought: Look it up.\nAction: search\nAction Input: {"query": "moss"}'
    nested = "Action: search\nAction Input: " + "[" * 10_000 + "]" * 10_000
    for name, call in {
        "10,000 nested brackets": partial(read_step, nested, TOOLS),
        "a clean step": partial(read_step, clean, TOOLS),
        "a clean bind_call": partial(bind_call, "search", {"query": "moss"}, TOOLS),
    }.items():
        seconds = timeit.timeit(call, number=200, timer=time.process_time) / 200
        print(f"{name}: {seconds * 1e6:.0f} µs")
    return int(timings[0][0] > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
