"""Works out the columns that a table should have, in the types that its warehouse can store (pure)."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from gate.decide.contract import placed_contract, table_contract
from gate.decide.state import StreamState, VersionedSchema
from gate.model.columns import STORED_SECOND_DIGITS, column_type, has_nanoseconds, leaves, list_of
from gate.model.live_table import GATE_NAMES, CatalogColumn, LiveTable
from gate.model.names import column_name
from gate.model.semantics import semantics_in
from gate.model.shape import Shape, grow
from gate.model.table import read_comment
from gate.sinks.open import BACKENDS
from registry.model import paths, types
from registry.model.schema import Schema, children, fields_by_path


@dataclass(frozen=True)
class Expected:
    """The columns that a table should have. Others are allowed if `ignored`, or if it is not `complete`."""

    columns: tuple[CatalogColumn, ...]
    complete: bool = True
    ignored: frozenset[str] = frozenset()


def from_shape(state: StreamState) -> Expected:
    """Expect every column that the gate has made, which may be more and wider than the contract's."""
    columns = _physical(state.shape, state, state.contract.schema if state.contract else None)
    own = (each for each in state.shape.table_columns if each.name in GATE_NAMES)
    return Expected((*columns, *(CatalogColumn(each.name, each.type, required=True) for each in own)))


def from_contract(contract: Schema, live: LiveTable, state: StreamState | None = None) -> Expected:
    """Expect a contract's columns. For a stream's table, `state` gives the mappings and the column names."""
    if not live.is_landing:
        return Expected(tuple(_columns(paths.ROOT, contract.root, live, False, set())), contract.complete)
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
    return Expected(tuple(_physical(shape, state, contract)), contract.complete, GATE_NAMES)


def from_table(table: LiveTable, other: LiveTable) -> Expected:
    """Expect the columns of `table` in `other`, where their names may differ in letter case."""
    taken: set[str] = set()
    expected = (
        _matched(replace(each, path=each.field_path, required=True), other, [each.name], taken)
        for each in table.data_columns
    )
    return Expected(tuple(expected), ignored=GATE_NAMES if other.is_landing else frozenset())


def _physical(shape: Shape, state: StreamState | None, contract: Schema | None) -> Iterator[CatalogColumn]:
    fields = fields_by_path(contract) if contract else {}
    placed = placed_contract(state, contract) if state and contract else None
    for column in shape.columns:
        path = placed.origin(column.path) if placed else column.path
        required = path in fields and fields[path].required
        for each in shape.physical(column):
            yield CatalogColumn(each.name, each.type, "", True, *read_comment(each.comment), path, required)


def _columns(
    path: str, field: types.Field, live: LiveTable, may_lack: bool, taken: set[str]
) -> Iterator[CatalogColumn]:
    """Yield the columns for a field. A record is flattened unless the table has one column for all of it."""
    flat = "__".join(map(str, paths.steps(path))) or "value"
    names = [flat, column_name(path, ())]
    if isinstance(field.type, types.Record) and (path == paths.ROOT or _find(live, names, taken) is None):
        may_lack = may_lack or (path != paths.ROOT and (field.nullable or not field.required))
        for inner_path, inner in children(field, path):
            yield from _columns(inner_path, inner, live, may_lack, taken)
    elif not isinstance(field.type, types.Null):
        nullable = True if field.nullable else None if may_lack or not field.required else False
        noted = field
        if isinstance(field.type, types.List) and not (field.unit or field.meaning):
            noted = field.type.item
        unit, meaning = noted.unit, noted.meaning
        column = CatalogColumn(flat, field.type, "", nullable, unit, meaning, path, field.required)
        yield _matched(column, live, names, taken)


def _find(live: LiveTable, names: list[str], taken: set[str]) -> CatalogColumn | None:
    free = [column for column in live.columns if column.name not in taken]
    exact = next((column for name in names for column in free if column.name == name), None)
    return exact or next((column for column in free if column.name.lower() == names[0].lower()), None)


def _matched(column: CatalogColumn, live: LiveTable, names: list[str], taken: set[str]) -> CatalogColumn:
    """Adapt an expected column to the live one. A unit or meaning that the table omits is not compared."""
    found = _find(live, names, taken)
    if found is None:
        return column
    taken.add(found.name)
    return replace(
        column,
        name=found.name,
        type=column.type and _storable(column.type, found.type, live),
        nullable=None if live.is_landing else column.nullable,
        unit=found.unit and column.unit,
        meaning=found.meaning and column.meaning,
    )


def _storable(declared: types.Type, found: types.Type | None, live: LiveTable) -> types.Type:
    """Return the declared type, without the distinctions that the table's warehouse cannot make."""
    backend = BACKENDS[live.engine]
    fewest_bits = 32 if live.is_landing else backend.smallest_integer_bits
    keeps_length = backend.keeps_text_length and not live.is_landing
    match declared, found:
        case types.Record(fields), types.Record(members):
            inner = {member.name: member.type for member in members}
            stored = (types.Field(f.name, _storable(f.type, inner.get(f.name), live)) for f in fields)
            return types.Record(tuple(stored))
        case types.List(item), types.List(other):
            return list_of(_storable(item.type, other.type, live))
        case types.Map(value), types.Map(other):
            return types.Map(types.Field("", _storable(value.type, other.type, live), nullable=True))
        case _, types.Json() if not isinstance(declared, types.Scalar):
            return types.Json()
        case _, types.String() if backend.stores_json_as_text and column_type(declared) == types.Json():
            return types.String()
        case types.String() | types.Binary(), types.String(None) | types.Binary(None) if not keeps_length:
            return type(declared)()
        case types.Binary(), _ if backend.drops_binary_length:
            return types.Binary()
        case types.Integer(bits), types.Integer(theirs) if theirs == fewest_bits:
            return types.Integer(max(bits, theirs))
        case types.Time() | types.Timestamp(), types.Time(digits) | types.Timestamp(digits):
            is_padded = digits == STORED_SECOND_DIGITS and not has_nanoseconds(declared)
            return replace(declared, digits=digits) if is_padded else declared
        case _:
            return declared
