"""Works out the columns that a table should have, in the types that its warehouse can store (pure)."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from gate.audit.contracts import Contract
from gate.audit.matching import Matcher
from gate.decide.contract import placed_contract, table_contract
from gate.decide.state import StreamState, VersionedSchema
from gate.model.columns import column_type, leaves
from gate.model.consumer import spelling
from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.names import column_name
from gate.model.semantics import semantics_in
from gate.model.shape import Shape, grow, stored_type
from gate.model.table import read_comment
from gate.sinks.inspection import known_type
from gate.sinks.open import BACKENDS
from registry.formats.sql_types import UNBOUNDED
from registry.model import paths, types
from registry.model.schema import Schema, children, fields_by_path


@dataclass(frozen=True)
class Expected:
    """The columns that a table should have. Others are allowed if `ignored`, or if it is not `complete`.

    Text may be stored as an enum, and an enum as text, unless the columns are the table's own `snapshot`.
    """

    columns: tuple[CatalogColumn, ...]
    complete: bool = True
    ignored: frozenset[str] = frozenset()
    snapshot: bool = False

    @cached_property
    def flattened(self) -> dict[str, str]:
        """The paths of the records whose fields are columns, by the start of those columns' names."""
        return {spelling(path): path for each in self.columns for path in paths.ancestors(each.field_path)}


def from_shape(state: StreamState) -> Expected:
    """Expect every column that the gate has made, which may be more and wider than the contract's."""
    columns = _physical(state.shape, state, state.contract.schema if state.contract else None)
    own = state.shape.gate_columns
    return Expected((*columns, *(CatalogColumn(each.name, each.type, required=True) for each in own)))


def from_loader(state: StreamState, contract: Contract, live: LiveTable) -> Expected:
    """Expect what the gate's DDL makes of a loader's table, with all that the gate has admitted."""
    made = tuple(_physical(state.shape, state, contract.schema))
    # Once it has admitted a schema, the gate has named each column's type, whatever the format can say.
    exact = dataclasses.replace(contract, editor=None) if state.started else contract
    return Expected(_of_loader(made, exact, live), ignored=live.gate_names)


def from_contract(contract: Contract, live: LiveTable, state: StreamState | None = None) -> Expected:
    """Expect a contract's columns. For a stream's table, `state` gives the mappings and the column names."""
    complete = contract.schema.complete
    if live.is_landing:
        return Expected(_landed(contract.schema, live, state), complete, live.gate_names)
    if state:
        return Expected(_of_loader(_landed(contract.schema, live, state), contract, live), complete)
    return Expected(_declared(contract, live), complete)


def _landed(contract: Schema, live: LiveTable, state: StreamState | None) -> tuple[CatalogColumn, ...]:
    """Return the columns that the gate makes for a contract."""
    former: dict[str, str] = {}
    json_names = {column.name for column in live.columns if column.type == types.Json()}
    nested = (p for p, f in fields_by_path(contract).items() if isinstance(f.type, types.Record | types.List))
    json_paths = {path for path in nested if column_name(path, ()) in json_names}
    placed = contract
    if state:
        state = replace(state, contract=VersionedSchema(contract))
        placed = mapped.schema if (mapped := table_contract(state)) else contract
        former = {column.path: column.name for column in state.shape.columns}
        json_paths = set(state.json_paths)
    kept = (leaf for leaf in leaves(placed, json_paths) if not (state and state.omits(leaf.path)))
    shape = grow(Shape(), [(leaf.path, leaf.type) for leaf in kept], semantics_in(placed), former).shape
    return tuple(_physical(shape, state, contract))


def from_table(table: LiveTable, other: LiveTable) -> Expected:
    """Expect the columns of `table` in `other`, where their names may differ in letter case."""
    matcher = Matcher(other)
    expected = (matcher.match(replace(c, path=c.field_path, required=True)) for c in table.data_columns)
    return Expected(tuple(expected), ignored=other.gate_names)


def _physical(shape: Shape, state: StreamState | None, contract: Schema | None) -> Iterator[CatalogColumn]:
    fields = fields_by_path(contract) if contract else {}
    placed = placed_contract(state, contract) if state and contract else None
    for column in shape.columns:
        path = placed.origin(column.path) if placed else column.path
        required = path in fields and fields[path].required
        for each in shape.physical(column):
            yield CatalogColumn(each.name, each.type, "", True, *read_comment(each.comment), path, required)


def _of_loader(
    made: Sequence[CatalogColumn], contract: Contract, live: LiveTable
) -> tuple[CatalogColumn, ...]:
    """Adapt the gate's columns to a loader's table.

    The loader may have made a column itself, exactly as the contract has it. That stands until a widening.
    """
    fields, present = fields_by_path(contract.schema), live.by_name
    ours = {column.field_path: column for column in reversed(made)}  # A path's first column has its values.
    kept = []
    for own in _declared(contract, live):
        found, gates = present.get(own.name), ours.get(own.field_path)
        is_widened = gates and gates.type != stored_type(column_type(fields[own.field_path].type))
        if found and found.type_name == own.type_name and not is_widened:
            noted = gates or own
            unit, meaning = found.unit and noted.unit, found.meaning and noted.meaning
            kept.append(replace(own, nullable=own.nullable or None, unit=unit, meaning=meaning))
    names, covered = {column.name for column in kept}, {column.field_path for column in kept}
    matcher = Matcher(replace(live, columns=tuple(c for c in live.columns if c.name not in names)))

    def is_due(column: CatalogColumn) -> bool:
        is_covered = not covered.isdisjoint([column.field_path, *paths.ancestors(column.field_path)])
        return not is_covered or matcher.find([column.name]) is not None

    return (*kept, *(matcher.match(replace(each, nullable=None)) for each in made if is_due(each)))


def _declared(contract: Contract, live: LiveTable) -> tuple[CatalogColumn, ...]:
    """Return a column for each field. A record is flattened unless the table has one column for all of it."""
    matcher = Matcher(live, contract)

    def visit(path: str, field: types.Field, may_lack: bool) -> Iterator[CatalogColumn]:
        flat, as_landed = "__".join(map(str, paths.steps(path))) or "value", column_name(path, ())
        is_root = path == paths.ROOT
        if isinstance(field.type, types.Record) and (is_root or not matcher.find([flat, as_landed])):
            may_lack = may_lack or (not is_root and (field.nullable or not field.required))
            for inner_path, inner in children(field, path):
                yield from visit(inner_path, inner, may_lack)
        elif not isinstance(field.type, types.Null):
            nullable = True if field.nullable else None if may_lack or not field.required else False
            if field.type == types.Json() and not contract.schema.sql_types:
                nullable = None  # JSON Schema's "any value" includes null, which a JSON column can hold.
            noted = field
            if isinstance(field.type, types.List) and not (field.unit or field.meaning):
                noted = field.type.item
            notes = noted.unit, noted.meaning
            column = CatalogColumn(flat, field.type, "", nullable, *notes, path, field.required, field.enum)
            yield matcher.match(column, as_landed)

    can_be_unbounded = known_type(BACKENDS[live.engine].dialect, "numeric") == UNBOUNDED
    return tuple(visit(paths.ROOT, (contract.as_sql if can_be_unbounded else contract.schema).root, False))
