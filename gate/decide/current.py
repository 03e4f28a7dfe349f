"""Plans a stream's current table from its rules and its shape."""

from collections.abc import Iterator
from difflib import get_close_matches

from msgspec.structs import replace

from gate.decide.keys import renamed_fields
from gate.decide.state import StreamState
from gate.model.current import CHANGE_COLUMNS, OLD_KEY, OP, POSITION, SOURCE, CurrentTable, Definition
from gate.model.rules import Rules
from gate.model.shape import GATE_COLUMNS, Shape
from gate.model.table import TableColumn
from registry.errors import InputError
from registry.model import paths
from registry.model.types import INT32, Json, List
from registry.wording import suggestion_or_list

_IN_SOURCE = "source."
_GATE_ORDERS = {each.name: each for each in GATE_COLUMNS if each.name in ("_timestamp", "_offset")}


def current_table(state: StreamState) -> CurrentTable | None:
    rules, shape = state.rules.current, state.shape
    if rules is None or not shape.change_columns:
        return None
    source_fields = _source_fields(state)
    definition = Definition(
        rules.name,
        state.rules.envelope is not None,
        tuple(each for path in rules.key for each in _columns(path, shape)),
        () if source_fields else tuple(each for path in rules.order_by for each in _columns(path, shape)),
        source_fields,
        next(_columns(rules.deleted, shape)) if rules.deleted else None,
        rules.placeholder,
        renamed_fields(state),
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


def check_settings(state: StreamState, before: StreamState | None) -> None:
    """Raise `InputError` if an edited `current` names a field that is misspelt, missing, or cannot serve."""
    rules, columns = state.rules.current, state.shape.by_path
    if rules is None or (before and before.rules.current == rules):
        return
    for setting, path in named_paths(state):
        is_due = state.started and setting != "deleted"
        if path not in columns and (is_due or get_close_matches(path, columns, cutoff=0.85)):
            raise InputError(
                f"`current.{setting}` has `{path}`, but the table has no such field."
                f"{suggestion_or_list(path, columns, 'Its fields')}"
            )
        if path in columns and isinstance(columns[path].type, List | Json):
            raise InputError(
                f"`current.{setting}` has `{path}`, which is no single value. Name another field."
            )
    for path in rules.key if state.key and state.rules.envelope else ():
        if state.key and paths.steps(path)[0] not in state.key.fields:
            raise InputError(
                f"`current.key` has `{path}`, but deletes have landed with only their message's key. "
                "Land the topic in a new stream with this setting."
            )


def named_paths(state: StreamState) -> list[tuple[str, str]]:
    """Return each of the row's fields that `current` names, after the name of its setting."""
    if (rules := state.rules.current) is None:
        return []
    order_by = () if _source_fields(state) else (each for each in rules.order_by if each not in _GATE_ORDERS)
    named = {"key": rules.key, "order_by": order_by, "deleted": [rules.deleted] if rules.deleted else []}
    return [(setting, path) for setting, some in named.items() for path in some]


def _source_fields(state: StreamState) -> tuple[str, ...]:
    """Return the fields of the envelope's `source` that `order_by` names, if it names nothing else."""
    named = state.rules.current.order_by if state.rules.current and state.rules.envelope else ()
    in_source = all(each.removeprefix("_").startswith(_IN_SOURCE) for each in named)
    return tuple(each.partition(".")[2] for each in named) if in_source else ()


def _columns(path: str, shape: Shape) -> Iterator[TableColumn]:
    """Yield a field's column, and that of its nanoseconds. A field without a usable column has no values."""
    column = shape.by_path.get(path)
    if path in _GATE_ORDERS:
        yield _GATE_ORDERS[path]
    elif column is None or isinstance(column.type, List | Json):
        yield TableColumn(path, None)
    else:
        yield TableColumn(column.name, column.stored_type)
        if column.nanos:
            yield TableColumn(column.nanos, INT32)
