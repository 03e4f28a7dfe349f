"""Declares that some records have a column in another unit, after a preview of the conversion."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from gate.actions.actor import Actor
from gate.actions.answers import logged_answers
from gate.actions.drift_ranges import range_test, usual_row_warnings
from gate.changelog.events import EventKind, judged
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.decide.current import named_paths
from gate.decide.declaration import Declaration, conversion, described, offset_range
from gate.decide.state import StreamState
from gate.ledger import answers, queries
from gate.model.correction import Correction, OffsetRange
from gate.model.messages import contiguous
from gate.model.shape import Column
from gate.pipeline.value_checks import ValueChecks
from gate.schemas.cache import UnknownSchema
from gate.services import Services
from gate.sinks.sql.quoting import qualified, quote
from gate.transform.corrections import column_of, converted
from registry import wording
from registry.errors import InputError, SchemaError
from registry.model import paths
from registry.model.paths import Inside
from registry.model.types import Float, Json, List, String, Timestamp, describe

_SHOWN = 5


@dataclass
class Preview:
    """A declaration's effect on the table: it covers `rows`, and `examples` has some before and after."""

    correction: Correction
    terms: str
    rows: int = 0
    examples: pa.Table | None = None
    warnings: list[str] = field(default_factory=list)
    covers_usual_rows: bool = False
    summary: str = ""

    @property
    def details(self) -> dict[str, Any]:
        return {"conversion": msgspec.to_builtins(self.correction), "rows": self.rows}


def preview(services: Services, stream: Stream, declared: Declaration) -> Preview:
    """Show what a declaration would do, without storing anything."""
    state = services.committer(stream).settle().state
    column, path = _column(state, declared.path, or_text=declared.hours is not None)
    is_text = isinstance(column.type, String)
    is_time = is_text or isinstance(column.type, Timestamp)
    factor, added = conversion(declared, state.shape.semantics_of(path).unit, is_time=is_time)
    if bool(declared.offsets or declared.files) == (declared.schema is not None):
        raise InputError("Name the records in one way: with --schema, or with --offsets and --file.")
    schema_id, label = (
        _schema(services, stream, declared.schema) if declared.schema is not None else (None, None)
    )
    ranges = (*map(offset_range, declared.offsets), *_files(services, stream, declared.files))
    rounds = declared.rounds and not isinstance(column.type, Float | Json | String)
    correction = Correction(0, path, str(factor), str(added), schema_id, ranges, rounds, in_text=is_text)
    _refuse_overlap(state, correction)

    records = label or wording.listed(
        [*declared.files, *(f"offsets {each}" for each in ranges[: len(declared.offsets)])]
    )
    unit = f"is in {declared.unit}" if declared.unit else "is off"
    found = Preview(
        correction, f"`{path}` {unit} in {records}, and lands {described(correction, is_time=is_time)}"
    )
    _try_on_table(services, stream, column, found, may_quote=not state.is_protected(column.path))
    if not is_time:
        doubts = [*usual_row_warnings(services, stream, state, column, correction)]
        found.warnings += doubts
        found.covers_usual_rows = bool(doubts)
    if services.archive is None:
        found.warnings.append("There is no raw archive, so only records that land from now on are converted.")
    if any(each.path == path and each.awaits_rebuild for each in logged_answers(services, stream.name)):
        found.warnings.append("The table still has a revoked conversion, which the preview starts from.")
    found.summary = f"Dry run: {found.terms}. A rebuild would convert {wording.counted(found.rows, 'row')}."
    if any(each.last is None and each.partition >= 0 for each in ranges):
        found.summary += " The offsets have no end, so later records would be converted too."
    return found


def declare(services: Services, stream: Stream, declared: Declaration, actor: Actor) -> Preview:
    """Put a declaration in force for the records that land from now on, and for the next rebuild."""
    found, committer = preview(services, stream, declared), services.committer(stream)
    key = answers.KEY_PREFIX + uuid.uuid4().hex

    def prepare(base: CommitBase) -> PendingCommit:
        _refuse_overlap(base.state, found.correction)
        pending = committer.new_pending(base)
        found.correction = replace(found.correction, id=pending.reserve_hold(key))
        pending.state = replace(base.state, corrections=(*base.state.corrections, found.correction))
        pending.add_progress(edits=1)
        ValueChecks(stream, services.ledger).rearm(found.correction.path, pending)
        found.summary = f"{actor.by} declared, as answer {found.correction.id}, that {found.terms}."
        if found.rows:
            rows = wording.counted(found.rows, "row")
            found.summary += f" `driftgate rebuild {stream.name}` converts the table's {rows}."
        details = (
            {"answer": found.correction.id, "path": found.correction.path} | found.details | actor.details
        )
        pending.events.append(judged(EventKind.DECLARED, None, found.summary, **details))
        return pending

    committer.commit(prepare)
    if found.covers_usual_rows:
        found.warnings.append(
            f"If those rows are right, run `driftgate revoke {found.correction.id}` before a rebuild, "
            "and declare again without them."
        )
    return found


