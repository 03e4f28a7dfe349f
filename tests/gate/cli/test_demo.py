import re
import subprocess
import sys


def test_the_demo_shows_what_happened_and_leaves_nothing_behind(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "gate", "demo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (0, "", [])
    for expected in (
        r"`coupon` is added",
        r"`quantity` widens from int32 to int64",
        r"100 of orders: .*from USD to USD cents.*finance",
        r"amount +unit_changed +breaking +breaking",
        r"500 of views: .*look made from data",
        r"1 of orders: .*do not decode",
        r"orders +300 +101 +5",
    ):
        assert re.search(expected, done.stdout), done.stdout
