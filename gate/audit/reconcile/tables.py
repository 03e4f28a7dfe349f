"""Reconciles a source table with a target table, on the same engine or not."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from gate.audit.findings import sentence
from gate.audit.read_tables import read_table
from gate.audit.reconcile import pairing, rows
from gate.audit.reconcile.current import as_captured
from gate.audit.reconcile.history import Scd2Columns, history_checks, periods
from gate.audit.reconcile.pairing import Side
from gate.audit.reconcile.sides import ReconcileRequest, not_compared, sides_of
from gate.audit.reconcile.workspace import CheckReport, Workspace, workspace
from gate.audit.targets import Targets
from gate.model.live_table import CatalogColumn
from gate.sinks.scratch_copy import copied_type
from registry import wording
from registry.drift.kinds import Verdict
from registry.drift.policies import BUILT_IN
from registry.errors import InputError
from registry.model.types import Date, Timestamp
from registry.wording import suggestion_or_list


def reconcile(targets: Targets, request: ReconcileRequest) -> dict[str, Any]:
    source, target = (read_table(targets, each) for each in (request.source, request.target))
    sides, rules, contract = sides_of(request, source, target), request.rules, request.contract
    report: dict[str, Any] = {
        **{side.label: {"database": side.end.location, "table": str(side.end.table)} for side in sides},
        "contract_version": contract and contract.schema.label,
        "contract_fingerprint": contract and contract.schema.fingerprint,
        "policy": rules.policy.name,
        "drift": [each.to_json(rules) | {"side": side.label} for side in sides for each in side.drift],
    }
    for side in sides if request.halts else ():
        if breaking := [each for each in side.drift if each.verdict(rules) == Verdict.BREAKING]:
            summary = f"No row was read, as the {side.label} has breaking drift: {sentence(breaking, rules)}."
            halted = {"passed": False, "halted": True, "coverage_complete": False, "checks": []}
            return report | halted | {"summary": summary, "next": _way_on(sides)}

    comparison = _Comparison(request, *sides)
    key = comparison.key(targets)
    with workspace(locked=request.locked) as work:
        checks = comparison.checks(work, key)
    failed = [check.name for check in checks if not check.passed]
    verdict = f"differ: {', '.join(failed)} failed" if failed else "reconcile"
    left_out = [each for side in sides for each in not_compared(request, side, comparison.pairs)]
    names = wording.listed(list(dict.fromkeys(f"`{each['column']}`" for each in left_out)))
    plans = {label: plan.to_json() for label, plan in comparison.plans.items()}
    for plan in plans.values() if request.locked else ():
        plan.pop("null_as", None)
    return report | {
        "passed": not failed,
        "halted": False,
        "coverage_complete": not left_out,
        "columns": comparison.names,
        "not_compared": left_out,
        "key": [comparison.names[at] for at in key],
        "plans": plans,
        "checks": [check.to_json(request.locked) for check in checks],
        "summary": f"{request.source.table} and {request.target.table} {verdict}."
        + (names and f" Not compared: {names}."),
    }


def _way_on(sides: Sequence[Side]) -> str:
    """Say how to compare the rows of tables whose drift has halted the comparison."""
    verdicts = {BUILT_IN["landing"].verdict(each.change.kind) for side in sides for each in side.drift}
    option = "--no-halt" if Verdict.BREAKING in verdicts else "--policy landing"
    return f"To compare the rows all the same, add {option}. To leave a column out, add --ignore COLUMN."


class _Comparison:
    """The comparison of the columns that both sides have. A key is a list of positions among `names`."""

    def __init__(self, request: ReconcileRequest, source: Side, target: Side) -> None:
        self._request = request
        self._source = source
        self._sides = (source, target)
        self.pairs = pairing.pairs(source, target)
        if not self.pairs:
            raise InputError("The tables have no column in common. Check their names.")
        self.names = [pair.name for pair in self.pairs]
        contract, policy = request.contract.as_sql if request.contract else None, request.rules.policy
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
            indexes = {getattr(pair, side.label).name: at for at, pair in enumerate(self.pairs)}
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
        dates = [at for at, pair in enumerate(self.pairs) if isinstance(pair.source.type, Date | Timestamp)]
        checks = rows.profile_checks(work, self.names, dates) + rows.key_checks(work, self.names, key, total)
        if history:
            checks += history_checks(work, self.names, business_key, list(versioned), total)
        return checks

    def _comparable_values(self) -> list[tuple[str, str]]:
        null_as = self._request.null_as
        stand_ins = dict(zip(self._positions(null_as, "--null-as"), null_as.values(), strict=True))
        values = []
        for at, pair in enumerate(self.pairs):
            ours = pairing.remediated(f"c{at}", pair.source, self.plans["source"], stand_ins.get(at))
            theirs = pairing.remediated(f"c{at}", pair.target, self.plans["target"], stand_ins.get(at))
            if self._request.target.is_current:
                ours, theirs = as_captured(pair.source, ours, theirs)
            values.append(pairing.comparable(ours, theirs, pair.name))
        return values

    def _copy(self, work: Workspace, side: Side, values: list[str], extra: list[CatalogColumn]) -> int:
        """Copy a side's rows, create the view `SIDE_history` of their values, and return their number."""
        label = side.label
        tombstone = [side.table.by_name["_tombstone"]] if side.table.is_landing else []
        own = [getattr(pair, label) for pair in self.pairs]
        columns = list(dict.fromkeys([*own, *extra, *tombstone, *side.texts.values()]))
        copy = work.table(f"{label}_rows")
        side.end.database.copy(side.end.table, columns, copy)
        # Values are compared as text, so the text of one that the copy cannot hold may take its place.
        as_text = work.filled(copy.name, r"c\d+_text")
        listed = ["rowid"]
        for at, value in enumerate(values):
            texts = [f"c{at}_text"] if f"c{at}_text" in as_text else []
            texts += [f"c{columns.index(each)}" for each in [side.texts.get(own[at].name)] if each]
            whole = f"coalesce({', '.join(texts)}, CAST({value} AS VARCHAR))" if texts else value
            listed.append(f"{whole} AS v{at}")
        if extra:
            listed.append(periods([f"c{columns.index(c)}" for c in extra], list(map(copied_type, extra))))
        living = f"WHERE c{columns.index(tombstone[0])} IS NOT TRUE" if tombstone else ""
        work.run(f"CREATE TEMP VIEW {label}_history AS SELECT {', '.join(listed)} FROM {copy.name} {living}")
        return work.count(copy.name)

    def _positions(self, names: Iterable[str], option: str) -> list[int]:
        indexes = {pair.source.name: at for at, pair in enumerate(self.pairs)}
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
