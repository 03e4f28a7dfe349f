"""Compares a table with its previous snapshot (pure)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gate.audit.expectations import Expected
from gate.audit.findings import Finding, differences
from gate.ledger.audit_state import AuditState
from gate.model.live_table import CatalogColumn, LiveTable


class SnapshotDiff(NamedTuple):
    changes: list[Finding]
    reverts: list[Finding]
    state: AuditState


def since_snapshot(
    state: AuditState,
    table: LiveTable | None,
    declared: Sequence[CatalogColumn],
    made: Sequence[CatalogColumn],
    suppress: bool,
) -> SnapshotDiff:
    """Return the changes since the last snapshot, the reverts among them, and the state to store.

    `declared` gives the columns their contract paths. A change that matches `made`, the columns that the
    gate has made, is not drift. A revert undoes a column's last reported change; making that change again
    is reported again.
    """
    were = state.snapshot.by_name if state.snapshot else {}
    are = table.by_name if table else {}
    in_contract = _by_name(declared)
    old = tuple(
        replace(column, path=in_contract[name].path, required=in_contract[name].required)
        if name in in_contract
        else column
        for name, column in were.items()
    )
    known_paths = {name: column.field_path for name, column in in_contract.items()}
    made_then, made_now = _by_name(state.made), _by_name(made)

    def is_gate_ddl(name: str) -> bool:
        return not _alike(made_then.get(name), made_now.get(name)) and _alike(
            made_now.get(name), are.get(name)
        )

    def is_revert(name: str) -> bool:
        return suppress and name in state.before and _alike(state.before[name], are.get(name))

    found = [
        each
        for each in differences(Expected(old), list(are.values()), known_paths)
        if not is_gate_ddl(each.column)
    ]
    changes = [each for each in found if not is_revert(each.column)]
    reverts = [each for each in found if is_revert(each.column)]
    reverted = {each.column for each in reverts}
    before = {name: column for name, column in state.before.items() if name not in reverted}
    before |= {each.column: were.get(each.column) for each in changes}
    counts = state.suppressed | {name: state.suppressed.get(name, 0) + 1 for name in reverted}
    return SnapshotDiff(changes, reverts, replace(state, before=before, suppressed=counts))


def _by_name(columns: Iterable[CatalogColumn]) -> Mapping[str, CatalogColumn]:
    return {column.name: column for column in columns}


def _alike(first: CatalogColumn | None, second: CatalogColumn | None) -> bool:
    if first is None or second is None:
        return first is second
    return not differences(Expected((first,)), [second])
