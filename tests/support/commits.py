"""Commits as the pipeline makes them, for tests of the sinks."""

import uuid
from contextlib import closing, suppress

import pyarrow as pa
import pytest

from gate.model.arrow import arrow_type
from gate.model.shape import GATE_COLUMNS
from gate.model.table import AddColumn, CommitConflict, CreateTable, Head, TableColumn, TableName, View
from gate.sinks.base import Commit
from gate.sinks.open import open_sink
from gate.sinks.sql.quoting import qualified, quote
from registry.model.types import INT64

ORDERS = TableName("landing", "orders")
ASIDE = TableName("landing", "orders__rebuild")
FINANCE = TableName("published", "finance__orders")


def only(*kinds):
    return pytest.mark.parametrize("landing", kinds, indirect=True)


def next_commit(state, *alterations, table=ORDERS, rows=None, **more):
    """`rows` maps column names to lists of values. Their types are the columns', once altered."""
    if isinstance(rows, dict):
        columns = list(state.columns or ())
        for each in alterations:
            columns += each.columns if isinstance(each, CreateTable) else [each.column]
        types = {column.name: column.type for column in columns}
        rows = pa.table({name: pa.array(values, arrow_type(types[name])) for name, values in rows.items()})
    return Commit(table, state, Head(state.head.number + 1, uuid.uuid4().hex), alterations, rows, **more)


def commit(sink, *alterations, table=ORDERS, **more):
    return sink.commit(next_commit(sink.read(table), *alterations, table=table, **more))


def creation(types):
    return CreateTable((*(TableColumn(name, type_) for name, type_ in types.items()), *GATE_COLUMNS))


def create(sink, types, **more):
    return commit(sink, creation(types), **more)


def numbered(start=0, **columns):
    """The columns, with the offsets by which `stored` sorts."""
    return {**columns, "_offset": range(start, start + len(next(iter(columns.values()))))}


def view(*columns):
    return View(FINANCE, columns)


def select(sink, sql):
    with sink.query(sql) as reader:
        return reader.read_all()


def stored(sink, column, table=ORDERS):
    sql = f"SELECT {quote('duckdb', column)} FROM {qualified('duckdb', table)} ORDER BY _offset"
    return select(sink, sql).column(0).to_pylist()


def published(sink):
    return select(sink, f"SELECT * FROM {FINANCE}").to_pylist()


def race(setting, last):
    """Commits until the head is number `last`. Returns the numbers of the commits that it won."""
    won = []
    with closing(open_sink(setting)) as sink:
        while (state := sink.read(ORDERS)).head.number < last:
            number = state.head.number + 1
            alteration = AddColumn(TableColumn(f"c{number}", INT64)) if state.columns else creation({})
            alterations = [alteration] if number % 4 == 1 else []
            with suppress(CommitConflict):
                sink.commit(next_commit(state, *alterations, rows={"_offset": [number]}))
                won.append(number)
            if number % 6 == 0:
                sink.maintain(ORDERS)
    return won
