"""The core stays small. Build a new feature from outside it, or make room first."""

import json
import subprocess
import sys
from pathlib import Path

MOST = {"files": 48, "functions": 190, "frames above model.invoke": 12, "calls a cycle": 430}


def test_one_question_crosses_no_more_of_our_code():
    code = "import json; from benchmarks.crossed import measure; print(json.dumps(measure()))"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[2], capture_output=True, check=True
    )
    counts = json.loads(done.stdout)
    assert min(counts.values()) > 0
    assert {name: count for name, count in counts.items() if count > MOST[name]} == {}
