"""`make state` stores what this release writes, as `states/VERSION.tar.xz`, for later releases to open."""

import io
import os
import re
import socket
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import yaml

from tests.release.story import live_through
from tests.support.project import Project

STATES = Path(__file__).with_name("states")
_NOWHERE = "/PROJECT"


def write(target):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        with mock.patch.dict(os.environ, LOGNAME="data-team"):
            live_through(folder)
        _move(folder, str(folder), _NOWHERE)
        kept = (each for each in sorted(folder.rglob("*")) if each.is_file() and each.stat().st_size)
        files = {each.relative_to(folder).as_posix(): each.read_bytes() for each in kept}
    for private in (str(folder), str(Path.cwd()), str(Path.home()), socket.gethostname()):
        word = re.compile(rb"(?<![a-z])%b(?![a-z])" % re.escape(private.encode()))
        if found := [name for name, content in files.items() if word.search(content)]:
            raise SystemExit(f"{private} is in {', '.join(found)}, so the state was not written.")
    partial = target.with_suffix(".partial")
    with tarfile.open(partial, "w:xz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)  # It has no owner.
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    partial.replace(target)


def unpack(state, folder):
    with tarfile.open(state) as archive:
        archive.extractall(folder, filter="data")
    _move(folder, _NOWHERE, str(folder))
    return Project(folder, **yaml.safe_load((folder / "driftgate.yml").read_text()))


def _move(folder, old, new):
    """The monitor knows a DuckDB database by its absolute path."""
    with closing(sqlite3.connect(folder / ".driftgate/ledger.db", isolation_level=None)) as ledger:
        for table in ("gate_live_tables", "gate_snapshots"):
            ledger.execute(f"UPDATE {table} SET place = replace(place, ?, ?)", (old, new))
        ledger.execute("VACUUM")


if __name__ == "__main__":
    path = STATES / f"{version('driftgate')}.tar.xz"
    write(path)
    print(f"{path.name}: {path.stat().st_size:,} bytes")
