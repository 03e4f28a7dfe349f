"""Writes and reads column types in each SQL dialect."""

import re

from gate.model.columns import MAX_DECIMAL_DIGITS, list_of
from gate.model.table import TableColumn
from registry.errors import InputError, SchemaError
from registry.formats.sql_types import CONTRACTS, Dialect, by_name, parse_type
from registry.model.types import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Binary,
    Boolean,
    Date,
    Decimal,
    Integer,
    Json,
    List,
    String,
    Time,
    Timestamp,
    Type,
)

DIALECTS = ("duckdb", "postgres", "spark", "snowflake", "bigquery")

_INT8, _INT16 = Integer(8), Integer(16)
_TIME, _LOCAL, _ZONED = Time(6), Timestamp(6, False), Timestamp(6, True)

# One spelling for each of DIALECTS.
_WRITTEN: dict[Type, tuple[str, ...]] = {
    Boolean(): ("BOOLEAN", "boolean", "BOOLEAN", "BOOLEAN", "BOOL"),
    _INT8: ("TINYINT", "smallint", "TINYINT", "NUMBER(3,0)", "INT64"),
    _INT16: ("SMALLINT", "smallint", "SMALLINT", "NUMBER(5,0)", "INT64"),
    INT32: ("INTEGER", "integer", "INT", "NUMBER(10,0)", "INT64"),
    INT64: ("BIGINT", "bigint", "BIGINT", "NUMBER(19,0)", "INT64"),
    FLOAT32: ("FLOAT", "real", "FLOAT", "FLOAT", "FLOAT64"),
    FLOAT64: ("DOUBLE", "double precision", "DOUBLE", "FLOAT", "FLOAT64"),
    String(): ("VARCHAR", "text", "STRING", "VARCHAR", "STRING"),
    Binary(): ("BLOB", "bytea", "BINARY", "BINARY", "BYTES"),
    Date(): ("DATE", "date", "DATE", "DATE", "DATE"),
    _TIME: ("TIME", "time", "TIME(6)", "TIME(6)", "TIME"),
    _LOCAL: ("TIMESTAMP", "timestamp", "TIMESTAMP_NTZ", "TIMESTAMP_NTZ(6)", "DATETIME"),
    _ZONED: ("TIMESTAMPTZ", "timestamptz", "TIMESTAMP", "TIMESTAMP_TZ(6)", "TIMESTAMP"),
    Json(): ("JSON", "jsonb", "VARIANT", "VARIANT", "JSON"),
}
_LISTS = ("{}[]", "{}[]", "ARRAY<{}>", "ARRAY({})", "ARRAY<{}>")

# Every dialect has these names, with the meaning that they have in a contract.
_SHARED = (
    "boolean, bool, tinyint, smallint, int2, int, int4, bigint, int8, int64, long, real, float4, double,"
    " double precision, float8, float64, text, string, varchar, character varying, blob, bytea, binary,"
    " varbinary, bytes, date, time, time without time zone, timestamp, timestamp without time zone, datetime,"
    " timestamp_ntz, timestamptz, timestamp with time zone, timestamp_tz, timestamp_ltz, json, jsonb"
)
_COMMON: dict[str, Type] = {name: CONTRACTS.names[name] for name in _SHARED.split(", ")}
_COMMON |= {"integer": INT32, "float": FLOAT32}  # A contract reads these two as JSON does.
_OWN: dict[str, dict[Type, str]] = {
    "duckdb": {
        Decimal(18, 3): "decimal, numeric",
        Timestamp(0, False): "timestamp_s",
        Timestamp(3, False): "timestamp_ms",
        Timestamp(9, False): "timestamp_ns",
    },
    "postgres": {FLOAT64: "float"},
    "spark": {Decimal(10, 0): "decimal, numeric", _ZONED: "timestamp", _INT16: "short", Json(): "variant"},
    "snowflake": {
        Decimal(38, 0): "number, decimal, numeric, tinyint, smallint, int, integer, bigint",
        FLOAT64: "real, float, float4",
        Time(9): "time",
        Timestamp(9, False): "timestamp, timestamp_ntz, datetime",
        Timestamp(9, True): "timestamp_tz, timestamp_ltz",
        Json(): "variant",
    },
    "bigquery": {
        INT64: "tinyint, smallint, int, integer",
        FLOAT64: "float",
        Decimal(38, 9): "numeric, decimal",
        _ZONED: "timestamp",
    },
}
_DECIMALS = ("decimal", "numeric", "number", "bignumeric", "bigdecimal")
_SIZED = re.compile(r"([^()]*)\( ?(\d+) ?(?:, ?(\d+) ?)?\)((?: [^()]*)?)")
_READ = {name: Dialect(_COMMON | by_name(own), _DECIMALS, _SIZED, strict=False) for name, own in _OWN.items()}
# The parser knows these collections, but no sink writes them: `int[3]`, `int array`, `list<int>`, `map<int>`.
_OTHER_COLLECTIONS = re.compile(r"\[\d|\S\s+array|list|map", re.IGNORECASE)


def check_dialect(dialect: str) -> None:
    if dialect not in DIALECTS:
        raise InputError(f"There is no SQL dialect {dialect!r}. Choose one of {', '.join(DIALECTS)}.")


def type_of(column: TableColumn) -> Type:
    if column.type is None:
        raise TypeError(f"{column.name} has no type to write")
    return column.type


def write_type(dialect: str, type_: Type) -> str:
    """Spell a type in a dialect, without lengths and in microseconds. A record or a map is JSON."""
    index = DIALECTS.index(dialect)
    match type_:
        case List(item):
            return _LISTS[index].format(write_type(dialect, item.type))
        case Decimal(precision, scale):
            small = scale <= 9 and type_.integer_digits <= 29
            name = ("DECIMAL", "numeric", "DECIMAL", "NUMBER", "NUMERIC" if small else "BIGNUMERIC")[index]
            return f"{name}({precision},{scale})"
        case String() | Binary():
            type_ = type(type_)()
        case Time():
            type_ = _TIME
        case Timestamp(_, zoned):
            type_ = _ZONED if zoned else _LOCAL
    return _WRITTEN.get(type_, _WRITTEN[Json()])[index]


def read_type(dialect: str, text: str) -> Type | None:
    """Return the type that a dialect means by `text`, or None if the gate cannot write such a column."""
    check_dialect(dialect)
    try:
        type_ = None if _OTHER_COLLECTIONS.search(text) else parse_type(text, _READ[dialect])
    except SchemaError:
        return None
    item = type_.item.type if isinstance(type_, List) else type_
    if isinstance(item, List) or (isinstance(item, Decimal) and item.precision > MAX_DECIMAL_DIGITS):
        return None
    if isinstance(item, String | Binary) and dialect == "duckdb":  # DuckDB ignores a length.
        return list_of(type(item)()) if isinstance(type_, List) else type(item)()
    return type_
