"""Times `driftgate diff` on small files, and reading and comparing wide schemas in each format.

Exits 1 if a small diff takes half a second, or reading and comparing two 10,000-field schemas takes one.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import registry

START_SECONDS = 0.5
WIDE_SECONDS = 1.0
WIDE_FIELDS = 10_000

Fields = dict[str, dict[str, str]]

WRITERS: dict[str, Callable[[Fields], str]] = {
    "Avro": lambda fields: json.dumps(
        {"type": "record", "name": "Wide", "fields": [{"name": name} | each for name, each in fields.items()]}
    ),
    "JSON Schema": lambda fields: json.dumps({"type": "object", "properties": fields}),
    "field list": lambda fields: (
        "schema_id: wide\nversion: 1\nfields:\n"
        + "".join(f"  {name}: {json.dumps(each)}\n" for name, each in fields.items())
    ),
}


def write_pair(folder: Path, write: Callable[[Fields], str], count: int) -> tuple[Path, Path]:
    """In every ten fields, one changes type and one is replaced by a field of another name."""
    old = {f"field_{n}": {"type": "boolean", "meaning": f"Flag {n}"} for n in range(count)}
    new = {
        (f"other_{n}" if n % 10 == 1 else name): each | ({"type": "string"} if n % 10 == 0 else {})
        for n, (name, each) in enumerate(old.items())
    }
    (folder / "old").write_text(write(old))
    (folder / "new").write_text(write(new))
    return folder / "old", folder / "new"


def best_of(runs: int, work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def run_command(old: Path, new: Path) -> None:
    command = [str(Path(sys.executable).with_name("driftgate")), "diff", str(old), str(new)]
    if b"widened_to_string" not in subprocess.run(command, capture_output=True, check=False).stdout:
        raise SystemExit("The command did not report the change.")


def read_and_compare(old: Path, new: Path, count: int) -> None:
    report = registry.diff(registry.load_schema(old), registry.load_schema(new))
    if len(report.changes) != 3 * count // 10:
        raise SystemExit("The diff did not report every change.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, nargs="+", default=[2_500, WIDE_FIELDS, 40_000], help="in tens")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    slow = False
    with tempfile.TemporaryDirectory() as folder:
        for name, write in WRITERS.items():
            seconds = best_of(options.runs, partial(run_command, *write_pair(Path(folder), write, 10)))
            print(f"{name}: the whole command on 10 fields: {seconds:.2f} s")
            slow |= seconds >= START_SECONDS
            for count in options.fields:
                files = write_pair(Path(folder), write, count)
                seconds = best_of(options.runs, partial(read_and_compare, *files, count))
                print(f"{name}: {count:,} fields: {seconds:.2f} s, {seconds / count * 1e6:.0f} µs a field")
                slow |= count <= WIDE_FIELDS and seconds >= WIDE_SECONDS
    return int(slow)


if __name__ == "__main__":
    sys.exit(main())
