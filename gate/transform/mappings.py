"""Applies approved mappings to values. A conversion is exact, or its record is dead-lettered."""

import decimal
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from gate.decide.mappings import Convert, MappingStep, Move, When, destination
from gate.decode.json.columns import slots
from gate.decode.json.misfits import text_of
from gate.decode.json.numbers import reads_back
from gate.decode.json.parse import decode_exactly, encode
from gate.decode.json.times import to_texts
from gate.decode.json.values import Unrepresentable, as_number, observe, to_arrow
from gate.model.arrow import arrow_type
from gate.model.columns import item_type, list_of
from gate.model.widening import as_decimal
from registry.model import paths
from registry.model.paths import Inside
from registry.model.types import Decimal, Field, Float, Integer, Json, List, Null, Type, describe
from registry.wording import with_article

Typed = tuple[pa.Array, Type]
Steps = list[str | Inside]
Condition = Callable[[Any, Any], bool]  # Of a container, and a key or an index in it.

_EXACT = decimal.Context(prec=200, traps=[decimal.Inexact])


class Inexact(NamedTuple):
    """Why a record cannot be mapped. If one value is the cause, it is null at `path`, and `text` has it.

    A number's text is its exact fraction in the column's unit, such as `5/3`.
    """

    reason: str
    path: str = paths.ROOT
    text: str | None = None


class _Moved(NamedTuple):
    """A move's `target`, and the JSON objects into which it has put a value."""

    target: Steps
    holders: list[dict[Any, Any]]


def remap_records(records: list[Any], steps: Sequence[MappingStep]) -> dict[int, list[Inexact]]:
    """Map parsed JSON records in place. Return what could not be mapped, by record."""
    refused = defaultdict(list)
    moved: dict[str, _Moved] = {}
    for number, step in enumerate(steps):
        route, applies = paths.steps(step.path), _condition(step, moved)
        if isinstance(step, Move):
            moved[step.path] = target, holders = _Moved(paths.steps(step.to), [])
            for row, record in enumerate(records):
                try:
                    holders.extend(_move(record, route, target, applies))
                except Unrepresentable:
                    refused[row].append(Inexact(_reason(step)))
            continue
        for row, record in enumerate(records):
            for holder, key in slots(record, route) if route else ():
                try:
                    if applies(holder, key):
                        holder[key] = _converted(holder[key], Fraction(step.factor), step.type)
                except Unrepresentable:
                    refused[row].append(_inexact(holder[key], step, steps[number + 1 :]))
                    holder[key] = None
    return refused


def remap_columns(
    columns: dict[str, Typed], steps: Sequence[MappingStep]
) -> tuple[dict[str, Typed], dict[int, list[Inexact]]]:
    """Return the mapped Arrow columns, and what could not be mapped, by row."""
    refused = defaultdict(list)
    for number, step in enumerate(steps):
        holder = next((path for path in (paths.ROOT, *paths.ancestors(step.path)) if path in columns), None)
        if holder is not None and isinstance(columns[holder][1], Json):
            texts, reasons = _remap_json(columns[holder][0], holder, step)
            columns = columns | {holder: (texts, Json())}
            for row, reason in reasons.items():
                refused[row].append(Inexact(reason))
        elif isinstance(step, Move):
            columns = {paths.rebase(path, step.path, step.to): typed for path, typed in columns.items()}
        elif holder is not None or step.path in columns:
            path, type_ = (step.path, step.type) if holder is None else (holder, list_of(step.type))
            array, invalid = _convert_column(*columns[path], Fraction(step.factor), type_)
            columns = columns | {path: (array, type_)}
            for row, value in invalid.items():
                refused[row].append(_inexact(value, step, steps[number + 1 :]))
    return columns, refused


def remap_values(
    path: str, values: dict[int, Any], steps: Sequence[MappingStep]
) -> tuple[str, dict[int, Any], dict[int, list[Inexact]]]:
    """Map some JSON values of one column, by row. Return their path, themselves, and those that fail."""
    refused = {}
    for number, step in enumerate(steps):
        if isinstance(step, Move):
            path = paths.rebase(path, step.path, step.to)
        elif paths.within(step.path, path):
            type_, given, values = step.type if step.path == path else list_of(step.type), values, {}
            for row, value in given.items():
                try:
                    values[row] = _converted(value, Fraction(step.factor), type_)
                except Unrepresentable:
                    refused[row] = [_inexact(value, step, steps[number + 1 :])]
    return path, values, refused


def _inexact(value: Any, step: Convert, later: Sequence[MappingStep]) -> Inexact:
    """Describe a value that a conversion fails on. It has a text only if that is in the column's unit."""
    text = None
    again = (each for each in later if isinstance(each, Convert) and each.path == step.path)
    origins = (None, step.when.moved_from)
    if type(value) not in (list, dict) and not any(each.when.moved_from in origins for each in again):
        if Fraction(step.factor) == 1:
            text = text_of(value) if isinstance(value, str | int | float | decimal.Decimal) else None
        else:
            with suppress(Unrepresentable):
                text = str(Fraction(as_number(value)) * Fraction(step.factor))
    return Inexact(_reason(step), destination(step.path, later), text)


