"""A scratch DuckDB on disk, in which rows from anywhere are compared within a fixed amount of memory."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

from gate.sinks.inspection import WORK, ScratchTable
from gate.sinks.sql import duckdb_engine
from gate.sinks.sql.quoting import literal
from registry.errors import InputError, UnavailableError

Samples = Sequence[dict[str, Any]]

SAMPLES = 10
# Grouping is split into passes of at most this many rows, to bound the memory.
ROWS_A_PASS = 1_500_000
_SETTINGS = {"memory_limit": "384MB", "threads": "2", "preserve_insertion_order": "false"}


@dataclass(frozen=True)
class CheckReport:
    """The result of one check. `facts` are counts and names; `--locked` leaves out the rows' `values`."""

    name: str
    passed: bool
    summary: str
    facts: dict[str, Any] = field(default_factory=dict)
    values: Samples = ()

    def to_json(self, locked: bool) -> dict[str, Any]:
        shown = {} if locked else {"values": list(self.values)}
        return {"name": self.name, "passed": self.passed, "summary": self.summary, **self.facts, **shown}


def fault_check(name: str, summary: str, counts: dict[str, int], values: Samples = ()) -> CheckReport:
    """Return the report of a check that counts faults, and so passes if every count is zero."""
    return CheckReport(name, not any(counts.values()), summary, counts, values)


@dataclass(frozen=True)
class Workspace:
    connection: duckdb.DuckDBPyConnection
    folder: Path

    def table(self, name: str) -> ScratchTable:
        return ScratchTable(self.connection, f"{WORK}.{name}", self.folder)

    def run(self, sql: str) -> None:
        self.connection.execute(sql)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql).fetchall()

    def row(self, sql: str) -> tuple[Any, ...]:
        return self.rows(sql)[0]

    def count(self, source: str) -> int:
        return int(self.row(f"SELECT count(*) FROM {source}")[0])

    def filled(self, table: str, pattern: str) -> set[str]:
        """Return the table's columns whose names match a pattern, and that have any value."""
        names = [name for name in self.connection.sql(f"FROM {table}").columns if re.fullmatch(pattern, name)]
        counts = (
            self.row(f"SELECT {', '.join(f'count({name})' for name in names)} FROM {table}") if names else ()
        )
        return {name for name, count in zip(names, counts, strict=True) if count}

    def in_passes(self, name: str, select: str, rows: int, by: str = "k") -> None:
        """Create the table `name` from `select` in passes. `{pass}` picks rows by hashing `by`."""
        passes = rows // ROWS_A_PASS + 1
        for number in range(passes):
            verb = f"INSERT INTO {name}" if number else f"CREATE TABLE {name} AS"
            self.run(f"{verb} {select.replace('{pass}', f'hash({by}) % {passes} = {number}')}")


@contextmanager
def workspace(*, locked: bool = False) -> Iterator[Workspace]:
    try:
        with (
            tempfile.TemporaryDirectory(prefix="driftgate-") as folder,
            duckdb_engine.connect(temp_directory=folder, **_SETTINGS) as connection,
        ):
            connection.execute(f"ATTACH {literal('duckdb', f'{folder}/work.duckdb')} AS {WORK}")
            yield Workspace(connection, Path(folder))
    except (duckdb.IOException, duckdb.OutOfMemoryException, OSError) as error:
        cause = str(error).partition("\n")[0] + ". Check the room in TMPDIR"
        raise UnavailableError(f"The rows could not be compared: {cause}.") from None
    except duckdb.Error as error:
        cause = "run without --locked to see why" if locked else str(error).partition("\n")[0]
        raise InputError(f"The rows could not be compared: {cause}.") from None
