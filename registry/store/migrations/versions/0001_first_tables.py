"""Schemas, their versions and references, settings, and the counters."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

# Subjects sort by code point on every database.
_SUBJECT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    state = op.create_table(
        "registry_state",
        sa.Column("cluster_id", sa.Text, primary_key=True),
        sa.Column("last_id", sa.Integer, nullable=False),
        sa.Column("purges", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(state, [{"cluster_id": str(uuid.uuid4()), "last_id": 0, "purges": 0}])
    op.create_table(
        "registry_schemas",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("guid", sa.Text, nullable=False, index=True),
        sa.Column("content_key", sa.Text, nullable=False, index=True),
        sa.Column("content", sa.Text, nullable=False),
    )
    op.create_table(
        "registry_versions",
        sa.Column("subject", _SUBJECT, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("schema_id", sa.Integer, sa.ForeignKey("registry_schemas.id"), nullable=False),
        sa.Column("registered_ms", sa.BigInteger, nullable=False),
        sa.Column("deleted", sa.Boolean, nullable=False),
        sa.Index("registry_versions_by_schema", "schema_id", "subject"),
    )
    op.create_table(
        "registry_references",
        sa.Column("subject", _SUBJECT, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column(
            "schema_id", sa.Integer, sa.ForeignKey("registry_schemas.id"), primary_key=True, index=True
        ),
    )
    op.create_table(
        "registry_settings",
        sa.Column("subject", _SUBJECT, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