def _reason(step: MappingStep) -> str:
    if isinstance(step, Move):
        return f"`{step.path}` cannot move to `{step.to}`, because a value that is no object is in the way"
    return f"`{step.path}` times {step.factor} is not exactly {with_article(describe(step.type))}"


def _remap_json(texts: pa.Array, path: str, step: MappingStep) -> tuple[pa.Array, dict[int, str]]:
    # Wrap each value in an object with the key "column", so that the step's paths can start there.
    def inside(full: str) -> str:
        return paths.join(["column", *paths.steps(full)[len(paths.steps(path)) :]])

    to = {"to": inside(step.to)} if isinstance(step, Move) else {}
    step = replace(step, path=inside(step.path), when=When(), **to)  # The schema has met the condition.
    records = [{"column": text and decode_exactly(text.encode())} for text in texts.to_pylist()]
    refused = remap_records(records, [step])
    values = [None if record["column"] is None else encode(record["column"]) for record in records]
    return pa.array(values, pa.string()), {
        row: why[0].reason.replace("column", path, 1) for row, why in refused.items()
    }


def _condition(step: MappingStep, moved: dict[str, _Moved]) -> Condition:
    """Return the test of whether a step applies to a value, given what the steps before it have `moved`."""
    when, origin = replace(step.when, moved_from=None), step.when.moved_from
    is_any_form, brought = when == When(), set[int]()
    if origin is not None and origin in moved:
        target, holders = moved[origin]
        route = paths.steps(step.path)[len(target) - 1 :]
        brought = {id(inner) for holder in holders for inner, _ in slots(holder, route)}

    def applies(holder: Any, key: Any) -> bool:
        if origin is not None and id(holder) not in brought:
            return False
        return is_any_form or when.matches(Field("", observe(holder[key]) or Null()))

    return applies


def _move(record: Any, source: Steps, target: Steps, applies: Condition) -> Iterator[dict[Any, Any]]:
    """Move a record's values, and yield each object that has received one."""
    shared = max((index + 1 for index, step in enumerate(source) if isinstance(step, Inside)), default=0)
    bases = [holder[key] for holder, key in slots(record, source[:shared])] if shared else [record]
    for base in bases:
        for holder, key in slots(base, source[shared:]):
            if not applies(holder, key) or any(slots(base, target[shared:])):
                continue
            destination = base
            for name in target[shared:-1]:
                if destination.get(name) is None:
                    destination[name] = {}
                destination = destination[name]
                if not isinstance(destination, dict):
                    raise Unrepresentable
            destination[target[-1]] = holder.pop(key)
            yield destination


def _converted(value: Any, factor: Fraction, type_: Type) -> Any:
    if isinstance(type_, List) and isinstance(value, list):
        return [_converted(item, factor, type_.item.type) for item in value]
    if value is None or not isinstance(type_, Integer | Float | Decimal):
        return value
    if isinstance(value, float) and not math.isfinite(value):
        return value
    try:
        exact = _EXACT.divide(_EXACT.multiply(as_number(value), factor.numerator), factor.denominator)
    except decimal.Inexact:
        raise Unrepresentable from None
    if not isinstance(type_, Float):
        return int(exact) if exact == int(exact) else exact
    if as_number(float(exact)) == exact:
        return float(exact)
    if isinstance(value, decimal.Decimal):  # It was no float before, so the column's own rule applies.
        return exact
    raise Unrepresentable


def _unrounded(value: Any, type_: Type) -> Any:
    """Return the value, but refuse it if it or an item of it would be rounded to become a float."""
    if isinstance(type_, Float):
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, float | decimal.Decimal) and not reads_back(each, type_.bits):
                raise Unrepresentable
    return value


def _convert_column(
    array: pa.Array, old: Type, factor: Fraction, new: Type
) -> tuple[pa.Array, dict[int, Any]]:
    """Return the converted array, and by index the values that do not convert, which are null in it."""
    if isinstance(old, Integer | Decimal) and isinstance(new, Integer | Decimal):
        try:
            digits = as_decimal(old)
            wide = array.cast(pa.decimal256(digits.precision, digits.scale))
            by = pa.scalar(_EXACT.divide(factor.numerator, factor.denominator))
            return pc.multiply(wide, by).cast(arrow_type(new)), {}
        except (pa.ArrowInvalid, decimal.Inexact):
            pass  # Some value does not convert: find which, one by one.
    if pa.types.is_temporal(array.type) or pa.types.is_struct(array.type):
        array = to_texts(array)
    values: list[Any] = []
    inexact = []
    for value in (given := array.to_pylist()):
        try:
            values.append(_unrounded(_converted(value, factor, new), item_type(new)))
        except Unrepresentable:
            inexact.append(len(values))
            values.append(None)
    converted, invalid = to_arrow(values, new)
    return converted, {row: given[row] for row in (*inexact, *invalid)}
