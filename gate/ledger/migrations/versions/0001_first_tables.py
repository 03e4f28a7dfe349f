"""Streams, their pending entries, holds, dead letters, events, archive files and ingested files."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

# SQLite numbers rows by itself only in a column that is declared INTEGER.
_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _required(name: str, type_: type[sa.types.TypeEngine[object]] | type) -> sa.Column[object]:
    return sa.Column(name, type_, nullable=False)


def upgrade() -> None:
    op.create_table(
        "gate_streams",
        sa.Column("name", sa.Text, primary_key=True),
        _required("head_number", sa.BigInteger),
        _required("head_id", sa.Text),
        _required("progress", sa.Text),
        _required("knowledge_id", sa.Text),
        sa.Column("knowledge", sa.Text),
    )
    op.create_table(
        "gate_pending",
        sa.Column("stream", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        _required("number", sa.BigInteger),
        _required("entry", sa.Text),
    )
    op.create_table(
        "gate_holds",
        sa.Column("id", _ID, primary_key=True),
        _required("stream", sa.Text),
        _required("key", sa.Text),
        _required("state", sa.Text),
        sa.Column("content", sa.Text),
        sa.Index("gate_holds_by_state", "stream", "state"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "gate_letters",
        sa.Column("id", _ID, primary_key=True),
        _required("stream", sa.Text),
        _required("hold", sa.BigInteger),
        sa.Column("pending", sa.Text, index=True),
        _required("published", sa.Boolean),
        _required("first_serial", sa.BigInteger),
        _required("last_serial", sa.BigInteger),
        _required("records", sa.BigInteger),
        _required("size", sa.BigInteger),
        _required("content", sa.LargeBinary),
        sa.Index("gate_letters_by_hold", "hold", "first_serial"),
        sa.Index("gate_letters_by_serial", "stream", "last_serial"),
        sa.Index("gate_letters_to_publish", "published", "stream"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "gate_events",
        sa.Column("position", _ID, primary_key=True),
        _required("stream", sa.Text),
        _required("number", sa.BigInteger),
        _required("body", sa.Text),
        _required("hash", sa.Text),
        _required("published", sa.Boolean),
        sa.UniqueConstraint("stream", "number"),
        sa.Index("gate_events_to_publish", "published", "stream"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "gate_archive",
        sa.Column("name", sa.Text, primary_key=True),
        _required("stream", sa.Text),
        _required("first_serial", sa.BigInteger),
        _required("records", sa.BigInteger),
        _required("size", sa.BigInteger),
        _required("written_at", sa.Double),
        sa.Column("retired_at", sa.Double, index=True),
        sa.Index("gate_archive_by_serial", "stream", "first_serial"),
    )
    op.create_table(
        "gate_files",
        sa.Column("stream", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True),
        _required("partition", sa.Integer),
        _required("name", sa.Text),
        _required("records", sa.BigInteger),
    )
    op.create_table(
        "gate_replays",
        sa.Column("stream", sa.Text, primary_key=True),
        sa.Column("follows", sa.BigInteger, primary_key=True),
        _required("first_serial", sa.BigInteger),
        _required("last_serial", sa.BigInteger),
        _required("content", sa.LargeBinary),
    )
    op.create_table(
        "gate_first_runs", sa.Column("name", sa.Text, primary_key=True), _required("topics", sa.Text)
    )
    op.create_table(
        "gate_series",
        sa.Column("stream", sa.Text, primary_key=True),
        sa.Column("span", sa.Integer, primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        _required("landed", sa.BigInteger),
        _required("dead_lettered", sa.BigInteger),
        _required("width", sa.Integer),
    )
    op.create_table(
        "gate_memory",
        sa.Column("stream", sa.Text, primary_key=True),
        sa.Column("part", sa.Text, primary_key=True),
        _required("content", sa.LargeBinary),
    )
    op.create_table(
        "gate_receivers",
        sa.Column("name", sa.Text, primary_key=True),
        _required("content", sa.Text),
    )
    op.create_table(
        "gate_live_tables",
        sa.Column("place", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        _required("read_at", sa.Double),
        sa.Column("snapshot_at", sa.Double),
        _required("content", sa.Text),
    )
    op.create_table(
        "gate_snapshots",
        sa.Column("id", _ID, primary_key=True),
        _required("place", sa.Text),
        _required("name", sa.Text),
        _required("taken_at", sa.Double),
        sa.Column("content", sa.Text),
    )
