"""Finds the schemas or partitions that a drift comes from, and describes the column in each."""

from collections.abc import Iterator, Sequence

import numpy as np

from gate.model.value_drift import Dimension, Drift, Segment, Source, ValueCheck
from gate.watch.arrays import Array, Floats, percentiles
from gate.watch.measures import FEWEST_WINDOWS, QUANTILES
from gate.watch.review import Review
from gate.watch.sample import NO_SCHEMA, Sample
from gate.watch.side_by_side import DIFFERENCE
from registry.wording import listed, partitions

DIMENSIONS: tuple[Dimension, ...] = ("schema", "partition")
_DRAWN = [0, 4, 9, 14, 18]
_MOST_DRAWN = 12
_FEWEST_VALUES = 8
# The square of the standard errors by which a source must differ from the rest.
_CERTAIN = 20
_RECENT_WINDOWS = 4
_BY_SIZE = (ValueCheck.SCALE, ValueCheck.RELATION, ValueCheck.MAGNITUDE)


def ids_of(sample: Sample, by: Dimension) -> Array:
    """Return each record's segment. Files do not arrive side by side, so all are the partition -1."""
    return sample.origins.schema if by == "schema" else np.maximum(sample.origins.partition, -1)


def rows_of(sample: Sample, source: Source | None) -> Array:
    return np.isin(ids_of(sample, source.by), source.ids) if source else np.ones(len(sample), bool)


def source_of(review: Review, by: Dimension, ids: Sequence[int]) -> Source:
    if by == "partition":
        words = f"only in {partitions(ids)}"
    else:
        known = review.history.schemas
        is_new = all(
            came >= FEWEST_WINDOWS for id_, came in zip(known.ids, known.came, strict=True) if id_ in ids
        )
        words = (
            f"{'since' if is_new else 'only in'} {listed([_label(review.sample, by, each) for each in ids])}"
        )
    return Source(by, tuple(ids), words, round(float(np.isin(ids_of(review.sample, by), ids).mean()), 3))


def locate(review: Review, marks: Floats, usual: float) -> Source | None:
    """Return the segments in which more records are marked than the `usual` share, if the rest are as usual.

    A mark is 1 for a record that shows a drift, 0 for one that does not, and NaN for one that cannot tell.
    """
    judged = marks == marks
    for by in DIMENSIONS:
        ids, places = np.unique(ids_of(review.sample, by)[judged], return_inverse=True)
        sizes, hits = np.bincount(places), np.bincount(places, marks[judged])
        excess = (hits / np.maximum(sizes, 1) - usual) * (sizes >= _FEWEST_VALUES)
        inside = excess > 0.4 * excess.max(initial=0)
        if (
            not inside.any()
            or (by == "partition" and ids[inside].min() < 0)
            or not (rest := sizes[~inside].sum())
        ):
            continue
        own, share = sizes[inside].sum(), hits.sum() / sizes.sum()
        inner, outer = hits[inside].sum() / own, hits[~inside].sum() / rest
        is_certain = (inner - outer) ** 2 > _CERTAIN * share * (1 - share) * (1 / own + 1 / rest)
        chance = 2.5 * np.sqrt(usual * (1 - usual) / rest)
        if is_certain and abs(outer - usual) <= 0.15 * (inner - usual) + chance:
            return source_of(review, by, ids[inside].tolist())
    return None


def new_schemas(review: Review) -> list[int]:
    known = review.history.schemas
    since = max(FEWEST_WINDOWS, review.before.windows - _RECENT_WINDOWS + 1)
    return [id_ for id_, came in zip(known.ids, known.came, strict=True) if came >= since]


def new_writer(review: Review) -> Source | None:
    """Return the schema that has just come to write most records, if there is one."""
    ids = new_schemas(review)
    source = source_of(review, "schema", ids) if ids else None
    return source if source and source.share > 0.5 else None


def drawn(review: Review, drift: Drift, marks: Floats | None) -> Drift:
    """Add the column before and after, for each segment: its percentiles, or else its share of marks."""
    sample, evidence = review.sample, drift.evidence
    by_size = drift.check in _BY_SIZE and drift.path in sample.numbers.paths
    values = review.measures.number(drift.path) if by_size else marks
    if values is None or (by_size and not review.usual_quantiles(drift.path).any()):
        return drift
    segments = []
    for by, id_, rows in _segments(sample, evidence.source):
        if by_size:
            before = review.usual_quantiles(drift.path)[_DRAWN] * _usual_factor(review, by, id_, drift.path)
            after = percentiles(values[rows], QUANTILES[_DRAWN])
        else:
            own = values[rows & (values == values)]
            before, after = np.array(evidence.rates[:1]), np.array([own.mean() if len(own) else np.nan])
            if drift.check == ValueCheck.MISSING_CODE:  # The marks are on the records that lack it.
                before, after = 1 - before, 1 - after
        if np.isfinite(after).all():
            label = "all records" if id_ is None else _label(sample, by, id_)
            segments.append(Segment(label, round(float(rows.mean()), 3), _rounded(before), _rounded(after)))
    measure = "percentiles of the values other than zero" if by_size else evidence.measure
    return drift.with_evidence(segments=tuple(segments), measure=measure)


def _segments(sample: Sample, source: Source | None) -> Iterator[tuple[Dimension, int | None, Array]]:
    """Yield the source's segments and the largest others, or else the whole sample."""
    for by in (source.by,) if source else DIMENSIONS:
        all_ids = ids_of(sample, by)
        ids, sizes = np.unique(all_ids, return_counts=True)
        if len(ids) > 1 or source:
            first = np.argsort(
                -sizes - len(sample) * np.isin(ids, source.ids if source else ()), kind="stable"
            )
            yield from ((by, id_, all_ids == id_) for id_ in sorted(ids[first[:_MOST_DRAWN]].tolist()))
            return
    yield "schema", None, np.ones(len(sample), bool)


def usual_factor(review: Review, source: Source | None, path: str) -> float:
    """Return how much larger than the stream's a source's values usually are."""
    return _usual_factor(review, source.by, source.ids[0], path) if source else 1.0


def _usual_factor(review: Review, by: Dimension, id_: int | None, path: str) -> float:
    known = review.before.schemas if by == "schema" else review.before.partitions
    if id_ not in known.ids:
        return 1.0
    return float(
        np.exp(known.table.rows((path,), DIFFERENCE, len(known.ids))["usual"][0, known.ids.index(id_)])
    )


def _label(sample: Sample, by: Dimension, id_: int) -> str:
    if by == "partition":
        return f"partition {id_}" if id_ >= 0 else "files"
    return "records with no schema id" if id_ == NO_SCHEMA else sample.labels.get(id_, f"schema {id_}")


def _rounded(values: Floats) -> tuple[float, ...]:
    return tuple(float(f"{each:.5g}") for each in values)
