"""The faults, the columns that each suits, and the number that a person would plot to see it."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Columns = Mapping[str, Any]
Spoil = Callable[[pa.Table], Columns]

MEASURES = (
    *("dep_delay", "arr_delay", "air_time", "distance"),
    *("temp", "dewp", "humid", "wind_speed", "wind_gust", "precip", "pressure", "visib"),
    *("sales_value", "retail_disc", "coupon_disc", "total", "lat"),
    *("loan_amount", "interest_rate", "installment", "annual_income", "debt_to_income", "paid_late_fees"),
)
CODES = ("carrier", "origin", "department", "brand", "problem", "race", "gender", "homeownership")
TEXTS = ("tailnum", "dest", "neighborhood")
TIMES = ("time_hour", "transaction_timestamp", "date")
SWAPS = (("lat", "long"), ("temp", "dewp"), ("air_time", "distance"), ("sales_value", "retail_disc"))


class Fault(NamedTuple):
    """`spoil` returns the changed columns. The fault is caught if one of the `checks` names the `column`.

    It is in all records, or else only in the one partition or the new schema that it is `limited_to`.
    """

    kind: str
    name: str
    column: str
    spoil: Spoil
    plot: Callable[[pa.Table], float]
    checks: tuple[str, ...]
    limited_to: str | None = None


def _numbers(batch: pa.Table, name: str) -> Any:
    return batch[name].cast(pa.float64()).to_numpy()


def _mapped(name: str, change: Callable[[Any], Any], batch: pa.Table) -> Columns:
    """Change a column's numbers, and round them as its producer would."""
    values = change(_numbers(batch, name)).round(0 if pa.types.is_integer(batch[name].type) else 2)
    return {name: pa.array(values, from_pandas=True).cast(batch[name].type)}


def _median(name: str, batch: pa.Table) -> float:
    values = abs(_numbers(batch, name))
    return float(np.log(np.median(values))) if len(values := values[values > 0]) else np.nan


def _difference(name: str, by: str, batch: pa.Table) -> float:
    column, chosen = batch.select([name]), _chosen(batch, by)
    return _median(name, column.filter(chosen)) - _median(name, column.filter(~chosen))


def _chosen(batch: pa.Table, by: str) -> Any:
    """Mark the records of the segment that gets a fault."""
    if by == "schema":
        return np.random.default_rng(batch["_offset"][0].as_py()).random(len(batch)) < 0.5
    return batch["_partition"].to_numpy() == 3


def _share(marks: Callable[[pa.Table], Any], batch: pa.Table) -> float:
    return float(np.nan if (mean := pc.mean(marks(batch)).as_py()) is None else mean)


def _commonest(name: str, batch: pa.Table) -> float:
    counts = batch[name].drop_null().value_counts().field("counts").to_numpy()
    return float(counts.max() / counts.sum()) if len(counts) else np.nan


def _of_measure(name: str) -> Iterator[Fault]:
    median, moved = partial(_median, name), ("scale", "relation")

    def times(factor: float) -> Spoil:
        return partial(_mapped, name, lambda values: values * factor)

    for factor in (1.1, 1 / 1.19, 1.19, 1.609344, 2.204623):
        yield Fault("scale", f"× {factor:.3g}", name, times(factor), median, moved)
    if name in ("temp", "dewp"):
        celsius = partial(_mapped, name, lambda values: (values - 32) / 1.8)
        yield Fault("scale", "°F to °C", name, celsius, median, (*moved, "sign"))
    yield Fault("magnitude", "× 100", name, times(100), median, ("magnitude",))
    for by, where in (
        ("schema", "a new schema with half the records"),
        ("partition", "one partition of four"),
    ):
        plot = partial(_difference, name, by)
        yield Fault("side by side", f"× 1.19 in {where}", name, times(1.19), plot, moved, by)
    negative = partial(_share, lambda batch: pc.less(batch[name], 0))
    refunds = partial(_mapped, name, lambda values: np.where(np.arange(len(values)) % 20, values, -values))
    yield Fault("sign", "all signs flip", name, times(-1), negative, ("sign",))
    yield Fault("sign", "5% of signs flip", name, refunds, negative, ("sign",))
    yield Fault("constant", "zero", name, times(0), partial(_commonest, name), ("constant",))


