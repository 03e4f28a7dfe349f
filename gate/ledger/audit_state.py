"""What the ledger remembers of live tables. It is stored as JSON, so attribute names are permanent."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, TypeAlias

import msgspec
import sqlalchemy as sa

from gate.ledger.records import to_json
from gate.ledger.tables import live_tables, snapshots
from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.table import TableName
from registry.model.types import Value

# A database's place, and a table's name.
Key: TypeAlias = tuple[str, str]

LOCK = "live tables"
_NAMES_AT_ONCE = 900


class AuditState(Value, frozen=True):
    """
    `snapshot`: the monitor's last, or None if the table was not there.
    `newer`: a later reading, if it differs. It has no columns if the table was gone.
    `made`: the columns that the gate had made at the snapshot.
    `before`: each column as it was before its last reported change. None stands for no column.
    `suppressed`: how many reverts of each column went without an alert.
    `failures`: snapshots that could not be taken since the last one.
    `told`: the causes of the standing findings that the change log has. `events`: how many it got.
    """

    snapshot: LiveTable | None = None
    newer: LiveTable | None = None
    made: tuple[CatalogColumn, ...] = ()
    before: dict[str, CatalogColumn | None] = msgspec.field(default_factory=dict)
    suppressed: dict[str, int] = msgspec.field(default_factory=dict)
    failures: int = 0
    told: frozenset[str] = frozenset()
    events: int = 0


class StoredAuditState(NamedTuple):
    """Times are Unix times. `snapshot_at` is None until the monitor has been there."""

    memory: AuditState = AuditState()
    read_at: float = 0
    snapshot_at: float | None = None


_decode = msgspec.json.Decoder(AuditState).decode


def load(connection: sa.Connection, keys: Collection[Key]) -> dict[Key, StoredAuditState]:
    found: dict[Key, StoredAuditState] = {}
    columns = (live_tables.c[name] for name in ("name", "content", "read_at", "snapshot_at"))
    query = sa.select(*columns)
    for place, names in _in_groups(keys):
        rows = connection.execute(query.where(live_tables.c.place == place, live_tables.c.name.in_(names)))
        found |= {(place, name): StoredAuditState(_decode(content), *times) for name, content, *times in rows}
    return found


def snapshotted(connection: sa.Connection, place: str, schema: str) -> list[TableName]:
    """The schema's tables that were there at the last snapshot. A `snapshot` of None is not written."""
    query = sa.select(live_tables.c.name).where(
        live_tables.c.place == place, live_tables.c.content.startswith('{"snapshot":')
    )
    names = (name for name in connection.scalars(query) if name.startswith(f"{schema}."))
    return [TableName(schema, name.removeprefix(f"{schema}.")) for name in names]


def store(
    connection: sa.Connection, old: Mapping[Key, StoredAuditState], new: Mapping[Key, StoredAuditState]
) -> None:
    """Appends a snapshot wherever `snapshot_at` has moved. Most tables have changed in nothing else."""
    written: list[dict[str, Any]] = []
    taken: list[dict[str, Any]] = []
    touched: defaultdict[tuple[float, float | None], list[Key]] = defaultdict(list)
    for key, now in new.items():
        (place, name), was = key, old.get(key, StoredAuditState())
        if key in old and now.memory == was.memory:
            touched[now.read_at, now.snapshot_at].append(key)
        else:
            written.append({"place": place, "name": name, **now._asdict(), "memory": to_json(now.memory)})
        if now.snapshot_at != was.snapshot_at:
            same = was.snapshot_at is not None and now.memory.snapshot == was.memory.snapshot
            content = None if same else msgspec.json.encode(now.memory.snapshot).decode()
            taken.append({"place": place, "name": name, "taken_at": now.snapshot_at, "content": content})
    for (read_at, snapshot_at), keys in touched.items():
        for place, names in _in_groups(keys):
            these = (live_tables.c.place == place) & live_tables.c.name.in_(names)
            connection.execute(
                sa.update(live_tables).where(these).values(read_at=read_at, snapshot_at=snapshot_at)
            )
    if written:
        upsert = (
            "INSERT INTO gate_live_tables (place, name, read_at, snapshot_at, content)"
            " VALUES (:place, :name, :read_at, :snapshot_at, :memory) ON CONFLICT (place, name) DO UPDATE"
            " SET read_at = excluded.read_at, snapshot_at = excluded.snapshot_at, content = excluded.content"
        )
        connection.execute(sa.text(upsert), written)
    if taken:
        connection.execute(sa.insert(snapshots), taken)


def _in_groups(keys: Collection[Key]) -> list[tuple[str, list[str]]]:
    by_place: defaultdict[str, list[str]] = defaultdict(list)
    for place, name in keys:
        by_place[place].append(name)
    return [
        (place, names[start : start + _NAMES_AT_ONCE])
        for place, names in by_place.items()
        for start in range(0, len(names), _NAMES_AT_ONCE)
    ]
