"""`make state` stores what this release writes, as `states/VERSION.tar.xz`, for later releases to open."""

import io
import os
import re
import socket
import sqlite3
import tarfile
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path
from unittest import mock

import yaml

from tests.release import ROOT, story, story_0_2
from tests.support.project import Project

STATES = Path(__file__).with_name("states")
_NOWHERE = "/PROJECT"
_PATHS = [
    ("gate_live_tables", "place"),
    ("gate_snapshots", "place"),
    ("gate_configs", "file"),
    ("gate_configs", "content"),
]


def write(target):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        with mock.patch.dict(os.environ, LOGNAME="data-team"):
            story.live_through(folder)
            story_0_2.live_through(folder / story_0_2.FOLDER)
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


def unpack(state, folder, project="."):
    """Return the first project of a state, or the one in a subfolder."""
    with tarfile.open(state) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Python 3.11.2 has no filters.
        archive.extractall(folder)
    _move(folder, _NOWHERE, str(folder))
    return Project(folder / project, **yaml.safe_load((folder / project / "driftgate.yml").read_text()))


def _move(folder, old, new):
    """Rewrite the absolute paths by which a ledger knows DuckDB databases, configs and contracts."""
    for file in folder.glob("**/.driftgate/ledger.db"):
        with closing(sqlite3.connect(file, isolation_level=None)) as ledger:
            tables = {name for (name,) in ledger.execute("SELECT name FROM sqlite_master")}
            for table, column in (each for each in _PATHS if each[0] in tables):
                ledger.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, new))
            ledger.execute("VACUUM")


if __name__ == "__main__":
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    path = STATES / f"{version}.tar.xz"
    write(path)
    print(f"{path.name}: {path.stat().st_size:,} bytes")
