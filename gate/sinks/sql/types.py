"""Column types as each dialect spells them, and back."""

import re

from gate.model.columns import MAX_DECIMAL_DIGITS, list_of
from gate.model.table import TableColumn
from registry.model.types import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Binary,
    Boolean,
    Date,
    Decimal,
    Float,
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


def _spellings(types: dict[str, Type]) -> dict[str, Type]:
    return {name: type_ for names, type_ in types.items() for name in names.split(", ")}


_COMMON = _spellings(
    {
        "boolean, bool": Boolean(),
        "tinyint": _INT8,
        "smallint, int2": _INT16,
        "integer, int, int4": INT32,
        "bigint, int8, int64, long": INT64,
        "real, float, float4": FLOAT32,
        "double, double precision, float8, float64": FLOAT64,
        "text, string, varchar, character varying": String(),
        "blob, bytea, binary, varbinary, bytes": Binary(),
        "date": Date(),
        "time, time without time zone": _TIME,
        "timestamp, timestamp without time zone, timestamp_ntz, datetime": _LOCAL,
        "timestamptz, timestamp with time zone, timestamp_tz, timestamp_ltz": _ZONED,
        "json, jsonb": Json(),
    }
)
_SPECIAL = {
    "duckdb": _spellings(
        {
            "decimal, numeric": Decimal(18, 3),
            "timestamp_s": Timestamp(0, False),
            "timestamp_ms": Timestamp(3, False),
            "timestamp_ns": Timestamp(9, False),
        }
    ),
    "postgres": _spellings({"float": FLOAT64}),
    "spark": _spellings(
        {"decimal, numeric": Decimal(10, 0), "timestamp": _ZONED, "short": _INT16, "variant": Json()}
    ),
    "snowflake": _spellings(
        {
            "number, decimal, numeric, tinyint, smallint, int, integer, bigint": Decimal(38, 0),
            "real, float, float4": FLOAT64,
            "time": Time(9),
            "timestamp, timestamp_ntz, datetime": Timestamp(9, False),
            "timestamp_tz, timestamp_ltz": Timestamp(9, True),
            "variant": Json(),
        }
    ),
    "bigquery": _spellings(
        {
            "tinyint, smallint, int, integer": INT64,
            "float": FLOAT64,
            "numeric, decimal": Decimal(38, 9),
            "timestamp": _ZONED,
        }
    ),
}
_DECIMALS = ("decimal", "numeric", "number", "bignumeric", "bigdecimal")
_LIST = re.compile(r"(.+)\[\]|array ?<(.+)>|array ?\((.+)\)")
_SIZES = re.compile(r" ?\( ?(\d+) ?(?:, ?(\d+) ?)?\)")


def type_of(column: TableColumn) -> Type:
    if column.type is None:
        raise TypeError(f"{column.name} has no type to write")
    return column.type


def write_type(dialect: str, type_: Type) -> str:
    """Lengths are left out and seconds have six places. What is neither scalar nor list is JSON."""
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


def parse_type(dialect: str, text: str) -> Type | None:
    text = " ".join(text.lower().split())
    if listed := _LIST.fullmatch(text):
        item = parse_type(dialect, next(group for group in listed.groups() if group))
        return None if item is None or isinstance(item, List) else list_of(item)
    sizes = _SIZES.search(text)
    name = _SIZES.sub("", text, count=1)
    type_ = _SPECIAL[dialect].get(name, _COMMON.get(name))
    if sizes is None:
        return type_
    size, scale = int(sizes[1]), int(sizes[2] or 0)
    if name in _DECIMALS:
        return Decimal(size, scale) if scale <= size <= MAX_DECIMAL_DIGITS else None
    match type_:
        case String() | Binary():
            return type_ if dialect == "duckdb" else type(type_)(size)  # DuckDB ignores a length.
        case Time():
            return Time(size)
        case Timestamp(_, zoned):
            return Timestamp(size, zoned)
        case Float():
            return FLOAT32 if size <= 24 else FLOAT64
        case _:
            return None
