"""What one snapshot says, given the one before (pure)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gate.audit.expectations import Expected
from gate.audit.findings import Finding, differences
from gate.ledger.audit_state import AuditState
from gate.model.live_table import CatalogColumn, LiveTable


class Step(NamedTuple):
    changes: list[Finding]
    reverts: list[Finding]
    memory: AuditState


def since_snapshot(
    memory: AuditState,
    table: LiveTable | None,
    declared: Sequence[CatalogColumn],
    made: Sequence[CatalogColumn],
    suppress: bool,
) -> Step:
    """`declared` columns lend their paths. What the gate has `made` of a column meanwhile is no drift.

    A revert undoes a column's last reported change. Making that change again is reported again.
    """
    were = memory.snapshot.by_name if memory.snapshot else {}
    are = table.by_name if table else {}
    promised = _by_name(declared)
    old = tuple(
        replace(column, path=promised[name].path, required=promised[name].required)
        if name in promised
        else column
        for name, column in were.items()
    )
    known_paths = {name: column.field_path for name, column in promised.items()}
    made_then, made_now = _by_name(memory.made), _by_name(made)

    def is_the_gates(name: str) -> bool:
        return not _alike(made_then.get(name), made_now.get(name)) and _alike(
            made_now.get(name), are.get(name)
        )

    def is_revert(name: str) -> bool:
        return suppress and name in memory.before and _alike(memory.before[name], are.get(name))

    found = [
        each
        for each in differences(Expected(old), list(are.values()), known_paths)
        if not is_the_gates(each.column)
    ]
    changes = [each for each in found if not is_revert(each.column)]
    reverts = [each for each in found if is_revert(each.column)]
    reverted = {each.column for each in reverts}
    before = {name: column for name, column in memory.before.items() if name not in reverted}
    before |= {each.column: were.get(each.column) for each in changes}
    counts = memory.suppressed | {name: memory.suppressed.get(name, 0) + 1 for name in reverted}
    return Step(changes, reverts, replace(memory, before=before, suppressed=counts))


def _by_name(columns: Iterable[CatalogColumn]) -> Mapping[str, CatalogColumn]:
    return {column.name: column for column in columns}


def _alike(first: CatalogColumn | None, second: CatalogColumn | None) -> bool:
    if first is None or second is None:
        return first is second
    return not differences(Expected((first,)), [second])
