"""The DDL of `driftgate views --dialect snowflake`, run on fakesnow, which cannot transform arrays."""

import datetime as dt

import pytest

from gate.model.table import ViewColumn
from gate.sinks.sql.engine_casts import EngineCasts
from gate.sinks.sql.quoting import literal, qualified, quote
from gate.sinks.sql.views import create_view
from registry.model.types import List
from tests.gate.sinks.test_views import EXACT, INEXACT
from tests.support.commits import FINANCE, ORDERS, view

pytestmark = pytest.mark.parametrize("warehouse", ["snowflake"], indirect=True)

CASTS = EngineCasts("snowflake")


def published(warehouse, cases):
    """The table has a row of the cases' values, and a tombstone."""
    values = ", ".join(
        f"CAST({'NULL' if value is None else literal('snowflake', str(value))} AS {CASTS.type_name(stored)})"
        f" AS {quote('snowflake', name)}"
        for name, (stored, value, *_) in cases.items()
    )
    rows = f'SELECT {values}, "_tombstone" FROM (SELECT false AS "_tombstone" UNION ALL SELECT true)'
    warehouse.query(f"CREATE OR REPLACE TABLE {qualified('snowflake', ORDERS)} AS {rows}")
    warehouse.query('CREATE SCHEMA IF NOT EXISTS "published"')
    columns = (ViewColumn(name, stored, new, **more) for name, (stored, _, new, more, *_) in cases.items())
    warehouse.query(create_view(CASTS, ORDERS, view(*columns)))
    found = warehouse.query(f"SELECT * FROM {qualified('snowflake', FINANCE)}")
    return [dict(zip(cases, row, strict=True)) for row in found]


def as_snowflake_gives(value):
    return value.isoformat("microseconds") if isinstance(value, dt.time) else value


def test_a_view_gives_what_the_contract_promised(warehouse):
    cases = {name: case for name, case in EXACT.items() if not isinstance(case[0], List)}
    del cases["text in JSON"]  # fakesnow keeps the quotes when it casts a JSON string to text.
    assert published(warehouse, cases) == [
        {name: as_snowflake_gives(case[-1]) for name, case in cases.items()}
    ]


def test_a_view_fails_rather_than_give_a_wrong_value(warehouse):
    for name in ("a fraction", "cents", "rounds past the top", "a code", "a word", "half a minute"):
        with pytest.raises(Exception, match=r"not exactly|out of range"):
            published(warehouse, {name: INEXACT[name]})
