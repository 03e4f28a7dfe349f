"""Reconciles a source table with a target table, on the same engine or not."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from gate.audit.expectations import from_contract, from_table
from gate.audit.findings import differences, sentence
from gate.audit.read_tables import read_table
from gate.audit.reconcile import pairing, rows
from gate.audit.reconcile.history import Scd2Columns, history_checks, periods
from gate.audit.reconcile.pairing import Side
from gate.audit.reconcile.workspace import CheckReport, Workspace, workspace
from gate.audit.targets import Target, Targets
from gate.model.live_table import CatalogColumn, LiveTable
from gate.model.rules import Rules
from gate.sinks.inspection import copied_type
from registry.drift.kinds import Verdict
from registry.errors import InputError
from registry.model.schema import Schema
from registry.model.types import Date, Timestamp
from registry.wording import suggestion_or_list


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
    sides, rules = _sides(targets, request), request.rules
    report: dict[str, Any] = {
        **{side.label: {"database": side.end.location, "table": str(side.end.table)} for side in sides},
        "contract_version": request.contract and request.contract.label,
        "coverage_complete": not any(side.table.gaps or not side.expected.complete for side in sides),
        "drift": [each.to_json(rules) | {"side": side.label} for side in sides for each in side.drift],
    }
    for side in sides:
        if breaking := [each for each in side.drift if each.verdict(rules) == Verdict.BREAKING]:
            summary = f"No row was read, as the {side.label} has breaking drift: {sentence(breaking, rules)}."
            return report | {"passed": False, "halted": True, "checks": [], "summary": summary}

    comparison = _Comparison(request, *sides)
    key = comparison.key(targets)
    with workspace(locked=request.locked) as work:
        checks = comparison.checks(work, key)
    failed = [check.name for check in checks if not check.passed]
    verdict = f"differ: {', '.join(failed)} failed" if failed else "reconcile"
    plans = {label: plan.to_json() for label, plan in comparison.plans.items()}
    for plan in plans.values() if request.locked else ():
        plan.pop("null_as", None)
    return report | {
        "passed": not failed,
        "halted": False,
        "columns": comparison.names,
        "key": [comparison.names[at] for at in key],
        "plans": plans,
        "checks": [check.to_json(request.locked) for check in checks],
        "summary": f"{request.source.table} and {request.target.table} {verdict}.",
    }


def _sides(targets: Targets, request: ReconcileRequest) -> tuple[Side, Side]:
    source, target = read_table(targets, request.source), read_table(targets, request.target)
    contract, history = request.contract, request.history

    def side(label: str, end: Target, table: LiveTable) -> Side:
        expected = from_contract(contract, table, end.state) if contract else from_table(source, table)
        if history and label == "source" and history.valid_from not in source.by_name:
            kept = (c for c in expected.columns if c.name not in history.columns or c.name in table.by_name)
            expected = dataclasses.replace(expected, columns=tuple(kept))
        return Side(label, end, table, expected, differences(expected, table.columns))

    return side("source", request.source, source), side("target", request.target, target)


class _Comparison:
    """The comparison of the columns that both sides have. A key is a list of positions among `names`."""

    def __init__(self, request: ReconcileRequest, source: Side, target: Side) -> None:
        self._request = request
        self._source = source
        self._sides = (source, target)
        self._pairs = pairing.pairs(source, target)
        if not self._pairs:
            raise InputError("The tables have no column in common. Check their names.")
        self.names = [pair.name for pair in self._pairs]
        contract, policy = request.contract, request.rules.policy
        version = contract.label if contract else str(request.source.table)
        self.plans = {s.label: s.plan(contract, version, policy, request.null_as) for s in self._sides}

    def key(self, targets: Targets) -> list[int]:
        """Choose the key: the one asked for, a history's, or a primary key among the columns compared."""
        if self._request.key:
            return self._positions(self._request.key, "--key")
        if history := self._request.history:
            starts = [history.valid_from] if self._source.column(history.valid_from) else []
            return self._positions([*history.business_key, *starts], "--business-key")
        for side in self._sides:
            indexes = {getattr(pair, side.label).name: at for at, pair in enumerate(self._pairs)}
            primary = targets.reader.call(partial(side.end.database.primary_key, side.end.table))
            if primary and indexes.keys() >= set(primary):
                return [indexes[name] for name in primary]
        return []

    def checks(self, work: Workspace, key: Sequence[int]) -> list[CheckReport]:
        history = self._request.history
        business_key = self._positions(history.business_key, "--business-key") if history else []
        versioned = {
            side.label: _period_columns(side, history)
            for side in self._sides
            if history and (side is not self._source or side.column(history.valid_from))
        }
        values = self._comparable_values()
        work.connection.create_function(pairing.CANONICAL_JSON, rows.canonical_json)
        total = 0
        for number, side in enumerate(self._sides):
            label = side.label
            total += self._copy(work, side, [each[number] for each in values], versioned.get(label, []))
            # A source without history is compared with the target's present.
            present = "WHERE is_current" if list(versioned) == [label] else ""
            work.run(f"CREATE TEMP VIEW {label} AS SELECT * FROM {label}_history {present}")
        dates = [at for at, pair in enumerate(self._pairs) if isinstance(pair.source.type, Date | Timestamp)]
        checks = rows.profile_checks(work, self.names, dates) + rows.key_checks(work, self.names, key, total)
        if history:
            checks += history_checks(work, self.names, business_key, list(versioned), total)
        return checks

    def _comparable_values(self) -> list[tuple[str, str]]:
        null_as = self._request.null_as
        stand_ins = dict(zip(self._positions(null_as, "--null-as"), null_as.values(), strict=True))
        values = []
        for at, pair in enumerate(self._pairs):
            ours = pairing.remediated(f"c{at}", pair.source, self.plans["source"], stand_ins.get(at))
            theirs = pairing.remediated(f"c{at}", pair.target, self.plans["target"], stand_ins.get(at))
            values.append(pairing.comparable(ours, theirs, pair.name))
        return values

    def _copy(self, work: Workspace, side: Side, values: list[str], extra: list[CatalogColumn]) -> int:
        """Copy a side's rows, create the view `SIDE_history` of their values, and return their number."""
        label = side.label
        tombstone = [side.table.by_name["_tombstone"]] if side.table.is_landing else []
        columns = list(dict.fromkeys([*(getattr(pair, label) for pair in self._pairs), *extra, *tombstone]))
        copy = work.table(f"{label}_rows")
        side.end.database.copy(side.end.table, columns, copy)
        listed = ["rowid", *(f"{value} AS v{at}" for at, value in enumerate(values))]
        if extra:
            listed.append(periods([f"c{columns.index(c)}" for c in extra], list(map(copied_type, extra))))
        living = f"WHERE c{columns.index(tombstone[0])} IS NOT TRUE" if tombstone else ""
        work.run(f"CREATE TEMP VIEW {label}_history AS SELECT {', '.join(listed)} FROM {copy.name} {living}")
        return work.count(copy.name)

    def _positions(self, names: Iterable[str], option: str) -> list[int]:
        indexes = {pair.source.name: at for at, pair in enumerate(self._pairs)}
        found = []
        for name in names:
            column = self._source.column(name)
            if column is None or column.name not in indexes:
                advice = suggestion_or_list(name, indexes, "Known")
                raise InputError(f"{option}: `{name}` is not among the columns compared.{advice}")
            found.append(indexes[column.name])
        return found


def _period_columns(side: Side, history: Scd2Columns) -> list[CatalogColumn]:
    found = []
    for name in history.columns:
        if (column := side.column(name)) is None:
            advice = "Name the periods' columns with --valid-from, --valid-to and --current."
            raise InputError(f"The {side.label} has no column `{name}`. {advice}")
        found.append(column)
    return found
