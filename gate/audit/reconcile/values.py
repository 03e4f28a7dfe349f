"""Compares the values of a stream's rows with those that their messages in the raw archive give."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from gate.actions.archive_reader import ArchiveReader
from gate.actions.rebuild_checks import awaited_corrections
from gate.actions.shadow_table import routed_as_before
from gate.actions.table_rows import read_rows
from gate.audit.reconcile.workspace import SAMPLES, CheckReport, Workspace
from gate.config.streams import Stream
from gate.current import row_keys
from gate.model.arrow import arrow_schema
from gate.model.messages import contiguous
from gate.model.places import PLACES
from gate.model.table import TableColumn
from gate.services import Services
from gate.sinks.inspection import WORK
from registry.errors import InputError, UnavailableError
from registry.model.types import Json
from registry.wording import counted

_STORED, _EXPECTED, _COMPARED = (f"{WORK}.{name}" for name in ("stored", "expected", "compared"))


def values_check(services: Services, work: Workspace, streams: Sequence[Stream]) -> CheckReport:
    """Report the rows that differ, by their places and columns. No value is shown."""
    work.run(f"CREATE TABLE {_COMPARED} (p INTEGER, o BIGINT, differing VARCHAR[])")
    rows = compared = 0
    for each in streams:
        counts = _compare(services, work, each)
        rows, compared = rows + counts[0], compared + counts[1]
    count, uncompared = work.count(_COMPARED), rows - compared
    found = work.rows(f"FROM {_COMPARED} ORDER BY p, o LIMIT {SAMPLES}")
    samples = [
        {"partition": partition, "offset": offset, "columns": names} for partition, offset, names in found
    ]
    summary = f"Rows whose values are not those of their messages: {count:,} of {compared:,}."
    if uncompared:
        summary += f" The raw archive has no message for {counted(uncompared, 'more row')}."
    facts = {"count": count, "compared": compared, "not_compared": uncompared}
    return CheckReport("values", not count, summary, facts, samples)


def _compare(services: Services, work: Workspace, stream: Stream) -> tuple[int, int]:
    """Add a stream's differing rows to the result. Return its numbers of rows and of compared rows."""
    committer = services.committer(stream)
    if not (base := committer.settle()).live:
        return 0, 0
    if base.state.revoked or base.state.unprotected or awaited_corrections(services, stream.name):
        raise InputError(
            f"Some rows of {stream.table} landed before a revocation, a declaration or a `protect`, so they "
            f"differ from their messages. Run `driftgate rebuild {stream.name}` first."
        )
    live = {each.name for each in base.live}
    columns = [each for each in base.state.shape.table_columns if each.name in live]
    with read_rows(services.sink, stream.table, columns) as parts:
        _insert(work, _STORED, parts, columns)
    last, router = committer.settle(), services.router(stream)
    if last.snapshot.progress.edits != base.snapshot.progress.edits:
        raise UnavailableError(f"Stream {stream.name} was changed by a command meanwhile. Try again.")
    archive = ArchiveReader(services.ledger, services.archive, stream.name, services.config.batch)
    expected = (
        routed.rows
        for messages in archive.read_until(base.snapshot.progress.consumed)
        for _, routed in routed_as_before(
            router, messages, archive.epochs_of(messages, base.state.epochs), base.state
        )
    )
    _insert(work, _EXPECTED, filter(None, expected), columns)
    joined = f"{_STORED} s JOIN {_EXPECTED} e ON s.p = e.p AND s.o = e.o AND s.t IS NOT DISTINCT FROM e.t"
    differing = "list_filter($names, lambda name, i: s.hashes[i] <> e.hashes[i])"
    select = f"SELECT s.p, s.o, {differing} FROM {joined} WHERE s.hashes <> e.hashes"
    work.connection.execute(f"INSERT INTO {_COMPARED} {select}", {"names": [each.name for each in columns]})
    return work.count(_STORED), work.count(joined)


def _insert(work: Workspace, table: str, parts: Iterable[pa.Table], columns: Sequence[TableColumn]) -> None:
    """Fill a table with each row's place, and a hash of each of its values."""
    work.run(f"CREATE OR REPLACE TABLE {table} (p INTEGER, o BIGINT, t TIMESTAMPTZ, hashes UBIGINT[])")
    hashes = ", ".join(f"hash(c{at})" for at in range(len(columns)))
    for rows in parts:
        rows = pa.concat_tables([arrow_schema(columns).empty_table(), rows], promote_options="default")
        values = {f"c{at}": _comparable(contiguous(rows[each.name]), each) for at, each in enumerate(columns)}
        work.connection.register("_rows", pa.table({name: rows[name] for name in PLACES.names} | values))
        work.run(f"INSERT INTO {table} SELECT {', '.join(PLACES.names)}, [{hashes}] FROM _rows")


def _comparable(values: pa.Array, column: TableColumn) -> pa.Array:
    """Spell JSON in one way, since a warehouse may reorder its keys and respell its numbers."""
    if not isinstance(column.type, Json):
        return values
    return row_keys.of_messages(pc.binary_join_element_wise('{"value":', values, "}", ""), {})
