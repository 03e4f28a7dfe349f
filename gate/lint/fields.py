"""Lints a contract's units and meanings, and the fields that its stream's settings name."""

import re
from collections.abc import Iterator, Mapping

from gate.lint.rules import Fault, LintRule
from gate.model.consumer import Consumer
from gate.model.envelope import SOURCE
from gate.model.rules import Rules
from registry.errors import InputError
from registry.model import paths
from registry.model.schema import Schema, children, fields_by_path, walk
from registry.model.types import Decimal, Field, Float, Integer, Json, Null, Record, Recursion
from registry.model.units import is_known_unit
from registry.wording import suggestion_or_list

_IDENTIFIER = re.compile(r"(?i:(^|[^a-z])ids?$)|[a-z0-9]I[dD]s?$")
_MOST_SUGGESTIONS = 1000


def annotation_faults(contract: Schema) -> Iterator[Fault]:
    for path, field in _named_fields(contract):
        values = list(_values(field, path, None, None))
        name = f"`{path}`" if path else "the top level"
        if any(_is_quantity(each, field.name) and not unit for each, unit, _ in values):
            step = "add a `unit`, such as USD or ms; `count` or `none` if it measures nothing"
            yield Fault(LintRule.MISSING_UNIT, f"{name} is a number without a unit", step, path)
        for unit in dict.fromkeys(unit for _, unit, _ in values if unit and not is_known_unit(unit)):
            step = "use a known unit; any other is compared as text, and cannot be converted"
            yield Fault(LintRule.UNKNOWN_UNIT, f'{name} has the unknown unit "{unit}"', step, path)
        if any(_holds_data(each) and not meaning for each, _, meaning in values):
            step = "add a `meaning` that says what the value is; `doc` and `description` are not compared"
            yield Fault(LintRule.MISSING_MEANING, f"{name} has no meaning", step, path)


def _named_fields(contract: Schema) -> Iterator[tuple[str, Field]]:
    yield paths.ROOT, contract.root
    for path, field in walk(contract.root):
        if isinstance(field.type, Record):
            yield from children(field, path)


def _values(
    field: Field, path: str, unit: str | None, meaning: str | None
) -> Iterator[tuple[Field, str | None, str | None]]:
    """Yield the values inside a field's lists, maps and unions, each with its nearest unit and meaning."""
    unit, meaning = field.unit or unit, field.meaning or meaning
    inside = [] if isinstance(field.type, Record) else children(field, path)
    if not inside:
        yield field, unit, meaning
    for inner_path, inner in inside:
        yield from _values(inner, inner_path, unit, meaning)


def _is_quantity(value: Field, name: str) -> bool:
    """Return whether a value is a number that measures something, unlike a code or an identifier."""
    whole = isinstance(value.type, Integer) or (isinstance(value.type, Decimal) and not value.type.scale)
    if value.enum is not None or (whole and _IDENTIFIER.search(name)):
        return False
    return isinstance(value.type, Integer | Float | Decimal)


def _holds_data(value: Field) -> bool:
    """Return whether a value needs its own meaning. A record with fields does not, since they have theirs."""
    if isinstance(value.type, Record):
        return value.type.open and not value.type.fields
    return not isinstance(value.type, Null | Recursion)


def consumer_faults(contract: Schema, consumer: Consumer) -> Iterator[Fault]:
    fields = fields_by_path(contract)
    who, place = f"consumer `{consumer.name}`", ("consumers", consumer.name)
    uses = (("reads", "reads", consumer.reads), ("null_as", "has a `null_as` for", consumer.null_as))
    for key, verb, used in () if consumer.dbt else uses:  # A model may read what landed beyond the contract.
        for path in used:
            if _may_exist(path, fields) or not (contract.complete or key == "reads"):
                continue
            step = _correction(path, fields)
            rule = LintRule.UNKNOWN_FIELD if contract.complete else LintRule.UNMATCHED_READ
            lacks = "contract does not have" if contract.complete else "partial contract does not list"
            yield Fault(rule, f"{who} {verb} `{path}`, which the {lacks}", step, path, (*place, key))
    for path, field in fields.items():
        if path and field.deprecated and consumer.reads_path(path):
            step = (
                "move the consumer off it"
                if consumer.reads or consumer.dbt
                else "list the fields it needs in `reads`"
            )
            message = f"{who} still reads `{path}`, which is deprecated"
            yield Fault(LintRule.DEPRECATED_READ, message, step, path, (*place, "reads"))


def current_faults(contract: Schema, rules: Rules) -> Iterator[Fault]:
    """Yield a fault for each path in `current` that a complete contract lacks."""
    if not (current := rules.current) or not contract.complete:
        return
    fields = fields_by_path(contract)
    in_source = rules.envelope and all(p.removeprefix("_").startswith(f"{SOURCE}.") for p in current.order_by)
    order_by = [] if in_source else [path for path in current.order_by if path != "_timestamp"]
    for key, used in (("key", current.key), ("order_by", order_by), ("deleted", [current.deleted])):
        for path in (each for each in used if each and not _may_exist(each, fields)):
            message = f"`current.{key}` has `{path}`, which the contract does not have"
            yield Fault(LintRule.UNKNOWN_FIELD, message, _correction(path, fields), path, ("current", key))


def split_faults(contract: Schema, rules: Rules) -> Iterator[Fault]:
    """Yield a fault if a complete contract lacks the field of `split_by`. An envelope has more fields."""
    if not (rules.split and rules.split.by == "field" and contract.complete) or rules.envelope:
        return
    path, fields = rules.split.name or "", fields_by_path(contract)
    if not _may_exist(path, fields):
        message = f"`split_by` has `{path}`, which the contract does not have"
        yield Fault(LintRule.UNKNOWN_FIELD, message, _correction(path, fields), path, ("split_by",))


def _correction(path: str, fields: Mapping[str, Field]) -> str:
    guess = suggestion_or_list(path, list(fields)[:_MOST_SUGGESTIONS], "Known")
    return f"correct the path, or add the field to the contract.{guess}".removesuffix(".")


def _may_exist(path: str, fields: Mapping[str, Field]) -> bool:
    """Return whether a path is in the contract, or inside a part whose fields the contract does not list."""
    try:
        enclosing = [paths.ROOT, *paths.ancestors(path)]
    except InputError:
        return False
    nearest = fields[next(each for each in reversed(enclosing) if each in fields)].type
    return path in fields or isinstance(nearest, Json | Recursion) or nearest == Record((), open=True)
