"""A sink for one writer. It has no views, queries or rebuilds."""

import pickle

import pyarrow as pa

from gate.model.arrow import arrow_type
from gate.model.table import CreateTable, Head, TableName
from gate.sinks.base import Sink, TableState, conflict
from gate.sinks.sql.ddl import ddl


class ToySink(Sink):
    def __init__(self, folder):
        self.folder = folder

    def load(self, table):
        """Return the table's state and rows."""
        file = self.folder / table.schema / table.name
        return pickle.loads(file.read_bytes()) if file.exists() else (TableState(Head(), None), pa.table({}))

    def read(self, table):
        return self.load(table)[0]

    def commit(self, commit):
        state, rows = self.load(commit.table)
        if state != commit.expected:
            raise conflict(commit.table)
        columns = {column.name: column for column in state.columns or ()}
        for alteration in commit.alterations:
            altered = alteration.columns if isinstance(alteration, CreateTable) else [alteration.column]
            columns |= {column.name: column for column in altered}
        schema = pa.schema((name, arrow_type(column.type)) for name, column in columns.items())
        added = [] if commit.rows is None else commit.rows.to_pylist()
        state = TableState(commit.head, tuple(columns.values()) or None)
        file = self.folder / commit.table.schema / commit.table.name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps((state, pa.Table.from_pylist(rows.to_pylist() + added, schema))))
        return state

    def statements(self, table, alterations):
        return ddl("spark", table, alterations)

    def view_statements(self, table, views):
        return []

    def tables(self, schema):
        return [TableName(schema, file.name) for file in sorted((self.folder / schema).glob("*"))]
