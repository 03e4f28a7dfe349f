"""Reads the types that a loader reports, which its warehouse spells otherwise than the gate does (pure)."""

from msgspec.structs import replace

from gate.model.columns import STORED_SECOND_DIGITS, item_type, list_of
from gate.sinks.sql.types import read_type, write_type
from registry.model.types import INT32, INT64, Binary, Decimal, List, String, Time, Timestamp, Type

# Snowflake reports these lengths, or greater ones, for a column that was given none.
_SNOWFLAKE_UNSIZED = {String: 2**24, Binary: 2**23}
_SNOWFLAKE_INTEGERS: dict[Type, Type] = {Decimal(10, 0): INT32, Decimal(19, 0): INT64}


def reported_type(dialect: str, text: str, wanted: Type | None = None) -> Type | None:
    """Return the type of a loader's column. Of several that the dialect spells alike, `wanted` is meant."""
    found = read_type(dialect, text)
    if found is None:
        return None
    item = item_type(found)
    match item:
        case String(int(size)) | Binary(int(size)) if dialect == "snowflake":
            item = type(item)() if size >= _SNOWFLAKE_UNSIZED[type(item)] else item
        case Time(digits) | Timestamp(digits):
            item = replace(item, digits=min(digits, STORED_SECOND_DIGITS))
        case Decimal() if dialect == "snowflake" and wanted and not isinstance(item_type(wanted), Decimal):
            item = _SNOWFLAKE_INTEGERS.get(item, item)
    found = list_of(item) if isinstance(found, List) else item
    return wanted if wanted and found == read_type(dialect, write_type(dialect, wanted)) else found


def is_type(dialect: str, reported: str, written: str) -> bool:
    """Tell whether a reported type is certainly the one that the gate has written."""
    found = reported_type(dialect, reported)
    return found is not None and found == reported_type(dialect, written)


def is_bare_numeric(dialect: str, text: str) -> bool:
    return dialect == "postgres" and text.strip().lower() in ("numeric", "decimal")


def omits_details(dialect: str, text: str, known: Type) -> bool:
    """Tell whether `text` is how `information_schema` shortens a type: without its scale or item type."""
    match text.strip().lower(), dialect, known:
        case "array", "postgres" | "snowflake", List():
            return True
        case "number", "snowflake", Decimal(_, scale):
            return scale > 0
        case _:
            return False
