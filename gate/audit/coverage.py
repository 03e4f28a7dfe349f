"""Names what a comparison of a table with its contract did not look at (pure)."""

import dataclasses

from gate.audit.expectations import Expected
from gate.audit.findings import FindingClass, differences
from gate.model.live_table import LiveTable
from registry.model import paths


def not_compared(expected: Expected, table: LiveTable) -> list[str]:
    """Return the columns, and the members of structs, that are left out of a partial contract."""
    if expected.complete:
        return []
    in_full = differences(dataclasses.replace(expected, complete=True), table.columns)
    added = (each for each in in_full if each.category == FindingClass.ADD)
    return [each.change.path if paths.parent(each.change.path) else each.column for each in added]


def coverage_gaps(expected: Expected | None, table: LiveTable) -> list[str]:
    """Return the reasons why a table was not checked in full."""
    if expected is None or expected.complete:
        return table.gaps
    names = not_compared(expected, table)
    gaps = [f"`{name}` was not compared, as the contract is partial" for name in names]
    return table.gaps + (gaps or ["the contract is partial, so a column that it omits may have been dropped"])
