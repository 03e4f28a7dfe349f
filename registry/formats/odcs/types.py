"""Works out one type from a property's `logicalType`, its options and its `physicalType`.

The logical type says what sort of value it is. The physical type, if it is of that sort, says the rest.
"""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from registry.errors import SchemaError
from registry.formats.limits import fault
from registry.formats.odcs.document import OdcsObject
from registry.formats.odcs.elements import Element
from registry.formats.sql_types import TypeSyntax, by_name, parse_type
from registry.formats.values import is_integer, shown
from registry.model import types
from registry.model.types import Binary, Date, Decimal, Float, Integer, Json, String, Time, Timestamp, Type
from registry.wording import suggestion

ANY_VALUE = types.Field("", Json(), nullable=True)
_INSTANT, _OPEN = Timestamp(6, zoned=True), types.Record((), open=True)
_NUMBERS = Integer | Float | Decimal

NUMBER_FORMATS: dict[str, Type] = {
    **{f"i{bits}": Integer(bits) for bits in (8, 16, 32, 64)},
    **{f"u{bits}": Integer(bits * 2) for bits in (8, 16, 32)},
    "u64": Decimal(20, 0),
    "i128": Decimal(39, 0),
    "u128": Decimal(39, 0),
    "f32": types.FLOAT32,
    "f64": types.FLOAT64,
}
STRING_FORMATS: dict[str, Type] = {
    "date-time": _INSTANT,
    "date": Date(),
    "byte": Binary(),
    "binary": Binary(),
}
_LOGICAL: dict[str, Type] = {
    "string": String(),
    "integer": types.INT64,
    "number": types.FLOAT64,
    "boolean": types.Boolean(),
    "date": Date(),
    "time": Time(6),
    "timestamp": _INSTANT,
    "object": _OPEN,
    "array": types.List(ANY_VALUE),
    "vector": types.List(types.Field("", types.FLOAT32)),
    "map": types.Map(ANY_VALUE),
}
_MORE_NAMES: dict[Type, str] = {
    String(): "enum, nvarchar2, ntext, clob, longtext, mediumtext, uniqueidentifier",
    Binary(): "fixed",
    _OPEN: "struct, message",
    types.Map(ANY_VALUE): "map",
    Time(3): "time-millis",
    Time(6): "time-micros",
    Timestamp(3, zoned=True): "timestamp-millis",
    _INSTANT: "timestamp-micros, datetimeoffset",
    Timestamp(9, zoned=True): "timestamp-nanos",
    Timestamp(3, zoned=False): "local-timestamp-millis",
    Timestamp(6, zoned=False): "local-timestamp-micros, datetime2",
    Timestamp(9, zoned=False): "local-timestamp-nanos",
}
_UNSIZED = ("integer", "number", "float")
_DIGITS = re.compile("[0-9]{1,9}")
_QUOTED = re.compile("'[^']*'")


class Resolved(NamedTuple):
    """A property's type. `unread` names the keys whose text that type does not account for."""

    type: Type
    unread: tuple[str, ...] = ()


def type_syntax(chosen: OdcsObject, base: TypeSyntax) -> TypeSyntax:
    """Return the names of physical types. What `integer` and `float` mean depends on where the data is."""
    names, stored_as = {**base.names, **by_name(_MORE_NAMES)}, str(chosen.node.get("physicalType")).lower()
    if "bigquery" in chosen.servers("type"):
        names |= {"int": types.INT64, "timestamp": _INSTANT}
    elif stored_as in ("table", "view") and "snowflake" not in chosen.servers("type"):
        names["integer"] = types.INT32
    if stored_as == "record" or "avro" in chosen.servers("format"):
        names["float"] = types.FLOAT32
    return base._replace(names=names)


