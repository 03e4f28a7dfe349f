"""The ledger's tables as queries see them. The migrations create the tables, with their indexes."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Double, Integer, LargeBinary, Text

metadata = sa.MetaData()


def _table(name: str, primary_key: list[str], /, **types: type[sa.types.TypeEngine[Any]]) -> sa.Table:
    columns = (sa.Column(column, type_) for column, type_ in types.items())
    return sa.Table(name, metadata, *columns, sa.PrimaryKeyConstraint(*primary_key), implicit_returning=False)


# `knowledge` is the stream's state, and `knowledge_id` is the id of the commit that last changed it.
streams = _table(
    "gate_streams",
    ["name"],
    name=Text,
    head_number=BigInteger,
    head_id=Text,
    progress=Text,
    knowledge_id=Text,
    knowledge=Text,
)
pending = _table("gate_pending", ["stream", "id"], stream=Text, id=Text, number=BigInteger, entry=Text)
holds = _table("gate_holds", ["id"], id=BigInteger, stream=Text, key=Text, state=Text, content=Text)
# Chunks of dead letters. `pending` is the id of the entry that staged a chunk, until that entry settles.
letters = _table(
    "gate_letters",
    ["id"],
    id=BigInteger,
    stream=Text,
    hold=BigInteger,
    pending=Text,
    published=Boolean,
    first_serial=BigInteger,
    last_serial=BigInteger,
    records=BigInteger,
    size=BigInteger,
    content=LargeBinary,
)
events = _table(
    "gate_events",
    ["position"],
    position=BigInteger,
    stream=Text,
    number=BigInteger,
    body=Text,
    hash=Text,
    published=Boolean,
)
archive = _table(
    "gate_archive",
    ["name"],
    name=Text,
    stream=Text,
    first_serial=BigInteger,
    records=BigInteger,
    size=BigInteger,
    written_at=Double,
    retired_at=Double,
)
files = _table(
    "gate_files",
    ["stream", "digest"],
    stream=Text,
    digest=Text,
    partition=Integer,
    name=Text,
    records=BigInteger,
)
replays = _table(
    "gate_replays",
    ["stream", "follows"],
    stream=Text,
    follows=BigInteger,
    first_serial=BigInteger,
    last_serial=BigInteger,
    content=LargeBinary,
)
first_runs = _table("gate_first_runs", ["name"], name=Text, topics=Text)
series = _table(
    "gate_series",
    ["stream", "span", "start"],
    stream=Text,
    span=Integer,
    start=BigInteger,
    landed=BigInteger,
    dead_lettered=BigInteger,
    width=Integer,
)
value_profiles = _table("gate_memory", ["stream", "part"], stream=Text, part=Text, content=LargeBinary)
receivers = _table("gate_receivers", ["name"], name=Text, content=Text)
# The audit state of each live table. `place` is the address of its database, without credentials.
live_tables = _table(
    "gate_live_tables",
    ["place", "name"],
    place=Text,
    name=Text,
    read_at=Double,
    snapshot_at=Double,
    content=Text,
)
# `content` is null if the table was unchanged since the previous snapshot.
snapshots = _table(
    "gate_snapshots", ["id"], id=BigInteger, place=Text, name=Text, taken_at=Double, content=Text
)
