"""Compares a table with its previous snapshot (pure)."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gate.audit.expectations import Expected
from gate.audit.findings import Finding, differences
from gate.ledger.audit_state import AuditState
from gate.model.live_table import CatalogColumn, LiveTable

Columns = Sequence[CatalogColumn]


class SnapshotDiff(NamedTuple):
    changes: list[Finding]
    reverts: list[Finding]
    state: AuditState


def since_snapshot(
    state: AuditState, table: LiveTable | None, declared: Columns, made: Columns, suppress: bool
) -> SnapshotDiff:
    """Return the changes since the last snapshot, the reverts among them, and the state to store.

    `declared` gives the columns their contract paths. A change that matches `made`, the columns that the
    gate has made, is not drift. A revert undoes a column's last reported change; making that change again
    is reported again.
    """
    were = state.snapshot.by_name if state.snapshot else {}
    are = table.by_name if table else {}
    known_paths = {column.name: column.field_path for column in declared}
    with_paths = dict(were)
    for column in declared:
        if column.name in were:
            with_paths[column.name] = replace(were[column.name], path=column.path, required=column.required)
    made_then = {column.name: column for column in state.made}
    made_now = {column.name: column for column in made}

    def is_gate_ddl(name: str) -> bool:
        now = made_now.get(name)
        return not _alike(made_then.get(name), now) and _alike(now, are.get(name))

    def is_revert(name: str) -> bool:
        return suppress and name in state.before and _alike(state.before[name], are.get(name))

    compared = differences(Expected(tuple(with_paths.values())), list(are.values()), known_paths)
    found = [each for each in compared if not is_gate_ddl(each.column)]
    changes = [each for each in found if not is_revert(each.column)]
    reverts = [each for each in found if is_revert(each.column)]
    reverted = {each.column for each in reverts}
    before = {name: column for name, column in state.before.items() if name not in reverted}
    before |= {each.column: were.get(each.column) for each in changes}
    counts = state.suppressed | {name: state.suppressed.get(name, 0) + 1 for name in reverted}
    return SnapshotDiff(changes, reverts, replace(state, before=before, suppressed=counts))


def _alike(first: CatalogColumn | None, second: CatalogColumn | None) -> bool:
    if first is None or second is None:
        return first is second
    return not differences(Expected((first,)), [second])
