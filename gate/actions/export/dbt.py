"""Describes a stream's tables and views as dbt sources."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from gate.actions.export.streams import stream_states
from gate.config.streams import Stream
from gate.decide.alterations import layout_of
from gate.decide.contract import placed_contract
from gate.decide.current import current_table
from gate.decide.state import StreamState
from gate.decide.views import views
from gate.model.columns import leaves
from gate.model.names import view_name
from gate.model.semantics import effective, value_units
from gate.model.table import Layout, TableColumn, TableName, View, read_comment, write_comment
from gate.services import Services
from gate.sinks.sql.types import type_of, write_type
from gate.sinks.sql.views import published_name

_GATE_COLUMNS = {
    "_partition": "The message's partition. Each ingested file has a negative number.",
    "_offset": "The message's offset.",
    "_timestamp": "The message's time, or the time of ingestion.",
    "_key": "The message's key, as text.",
    "_schema_id": "The registry's id of the message's schema.",
    "_tombstone": "True if the message's value was null.",
    "_op": "The operation: r (read), c (create), u (update), d (delete) or t (truncate).",
    "_source": "The change event's source block.",
    "_position": "The change's position in the source's log.",
    "_old_key": "The key that the row had before its key was updated.",
    "_row_key": "The key by which rows are told apart.",
    "_filled": "True if one of the row's values comes from an earlier change.",
}
_PLAIN_NAME = re.compile("[a-z_][a-z0-9_]*")
_OPENS_JINJA = re.compile(r"\{(?=[{%#])")


def dbt_sources(services: Services, stream: Stream) -> dict[str, Any]:
    """Return the content of a dbt properties file, with a source for each schema of the warehouse."""
    tables = defaultdict(list)
    for each, state in stream_states(services, stream):
        for name, properties in _tables(services, each, state):
            tables[name.schema].append({"name": name.name, **properties})
    quoting = {"schema": True, "identifier": True}
    sources = [
        {"name": schema, "loader": "driftgate", "quoting": quoting, "tables": found}
        for schema, found in tables.items()
    ]
    return {"version": 2, "sources": _without_jinja(sources)}


def _tables(
    services: Services, stream: Stream, state: StreamState
) -> Iterator[tuple[TableName, dict[str, Any]]]:
    def table(
        name: TableName, description: str, config: dict[str, Any], columns: Iterable[TableColumn]
    ) -> tuple[TableName, dict[str, Any]]:
        own = list(columns)
        stored = services.sink.stored_columns(
            name, own, layout_of(state.rules) if name == stream.table else Layout()
        )
        dialect = services.landing.backend.dialect
        described = [_column(ours.name, theirs, dialect) for ours, theirs in zip(own, stored, strict=True)]
        return name, {"description": description, "config": config, "columns": described}

    # A split stream's own table has only the messages without a type, so it may be quiet for ever.
    freshness = {} if stream.rules.split else _freshness(stream)
    about = {"stream": stream.name, "topic": stream.topic}
    config = {**freshness, "meta": about}
    yield table(stream.table, _landing_description(stream), config, state.shape.table_columns)
    if current := current_table(state):
        description = f"The newest row of each live key of {stream.table}."
        yield table(current.definition.name, description, config, current.columns)
    consumers = {view_name(each.name, stream.name): each for each in state.rules.consumers}
    for view in views(state, stream.view_schema, stream.name):
        consumer = consumers[view.name.name]
        meta = about | ({"owner": consumer.owner} if consumer.owner else {})
        description = f"The contract's columns that {consumer.name} reads of {view.source or stream.table}."
        yield table(view.name, description, {"meta": meta}, _view_columns(view, state))


def _landing_description(stream: Stream) -> str:
    which = " that has no event type" if stream.rules.split else ""
    if stream.parent:
        which = f" of the event type {stream.suffix}"
    return f"One row for each message{which} on the topic {stream.topic}."


def _freshness(stream: Stream) -> dict[str, Any]:
    minutes = math.ceil((stream.parent or stream).settings.lag_seconds / 60)
    return {
        "loaded_at_field": "_timestamp",
        "freshness": {"warn_after": {"count": minutes, "period": "minute"}},
    }


def _view_columns(view: View, state: StreamState) -> Iterator[TableColumn]:
    """Yield a view's columns. One that the view converts has the contract's unit, and not the table's."""
    comments = {each.name: each.comment for each in state.shape.table_columns}
    contract = state.contract and placed_contract(state, state.contract.schema).schema
    promised = leaves(effective(contract), state.json_paths - state.split_json_paths) if contract else []
    by_path = state.shape.by_path
    fields = {by_path[each.path].name: each.field for each in promised if each.path in by_path}
    for column in view.columns:
        unit, meaning = read_comment(comments[column.name])
        unit = value_units(fields[column.name])[0] if column.factor else unit
        yield TableColumn(published_name(column), column.type, write_comment(unit, meaning))


def _column(gate_name: str, stored: TableColumn, dialect: str) -> dict[str, Any]:
    unit, meaning = read_comment(stored.comment)
    entry: dict[str, Any] = {"name": stored.name, "data_type": write_type(dialect, type_of(stored))}
    if not _PLAIN_NAME.fullmatch(stored.name):
        entry["quote"] = True
    stated = f"{meaning} ({unit})" if meaning and unit else meaning or (unit and f"In {unit}")
    if description := stated or _GATE_COLUMNS.get(gate_name):
        entry["description"] = description
    if meta := {key: text for key, text in (("unit", unit), ("meaning", meaning)) if text}:
        entry["config"] = {"meta": meta}
    return entry


def _without_jinja(value: Any) -> Any:
    """Escape every text, since dbt renders each as a template and would run what a producer has written."""
    match value:
        case dict():
            return {key: _without_jinja(each) for key, each in value.items()}
        case list():
            return [_without_jinja(each) for each in value]
        case str():
            return _OPENS_JINJA.sub('{{ "{" }}', value)
        case _:
            return value
