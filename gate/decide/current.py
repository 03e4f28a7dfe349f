"""Plans a stream's current table from its rules and its shape."""

from collections.abc import Iterator

from msgspec.structs import replace

from gate.decide.state import StreamState
from gate.model.current import CHANGE_COLUMNS, OLD_KEY, OP, POSITION, SOURCE, CurrentTable, Definition
from gate.model.rules import Rules
from gate.model.shape import Shape
from gate.model.table import TableColumn
from registry.errors import InputError
from registry.model.types import INT32, Json, List
from registry.wording import suggestion_or_list

_IN_SOURCE = "source."


def current_table(state: StreamState) -> CurrentTable | None:
    rules, shape = state.rules.current, state.shape
    if rules is None or not shape.change_columns:
        return None
    source_fields = _source_fields(state)
    definition = Definition(
        rules.name,
        state.rules.envelope is not None,
        tuple(each for path in rules.key for each in _columns(path, shape, with_nanos=False)),
        () if source_fields else tuple(each for path in rules.order_by for each in _columns(path, shape)),
        source_fields,
        next(_columns(rules.deleted, shape)) if rules.deleted else None,
        rules.placeholder,
    )
    fields = tuple(tuple(shape.physical(column)) for column in shape.columns)
    return CurrentTable(definition, fields, shape.gate_columns)


def with_change_columns(shape: Shape, rules: Rules) -> Shape:
    """Return the shape with the gate's columns that an envelope and a current table need."""
    wanted = [OP, SOURCE, POSITION] * bool(rules.envelope) + [OLD_KEY] * bool(rules.current)
    if not (added := [each.name for each in wanted if each.name not in shape.change_columns]):
        return shape
    for column in shape.columns:
        if column.name in CHANGE_COLUMNS:
            raise InputError(
                f"change capture needs the column name `{column.name}`, which the field `{column.path}` has. "
                "Land the topic in a new stream with these settings, and that field gets another name."
            )
    return replace(shape, change_columns=(*shape.change_columns, *added))


def check_paths(state: StreamState) -> None:
    """Raise `InputError` if `current` names a field that the table lacks, or that cannot serve it."""
    rules, columns = state.rules.current, state.shape.by_path
    if rules is None or not columns:
        return
    named = {"key": rules.key, "order_by": () if _source_fields(state) else rules.order_by}
    for setting, path in ((setting, path) for setting, paths in named.items() for path in paths):
        if path not in columns:
            raise InputError(
                f"`current.{setting}` has `{path}`, but the table has no such field."
                f"{suggestion_or_list(path, columns, 'Its fields')}"
            )
        if isinstance(columns[path].type, List | Json):
            raise InputError(
                f"`current.{setting}` has `{path}`, which is no single value. Name another field."
            )


def _source_fields(state: StreamState) -> tuple[str, ...]:
    """Return the fields of the envelope's `source` that `order_by` names, if it names nothing else."""
    paths = state.rules.current.order_by if state.rules.current and state.rules.envelope else ()
    in_source = all(each.removeprefix("_").startswith(_IN_SOURCE) for each in paths)
    return tuple(each.partition(".")[2] for each in paths) if in_source else ()


def _columns(path: str, shape: Shape, *, with_nanos: bool = True) -> Iterator[TableColumn]:
    """Yield a field's column, and that of its nanoseconds. A field without a usable column has no values."""
    column = shape.by_path.get(path)
    if column is None or isinstance(column.type, List | Json):
        yield TableColumn(path, None)
    else:
        yield TableColumn(column.name, column.stored_type)
        if column.nanos and with_nanos:
            yield TableColumn(column.nanos, INT32)
