"""Plans each consumer's published view: the contract's columns that it reads, with the contract's types."""

from collections.abc import Iterator

from gate.decide.contract import placed_consumers, placed_contract
from gate.decide.mappings import Mapped
from gate.decide.state import StreamState
from gate.model.columns import Leaf, has_nanoseconds, leaves, list_of
from gate.model.consumer import Consumer
from gate.model.names import column_name, view_name
from gate.model.null_as import stand_in
from gate.model.semantics import effective, value_units
from gate.model.shape import Shape, stored_type
from gate.model.table import TableName, View, ViewColumn
from gate.model.widening import decimal_of
from registry.drift.kinds import Kind, Verdict
from registry.drift.policies import Policy
from registry.drift.type_changes import type_changes
from registry.model import paths
from registry.model.types import INT32, Decimal, List, Time, Timestamp, Type
from registry.model.units import conversion_factor, same_unit


def views(state: StreamState, schema: str, stream: str) -> list[View]:
    """Return the consumers' views, or an empty list until the table has every column of the contract."""
    if state.contract is None or all(each.dbt for each in state.rules.consumers):
        return []
    contract = placed_contract(state, state.contract.schema)
    promised = [
        leaf
        for leaf in leaves(effective(contract.schema), state.json_paths - state.split_json_paths)
        if not state.omits(leaf.path)
    ]
    if any(leaf.path not in state.shape.by_path for leaf in promised):
        return []
    found, source = [], state.rules.current.name if state.rules.current else None
    only_rows = source is None and state.rules.envelope is not None
    for consumer in (each for each in placed_consumers(state, contract) if not each.dbt):
        read = (leaf for leaf in promised if consumer.reads_path(leaf.path))
        columns = tuple(each for leaf in read for each in _columns(leaf, consumer, state.shape, contract))
        if columns:
            found.append(
                View(TableName(schema, view_name(consumer.name, stream)), columns, source, only_rows)
            )
    return found


def _columns(leaf: Leaf, consumer: Consumer, shape: Shape, contract: Mapped) -> Iterator[ViewColumn]:
    column = shape.by_path[leaf.path]
    values = paths.child(leaf.path, paths.Inside.ITEMS) if isinstance(column.type, List) else leaf.path
    unit = shape.semantics_of(values).unit
    origin = contract.origin(leaf.path)
    wanted = value_units(leaf.field)
    factor = None
    if unit and len(wanted) == 1 and not same_unit(unit, wanted[0]):
        factor = conversion_factor(unit, wanted[0])
    promised = leaf.field.type if isinstance(leaf.field.type, Time | Timestamp) else leaf.type
    if has_nanoseconds(promised):
        promised = stored_type(promised)
    type_ = promised if factor else _published_type(promised, column.stored_type, consumer.policy)
    null_as = stand_in(consumer.null_as, origin, type_)
    rounds = factor is None and _places(type_) not in (None, _places(column.stored_type))
    name = column_name(origin, {each.name for each in shape.table_columns}) if origin != leaf.path else None
    yield ViewColumn(column.name, column.stored_type, type_, rounds, factor, null_as, published_as=name)
    if column.nanos and has_nanoseconds(leaf.type):
        yield ViewColumn(column.nanos, INT32, INT32)


def _published_type(promised: Type, stored: Type, policy: Policy) -> Type:
    """Return a view column's type: the contract's, with a wider range if the consumer's policy allows it."""
    match promised, stored:
        case List(promised_item), List(stored_item):
            return list_of(_published_type(promised_item.type, stored_item.type, policy))
        case Time() | Timestamp(), _:
            return promised
        case Decimal(), Decimal():
            wider = decimal_of(max(stored.integer_digits, promised.integer_digits), promised.scale)
            return wider if policy.verdict(Kind.PRECISION_WIDENED) == Verdict.NON_BREAKING else promised
        case _:
            kinds = type_changes(promised, stored)
            accepted = all(policy.verdict(kind) == Verdict.NON_BREAKING for kind in kinds)
            return stored if accepted else promised


def _places(type_: Type) -> int | None:
    match type_:
        case Decimal(_, places) | Time(places) | Timestamp(places):
            return places
        case List(item):
            return _places(item.type)
        case _:
            return None
