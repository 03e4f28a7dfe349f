"""The current table, which has the newest row of each key, and the columns that change capture adds."""

from msgspec import field

from gate.model.names import storable_name
from gate.model.table import TableColumn, TableName
from registry.model.types import Binary, Boolean, Json, String, Value

# In the landing table of a stream with an envelope. Positions sort as the source's log does.
OP = TableColumn("_op", String())
SOURCE = TableColumn("_source", Json())
POSITION = TableColumn("_position", Binary())
# In the landing table of a stream with a current table: the key that a row had before its key was updated.
OLD_KEY = TableColumn("_old_key", String())
# In the current table. A row is `_filled` if one of its values comes from an earlier change.
ROW_KEY = TableColumn("_row_key", Binary())
FILLED = TableColumn("_filled", Boolean())

CHANGE_COLUMNS = {each.name: each for each in (OP, SOURCE, POSITION, OLD_KEY, ROW_KEY, FILLED)}

PLACEHOLDER = "__debezium_unavailable_value"


class CurrentRules(Value, frozen=True):
    """A stream's `current` setting, with the table's `name`. The fields are given by their paths."""

    name: TableName
    key: tuple[str, ...] = ()
    order_by: tuple[str, ...] = ()
    deleted: str | None = None
    placeholder: str = PLACEHOLDER


class Definition(Value, frozen=True):
    """How a current table follows from its landing table. If this changes, the table is filled anew.

    Without `key` columns, rows are told apart by their message's key. They are ordered by `source_fields`
    of the envelope, or else by the `order_by` columns, by the source's position, or by offset.
    A column whose type is None has not landed yet. `renamed` gives a key's fields the table's names.
    """

    name: TableName
    has_envelope: bool = False
    key: tuple[TableColumn, ...] = ()
    order_by: tuple[TableColumn, ...] = ()
    source_fields: tuple[str, ...] = ()
    deleted: TableColumn | None = None
    placeholder: str = PLACEHOLDER
    renamed: dict[str, str] = field(default_factory=dict)

    @property
    def is_by_offset(self) -> bool:
        return not (self.has_envelope or self.order_by)

    @property
    def deletes(self) -> TableName:
        """The table that remembers each key's newest delete, so that no older change revives the row."""
        return TableName(self.name.schema, storable_name(f"_deletes_{self.name.name}"))


class CurrentTable(Value, frozen=True):
    """A current table. `fields` has the landing table's columns for each field: its own and companions."""

    definition: Definition
    fields: tuple[tuple[TableColumn, ...], ...]
    gate_columns: tuple[TableColumn, ...]

    @property
    def landing_columns(self) -> tuple[TableColumn, ...]:
        """The columns of the landing table that the current table follows from."""
        own = (each for each in self.gate_columns if each != SOURCE or self.definition.source_fields)
        return (*(each for columns in self.fields for each in columns), *own)

    @property
    def columns(self) -> tuple[TableColumn, ...]:
        kept = (each for each in self.landing_columns if each not in (SOURCE, POSITION, OLD_KEY))
        return (*kept, ROW_KEY, POSITION, FILLED)
