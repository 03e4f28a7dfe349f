"""The usual test of drift: SciPy's two-sample tests at the 5% level, against the last untouched batch.

Numbers and times get the Kolmogorov-Smirnov test, and texts the chi-squared test.
"""

import importlib
import warnings

import numpy as np
import pyarrow as pa

_LEVEL = 0.05


def differs(reference: pa.ChunkedArray, current: pa.ChunkedArray) -> bool:
    stats = importlib.import_module("scipy.stats")
    before, after = reference.drop_null(), current.drop_null()
    if not len(before) or not len(after):
        return False
    if pa.types.is_string(before.type):
        codes = pa.concat_arrays([*before.chunks, *after.chunks]).dictionary_encode().indices.to_numpy()
        table = [np.bincount(each, minlength=codes.max() + 1) for each in np.split(codes, [len(before)])]
        return bool(stats.chi2_contingency(table).pvalue < _LEVEL)
    with warnings.catch_warnings(action="ignore"):  # It says when it leaves the exact method.
        return bool(
            stats.ks_2samp(*(each.to_numpy().astype(float) for each in (before, after))).pvalue < _LEVEL
        )
