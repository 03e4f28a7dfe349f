"""Reads streams, holds and events from the ledger, for `status`, `holds`, `log` and the console."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from gate.actions.held_records import held_records, place, reason_counts
from gate.actions.next_steps import next_commands, next_note
from gate.changelog.events import Event, changes_json, read_event
from gate.config.streams import Stream, streams_named
from gate.decide.matrix import Matrix
from gate.decide.protect import misspelling_notes, unprotected_note
from gate.decide.summaries import CURRENT_IS_OLDER
from gate.kafka.lag import LagPoller, reads_kafka
from gate.ledger import queries, states
from gate.ledger.records import Hold, LedgerSnapshot, LoggedEvent
from gate.model.consumer import downstream_json
from gate.model.health import Health, Report, health_of
from gate.services import Services
from registry import clock
from registry.drift.kinds import Verdict
from registry.errors import DriftgateError, InputError, UnavailableError
from registry.wording import shortened

SAMPLES = 5
_KAFKA_SECONDS = 3.0
_LONGEST_SAMPLE = 2000
_UNFINISHED = "An erasure has not finished. If it was interrupted, run it again."


@dataclass(frozen=True)
class StreamStatus:
    """One stream's state and counts. `lag` is None if Kafka was not asked, or did not answer.

    `note` warns that the current table may be behind because of open holds, or of work left half done.
    """

    stream: str
    landed: int
    dead_lettered: int
    columns: int
    open_holds: int
    lag: int | None
    paused: list[int]
    state: str
    reason: str | None
    since: str | None
    note: str | None = None
    erased: int = 0
    expired: int = 0


def known_streams(services: Services) -> list[Stream]:
    """Return the config's named streams, and those of patterns and event types that the ledger knows."""
    return streams_named(services.config, services.read_ledger(states.known_streams, set[str]()))


def healths(services: Services, streams: Iterable[Stream]) -> dict[str, Health]:
    """Return each stream's state, as its workers have reported it. An event type has its parent's."""
    reports, now = services.read_ledger(states.read, defaultdict[str, list[Report]](list)), clock.time()
    return {
        each.name: health_of(reports[(each.parent or each).name], now, managed=each.settings.managed)
        for each in streams
    }


def settle_all(services: Services) -> None:
    """Settle the commits that a crashed worker left, so that reports are up to date. Errors are ignored."""
    unsettled = services.read_ledger(queries.unsettled, set[str]())
    for stream in known_streams(services) if unsettled else ():
        if stream.name in unsettled:
            with suppress(DriftgateError):
                services.committer(stream).settle()


def has_tables(services: Services) -> bool:
    states = (services.snapshot(each).state for each in known_streams(services))
    return any(state and state.shape.columns for state in states)


def statuses(services: Services, name: str | None = None) -> list[StreamStatus]:
    """Return the status of every stream, or of the named one and its event types.

    Kafka is asked for lag only if the config or the ledger uses it.
    """
    streams = known_streams(services) if name is None else services.with_types(services.stream(name))
    # Settling asks the warehouse, which may be the silent service that a stream's state is about.
    if not any(each.state.is_stuck for each in healths(services, streams).values()):
        settle_all(services)
    snapshots, found = {each.name: services.snapshot(each) for each in streams}, healths(services, streams)
    read = [each for each in streams if reads_kafka(services.config, each, snapshots[each.name].progress)]
    poller, lags = LagPoller(services.config, _KAFKA_SECONDS), {}
    with suppress(UnavailableError):
        for name, lag in poller.poll(read, lambda each: snapshots[each.name].progress):
            lags[name] = lag
    return [
        stream_status(each, snapshots[each.name], lags.get(each.name), found[each.name]) for each in streams
    ]


def holds(services: Services, *, closed: bool = False) -> list[Hold]:
    return services.read_ledger(partial(queries.list_holds, closed=closed), list[Hold]())


def require_logged(services: Services, name: str) -> None:
    """Raise unless the ledger or the config has the stream. One that left the config keeps its log."""
    if name not in services.read_ledger(queries.stream_names, list[str]()):
        services.stream(name)


