"""Reconciles a source table with a target table, on the same engine or not."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from gate.audit.expectations import Expected, from_contract, from_table
from gate.audit.findings import differences, sentence, status
from gate.audit.read_tables import read_table
from gate.audit.reconcile import pairing, rows
from gate.audit.reconcile.history import Scd2Columns, history_checks, periods
from gate.audit.reconcile.pairing import ColumnPair, Side
from gate.audit.reconcile.workspace import CheckReport, Workspace, workspace
from gate.audit.targets import Target, Targets
from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.rules import Rules
from gate.sinks.inspection import copied_type
from registry.drift.plan import Plan
from registry.drift.policies import Status, Verdict
from registry.errors import InputError
from registry.model.schema import Schema
from registry.model.types import Date, Timestamp


@dataclass(frozen=True)
class ReconcileRequest:
    """What to reconcile. The source's columns serve as a missing `contract`. `null_as` replaces nulls."""

    source: Target
    target: Target
    rules: Rules
    contract: Schema | None = None
    key: Sequence[str] = ()
    history: Scd2Columns | None = None
    null_as: Mapping[str, str] = field(default_factory=dict)
    locked: bool = False


def reconcile(targets: Targets, request: ReconcileRequest) -> dict[str, Any]:
    ends = request.source, request.target
    source, target = sides = _sides(request, *(read_table(targets, each) for each in ends))
    rules, drift = request.rules, [*source.drift, *target.drift]
    report: dict[str, Any] = {
        **{
            s.label: {"database": e.database.location, "table": str(e.table)}
            for s, e in zip(sides, ends, strict=True)
        },
        "contract_version": request.contract and request.contract.label,
        "coverage_complete": not any(side.table.gaps or not side.expected.complete for side in sides),
        "drift": [each.to_json(rules) | {"side": side.label} for side in sides for each in side.drift],
    }
    if status(drift, rules) == Status.BREAKING:
        side = next(each for each in sides if status(each.drift, rules) == Status.BREAKING)
        breaking = [each for each in side.drift if each.verdict(rules) == Verdict.BREAKING]
        summary = f"No row was read, as the {side.label} has breaking drift: {sentence(breaking, rules)}."
        return report | {"passed": False, "halted": True, "checks": [], "summary": summary}

    paired = pairing.pairs(source, target)
    if not paired:
        raise InputError("The tables have no column in common. Check their names.")
    version = request.contract.label if request.contract else str(request.source.table)
    plans = [side.plan(request.contract, version, rules.policy, request.null_as) for side in sides]
    key = _key(targets, request, sides, paired)
    with workspace(locked=request.locked) as work:
        checks = _checks(work, request, sides, paired, plans, key)
    failed = [check.name for check in checks if not check.passed]
    shown = (
        {k: v for k, v in plan.to_json().items() if not (request.locked and k == "null_as")} for plan in plans
    )
    return report | {
        "passed": not failed,
        "halted": False,
        "columns": [pair.name for pair in paired],
        "key": [paired[at].name for at in key],
        "plans": dict(zip(rows.SIDES, shown, strict=True)),
        "checks": [check.to_json(request.locked) for check in checks],
        "summary": f"{request.source.table} and {request.target.table} "
        + (f"differ: {', '.join(failed)} failed." if failed else "reconcile."),
    }


def _sides(request: ReconcileRequest, source: LiveTable, target: LiveTable) -> tuple[Side, Side]:
    def side(label: str, end: Target, table: LiveTable) -> Side:
        if request.contract:
            expected = from_contract(request.contract, table, end.state)
        else:
            expected = from_table(source, table)
        if request.history and label == "source" and request.history.valid_from not in source.by_name:
            expected = _without(expected, request.history.columns, table)
        return Side(label, table, expected, differences(expected, table.columns))

    return side("source", request.source, source), side("target", request.target, target)


def _without(expected: Expected, names: Sequence[str], table: LiveTable) -> Expected:
    kept = (each for each in expected.columns if each.name not in names or each.name in table.by_name)
    return dataclasses.replace(expected, columns=tuple(kept))


