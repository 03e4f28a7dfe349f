"""The ledger's tables as queries see them. The migrations create the tables, with their indexes."""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()

# A stream's stops and resumptions are logged under its name with this ending, which no stream's name has.
STATE_LOG = "\t(state)"

_TYPES = {str: sa.Text, int: sa.BigInteger, float: sa.Double, bool: sa.Boolean, bytes: sa.LargeBinary}


def _table(name: str, primary_key: dict[str, Any], /, **others: Any) -> sa.Table:
    columns: list[sa.Column[Any]] = [
        sa.Column(column, _TYPES.get(type_, type_), primary_key=column in primary_key)
        for column, type_ in (primary_key | others).items()
    ]
    return sa.Table(name, metadata, *columns, implicit_returning=False)


# `knowledge` is the stream's state, and `knowledge_id` is the id of the commit that last changed it.
streams = _table(
    "gate_streams", {"name": str}, head_number=int, head_id=str, progress=str, knowledge_id=str, knowledge=str
)
pending = _table("gate_pending", {"stream": str, "id": str}, number=int, entry=str)
holds = _table("gate_holds", {"id": int}, stream=str, key=str, state=str, content=str)
# Chunks of dead letters. `pending` is the id of the entry that staged a chunk, until that entry settles.
letters = _table(
    "gate_letters",
    {"id": int},
    stream=str,
    hold=int,
    pending=str,
    published=bool,
    first_serial=int,
    last_serial=int,
    records=int,
    size=int,
    content=bytes,
)
events = _table("gate_events", {"position": int}, stream=str, number=int, body=str, hash=str, published=bool)
archive = _table(
    "gate_archive",
    {"name": str},
    stream=str,
    first_serial=int,
    records=int,
    size=int,
    written_at=float,
    retired_at=float,
)
files = _table(
    "gate_files", {"stream": str, "digest": str}, partition=sa.Integer, name=str, records=int, size=int
)
replays = _table(
    "gate_replays", {"stream": str, "follows": int}, first_serial=int, last_serial=int, content=bytes
)
erasures = _table("gate_erasures", {"stream": str, "number": int}, paths=str, content=bytes)
removed = _table(
    "gate_removed", {"id": int}, stream=str, cause=str, first_serial=int, last_serial=int, content=bytes
)
renames = _table("gate_renames", {"name": str}, new_name=str)
first_runs = _table("gate_first_runs", {"name": str}, topics=str)
series = _table(
    "gate_series",
    {"stream": str, "span": sa.Integer, "start": int},
    landed=int,
    dead_lettered=int,
    width=sa.Integer,
)
value_profiles = _table("gate_memory", {"stream": str, "part": str}, content=bytes)
receivers = _table("gate_receivers", {"name": str}, content=str)
# The streams, policies and names that were last applied from each config file. `read_at` is a Unix time.
configs = _table("gate_configs", {"file": str}, read_at=float, content=str)
states = _table(
    "gate_states",
    {"stream": str, "worker": str},
    state=str,
    reason=str,
    since=float,
    partitions=str,
    head_number=int,
    heartbeat_at=float,
    expires_at=float,
)
# The audit state of each live table. `place` is the address of its database, without credentials.
live_tables = _table(
    "gate_live_tables", {"place": str, "name": str}, read_at=float, snapshot_at=float, content=str
)
# `content` is null if the table was unchanged since the previous snapshot.
snapshots = _table("gate_snapshots", {"id": int}, place=str, name=str, taken_at=float, content=str)


def matching(column: sa.ColumnElement[str], value: str | None) -> sa.ColumnElement[bool]:
    """Return the condition that a column equals `value`. With None, every row matches."""
    return sa.true() if value is None else column == value


def events_of(stream: str | None) -> sa.ColumnElement[bool]:
    """Return the condition that an event is in either of a stream's logs. With None, every event is."""
    return sa.true() if stream is None else events.c.stream.in_([stream, stream + STATE_LOG])