def _of_code(name: str, first: pa.Table) -> Iterator[Fault]:
    ranked = sorted(first[name].drop_null().value_counts().to_pylist(), key=lambda each: -each["counts"])
    top = ranked[0]["values"]

    def merged(lost: str, batch: pa.Table) -> Columns:
        return {name: pc.if_else(pc.equal(batch[name], lost), top, batch[name])}

    def has(code: str, batch: pa.Table) -> Any:
        return pc.equal(batch[name], code)

    for lost in (each["values"] for each in ranked[1:4] if each["counts"] >= 0.05 * len(first)):
        plot = partial(_share, partial(has, lost))
        yield Fault(
            "missing_code",
            "two codes are merged",
            name,
            partial(merged, lost),
            plot,
            ("missing_code", "constant"),
        )
    yield Fault(
        "constant",
        "a default text",
        name,
        lambda batch: {name: pa.repeat(top, len(batch))},
        partial(_commonest, name),
        ("constant",),
    )
    new = partial(_share, partial(has, "ZZ"))
    yield Fault(
        "new_code",
        "a new code in one partition",
        name,
        lambda batch: {name: pa.repeat("ZZ", len(batch))},
        new,
        ("new_code",),
        "partition",
    )


def _of_form(title: str, name: str, change: Callable[[Any], Any], form: str) -> Fault:
    plot = partial(_share, lambda batch: pc.match_substring_regex(batch[name], form))
    return Fault("pattern", title, name, lambda batch: {name: change(batch[name])}, plot, ("pattern",))


def _of_time(name: str) -> Fault:
    def microseconds(column: Any) -> Any:
        return column.cast(pa.timestamp("us", "UTC")).cast(pa.int64())

    def local(batch: pa.Table) -> Columns:
        times = pc.subtract(microseconds(batch[name]), 5 * 3600 * 10**6).cast(pa.timestamp("us", "UTC"))
        if pa.types.is_string(batch[name].type):
            times = pc.strftime(times.cast(pa.timestamp("s", "UTC")), "%Y-%m-%dT%H:%M:%SZ")
        return {name: times}

    def lag(batch: pa.Table) -> float:
        return float(np.median(pc.subtract(microseconds(batch[name]), microseconds(batch["_timestamp"]))))

    return Fault("scale", "a local time as UTC", name, local, lag, ("scale",))


def _of_relations(names: list[str]) -> Iterator[Fault]:
    def swapped(first: str, second: str, batch: pa.Table) -> Columns:
        return {a: batch[b].cast(batch[a].type, safe=False) for a, b in ((first, second), (second, first))}

    def copied(source: str, target: str, batch: pa.Table) -> Columns:
        return {target: batch[source]}

    def holds(total: str, part: str, batch: pa.Table) -> float:
        rest = _numbers(batch, total) - _numbers(batch, "sales_value") - _numbers(batch, part)
        return float((abs(rest) < 0.011).mean())

    for first, second in (each for each in SWAPS if each[0] in names):
        yield Fault(
            "relation",
            "two columns swap",
            first,
            partial(swapped, first, second),
            partial(_median, first),
            ("relation",),
        )
    for title, total, part in (
        ("gross to net", "total", "tax"),
        ("a discount is left out", "shelf_price", "retail_disc"),
    ):
        if total in names:
            yield Fault(
                "relation",
                title,
                total,
                partial(copied, "sales_value", total),
                partial(holds, total, part),
                ("relation",),
            )


def faults_of(first: pa.Table) -> Iterator[Fault]:
    """Yield the faults that suit a table, given its first rows."""
    for name in first.column_names:
        if name in MEASURES:
            yield from _of_measure(name)
            nulls = partial(_share, lambda batch, name=name: pc.is_null(batch[name]))
            yield Fault(
                "null_rate",
                "all null",
                name,
                lambda batch, name=name: {name: pa.nulls(len(batch), batch[name].type)},
                nulls,
                ("null_rate",),
            )  # type: ignore[misc]
        if name in CODES:
            yield from _of_code(name, first)
        if name in TEXTS:
            is_upper = name != "neighborhood"
            yield _of_form("another case", name, pc.utf8_lower if is_upper else pc.utf8_upper, "[a-z]")
        if name in TIMES:
            yield _of_time(name)
        if name == "date":
            american = partial(
                pc.replace_substring_regex, pattern=r"(\d+)-(\d+)-(\d+)T(.*)Z", replacement=r"\2/\3/\1 \4"
            )
            yield _of_form("ISO dates to 03/04/2026", name, american, "/")
        if name == "idNum":
            yield _of_form(
                "ids lose their dash", name, partial(pc.replace_substring, pattern="-", replacement=""), "-"
            )
        if name == "label":
            yield _of_form(
                "dollars get a $", name, lambda column: pc.binary_join_element_wise("$", column, ""), r"\$"
            )
    yield from _of_relations(first.column_names)


def spoiled(batch: pa.Table, fault: Fault) -> pa.Table:
    columns, changed = dict(zip(batch.column_names, batch.columns, strict=True)), dict(fault.spoil(batch))
    if fault.limited_to:
        chosen = _chosen(batch, fault.limited_to)
        if fault.limited_to == "schema":
            columns["_schema_id"] = pa.array(chosen.astype(np.int32) + 1)
        changed = {name: pc.if_else(chosen, each, batch[name]) for name, each in changed.items()}
    return pa.table(columns | changed)
