"""The checks on two copied tables, each a view with a `rowid` and the compared columns v0, v1, ..."""

import decimal
import json
from collections.abc import Iterable, Sequence
from typing import Any

from gate.audit.reconcile.workspace import SAMPLES, CheckReport, Samples, Workspace, fault_check
from gate.sinks.inspection import WORK
from registry import wording

SIDES = ("source", "target")
# The columns that differ are worked out for this many changed rows.
_EXAMINED = 10_000
_ANOMALIES = f"{WORK}.anomalies"
_EXACT = decimal.Context(decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)


def canonical_json(text: str) -> str:
    """Rewrite JSON in one spelling, since engines differ in key order, spacing and numbers."""

    def written(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ",".join(f"{json.dumps(key)}:{written(value[key])}" for key in sorted(value)) + "}"
        if isinstance(value, list):
            return "[" + ",".join(map(written, value)) + "]"
        if isinstance(value, decimal.Decimal):
            return str(_EXACT.plus(value.normalize(_EXACT)))
        return json.dumps(value)

    try:
        return written(json.loads(text, parse_float=decimal.Decimal, parse_int=decimal.Decimal))
    except (ValueError, RecursionError, ArithmeticError):
        return text


def digest(columns: Iterable[int]) -> str:
    """Return SQL for a 128-bit hash of the values. Each text follows its length, so rows cannot blur."""
    texts = (f"CAST(v{at} AS VARCHAR)" for at in columns)
    return f"md5_number(concat({', '.join(f'''coalesce(strlen({t}) || ':' || {t}, '-')''' for t in texts)}))"


def profile_checks(work: Workspace, names: Sequence[str], dates: Sequence[int]) -> list[CheckReport]:
    """Compare row counts, null rates and date bounds."""
    measures = [
        "count(*)",
        *(f"count(*) - count(v{at})" for at in range(len(names))),
        *(f"CAST({bound}(v{at}) AS VARCHAR)" for at in dates for bound in ("min", "max")),
    ]
    rows, *ours = work.row(f"SELECT {', '.join(measures)} FROM source")
    their_rows, *theirs = work.row(f"SELECT {', '.join(measures)} FROM target")
    rates = {
        name: {"source": ours[at] / max(rows, 1), "target": theirs[at] / max(their_rows, 1)}
        for at, name in enumerate(names)
    }
    unlike = [name for name, rate in rates.items() if rate["source"] != rate["target"]]
    ends = zip(dates, range(len(names), len(ours), 2), strict=True)
    bounds = [{"column": names[at], "source": ours[n : n + 2], "target": theirs[n : n + 2]} for at, n in ends]
    moved = [str(each["column"]) for each in bounds if each["source"] != each["target"]]
    counts = f"The source has {wording.counted(rows, 'row')} and the target {their_rows:,}."
    return [
        CheckReport("row_counts", rows == their_rows, counts, {"source": rows, "target": their_rows}),
        _agreement("null_rates", unlike, {"rates": rates}),
        _agreement("date_bounds", moved, {}, bounds),
    ]


def key_checks(work: Workspace, names: Sequence[str], key: Sequence[int], rows: int) -> list[CheckReport]:
    """Check key coverage, duplicates and row digests. With no key, compare the tables as multisets."""
    row_digest = digest(range(len(names)))
    for side in SIDES:
        keyed = f"{digest(key)} AS k, {row_digest} AS d" if key else f"{row_digest} AS k, 0 AS d"
        work.run(f"CREATE TABLE {WORK}.{side}_digests AS SELECT rowid AS r, {keyed} FROM {side}")
    both = " UNION ALL ".join(f"SELECT *, {s == 'source'} AS ours FROM {WORK}.{s}_digests" for s in SIDES)
    work.in_passes(
        _ANOMALIES,
        "SELECT count(*) FILTER (ours) AS source_n, count(*) FILTER (NOT ours) AS target_n,"
        " min(r) FILTER (ours) AS source_r, min(r) FILTER (NOT ours) AS target_r, min(d) <> max(d) AS differs"
        f" FROM ({both}) WHERE {{pass}} GROUP BY k HAVING source_n <> 1 OR target_n <> 1 OR differs",
        rows,
    )
    if not key:
        return [_compare_multisets(work, names)]

    def found(problem: str, side: str, where: str) -> tuple[int, list[dict[str, Any]]]:
        chosen = f"SELECT {side}_r FROM {_ANOMALIES} WHERE {where} ORDER BY 1 LIMIT {SAMPLES}"
        keys = sample(work, f"{side} WHERE rowid IN ({chosen})", names, key)
        return work.count(f"{_ANOMALIES} WHERE {where}"), [{"problem": problem, "key": each} for each in keys]

    missing, lost = found("missing in target", "source", "target_n = 0")
    extra, gained = found("missing in source", "target", "source_n = 0")
    summary = f"The target lacks {wording.counted(missing, 'key')} of the source, and has {extra:,} more."
    counts = {"missing_in_target": missing, "missing_in_source": extra}
    coverage = fault_check("key_coverage", summary, counts, lost + gained)

    (twice, ours), (their_twice, theirs) = (found(f"duplicate in {s}", s, f"{s}_n > 1") for s in SIDES)
    summary = f"The source repeats {wording.counted(twice, 'key')} and the target {their_twice:,}."
    repeats = fault_check("duplicate_keys", summary, {"source": twice, "target": their_twice}, ours + theirs)

    has_null = " OR ".join(f"v{at} IS NULL" for at in key)
    counts = {side: work.count(f"{side} WHERE {has_null}") for side in SIDES}
    in_source = wording.counted(counts["source"], "row")
    summary = f"The source has {in_source} with a null in the key and the target {counts['target']:,}."
    return [coverage, repeats, fault_check("null_keys", summary, counts), _changed(work, names, key)]


def sample(work: Workspace, source: str, names: Sequence[str], columns: Sequence[int]) -> Samples:
    order = ", ".join(f"v{at}" for at in columns)
    rows = work.rows(f"SELECT {_texts(columns)} FROM {source} ORDER BY {order} LIMIT {SAMPLES}")
    return [{names[at]: text for at, text in zip(columns, row, strict=True)} for row in rows]


def _changed(work: Workspace, names: Sequence[str], key: Sequence[int]) -> CheckReport:
    changed = f"{_ANOMALIES} WHERE differs AND source_n > 0 AND target_n > 0"
    count, every = work.count(changed), range(len(names))
    if not count:
        summary = "Rows with the same key are the same."
        return CheckReport("row_digests", True, summary, {"changed": 0, "columns": []})
    work.run(f"CREATE TABLE {WORK}.examined AS SELECT * FROM {changed} ORDER BY source_r LIMIT {_EXAMINED}")
    for side in SIDES:
        work.run(
            f"CREATE TABLE {WORK}.{side}_examined AS SELECT rowid AS r, [{_texts(every)}] AS texts"
            f" FROM {side} WHERE rowid IN (SELECT {side}_r FROM {WORK}.examined)"
        )
    joined = (
        f"{WORK}.examined JOIN {WORK}.source_examined s ON s.r = source_r"
        f" JOIN {WORK}.target_examined t ON t.r = target_r"
    )
    tests = (f"bool_or(s.texts[{at + 1}] IS DISTINCT FROM t.texts[{at + 1}])" for at in every)
    differ = work.row(f"SELECT {', '.join(tests)} FROM {joined}")
    columns = [name for name, differs in zip(names, differ, strict=True) if differs]
    values = [
        {
            "problem": "changed",
            "key": {names[at]: ours[at] for at in key},
            "source": {names[at]: ours[at] for at in every if ours[at] != theirs[at]},
            "target": {names[at]: theirs[at] for at in every if ours[at] != theirs[at]},
        }
        for ours, theirs in work.rows(f"SELECT s.texts, t.texts FROM {joined} ORDER BY s.r LIMIT {SAMPLES}")
    ]
    where = f", in {wording.listed([f'`{name}`' for name in columns])}" if columns else ""
    summary = f"The rows of {wording.counted(count, 'key')} differ{where}."
    return CheckReport("row_digests", False, summary, {"changed": count, "columns": columns}, values)


def _compare_multisets(work: Workspace, names: Sequence[str]) -> CheckReport:
    counts, values = {}, []
    for side, other in (SIDES, SIDES[::-1]):
        surplus = f"{_ANOMALIES} WHERE {side}_n > {other}_n"
        [count] = work.row(f"SELECT sum({side}_n - {other}_n) FROM {surplus}")
        counts[f"missing_in_{other}"] = int(count or 0)
        chosen = f"{side} WHERE rowid IN (SELECT {side}_r FROM {surplus} ORDER BY 1 LIMIT {SAMPLES})"
        rows = sample(work, chosen, names, range(len(names)))
        values += [{"problem": f"missing in {other}", "row": each} for each in rows]
    missing, extra = counts.values()
    summary = f"The target lacks {wording.counted(missing, 'row')} of the source, and has {extra:,} others."
    return fault_check("row_digests", summary, counts, values)


def _texts(columns: Iterable[int]) -> str:
    return ", ".join(f"CAST(v{at} AS VARCHAR)" for at in columns)


def _agreement(name: str, unlike: list[str], facts: dict[str, Any], values: Samples = ()) -> CheckReport:
    """Report a measure that must be equal on both sides. `unlike` lists the columns in which it is not."""
    verdict = f"differ in {wording.listed([f'`{each}`' for each in unlike])}" if unlike else "are the same"
    summary = f"The {name.replace('_', ' ')} {verdict}."
    return CheckReport(name, not unlike, summary, {"columns": unlike, **facts}, values)
