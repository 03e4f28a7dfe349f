"""The streams, policies and names that were last applied from each config file."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "gate_configs",
        sa.Column("file", sa.Text, primary_key=True),
        sa.Column("read_at", sa.Double, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
    )
