"""Writes and reads column types in each SQL dialect."""

import re

from gate.model.columns import MAX_DECIMAL_DIGITS, list_of
from gate.model.table import TableColumn
from registry.errors import InputError, SchemaError
from registry.formats.sql_types import CONTRACTS, TypeSyntax, by_name, parse_type
from registry.model import types

DIALECTS = ("duckdb", "postgres", "spark", "snowflake", "bigquery")

_INT8, _INT16 = types.Integer(8), types.Integer(16)
_TIME, _LOCAL, _ZONED = types.Time(6), types.Timestamp(6, False), types.Timestamp(6, True)

# One spelling for each of DIALECTS.
_WRITTEN: dict[types.Type, tuple[str, ...]] = {
    types.Boolean(): ("BOOLEAN", "boolean", "BOOLEAN", "BOOLEAN", "BOOL"),
    _INT8: ("TINYINT", "smallint", "TINYINT", "NUMBER(3,0)", "INT64"),
    _INT16: ("SMALLINT", "smallint", "SMALLINT", "NUMBER(5,0)", "INT64"),
    types.INT32: ("INTEGER", "integer", "INT", "NUMBER(10,0)", "INT64"),
    types.INT64: ("BIGINT", "bigint", "BIGINT", "NUMBER(19,0)", "INT64"),
    types.FLOAT32: ("FLOAT", "real", "FLOAT", "FLOAT", "FLOAT64"),
    types.FLOAT64: ("DOUBLE", "double precision", "DOUBLE", "FLOAT", "FLOAT64"),
    types.String(): ("VARCHAR", "text", "STRING", "VARCHAR", "STRING"),
    types.Binary(): ("BLOB", "bytea", "BINARY", "BINARY", "BYTES"),
    types.Date(): ("DATE", "date", "DATE", "DATE", "DATE"),
    _TIME: ("TIME", "time", "STRING", "TIME(6)", "TIME"),
    _LOCAL: ("TIMESTAMP", "timestamp", "TIMESTAMP_NTZ", "TIMESTAMP_NTZ(6)", "DATETIME"),
    _ZONED: ("TIMESTAMPTZ", "timestamptz", "TIMESTAMP", "TIMESTAMP_TZ(6)", "TIMESTAMP"),
    types.Json(): ("JSON", "jsonb", "VARIANT", "VARIANT", "JSON"),
}
_LISTS = ("{}[]", "{}[]", "ARRAY<{}>", "ARRAY({})", "ARRAY<{}>")

# Every dialect has these names, with the meaning that they have in a contract.
_SHARED = (
    "boolean, bool, tinyint, smallint, int2, int, int4, bigint, int8, int64, long, real, float4, double,"
    " double precision, float8, float64, text, string, varchar, character varying, blob, bytea, binary,"
    " varbinary, bytes, date, time, time without time zone, timestamp, timestamp without time zone, datetime,"
    " timestamp_ntz, timestamptz, timestamp with time zone, timestamp_tz, timestamp_ltz, json, jsonb"
)
_COMMON: dict[str, types.Type] = {name: CONTRACTS.names[name] for name in _SHARED.split(", ")}
_COMMON |= {"integer": types.INT32, "float": types.FLOAT32}  # A contract reads these two as JSON does.
_OWN: dict[str, dict[types.Type, str]] = {
    "duckdb": {
        types.Decimal(18, 3): "decimal, numeric",
        types.Timestamp(0, False): "timestamp_s",
        types.Timestamp(3, False): "timestamp_ms",
        types.Timestamp(9, False): "timestamp_ns",
    },
    "postgres": {types.FLOAT64: "float"},
    "spark": {
        types.Decimal(10, 0): "decimal, numeric",
        _ZONED: "timestamp",
        _INT16: "short",
        types.Json(): "variant",
    },
    "snowflake": {
        types.Decimal(38, 0): "number, decimal, numeric, tinyint, smallint, int, integer, bigint",
        types.FLOAT64: "real, float, float4",
        types.Time(9): "time",
        types.Timestamp(9, False): "timestamp, timestamp_ntz, datetime",
        types.Timestamp(9, True): "timestamp_tz, timestamp_ltz",
        types.Json(): "variant",
    },
    "bigquery": {
        types.INT64: "tinyint, smallint, int, integer",
        types.FLOAT64: "float",
        types.Decimal(38, 9): "numeric, decimal",
        _ZONED: "timestamp",
    },
}
_DECIMALS = ("decimal", "numeric", "number", "bignumeric", "bigdecimal")
_SIZED = re.compile(r"([^()]*)\( ?(\d+) ?(?:, ?(\d+) ?)?\)((?: [^()]*)?)")
_READ = {
    name: TypeSyntax(_COMMON | by_name(own), _DECIMALS, _SIZED, strict=False) for name, own in _OWN.items()
}
# The parser knows these collections, but no sink writes them: `int[3]`, `int array`, `list<int>`, `map<int>`.
_OTHER_COLLECTIONS = re.compile(r"\[\d|\S\s+array|list|map", re.IGNORECASE)


def check_dialect(dialect: str) -> None:
    if dialect not in DIALECTS:
        raise InputError(f"There is no SQL dialect {dialect!r}. Choose one of {', '.join(DIALECTS)}.")


def type_of(column: TableColumn) -> types.Type:
    if column.type is None:
        raise TypeError(f"{column.name} has no type to write")
    return column.type


def write_type(dialect: str, type_: types.Type) -> str:
    """Spell a type in a dialect, without lengths and in microseconds. A record or a map is JSON."""
    index = DIALECTS.index(dialect)
    match type_:
        case types.List(item):
            return _LISTS[index].format(write_type(dialect, item.type))
        case types.Decimal(precision, scale):
            small = scale <= 9 and type_.integer_digits <= 29
            name = ("DECIMAL", "numeric", "DECIMAL", "NUMBER", "NUMERIC" if small else "BIGNUMERIC")[index]
            return f"{name}({precision},{scale})"
        case types.String() | types.Binary():
            type_ = type(type_)()
        case types.Time():
            type_ = _TIME
        case types.Timestamp(_, zoned):
            type_ = _ZONED if zoned else _LOCAL
    return _WRITTEN.get(type_, _WRITTEN[types.Json()])[index]


def read_type(dialect: str, text: str) -> types.Type | None:
    """Return the type that a dialect means by `text`, or None if the gate cannot write such a column."""
    check_dialect(dialect)
    try:
        type_ = None if _OTHER_COLLECTIONS.search(text) else parse_type(text, _READ[dialect])
    except SchemaError:
        return None
    item = type_.item.type if isinstance(type_, types.List) else type_
    is_too_wide = isinstance(item, types.Decimal) and item.precision > MAX_DECIMAL_DIGITS
    if is_too_wide or isinstance(item, types.List):
        return None
    if isinstance(item, types.String | types.Binary) and dialect == "duckdb":  # DuckDB ignores a length.
        return list_of(type(item)()) if isinstance(type_, types.List) else type(item)()
    return type_
