"""Writes the first rows of a preview as text."""

from typing import NamedTuple

import pyarrow as pa

from gate.actions.approve import Preview
from gate.web.console.pages import Part, part_of

_PREVIEW_ROWS = 5
_COLUMNS_A_PAGE = 50
_LONGEST_CELL = 200


class PreviewColumn(NamedTuple):
    name: str
    is_affected: bool
    cells: list[str | None]


def first_rows(preview: Preview, start: int) -> Part | None:
    """Return a page of the first rows' columns. With several pages, the affected columns come first."""
    if preview.rows is None:
        return None
    first = preview.rows.slice(0, _PREVIEW_ROWS)
    names = first.column_names
    if len(names) > _COLUMNS_A_PAGE:
        names = sorted(names, key=lambda name: name not in preview.affected)
    part = part_of(names, start, _COLUMNS_A_PAGE)
    columns = [
        PreviewColumn(name, name in preview.affected, [*map(_cell, first[name])]) for name in part.rows
    ]
    return part._replace(rows=columns)


def _cell(value: pa.Scalar) -> str | None:
    if not value.is_valid:
        return None
    try:
        text = str(value.as_py()).lower() if pa.types.is_boolean(value.type) else str(value.as_py())
    except (OverflowError, ValueError):  # Python's dates end with the year 9999, and at microseconds.
        text = str(value.cast(pa.list_(pa.string()) if pa.types.is_list(value.type) else pa.string()))
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}..."
