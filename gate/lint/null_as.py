"""Lints each consumer's `null_as` values, by building its view as the gate would."""

from collections.abc import Iterator

from msgspec.structs import replace

from gate.config.load import has_variable
from gate.decide.apply_config import applied
from gate.decide.state import VersionedSchema
from gate.decide.views import views
from gate.lint.rules import Fault, LintRule
from gate.model.rules import Consumer, Rules
from gate.sinks.sql.duckdb_casts import DuckDBCasts
from gate.sinks.sql.views import create_view
from registry.errors import InputError
from registry.model.schema import Schema
from registry.model.types import describe


def null_as_faults(contract: Schema, consumer: Consumer, rules: Rules) -> Iterator[Fault]:
    if not consumer.null_as:
        return
    try:
        state = applied(None, replace(rules, consumers=(consumer,)), VersionedSchema(contract))
    except InputError:  # No table could keep this contract, so it has no view.
        return
    path_of = {column.name: column.path for column in state.shape.columns}
    for view in views(state, "published", "stream"):
        for column in view.columns:
            if column.null_as is None or has_variable(column.null_as):
                continue
            try:
                create_view(DuckDBCasts(), view.name, replace(view, columns=(column,)))
            except InputError:
                path = path_of[column.name]
                yield Fault(
                    LintRule.INVALID_NULL_AS,
                    f'consumer `{consumer.name}` has the `null_as` "{column.null_as}" for `{path}`,'
                    f" which {describe(column.type)} cannot hold",
                    "give a value of the field's type",
                    path,
                    ("consumers", consumer.name, "null_as", path),
                )
