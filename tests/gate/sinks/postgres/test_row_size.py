"""A table stops growing before a row of it could be too big for PostgreSQL."""

from datetime import UTC, datetime
from decimal import Decimal as D

import psycopg
import pytest

from gate.model.table import TableColumn
from gate.sinks.postgres.row_size import first_overflowing
from gate.sinks.sql.types import write_type
from registry.model.types import INT64, Boolean, Decimal, String, Timestamp
from tests.support.commits import only
from tests.support.project import optional, record

LONGEST_INLINE = "twenty-three characters"


@pytest.mark.parametrize(
    "repeated",
    [
        pytest.param({String(): LONGEST_INLINE}, id="text"),
        pytest.param({INT64: 1}, id="bigint"),
        pytest.param({Boolean(): True, Timestamp(6, True): datetime(2020, 1, 1, tzinfo=UTC)}, id="padding"),
        pytest.param({Decimal(18, 2): D("1234567890123456.78")}, id="decimal"),
    ],
)
def test_the_limit_is_within_a_column_of_postgresqls_own(postgres_url, repeated):
    types = list(repeated) * 1600
    columns = [TableColumn(f"c{n}", type_) for n, type_ in enumerate(types[:1600])]
    fitting = columns.index(first_overflowing([], columns))

    def insert(count):
        """One null gives the row its bitmap of nulls."""
        definitions = ", ".join(f"{c.name} {write_type('postgres', c.type)}" for c in columns[:count])
        values = [repeated[each.type] for each in columns[:count]]
        connection.execute(f"CREATE TABLE t{count} ({definitions}, absent text)")
        connection.execute(f"INSERT INTO t{count} VALUES ({', '.join(['%s'] * count)})", values)

    with psycopg.connect(postgres_url, autocommit=True) as connection:
        insert(fitting)
        with pytest.raises(psycopg.errors.ProgramLimitExceeded):
            insert(fitting + 1)


def test_a_table_that_is_too_wide_already_may_grow():
    columns = [TableColumn(f"c{n}", String()) for n in range(480)]
    first = columns.index(first_overflowing([], columns))
    assert first_overflowing(columns[:first], columns[first:]) == columns[first]
    assert first_overflowing(columns[:400], columns[400:]) is None


@only("postgres")
def test_a_schema_of_480_texts_is_held_with_advice_and_narrower_ones_land(project_on, landing):
    project = project_on.configure({"limits": {"new_columns_per_batch": 999, "new_columns_per_day": 999}})
    narrow = project.register(record(id="long"))
    wide = project.register(record(id="long", **{f"c{n}": optional("string") for n in range(480)}))
    project.feed(narrow(id=1), wide(id=2, c479="x"))
    project.feed(wide(id=3), narrow(id=4))
    [hold] = project.holds()
    assert (hold["cause"], hold["records"], project.rows()) == ("table", 2, [{"id": 1}, {"id": 4}])
    assert "`json_columns`" in hold["summary"]

    landing.execute(f"ALTER TABLE landing.s {', '.join(f'ADD c{n} text' for n in range(480))}")
    project.ask("replay", hold["id"])
    project.ask("rebuild", "s")
    assert project.column("c479") == [None, "x", None, None]
