"""Erases the marker from a project, and looks at what is left."""

from tests.support.markers import MARKER, files_with, tables_with
from tests.support.statuses import status_of

WAREHOUSE = (".duckdb", ".duckdb.wal")  # A database's own free space is beyond the gate's reach.
BOB = "bob@example.com"


def erase(project, *where, stream="s", status=0):
    conditions = (part for each in where for part in ("--where", each))
    report = project.ask("erase", stream, *conditions, "--reason", f"Asked by {MARKER}", status=status)
    return report["rows"], report["dead_letters"], report["archived"]


def counts(project, stream="s"):
    status = status_of(project, stream)
    return status["landed"], status["dead_lettered"], status["erased"]


def traces(project, *tables, marker=MARKER):
    return files_with(marker, project.folder, but=WAREHOUSE) | tables_with(marker, project, *tables)
