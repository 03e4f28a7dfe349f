from gate.model.live_table import LiveTable
from gate.sinks.inspection import Inspector, live_column
from registry.model.types import describe
from tests.support.toy_sink.sink import ToySink


class ToyInspector(Inspector):
    engine = "toy"

    def __init__(self, folder, *, is_landing):
        self._sink = ToySink(folder)
        self.location = f"toy:///{folder}"

    def read(self, tables):
        found = ((table, self._sink.read(table).columns) for table in tables)
        return {
            table: LiveTable(self.engine, tuple(map(_live, columns))) for table, columns in found if columns
        }

    def tables(self, schema):
        return self._sink.tables(schema)

    def primary_key(self, table):
        return []

    def copy(self, table, columns, into):
        into.connection.register("toy_rows", self._sink.load(table)[1])
        into.create(", ".join(f'"{each.name}" AS c{at}' for at, each in enumerate(columns)), "toy_rows")


def _live(column):
    return live_column(column.name, column.type, describe(column.type), column.nullable, column.comment)
