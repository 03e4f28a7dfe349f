"""The checks on a slowly changing dimension of type 2, which has a row for each period of a business key."""

from collections.abc import Sequence
from dataclasses import dataclass

from gate.audit.reconcile.rows import SIDES, digest, sample
from gate.audit.reconcile.workspace import SAMPLES, CheckReport, Workspace, fault_check
from gate.sinks.inspection import WORK
from registry import wording
from registry.model.types import Boolean, Date, Timestamp, Type

_EARLIER = "(PARTITION BY k ORDER BY starts NULLS FIRST, ends ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW)"
_CLASHES = f"ends < starts OR max(ends) OVER {_EARLIER} > starts OR bool_or(ends IS NULL) OVER {_EARLIER}"


@dataclass(frozen=True)
class Scd2Columns:
    """The columns of a history. A period includes `valid_from` but not `valid_to`. `current` is a flag."""

    business_key: Sequence[str]
    valid_from: str = "valid_from"
    valid_to: str = "valid_to"
    current: str | None = None

    @property
    def columns(self) -> list[str]:
        return [self.valid_from, self.valid_to, *filter(None, [self.current])]


def periods(values: Sequence[str], types: Sequence[Type]) -> str:
    """Return a select list of `starts`, `ends` and `is_current`, given SQL for a history's columns."""
    starts, ends, *flag = values
    is_open = f"{ends} IS NULL"
    if isinstance(types[1], Date | Timestamp):
        is_open += f" OR CAST({ends} AS DATE) >= DATE '9999-01-01'"
    if flag:
        is_open = flag[0] if types[2] == Boolean() else f"TRY_CAST({flag[0]} AS BOOLEAN)"
    return f"{starts} AS starts, {ends} AS ends, ({is_open}) IS TRUE AS is_current"


def history_checks(
    work: Workspace, names: Sequence[str], key: Sequence[int], versioned: Sequence[str], rows: int
) -> list[CheckReport]:
    """Check the histories. Each `versioned` side has a view `SIDE_history`, of all rows with `periods`."""
    keys = (f"SELECT {digest(key)} AS k, '{side}' AS side, rowid AS r FROM {side}" for side in SIDES)
    work.run(f"CREATE TABLE {WORK}.business AS {' UNION ALL '.join(keys)}")
    by_key = f"SELECT min(side) AS side, min(r) AS r FROM {WORK}.business WHERE {{pass}} GROUP BY k"
    work.in_passes(f"{WORK}.unaligned", f"{by_key} HAVING min(side) = max(side)", rows)
    # If the source keeps no history, a key that has left it should have no current row.
    in_source = f"k IN (SELECT k FROM {WORK}.business WHERE side = 'source' AND {{pass}})"
    is_live = "true" if "source" in versioned else in_source
    for side in versioned:
        work.run(
            f"CREATE TABLE {WORK}.{side}_periods AS SELECT {digest(key)} AS k, rowid AS r,"
            f" starts, ends, is_current FROM {side}_history"
        )
        work.in_passes(
            f"{WORK}.{side}_faults",
            f"SELECT r, currents > 1 OR (currents = 0 AND {is_live}) AS uncurrent, overlapping FROM ("
            " SELECT k, min(r) AS r, count(*) FILTER (is_current) AS currents,"
            " bool_or(clashes) AS overlapping"
            f" FROM (SELECT *, {_CLASHES} AS clashes FROM {WORK}.{side}_periods WHERE {{pass}}) GROUP BY k"
            ") WHERE currents <> 1 OR overlapping",
            rows,
        )

    def check(name: str, problem: str, found: dict[str, tuple[str, str]]) -> CheckReport:
        """Report one check. `found` gives each side's view, and the source of its faulty rows' ids."""
        counts, values = {}, []
        for side, (view, where) in found.items():
            counts[side] = work.count(where)
            chosen = f"{view} WHERE rowid IN (SELECT r FROM {where} ORDER BY r LIMIT {SAMPLES})"
            keys = sample(work, chosen, names, key)
            values += [{"problem": f"{problem} in {side}", "key": each} for each in keys]
        listed = wording.listed([f"{count:,} in the {side}" for side, count in counts.items()])
        return fault_check(name, f"Business keys {problem}: {listed}.", counts, values)

    def faults(flag: str) -> dict[str, tuple[str, str]]:
        return {side: (f"{side}_history", f"{WORK}.{side}_faults WHERE {flag}") for side in versioned}

    unaligned = {side: (side, f"{WORK}.unaligned WHERE side = '{side}'") for side in SIDES}
    return [
        check("scd2_alignment", "on one side only", unaligned),
        check("scd2_current_rows", "without exactly one current row", faults("uncurrent")),
        check("scd2_overlaps", "with periods that overlap", faults("overlapping")),
    ]
