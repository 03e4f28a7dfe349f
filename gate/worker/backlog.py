"""Follows how far a stream is behind its topic, and notices partitions that nothing reads."""

from collections.abc import Collection, Mapping

_MOST_SAMPLES = 256


class Backlog:
    """The topic's ends over time. Times are monotonic."""

    def __init__(self) -> None:
        self.ends: Mapping[int, int] = {}
        self.stalled: set[int] = set()
        self._samples: list[tuple[float, Mapping[int, int]]] = []
        self._still_since: dict[int, tuple[int, float]] = {}

    def observe(self, ends: Mapping[int, int], now: float) -> None:
        if ends.keys() != self.ends.keys() or self.has_shrunk(ends):
            self._samples.clear()
        if ends != self.ends:
            self.ends = ends
            self._samples.append((now, ends))
        if len(self._samples) > _MOST_SAMPLES:
            del self._samples[1:-1:2]

    def has_shrunk(self, ends: Mapping[int, int]) -> bool:
        return any(ends.get(partition, 0) < end for partition, end in self.ends.items())

    def behind(self, offsets: Mapping[int, int]) -> set[int]:
        """Return those of the partitions in `offsets` that have messages waiting."""
        return _behind(offsets, self.ends)

    def seconds(self, offsets: Mapping[int, int], now: float) -> float:
        """Return for how long the oldest waiting message has been seen in the topic, or 0."""
        while self._samples and not _behind(offsets, self._samples[0][1]):
            del self._samples[0]
        return now - self._samples[0][0] if self._samples else 0

    def watch(self, offsets: Mapping[int, int], busy: Collection[int], now: float, seconds: float) -> None:
        """Update `stalled`: the partitions that have been behind at one offset for `seconds`.

        Time does not count for a partition that is `busy`, but only moving on ends a stall.
        """
        still_since = {}
        for partition in self.behind(offsets):
            offset, since = self._still_since.get(partition, (None, now))
            restarts = offset != offsets[partition] or (partition in busy and partition not in self.stalled)
            still_since[partition] = offsets[partition], now if restarts else since
        self._still_since = still_since
        self.stalled = {partition for partition, (_, since) in still_since.items() if now - since > seconds}


def _behind(offsets: Mapping[int, int], ends: Mapping[int, int]) -> set[int]:
    return {partition for partition, offset in offsets.items() if offset < ends.get(partition, 0)}
