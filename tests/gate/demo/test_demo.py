import os
import re
import subprocess
import sys
import time

import httpx
import pytest

from tests.support.console import Page
from tests.support.in_process import driftgate

pytestmark = pytest.mark.slow


def test_the_demo_shows_what_happened_and_leaves_nothing_behind(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "gate", "demo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (0, "", [])
    for expected in (
        r"`coupon` is added",
        r"`quantity` widens from int32 to int64",
        r"v4 is held: .*from USD to USD cents.*finance",
        r"(?s)> Hold (\d): .*policy is in brackets.*driftgate approve \1 ",
        r"amount +unit_changed +breaking +breaking",
        r"driftgate approve \d --convert amount .*\n100 records of hold \d landed",
        r"\n +4 +1\d\d\.\d+\n",  # No order is above 200 dollars.
        r"current.users.*\n.*\n +1 +25.5000 +Writes compilers\n +3 +1.2345 +Counts fractions of a cent\n\n",
        r"Values have drifted: `weight`",
        r"views: .*look made from data",
        r"orders: .*do not decode",
        r"orders +400 +1\n +parcels +4000 +0\n +users +5 +0\n +views +100 +500\n",
    ):
        assert re.search(expected, done.stdout), done.stdout
    lines = done.stdout.splitlines()
    assert len(lines) <= 100
    assert max(map(len, lines)) <= 120


def test_with_serve_the_console_has_live_data_until_it_is_stopped(tmp_path):
    command = [sys.executable, "-m", "gate", "demo", "--serve", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as process:
        try:
            url = next(line.split()[-1] for line in process.stdout if "The console is at" in line)
            assert "amount changes unit from USD to USD cents" in Page(httpx.get(f"{url}holds")).text
            while "Landed 300 Dead letters" in Page(httpx.get(f"{url}streams/orders")).text:
                time.sleep(0.2)
            process.terminate()
            _, errors = process.communicate()
        finally:
            process.kill()
    assert (process.returncode, errors, list(tmp_path.iterdir())) == (0, "", [])


def test_a_port_needs_serve():
    result = driftgate("demo", "--port", "0")
    assert (result.status, "Add --serve" in result.err) == (2, True)
