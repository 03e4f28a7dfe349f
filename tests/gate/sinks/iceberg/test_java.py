"""What the sink writes means the same to Iceberg's reference implementation."""

import math
import struct
from datetime import datetime, timedelta
from decimal import Decimal as D

import pytest

from gate.model.table import AddColumn, TableColumn, TableName, WidenColumn
from registry.model.types import FLOAT32, INT32, INT64, Decimal, Float, List, String, Time
from tests.support.column_values import EXTREMES, WIDENINGS
from tests.support.commits import ASIDE, ORDERS, commit, create, numbered, only
from tests.support.iceberg_java import read_with_java

pytestmark = pytest.mark.service

TYPES, WIDENED = TableName("landing", "types"), TableName("landing", "widened")
DAY = 86_400_000_000


def as_printed(value, type_):
    """See IcebergReader.plain."""
    if value is None:
        return None
    if isinstance(type_, Time):
        return (datetime(1970, 1, 1) + timedelta(microseconds=value)).time().isoformat("microseconds")
    if isinstance(type_, List):
        return [as_printed(item, type_.item.type) for item in value]
    if isinstance(type_, Float):
        value = struct.unpack("f", struct.pack("f", value))[0] if type_ == FLOAT32 else value
        return struct.unpack("q", struct.pack("d", math.nan if math.isnan(value) else value))[0]
    if isinstance(type_, Decimal):
        return f"{D(value):.{type_.scale}f}"
    return value.hex() if isinstance(value, bytes) else value


def column(rows, name):
    return [row[name] for row in sorted(rows, key=lambda row: row["_offset"])]


def equals(name, value):
    return {"type": "eq", "term": name, "value": value}


@only("iceberg")
def test_java_reads_every_type_every_widening_and_a_maintained_table(landing, sink):
    extremes = {name: values for name, (_, values) in EXTREMES.items()}
    create(
        sink, {name: type_ for name, (type_, _) in EXTREMES.items()}, table=TYPES, rows=numbered(**extremes)
    )

    before = {name: [pairs[0][0]] for name, (_, _, pairs) in WIDENINGS.items()}
    create(
        sink, {name: old for name, (old, _, _) in WIDENINGS.items()}, table=WIDENED, rows=numbered(**before)
    )
    wider = [WidenColumn(TableColumn(name, new), old) for name, (old, new, _) in WIDENINGS.items()]
    commit(sink, *wider, table=WIDENED)

    hostile = ['a"; b.c', "_timestamp_day", "é 1"]
    create(sink, {"n": String()}, rows={"n": ["replaced"]})
    create(sink, {"n": INT32}, table=ASIDE, rows=numbered(n=[0]))
    commit(sink, *(AddColumn(TableColumn(name, INT32)) for name in hostile), replacement=ASIDE)
    for n in range(1, 32):
        commit(
            sink, rows=numbered(n, **{name: [n] for name in ("n", *hostile)}, _timestamp=[n % 3 * DAY - 1])
        )
    sink.maintain(ORDERS)
    commit(sink, WidenColumn(TableColumn("n", INT64), INT32), rows=numbered(32, n=[2**40]))

    types, widened, orders = (landing.catalog.load_table(str(name)) for name in (TYPES, WIDENED, ORDERS))
    at_the_bounds = [
        equals("int64", 2**63 - 1),
        equals("whole", "9" * 38),
        equals("money", "-0.01"),
        equals("string", extremes["string"][1]),
        equals("zero", -1.5),
        {"type": "is-nan", "term": "float64"},
    ]
    last_of_1969 = {"type": "lt", "term": "_timestamp", "value": "1970-01-01T00:00:00+00:00"}
    every_type, every_widening, maintained, one_day, *filtered = read_with_java(
        (types, None),
        (widened, None),
        (orders, None),
        (orders, last_of_1969),
        *((types, f) for f in at_the_bounds),
    )

    for name, (type_, values) in EXTREMES.items():
        assert column(every_type, name) == [as_printed(value, type_) for value in values], name
    for name, (_, new, pairs) in WIDENINGS.items():
        assert column(every_widening, name) == [as_printed(pairs[0][1], new)], name
    assert column(maintained, "n") == [*range(32), 2**40]
    assert [column(maintained, name) for name in hostile] == [[None, *range(1, 32), None]] * 3
    assert [n for n in column(one_day, "n") if 0 < n < 32] == list(range(3, 32, 3))
    assert [column(rows, "_offset") for rows in filtered] == [[1], [0], [1], [1], [2], [1]]
