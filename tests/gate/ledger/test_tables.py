import pytest
import sqlalchemy as sa

from gate.ledger.tables import metadata, series
from gate.ledger.upsert import upsert


def test_the_tables_are_those_that_the_migrations_create(ledger):
    migrated = sa.MetaData()
    with ledger.reading() as connection:
        migrated.reflect(connection, only=lambda name, _: name != "gate_format")
        dialect = connection.dialect

    def type_name(column):
        name = column.type.compile(dialect)
        # SQLite numbers rows only in a column that is declared INTEGER, and all its integers have 64 bits.
        return name.replace("BIGINT", "INTEGER") if dialect.name == "sqlite" else name

    def described(tables):
        return {
            name: ({each.name: type_name(each) for each in table.c}, table.primary_key.columns.keys())
            for name, table in tables.items()
        }

    assert described(metadata.tables) == described(migrated.tables)


@pytest.mark.parametrize(
    ("updates", "expected"),
    [
        pytest.param({}, (1, 2, 3), id="the existing row stays"),
        pytest.param({"replace": ("width",)}, (1, 2, 30), id="replaced"),
        pytest.param({"replace": ("width",), "add": ("landed",)}, (11, 2, 30), id="replaced and added"),
    ],
)
def test_an_upsert_changes_only_the_named_columns_of_an_existing_row(ledger, updates, expected):
    def row(stream, *counts):
        return dict(zip(series.c.keys(), (stream, 60, 0, *counts), strict=True))

    with ledger.writing() as connection:
        upsert(connection, series, [], **updates)
        upsert(connection, series, [row("a", 1, 2, 3)], **updates)
        upsert(connection, series, [row("a", 10, 20, 30), row("b", 4, 5, 6)], **updates)
        found = connection.execute(sa.select(series).order_by(series.c.stream)).all()

    assert found == [("a", 60, 0, *expected), ("b", 60, 0, 4, 5, 6)]
