"""Published views give the contract's types exactly, or fail."""

import datetime as dt
from decimal import Decimal as D
from fractions import Fraction

import pytest

from gate.model.columns import list_of
from gate.model.table import AddColumn, TableColumn, ViewColumn, WidenColumn
from registry.errors import InputError
from registry.model.types import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Binary,
    Boolean,
    Date,
    Decimal,
    Json,
    String,
    Time,
    Timestamp,
)
from tests.support.commits import FINANCE, ORDERS, commit, create, published, select, view

MONEY, FINE = Decimal(10, 2), Decimal(12, 4)
ROUNDS = {"rounds": True}
CENTS, DOLLARS = {"factor": Fraction(100)}, {"factor": Fraction(1, 100)}


def moment(microsecond, second=0, year=2026, zone=None):
    return dt.datetime(year, 1, 1, 0, 0, second, microsecond, zone)


# The stored type and value, the view's type and options, and the published value.
EXACT = {
    "unchanged": (MONEY, D("19.99"), MONEY, {}, D("19.99")),
    "half up": (FINE, D("1.2350"), MONEY, ROUNDS, D("1.24")),
    "half down": (FINE, D("-1.2350"), MONEY, ROUNDS, D("-1.24")),
    "rounded once": (FINE, D("1.2349"), MONEY, ROUNDS, D("1.23")),
    "rounded list": (list_of(FINE), [D("1.005"), None], list_of(MONEY), ROUNDS, [D("1.01"), None]),
    "rounded text": (String(), "1.235", MONEY, ROUNDS, D("1.24")),
    "rounded text list": (list_of(String()), ["0.005"], list_of(MONEY), ROUNDS, [D("0.01")]),
    "int32": (INT64, 2**31 - 1, INT32, {}, 2**31 - 1),
    "whole float": (FLOAT64, 2.0**60, INT64, {}, 2**60),
    "whole decimal": (MONEY, D("7.00"), INT32, {}, 7),
    "float32": (FLOAT64, 0.10000000149011612, FLOAT32, {}, 0.10000000149011612),
    "number in text": (String(), "-7", INT64, {}, -7),
    "float in text": (String(), "0.1", FLOAT64, {}, 0.1),
    "boolean in text": (String(), "false", Boolean(), {}, False),
    "number in JSON": (Json(), "7", INT64, {}, 7),
    "text in JSON": (Json(), '"a\\"b"', String(), {}, 'a"b'),
    "milliseconds": (Timestamp(6, False), moment(1500), Timestamp(3, False), ROUNDS, moment(2000)),
    "carry": (Timestamp(6, False), moment(999_500), Timestamp(3, False), ROUNDS, moment(0, 1)),
    "before 1970": (
        Timestamp(6, True),
        moment(1499, year=1960, zone=dt.UTC),
        Timestamp(3, True),
        ROUNDS,
        moment(1000, year=1960, zone=dt.UTC),
    ),
    "time": (Time(6), dt.time(8, 30, 0, 1500), Time(3), ROUNDS, dt.time(8, 30, 0, 2000)),
    "end of day": (Time(6), dt.time.max, Time(3), ROUNDS, dt.time(23, 59, 59, 999_000)),
    "to cents": (MONEY, D("19.99"), INT64, CENTS, 1999),
    "to dollars": (INT64, -1999, MONEY, DOLLARS, D("-19.99")),
    "float to cents": (FLOAT64, 19.99, INT64, CENTS, 1999),
    "float to float": (FLOAT64, 1999.0, FLOAT64, DOLLARS, 19.99),
    "minutes": (INT64, 180, INT64, {"factor": Fraction(1, 60)}, 3),
    "list to cents": (list_of(MONEY), [D("0.01"), D(0), None], list_of(INT64), CENTS, [1, 0, None]),
    "null stays": (FINE, None, MONEY, ROUNDS, None),
    "null list stays": (list_of(FINE), None, list_of(MONEY), ROUNDS, None),
    "null as text": (String(), None, String(), {"null_as": "'); --\\"}, "'); --\\"),
    "null as money": (FINE, None, MONEY, {"null_as": "0.5", **ROUNDS}, D("0.50")),
    "null as boolean": (Boolean(), None, Boolean(), {"null_as": "false"}, False),
    "null as date": (Date(), None, Date(), {"null_as": "2026-01-02"}, dt.date(2026, 1, 2)),
    "null as bytes": (Binary(), None, Binary(), {"null_as": "é\\"}, "é\\".encode()),
    "null as list": (list_of(INT64), None, list_of(INT64), {"null_as": "[]"}, []),
    "not null": (INT64, 5, INT64, {"null_as": "0"}, 5),
}
INEXACT = {
    "too large": (INT64, 2**31, INT32, {}),
    "a fraction": (FLOAT64, 10.5, INT64, {}),
    "cents": (MONEY, D("7.01"), INT64, {}),
    "rounds past the top": (FINE, D("99999999.9999"), MONEY, ROUNDS),
    "no float32": (FLOAT64, 0.1, FLOAT32, {}),
    "a code": (String(), "007", INT64, {}),
    "a word": (String(), "yes", Boolean(), {}),
    "half a minute": (INT64, 90, INT64, {"factor": Fraction(1, 60)}),
    "in a list": (list_of(FLOAT64), [1.0, 1.5], list_of(INT64), {}),
}


def publish(sink, cases):
    columns = [
        ViewColumn(name, stored, type_, **more) for name, (stored, _, type_, more, *_) in cases.items()
    ]
    types, rows = {n: case[0] for n, case in cases.items()}, {n: [case[1]] for n, case in cases.items()}
    create(sink, types, rows=rows, views=[view(*columns)])


def test_a_view_gives_what_the_contract_promised(sink):
    publish(sink, EXACT)
    assert published(sink) == [{name: case[-1] for name, case in EXACT.items()}]


def test_a_view_fails_rather_than_give_a_wrong_value(sink):
    publish(sink, INEXACT)
    for name in INEXACT:
        with pytest.raises(InputError, match=r"(?i)not exactly|range|overflow"):
            select(sink, f'SELECT "{name}" FROM {FINANCE}')


def test_a_view_hides_tombstones_and_new_columns_and_outlives_a_widening(sink):
    columns = [ViewColumn("total", INT32, INT32, published_as="amount")]
    create(
        sink, {"total": INT32}, rows={"total": [1, None], "_tombstone": [False, True]}, views=[view(*columns)]
    )
    alterations = AddColumn(TableColumn("extra", INT32)), WidenColumn(TableColumn("total", String()), INT32)
    commit(sink, *alterations, views=[view(*columns)])
    commit(sink, rows={"total": ["2"]})
    assert sorted(published(sink), key=str) == [{"amount": 1}, {"amount": 2}]
    assert '"amount"' in sink.view_statements(ORDERS, [view(*columns)])[0]


def test_a_view_changes_only_when_published_and_goes_when_retired(sink):
    a, b = ViewColumn("a", INT32, INT32), ViewColumn("b", INT32, INT64)
    create(sink, {"a": INT32, "b": INT32}, rows={"a": [1], "b": [2]}, views=[view(a)])
    commit(sink, views=[view(b)])
    assert published(sink) == [{"a": 1}]
    commit(sink, views=[view(b)], publish=True)
    assert published(sink) == [{"b": 2}]
    commit(sink, WidenColumn(TableColumn("b", INT64), INT32), retired_views=[FINANCE])
    with pytest.raises(InputError, match="finance__orders"):
        published(sink)
