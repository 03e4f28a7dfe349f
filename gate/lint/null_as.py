"""Lints each consumer's `null_as` values, by planning its view as the gate would."""

from collections.abc import Iterator

from msgspec.structs import replace

from gate.config.load import has_variable
from gate.decide.apply_config import applied
from gate.decide.state import VersionedSchema
from gate.decide.views import views
from gate.lint.rules import Fault, LintRule
from gate.model.consumer import Consumer
from gate.model.null_as import can_hold, nearest_value
from gate.model.rules import Rules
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
            path = path_of.get(column.name)  # A column of nanoseconds has none.
            if path is None or not (found := nearest_value(consumer.null_as, path, column.type)):
                continue
            owner, text = found
            if not (has_variable(text) or can_hold(column.type, text)):
                yield Fault(
                    LintRule.INVALID_NULL_AS,
                    f'consumer `{consumer.name}` has the `null_as` "{text}" for `{path}`,'
                    f" which {describe(column.type)} cannot hold",
                    "give a value of the field's type",
                    path,
                    ("consumers", consumer.name, "null_as", owner),
                )