def resolve_type(element: Element, syntax: TypeSyntax, path: str) -> Resolved:
    """Return a property's type, without what its `properties`, `items` or `map` say."""
    physical, logical = _parsed(element.physical_type, syntax), element.logical_type.strip().lower()
    unread = ["physicalType"] if element.physical_type and physical is None else []
    if logical and logical not in _LOGICAL:
        named = _parsed(logical, syntax)
        if not (named or physical) and (advice := suggestion(logical, _LOGICAL)):
            raise fault(path, f"the `logicalType` {shown(element.logical_type)} is not known.{advice}")
        return Resolved(
            physical or named or Json(), (*unread, *["logicalType"] * bool(physical or not named))
        )
    type_ = _combined(logical, physical, element, path)
    is_sized = isinstance(type_, _NUMBERS) and element.physical_type.strip().lower() not in _UNSIZED
    if physical and (type(physical) is not type(type_) or (is_sized and physical != type_)):
        unread.append("physicalType")
    return Resolved(type_, tuple(unread))


def _parsed(text: str, syntax: TypeSyntax) -> Type | None:
    with suppress(SchemaError):
        return parse_type(text, syntax)
    return None


def _combined(logical: str, physical: Type | None, element: Element, path: str) -> Type:
    options = element.logical_type_options
    format_ = str(options.get("format", ""))
    match logical, physical:
        case "", None:
            return Json()
        case "", Decimal() if decimal := _stated_decimal(element, path):
            return decimal
        case ("", found) if found:
            return found
        case "integer" | "number", _:
            stored = physical if isinstance(physical, _NUMBERS) else None
            return (
                _stated_decimal(element, path) or NUMBER_FORMATS.get(format_) or stored or _LOGICAL[logical]
            )
        case "date" | "time" | "timestamp", _:
            return _temporal(logical, physical, format_, options.get("timezone"))
        case "string", Binary() | Json() | Date() | Time() | Timestamp() as stored:
            return stored
        case "string", _:
            return STRING_FORMATS.get(format_) or (physical if isinstance(physical, String) else String())
        case ("object", Json() | types.Map() | types.Null() as stored) | ("map", types.Map() as stored):
            return stored
        case "array" | "vector", Binary() | types.List() as stored:
            return stored
        case "vector", _ if options.get("elementType") in ("float64", "int8"):
            item = types.FLOAT64 if options["elementType"] == "float64" else Integer(8)
            return types.List(types.Field("", item))
        case _:
            return _LOGICAL[logical]


def _stated_decimal(element: Element, path: str) -> Decimal | None:
    """Return the decimal that `precision` and `scale` give, which is how datacontract-cli writes one."""
    stated = element.custom | element.logical_type_options
    precision, scale = _unquoted(stated.get("precision")), _unquoted(stated.get("scale", 0))
    if precision is None or "(" in element.physical_type:
        return None
    if not (is_integer(precision) and is_integer(scale) and precision > 0 and 0 <= scale <= precision):
        raise fault(path, f"no decimal has the precision {shown(precision)} and the scale {shown(scale)}.")
    return Decimal(precision, scale)


def _unquoted(value: Any) -> Any:
    """Return digits as their number. Tools write a custom property's value as text."""
    return int(value) if isinstance(value, str) and _DIGITS.fullmatch(value) else value


def _temporal(logical: str, physical: Type | None, pattern: str, timezone: object) -> Type:
    """Return a date, a time or a timestamp. Version 3.0 calls all three `date`, with a Java pattern."""
    letters = set(_QUOTED.sub("", pattern))
    has_clock, has_day = not letters.isdisjoint("HhKk"), not letters.isdisjoint("yYuMd")
    digits = 3 if isinstance(physical, Integer) else 6
    digits = min(pattern.count("S"), 9) or digits
    type_: Type
    if isinstance(physical, Time | Timestamp):
        type_ = physical
    elif logical == "time" or (logical == "date" and has_clock and not has_day):
        type_ = Time(digits)
    elif logical == "timestamp" or has_clock:
        type_ = Timestamp(digits, zoned=not has_clock or "Z" in pattern or not letters.isdisjoint("XxzVO"))
    else:
        type_ = Date()
    return (
        replace(type_, zoned=timezone) if isinstance(type_, Timestamp) and type(timezone) is bool else type_
    )
