"""Which messages of a batch may still land, and why the others are dead letters."""

from collections.abc import Mapping

import numpy as np

from gate.decide.rejection import Rejection
from gate.model.messages import Rows

# The row of a message that was decoded, but then cut from the batch. It never lands and is never held.
SKIPPED = -1

_MAY_LAND, _NOT_IN_BATCH = -1, -2
_LONGEST_REASON = 500


class RowStatus:
    """Each row's first rejection. A row that is rejected for its own values also has one of the `reasons`."""

    def __init__(self, count: int) -> None:
        self.rejections: list[Rejection] = []
        self.reasons: dict[int, str] = {}
        self._indexes: dict[str, int] = {}
        self._rejection_index = np.full(count + 1, _MAY_LAND, dtype=np.int32)
        self._rejection_index[SKIPPED] = _NOT_IN_BATCH

    def may_land(self, row: int) -> bool:
        return bool(self._rejection_index[row] == _MAY_LAND)

    def has(self, rejection: Rejection, row: int) -> bool:
        return bool(self._rejection_index[row] == self._indexes.get(rejection.key))

    def remaining(self, rows: Rows) -> Rows:
        """Return those of the rows that may still land."""
        return rows[np.equal(self._rejection_index[rows], _MAY_LAND)]

    def rows_with(self, rejection: Rejection | None) -> Rows:
        """Return the rows that have this rejection, or with None, the rows that land."""
        return np.flatnonzero(
            self._rejection_index == (self._indexes[rejection.key] if rejection else _MAY_LAND)
        )

    def hold(self, rejection: Rejection, rows: Rows) -> None:
        """Reject those of the rows that are not rejected yet."""
        if len(rows := self.remaining(rows)):
            index = self._indexes.setdefault(rejection.key, len(self.rejections))
            if index == len(self.rejections):
                self.rejections.append(rejection)
            self.rejections[index] = self.rejections[index].merged(rejection)
            self._rejection_index[rows] = index

    def dead_letter(self, rejection: Rejection, rows: Rows, reasons: Mapping[int, str]) -> None:
        """Reject single rows, each with its own reason. The keys of `reasons` are indexes into `rows`."""
        fresh = {int(rows[at]): reason for at, reason in reasons.items() if self.may_land(rows[at])}
        for row, reason in fresh.items():
            self.reasons[row] = reason[:_LONGEST_REASON].encode(errors="backslashreplace").decode()
        self.hold(rejection, np.fromiter(fresh, np.int64))