def _column(state: StreamState, given: str, *, or_text: bool) -> tuple[Column, str]:
    path = paths.canonical(given)
    if (own := state.shape.by_path.get(path)) and isinstance(own.type, List):
        path = paths.child(path, Inside.ITEMS)
    if not (column := column_of(path, state.shape, or_text=or_text)):
        if own:
            raise InputError(
                f"`{path}` is {wording.with_article(describe(own.type))}. "
                "Only numbers, and times with --hours, are converted."
            )
        raise InputError(
            f"The table has no numbers at `{path}`. {wording.suggestion(path, state.shape.by_path)}".strip()
        )
    for setting, named in named_paths(state):
        if paths.overlap(named, path):
            raise InputError(f"`current.{setting}` goes by `{named}`, so its values cannot be converted.")
    return column, path


def _refuse_overlap(state: StreamState, correction: Correction) -> None:
    for each in state.corrections:
        if correction.overlaps(each):
            raise InputError(
                f"Answer {each.id} already converts `{each.path}` in {each.records}. "
                f"To replace it, run `driftgate revoke {each.id}` first."
            )


def _schema(services: Services, stream: Stream, given: str) -> tuple[int, str]:
    """Return the id and the name of the schema that a person means by `v7`, by its name or by `id:12`."""
    with services.sink.query(
        f"SELECT DISTINCT _schema_id FROM {qualified('duckdb', stream.table)}"
    ) as result:
        ids = set(result.read_all()[0].drop_null().to_pylist())
    sources = (each.source or {} for each in logged_answers(services, stream.name))
    ids.update(id_ for each in sources if each.get("by") == "schema" for id_ in each["ids"] if id_ >= 0)
    schemas, labels = services.router(stream).schemas, {}
    for id_ in sorted(ids):
        try:
            labels[id_] = schemas.resolve(id_).label
        except (UnknownSchema, SchemaError):
            labels[id_] = f"schema {id_}"
    wanted = f"v{given}" if given.isdigit() else given
    found = [
        (id_, label) for id_, label in labels.items() if wanted in (f"id:{id_}", label, label.split()[-1])
    ]
    if len(found) != 1:
        known = wording.listed([f"{label} (id:{id_})" for id_, label in labels.items()]) or "no schema id"
        raise InputError(f"`{given}` does not name one schema. The stream's records have {known}.")
    return found[0]


def _files(services: Services, stream: Stream, names: tuple[str, ...]) -> Iterator[OffsetRange]:
    with services.ledger.reading() as connection:
        known = queries.file_names(
            connection, stream.name, [*queries.ingested_records(connection, stream.name)]
        )
    for name in names:
        found = [partition for partition, each in known.items() if each == name.rpartition("/")[2]]
        if not found:
            raise InputError(
                f"No file named {name} was ingested. {wording.suggestion(name, known.values())}".strip()
            )
        if len(found) > 1:
            choices = wording.either([f"--offsets={each}" for each in sorted(found, reverse=True)])
            raise InputError(f"Several files were named {name}. Choose with {choices}, oldest first.")
        yield OffsetRange(found[0])


def _try_on_table(
    services: Services, stream: Stream, column: Column, found: Preview, *, may_quote: bool
) -> None:
    correction, refused = found.correction, 0
    where = " OR ".join(map(range_test, correction.offsets)) or f"_schema_id = {correction.schema_id}"
    name, table = quote("duckdb", column.name), qualified("duckdb", stream.table)
    with services.sink.query(
        f"SELECT _partition, _offset, {name} AS before FROM {table} WHERE {where}"
    ) as result:
        for batch in filter(len, result):
            after, inexact = converted(contiguous(pa.chunked_array([batch["before"]])), column, correction)
            found.rows, refused = found.rows + len(batch), refused + len(inexact)
            if found.examples is None and may_quote:
                found.examples = pa.Table.from_batches([batch]).append_column("after", after).slice(0, _SHOWN)
    if refused and correction.in_text:
        raise InputError(
            f"{refused:,} of {wording.counted(found.rows, 'row')} would not be a time that starts "
            "like 2026-03-04T10:30. Check the column and the records, and that --hours is whole minutes."
        )
    if refused:
        advice = (
            "Check the factor." if correction.rounds else "Add --round if that is only for their last digit."
        )
        raise InputError(
            f"{refused:,} of {wording.counted(found.rows, 'row')} would not be exactly "
            f"{wording.with_article(describe(column.type))}. {advice}"
        )
    if not found.rows:
        found.warnings.append("It covers no row that the table has now.")
