"""Writes the first rows of a preview as text."""

import pyarrow as pa

_PREVIEW_ROWS = 5
_LONGEST_CELL = 200


def first_rows(rows: pa.Table | None) -> dict[str, list[str | None]]:
    """Return the first rows as text, by column."""
    if rows is None:
        return {}
    first = rows.slice(0, _PREVIEW_ROWS)
    return {name: [_cell(value) for value in first[name]] for name in first.column_names}


def _cell(value: pa.Scalar) -> str | None:
    if not value.is_valid:
        return None
    try:
        text = str(value.as_py()).lower() if pa.types.is_boolean(value.type) else str(value.as_py())
    except (OverflowError, ValueError):  # Python's dates end with the year 9999, and at microseconds.
        text = str(value.cast(pa.list_(pa.string()) if pa.types.is_list(value.type) else pa.string()))
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}..."
