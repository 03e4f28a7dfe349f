"""Marks the records of a sample that show what a check on profiles has found, so that its source is named."""

import math

import numpy as np

from gate.model.value_drift import Drift, ValueCheck
from gate.watch.arrays import PARTS, Floats, logarithms
from gate.watch.review import Review
from gate.watch.statistics import BINS_PER_DECADE
from gate.watch.texts import NO_TEXT, TEXT_BYTES


def profile_marks(review: Review, drift: Drift) -> Floats | None:
    measures, (paths, texts) = review.measures, review.sample.texts
    if drift.path in paths and drift.check != ValueCheck.EPOCH:
        own = texts[paths.index(drift.path)]
        if drift.check == ValueCheck.NULL_RATE:
            return measures.for_all_rows(own == NO_TEXT)
        is_new = np.isin(own, [each.encode()[:TEXT_BYTES] for each in drift.codes])
        return measures.for_all_rows(np.where(own == NO_TEXT, np.nan, is_new))
    if (values := measures.number(drift.path)) is None:
        return None
    if drift.check == ValueCheck.NULL_RATE:
        return np.isnan(values).astype(np.float64)
    logs = logarithms(values) / PARTS
    step = drift.shift / BINS_PER_DECADE * math.log(10)
    if drift.path not in review.sample.numbers.paths or not step:
        return None
    usual = review.usual_levels["predicted"][review.sample.numbers.paths.index(drift.path), 1]
    return np.where(logs == logs, (logs - usual) / step > 0.5, np.nan)