def _key(
    targets: Targets, request: ReconcileRequest, sides: tuple[Side, Side], paired: Sequence[ColumnPair]
) -> list[int]:
    """Choose the key: the one asked for, a history's, or a primary key among the columns compared."""
    source, history = sides[0], request.history
    if request.key:
        return pairing.positions(request.key, paired, source, "--key")
    if history:
        names = [*history.business_key, *([history.valid_from] if source.column(history.valid_from) else [])]
        return pairing.positions(names, paired, source, "--business-key")
    for label, end in zip(rows.SIDES, (request.source, request.target), strict=True):
        indexes = {getattr(pair, label).name: at for at, pair in enumerate(paired)}
        primary = targets.reader.call(partial(end.database.primary_key, end.table))
        if primary and indexes.keys() >= set(primary):
            return [indexes[name] for name in primary]
    return []


def _checks(
    work: Workspace,
    request: ReconcileRequest,
    sides: tuple[Side, Side],
    paired: Sequence[ColumnPair],
    plans: Sequence[Plan],
    key: Sequence[int],
) -> list[CheckReport]:
    source, history = sides[0], request.history
    names = [pair.name for pair in paired]
    business_key = (
        pairing.positions(history.business_key, paired, source, "--business-key") if history else []
    )
    versioned = [
        each.label for each in sides if history and (each is not source or each.column(history.valid_from))
    ]
    period_columns = {s.label: _period_columns(s, history) for s in sides if history and s.label in versioned}
    indexes = pairing.positions(request.null_as, paired, source, "--null-as")
    stand_ins = dict(zip(indexes, request.null_as.values(), strict=True))
    values = [
        pairing.comparable(
            pairing.remediated(f"c{at}", pair.source, plans[0], stand_ins.get(at)),
            pairing.remediated(f"c{at}", pair.target, plans[1], stand_ins.get(at)),
            pair.name,
        )
        for at, pair in enumerate(paired)
    ]
    work.connection.create_function(pairing.CANONICAL_JSON, rows.canonical_json)
    total = 0
    for number, (side, end) in enumerate(zip(sides, (request.source, request.target), strict=True)):
        label, extra = side.label, period_columns.get(side.label, [])
        tombstone = [side.table.by_name["_tombstone"]] if side.table.is_landing else []
        columns = list(dict.fromkeys([*(getattr(pair, label) for pair in paired), *extra, *tombstone]))
        copy = work.table(f"{label}_rows")
        end.database.copy(end.table, columns, copy)
        total += work.count(copy.name)
        listed = ["rowid", *(f"{each[number]} AS v{at}" for at, each in enumerate(values))]
        if extra:
            listed.append(
                periods([f"c{columns.index(each)}" for each in extra], list(map(copied_type, extra)))
            )
        living = f"WHERE c{columns.index(tombstone[0])} IS NOT TRUE" if tombstone else ""
        work.run(f"CREATE TEMP VIEW {label}_history AS SELECT {', '.join(listed)} FROM {copy.name} {living}")
        # A source without history is compared with the target's present.
        present = "WHERE is_current" if versioned == [label] else ""
        work.run(f"CREATE TEMP VIEW {label} AS SELECT * FROM {label}_history {present}")
    dates = [at for at, pair in enumerate(paired) if isinstance(pair.source.type, Date | Timestamp)]
    return [
        *rows.profile_checks(work, names, dates),
        *rows.key_checks(work, names, key, total),
        *(history_checks(work, names, business_key, versioned, total) if history else ()),
    ]


def _period_columns(side: Side, history: Scd2Columns) -> list[CatalogColumn]:
    found = []
    for name in history.columns:
        if (column := side.column(name)) is None:
            raise InputError(
                f"The {side.label} has no column `{name}`. Name the periods' columns with --valid-from,"
                " --valid-to and --current."
            )
        found.append(column)
    return found
