"""The rules of the measurement.

**The split.** Each table is in the order of time. Its first half is for tuning, and its second for reporting.
A watch that knows nothing starts at the first row of a half.

**A person would see it.** Plot one number for each batch: the one that shows the fault best, such as the
median for a change of scale, or side by side the ratio of two medians (see `faults.py`). Plot up to 30
untouched batches, and then the three with the fault. A person sees the fault if all three lie outside the
band that the untouched ones cover, on the same side, and at least half the band's width away from it.

**Caught.** A check that suits the fault names the column in one of the three batches, and does not name it in
the same batches without the fault. A fault starts only after 8 batches.

**A false alarm** is any finding, of any check, in untouched data, even where the data did change.
"""

from collections.abc import Sequence

PARTS = ("tuning", "reporting")
WARM_UP = 8
PLOTTED = 30
PATIENCE = 3

LEAST_CAUGHT = 0.9
MOST_FALSE = 1 / 1000
FEWEST_COLUMN_BATCHES = 20_000


def is_visible(untouched: Sequence[float], faulty: Sequence[float]) -> bool:
    """A batch that has no number to plot is NaN, and leaves a gap."""
    if not (known := [each for each in untouched[-PLOTTED:] if each == each]):
        return False
    low, high = min(known), max(known)
    margin = (high - low) / 2 + 1e-9
    return all(each > high + margin for each in faulty) or all(each < low - margin for each in faulty)
