"""The parser of type names, as contracts, SQL databases and Driftgate's own reports spell them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from registry.errors import SchemaError
from registry.formats.limits import MAX_DEPTH
from registry.formats.values import shown
from registry.model import types
from registry.wording import suggestion

_SPELLINGS: dict[types.Type, str] = {
    types.Boolean(): "boolean, bool",
    types.Integer(8): "tinyint, int1",
    types.Integer(16): "smallint, int2, int16, short, smallserial, utinyint, uint8",
    types.INT32: "int, int4, int32, mediumint, serial, usmallint, uint16",
    types.INT64: "integer, bigint, int8, int64, long, bigserial, uinteger, uint32",
    types.Decimal(20, 0): "ubigint, uint64",
    types.Decimal(39, 0): "hugeint, int128, uhugeint",
    types.FLOAT32: "real, float4, float32",
    types.FLOAT64: "number, float, double, double precision, float8, float64",
    types.Decimal(38, 9): "decimal, numeric, dec",
    types.String(): "string, text, varchar, char, character, character varying, nvarchar, nchar, "
    "varchar2, bpchar, citext, uuid",
    types.Binary(): "binary, varbinary, bytes, bytea, blob",
    types.Date(): "date",
    types.Time(6): "time, time without time zone",
    types.Time(9): "time_ns",
    types.Timestamp(0, zoned=False): "timestamp_s",
    types.Timestamp(3, zoned=False): "timestamp_ms",
    types.Timestamp(6, zoned=False): "timestamp, datetime, timestamp_ntz, timestamp without time zone",
    types.Timestamp(9, zoned=False): "timestamp_ns",
    types.Timestamp(6, zoned=True): "timestamptz, timestamp_tz, timestamp_ltz, timestamp with time zone, "
    "date-time",
    types.Json(): "json, jsonb, variant, any",
    types.Null(): "null",
    types.Record((), open=True): "object, record",
    types.List(types.Field("", types.Json(), nullable=True)): "array, list",
}
_SUFFIXED_LIST = re.compile(r"(.+?)(?: ?\[[0-9]*\]| array)")
_WRAPPED = re.compile(r"(list|array|map) ?(?:<(.+)>|\((.+)\))")
_MAP_KEY = re.compile(r"^ ?(?:string|text|varchar) ?,")
_MAX_SECOND_DIGITS = 9
_FLOAT32_BITS = 24
_MAX_CHARACTERS = 1000


class TypeSyntax(NamedTuple):
    """The type names that a contract or a database accepts."""

    names: Mapping[str, types.Type]
    decimals: tuple[str, ...]  # The names that take a precision and a scale.
    sized: re.Pattern[str]  # Matches the words before the brackets, two sizes, and the words after.
    strict: bool  # Whether sizes are checked. Those that a database reports are taken as they are.


def by_name(spellings: Mapping[types.Type, str]) -> dict[str, types.Type]:
    """Turn a table from types to their comma-separated names into one from each name to its type."""
    return {name: type_ for type_, names in spellings.items() for name in names.split(", ")}


CONTRACTS = TypeSyntax(
    by_name(_SPELLINGS),
    ("decimal", "numeric", "dec", "number"),
    re.compile(r"([^()]*)\( ?([0-9]{1,9}|max) ?(?:, ?([0-9]{1,9}) ?)?\)([^()]*)"),
    strict=True,
)
# PostgreSQL's `numeric` without digits: up to 131,072 before the point, and 16,383 after it.
UNBOUNDED = types.Decimal(131_072 + 16_383, 16_383)
UNBOUNDED_NUMERICS = CONTRACTS._replace(
    names={**CONTRACTS.names, **by_name({UNBOUNDED: "decimal, numeric, dec"})}
)


def parse_type(text: str, dialect: TypeSyntax = CONTRACTS) -> types.Type:
    """Return the type that `text` names, or raise `SchemaError`.

    In a contract, `integer` is int64 and `number` float64, as in JSON. `int8` is eight bytes, as in SQL.
    """
    if len(text) > _MAX_CHARACTERS:
        raise SchemaError(f"{shown(text)} is too long to be a type.")
    return _parse(" ".join(text.lower().split()), dialect, depth=0)


def _parse(text: str, dialect: TypeSyntax, depth: int) -> types.Type:
    def element(inner: str) -> types.Field:
        return types.Field("", _parse(inner.strip(), dialect, depth + 1), nullable=True)

    if depth > MAX_DEPTH:
        raise SchemaError(f"the type nests more than {MAX_DEPTH} levels deep. Flatten it.")
    if suffixed := _SUFFIXED_LIST.fullmatch(text):
        return types.List(element(suffixed[1]))
    if wrapped := _WRAPPED.fullmatch(text):
        kind, inner = wrapped[1], wrapped[2] or wrapped[3]
        return types.Map(element(_MAP_KEY.sub("", inner))) if kind == "map" else types.List(element(inner))
    sized, names = dialect.sized.fullmatch(text), dialect.names
    name = " ".join(f"{sized[1]} {sized[4]}".split()) if sized else text
    if name not in names and not (sized and name in dialect.decimals):
        advice = " Use a name such as string, bigint, decimal(12,2) or timestamptz."
        raise SchemaError(f"{shown(text)} is not a known type.{suggestion(name, names) or advice}")
    type_ = _with_size(dialect, name, sized[2], sized[3]) if sized else names[name]
    if type_ is None:
        raise SchemaError(f"the numbers in {shown(text)} do not fit that type.")
    return type_


def _with_size(dialect: TypeSyntax, name: str, first: str, second: str | None) -> types.Type | None:
    base, lax = dialect.names.get(name), not dialect.strict
    if first == "max":
        return base if isinstance(base, types.String | types.Binary) and second is None else None
    size = int(first)
    if name in dialect.decimals:
        scale = int(second or 0)
        return types.Decimal(size, scale) if (lax or size > 0) and scale <= size else None
    match base:
        case _ if dialect.strict and second is not None:
            return None
        case types.String() | types.Binary():
            return type(base)(size)
        case types.Time() if lax or size <= _MAX_SECOND_DIGITS:
            return types.Time(size)
        case types.Timestamp(_, zoned) if lax or size <= _MAX_SECOND_DIGITS:
            return types.Timestamp(size, zoned)
        case types.Integer() if dialect.strict:
            return base  # MySQL's display width
        case _ if base in (types.FLOAT32, types.FLOAT64) and (lax or name == "float"):
            return types.FLOAT32 if size <= _FLOAT32_BITS else types.FLOAT64
        case _:
            return None
