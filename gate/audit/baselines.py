"""Compares a table with its previous snapshot (pure)."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gate.audit.expectations import Expected
from gate.audit.findings import Finding, differences
from gate.ledger.audit_state import AuditState
from gate.model.columns import item_type
from gate.model.live_table import CatalogColumn, LiveTable
from gate.sinks.inspection import known_type
from gate.sinks.open import BACKENDS
from registry.model.types import Decimal

Columns = Sequence[CatalogColumn]


class SnapshotDiff(NamedTuple):
    changes: list[Finding]
    reverts: list[Finding]
    state: AuditState


def since_snapshot(
    state: AuditState, table: LiveTable | None, declared: Columns, remade: Container[str], suppress: bool
) -> SnapshotDiff:
    """Return the changes since the last snapshot, the reverts among them, and the state to store.

    `declared` gives the columns their contract paths. A change to a column that the gate's DDL has `remade`
    is not drift. A revert undoes a column's last reported change; making that change again is reported again.
    """
    were = state.snapshot.by_name if state.snapshot else {}
    are = table.by_name if table else {}
    known_paths = {column.name: column.field_path for column in declared}
    with_paths = dict(were)
    for column in declared:
        if column.name in were:
            with_paths[column.name] = replace(were[column.name], path=column.path, required=column.required)

    def is_revert(name: str) -> bool:
        return suppress and name in state.before and _alike(state.before[name], are.get(name))

    compared = differences(
        Expected(tuple(with_paths.values()), snapshot=True), list(are.values()), known_paths
    )
    found = [each for each in compared if each.column.lower() not in remade]
    changes = [each for each in found if not is_revert(each.column)]
    reverts = [each for each in found if is_revert(each.column)]
    reverted = {each.column for each in reverts}
    before = {name: column for name, column in state.before.items() if name not in reverted}
    before |= {each.column: were.get(each.column) for each in changes}
    counts = state.suppressed | {name: state.suppressed.get(name, 0) + 1 for name in reverted}
    return SnapshotDiff(changes, reverts, replace(state, before=before, suppressed=counts))


def gate_ddl(
    made_then: Columns, made_now: Columns, unresolved: Sequence[Finding]
) -> tuple[set[str], tuple[CatalogColumn, ...]]:
    """Return the columns that the gate's DDL has changed since the last snapshot, and the `made` to store.

    A loader runs its DDL some time after the gate has admitted it. So a change counts only once the table
    shows it, which is when the column has no `unresolved` finding.
    """
    then, now = ({column.name: column for column in each} for each in (made_then, made_now))
    behind = {each.column.lower() for each in unresolved}
    shown = {name: (then if name in behind else now).get(name) for name in now | then}
    remade = {name for name, column in shown.items() if not _alike(then.get(name), column)}
    return remade, tuple(filter(None, shown.values()))


def as_read_today(snapshot: LiveTable, table: LiveTable) -> LiveTable:
    """Read the types of a snapshot from an earlier release again, so that an upgrade is not drift."""
    present, dialect = table.by_name, BACKENDS[table.engine].dialect

    def reread(column: CatalogColumn) -> CatalogColumn:
        now = present.get(column.name)
        if now and now.sql_type == column.sql_type:
            return replace(column, type=now.type, enum=now.enum)
        if column.type and isinstance(item_type(column.type), Decimal):
            return replace(column, type=known_type(dialect, column.sql_type) or column.type)
        return column

    return replace(snapshot, columns=tuple(map(reread, snapshot.columns)))


def _alike(first: CatalogColumn | None, second: CatalogColumn | None) -> bool:
    if first is None or second is None or first == second:
        return first == second
    return not differences(Expected((first,), snapshot=True), [second])