def events(services: Services, stream: str | None, seen: dict[str, int]) -> list[Event]:
    """Return the events after `seen`, which has each stream's last event number, and update `seen`."""
    found: list[tuple[str, LoggedEvent]] = services.read_ledger(
        lambda connection: list(queries.log(connection, stream, seen)), []
    )
    seen.update((name, logged.number) for name, logged in found)
    sound = [event for _, logged in found if (event := read_event(logged.body))]
    if len(sound) < len(found):
        raise InputError("An entry of the change log is damaged. `driftgate log --verify` finds it.")
    return sound


def stream_status(stream: Stream, snapshot: LedgerSnapshot, lag: int | None, health: Health) -> StreamStatus:
    landed, dead_lettered = snapshot.progress.landed, snapshot.progress.dead_lettered
    columns = len(snapshot.state.shape.columns) if snapshot.state else 0
    holds, paused = len(snapshot.holds), sorted(snapshot.paused)
    since = datetime.fromtimestamp(health.since, UTC).isoformat() if health.since else None
    counts = landed, dead_lettered, columns, holds
    notes = [CURRENT_IS_OLDER if holds and stream.rules.current else None]
    if state := snapshot.state:
        notes += [unprotected_note(state, stream.name), *misspelling_notes(state)]
        notes.append(_UNFINISHED if state.erasures and state.erasures.is_unfinished else None)
    elif (former := stream.settings.renamed_from) and not stream.parent:
        notes.append(f"The next `driftgate apply` gives it whatever the stream {former} has.")
    note = " ".join(filter(None, notes)) or None
    removed = snapshot.progress.erased, snapshot.progress.expired
    return StreamStatus(
        stream.name, *counts, lag, paused, health.state.value, health.reason, since, note, *removed
    )


def hold_json(hold: Hold) -> dict[str, Any]:
    rejection = hold.rejection
    return {
        "id": hold.id,
        "stream": hold.stream,
        "cause": rejection.cause.value,
        "status": rejection.status.value,
        "state": hold.state.value,
        "records": hold.records,
        "opened_at": hold.opened_at.isoformat(),
        "schema": rejection.label,
        "changes": changes_json(rejection.matrix),
        "summary": rejection.summary,
    } | (rejection.alarm.details if rejection.alarm else {})


def hold_details(services: Services, hold: Hold) -> dict[str, Any]:
    """Return a hold as JSON, with its matrix, its first records, and the command that would resolve it."""
    matrix, advised = hold.rejection.matrix, next_commands(services, hold)
    return {
        "consumers": {each.name: each.status.value for each in matrix.reported} if matrix else {},
        "downstream": downstream_json(matrix.downstream) if matrix else [],
        **hold_json(hold),
        "matrix": matrix_json(matrix),
        "samples": samples(services, hold),
        "reasons": reason_counts(services, hold),
        "note": next_note(services, hold),
        "next": advised[0] if advised else None,
        "alternatives": advised[1:],
    }


def matrix_json(matrix: Matrix | None) -> list[dict[str, Any]]:
    """Return an entry for the table and for each consumer. A verdict is None if the field is not read."""
    if matrix is None:
        return []
    places = [(row.change.path, row.change.kind) for row in matrix.rows]
    columns = []
    for each in (matrix.table, *matrix.reported):
        verdicts = {(cell.change.path, cell.change.kind): cell.effective for cell in each.findings}
        if each is matrix.table:
            verdicts |= {(change.path, change.kind): Verdict.BREAKING for change in matrix.conflicts}
        about = {"name": each.name, "policy": each.policy, "owner": each.owner, "blocking": each.blocking}
        columns.append(about | {"verdicts": [verdicts.get(place) for place in places]})
    return columns


def samples(services: Services, hold: Hold, start: int = 0, limit: int = SAMPLES) -> list[dict[str, Any]]:
    """Return some of a hold's records for display, with their values shortened."""
    return [
        {key: each[key] for key in ("partition", "offset", "reason", "file", "line")}
        | {"place": place(each), "value": each["value"] and shortened(each["value"], _LONGEST_SAMPLE)}
        for each in held_records(services, hold, start, limit)
    ]
