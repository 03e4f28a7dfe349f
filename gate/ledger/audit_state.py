"""The audit's state for each live table. The ledger stores it as JSON, so encoded names are permanent."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeAlias

import msgspec
import sqlalchemy as sa

from gate.ledger.records import to_json
from gate.ledger.tables import live_tables, snapshots
from gate.ledger.upsert import upsert
from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.table import TableName
from registry.model.types import Value

# A database's location, and a table's name.
Key: TypeAlias = tuple[str, str]

LOCK = "live tables"
_NAMES_AT_ONCE = 900


class AuditState(Value, frozen=True):
    """What earlier audits found out about one table.

    `snapshot`: the monitor's last, or None if the table was not there.
    `newer`: a later reading, if it differs. It has no columns if the table was gone.
    `made`: the columns that the gate had made at the snapshot.
    `before`: each column as it was before its last reported change. None stands for no column.
    `suppressed`: how many reverts of each column went without an alert.
    `failures`: snapshots that could not be taken since the last one.
    `emitted`: the causes of the unresolved findings that have been logged. `events`: how many were written.
    `knows_enums`: whether the snapshot has enums' values and unbounded decimals, which 0.1.0's have not.
    """

    snapshot: LiveTable | None = None
    newer: LiveTable | None = None
    made: tuple[CatalogColumn, ...] = ()
    before: dict[str, CatalogColumn | None] = msgspec.field(default_factory=dict)
    suppressed: dict[str, int] = msgspec.field(default_factory=dict)
    failures: int = 0
    emitted: frozenset[str] = msgspec.field(default=frozenset(), name="told")
    events: int = 0
    knows_enums: bool = False


class StoredAuditState(NamedTuple):
    """An `AuditState` with its Unix times. `snapshot_at` is None until the monitor's first snapshot."""

    state: AuditState = AuditState()
    read_at: float = 0
    snapshot_at: float | None = None


class AuditSummary(NamedTuple):
    """A table's figures for the metrics. `unresolved` counts the `emitted` causes of its `AuditState`."""

    key: Key
    snapshot_at: float | None
    unresolved: int
    failures: int


class _Counts(Value, frozen=True):
    """The part of an `AuditState` that a summary needs. It is much quicker to decode."""

    failures: int = 0
    told: tuple[str, ...] = ()


_decode = msgspec.json.Decoder(AuditState).decode


def load(connection: sa.Connection, keys: Collection[Key]) -> dict[Key, StoredAuditState]:
    found: dict[Key, StoredAuditState] = {}
    query = sa.select(*live_tables.c["place", "name", "content", "read_at", "snapshot_at"])
    for group in _in_groups(keys):
        for location, name, content, *times in connection.execute(query.where(group)):
            found[location, name] = StoredAuditState(_decode(content), *times)
    return found


def summaries(connection: sa.Connection) -> list[AuditSummary]:
    found = []
    for location, name, content, snapshot_at in connection.execute(
        sa.select(*live_tables.c["place", "name", "content", "snapshot_at"])
    ):
        counts = msgspec.json.decode(content, type=_Counts)
        found.append(AuditSummary((location, name), snapshot_at, len(counts.told), counts.failures))
    return found


def snapshotted(connection: sa.Connection, location: str, schema: str) -> list[TableName]:
    """Return the schema's tables that existed at their last snapshot. The JSON omits a None `snapshot`."""
    existed = live_tables.c.content.startswith('{"snapshot":')
    query = sa.select(live_tables.c.name).where(live_tables.c.place == location, existed)
    names = (name for name in connection.scalars(query) if name.startswith(f"{schema}."))
    return [TableName(schema, name.removeprefix(f"{schema}.")) for name in names]


def store(
    connection: sa.Connection, old: Mapping[Key, StoredAuditState], new: Mapping[Key, StoredAuditState]
) -> None:
    """Write the new states, and append a snapshot wherever `snapshot_at` has moved.

    Most tables have changed in nothing but their times, so those are updated in bulk.
    """
    written: list[dict[str, Any]] = []
    taken: list[dict[str, Any]] = []
    touched: defaultdict[tuple[float, float | None], list[Key]] = defaultdict(list)
    for key, now in new.items():
        (location, name), was = key, old.get(key, StoredAuditState())
        if key in old and now.state == was.state:
            touched[now.read_at, now.snapshot_at].append(key)
        else:
            times = {"read_at": now.read_at, "snapshot_at": now.snapshot_at}
            written.append({"place": location, "name": name, **times, "content": to_json(now.state)})
        if now.snapshot_at != was.snapshot_at:
            same = was.snapshot_at is not None and now.state.snapshot == was.state.snapshot
            content = None if same else msgspec.json.encode(now.state.snapshot).decode()
            taken.append({"place": location, "name": name, "taken_at": now.snapshot_at, "content": content})
    for (read_at, snapshot_at), keys in touched.items():
        update = sa.update(live_tables).values(read_at=read_at, snapshot_at=snapshot_at)
        for group in _in_groups(keys):
            connection.execute(update.where(group))
    upsert(connection, live_tables, written, replace=("read_at", "snapshot_at", "content"))
    if taken:
        connection.execute(sa.insert(snapshots), taken)


def locations(connection: sa.Connection) -> list[str]:
    return list(connection.scalars(sa.select(live_tables.c.place).distinct()))


def relocate(connection: sa.Connection, old: str, new: str) -> None:
    for stored in (live_tables, snapshots):
        connection.execute(sa.update(stored).where(stored.c.place == old).values(place=new))


def expire(connection: sa.Connection, before: float, tables: Collection[str] | None = None) -> None:
    """Delete the snapshots of some tables, or of all, from before a Unix time.

    A table's last one with content stays, since the later ones only say that it has not changed.
    """
    old = (snapshots.c.taken_at < before) & (sa.true() if tables is None else snapshots.c.name.in_(tables))
    last = sa.select(sa.func.max(snapshots.c.id)).where(old, snapshots.c.content.is_not(None))
    last = last.group_by(snapshots.c.place, snapshots.c.name).correlate(None)
    connection.execute(sa.delete(snapshots).where(old, snapshots.c.id.not_in(last)))


def forget(connection: sa.Connection, tables: Collection[str], is_erased: Callable[[str], bool]) -> None:
    """Delete those snapshots and states of some tables whose JSON text `is_erased`."""
    for stored in (snapshots, live_tables):
        query = sa.select(*stored.primary_key, stored.c.content).where(stored.c.name.in_(tables))
        for *key, content in connection.execute(query.where(stored.c.content.is_not(None))).all():
            if is_erased(content):
                connection.execute(sa.delete(stored).where(sa.tuple_(*stored.primary_key) == tuple(key)))


def _in_groups(keys: Collection[Key]) -> list[sa.ColumnElement[bool]]:
    """Return conditions that together match the keys, each with few enough names for one statement."""
    by_location: defaultdict[str, list[str]] = defaultdict(list)
    for location, name in keys:
        by_location[location].append(name)
    return [
        (live_tables.c.place == location) & live_tables.c.name.in_(names[start : start + _NAMES_AT_ONCE])
        for location, names in by_location.items()
        for start in range(0, len(names), _NAMES_AT_ONCE)
    ]
