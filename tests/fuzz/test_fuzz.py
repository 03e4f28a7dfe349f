"""A short run of each fuzz target, and every find, each in a process with caps on time and memory."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzz.finds import FINDS
from tests.fuzz.targets import TARGETS

pytestmark = pytest.mark.slow

CASES = dict.fromkeys(TARGETS, 200) | {"finds": len(FINDS), "native_json": 60}


@pytest.mark.parametrize(("target", "count"), CASES.items())
def test_no_input_crashes_stalls_or_fills_the_memory(target, count):
    command = [sys.executable, "-m", "tests.fuzz.run", target, "0", str(count)]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, f"{count} cases, 0 failed\n"), run.stderr[-2000:]
