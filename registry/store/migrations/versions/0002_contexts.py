"""Contexts, each with its own ids.

A stored schema id becomes the context's number times 2**31, plus the id. The default context has the number
0 and no row, so no stored row changes.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "registry_contexts",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, nullable=False, unique=True),
        sa.Column("last_id", sa.Integer, nullable=False),
        sa.Column("deleted", sa.Boolean, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":  # SQLite's integers have 64 bits already.
        for table, column in (("schemas", "id"), ("versions", "schema_id"), ("references", "schema_id")):
            op.alter_column(f"registry_{table}", column, type_=sa.BigInteger)
