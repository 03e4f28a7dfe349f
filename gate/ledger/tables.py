"""The ledger's tables, for writing queries. The migrations define them."""

import sqlalchemy as sa


def _table(name: str, plain: str, **typed: sa.types.TypeEngine[bool] | sa.LargeBinary) -> sa.TableClause:
    types = dict.fromkeys(plain.split()) | typed
    return sa.table(name, *(sa.column(*pair) for pair in types.items()))


streams = _table("gate_streams", "name head_number head_id progress knowledge_id knowledge")
pending = _table("gate_pending", "stream id number entry")
holds = _table("gate_holds", "id stream key state content")
# `pending` is the id of the entry that a chunk of dead letters waits for, or null once that is settled.
letters = _table(
    "gate_letters",
    "id stream hold pending first_serial last_serial records size",
    published=sa.Boolean(),
    content=sa.LargeBinary(),
)
events = _table("gate_events", "position stream number body hash", published=sa.Boolean())
archive = _table("gate_archive", "name stream first_serial records size written_at retired_at")
files = _table("gate_files", "stream digest partition name records")
replays = _table("gate_replays", "stream follows first_serial last_serial", content=sa.LargeBinary())
# The topics that each of the config's streams and patterns had when a worker first ran it.
first_runs = _table("gate_first_runs", "name topics")
series = _table("gate_series", "stream span start landed dead_lettered width")
memory = _table("gate_memory", "stream part", content=sa.LargeBinary())
receivers = _table("gate_receivers", "name content")
# What is remembered of each live table. `place` is its database, without credentials.
live_tables = _table("gate_live_tables", "place name read_at snapshot_at content")
# `content` is null in a snapshot that found the table as the one before did.
snapshots = _table("gate_snapshots", "id place name taken_at content")
