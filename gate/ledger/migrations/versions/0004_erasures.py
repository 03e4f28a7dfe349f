"""The hashes of erased values, the removed messages, streams' former names, and files' sizes."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

# SQLite numbers rows by itself only in a column that is declared INTEGER.
_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("gate_files", sa.Column("size", sa.BigInteger))
    op.create_table(
        "gate_erasures",
        sa.Column("stream", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("paths", sa.Text, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "gate_removed",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("stream", sa.Text, nullable=False),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("first_serial", sa.BigInteger, nullable=False),
        sa.Column("last_serial", sa.BigInteger, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.Index("gate_removed_by_serial", "stream", "last_serial"),
    )
    op.create_table(
        "gate_renames",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("new_name", sa.Text, nullable=False),
    )
