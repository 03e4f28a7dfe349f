"""Remembers which drifts have been reported or accepted, so that one cause makes one event."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy

import numpy as np
from msgspec.structs import replace

from gate.model.value_drift import Drift, Evidence, ValueCheck
from gate.watch import clocks, levels
from gate.watch.history import HALF_LIFE_SECONDS, KEY_END, History, Reported, Segments
from gate.watch.magnitude import REARMS_SECONDS, SETTLES_SECONDS
from gate.watch.side_by_side import DIFFERENCE

# Other checks may need this many windows more to notice what one has reported.
_AFTERMATH = 3
_MOST_FOR_A_COLUMN = 8


class Memory:
    """The drifts of a history, by column. `sift` adds those of its newest window."""

    def __init__(self, history: History, now: float) -> None:
        self._window, self._now = history.windows, now
        self._by_path = defaultdict[str, list[Reported]](list)
        for each in history.reported:
            if each.accepted or now - each.last < HALF_LIFE_SECONDS:
                self._by_path[each.drift.path].append(each)

    @property
    def reported(self) -> tuple[Reported, ...]:
        return tuple(each for own in self._by_path.values() for each in own[-_MOST_FOR_A_COLUMN:])

    def sift(self, drifts: Iterable[Drift], holds: Callable[[Drift], bool]) -> list[Drift]:
        """Return the drifts that are news. One that holds is news until a person has accepted it."""
        drifts = list(drifts)
        recent = [each for drift in drifts for each in self._by_path[drift.path] if self._is_fresh(each)]
        busy = {each.drift.path for each in recent}
        excused = {each.drift.path for each in recent if each.accepted}
        news = []
        for drift in drifts:
            if self._undoes(drift):
                continue
            is_known, is_accepted = self._note(drift, drift.path in excused)
            if not is_accepted and (holds(drift) or not (is_known or drift.path in busy)):
                news.append(drift)
        return news

    def sift_jumps(self, drifts: Iterable[Drift]) -> list[Drift]:
        """Drop the jumps in magnitude that a person has accepted. Their own check knows which are news."""
        return [each for each in drifts if not (each.shift and self._note(each, is_excused=False)[1])]

    def _is_fresh(self, known: Reported) -> bool:
        is_undone = known.drift.check == ValueCheck.SCALE and not (known.remaining or known.accepted)
        return self._window - known.window <= _AFTERMATH and not is_undone

    def _undoes(self, drift: Drift) -> bool:
        """Tell whether a step leads back to where an earlier one came from, and note that."""
        own, step = self._by_path[drift.path], drift.evidence.step
        earlier = [
            at
            for at, each in enumerate(own)
            if each.way_back * step < 0 and (each.accepted or self._now - each.last < SETTLES_SECONDS)
        ]
        if not earlier or abs(step) > 1.5 * abs(sum(own[at].way_back for at in earlier)):
            return False
        for at in reversed(earlier):
            left = own[at].way_back + step
            share = left / own[at].way_back
            remaining = left if share > 0.35 and own[at].remaining else 0.0
            own[at] = replace(own[at], remaining=remaining, rest=left * (share > 0), last=self._now)
            if left * step <= 0.35 * step * step:
                break
            step = left
        return True

    def _note(self, drift: Drift, is_excused: bool) -> tuple[bool, bool]:
        """Remember a drift. Return whether it was known, and whether it is accepted."""
        own, step = self._by_path[drift.path], drift.evidence.step
        for at, each in enumerate(own):
            # A second step on top of the first is news, unless it is the first one reaching another segment.
            is_on_top = (
                each.remaining and drift.evidence.source is None and each.drift.evidence.source is None
            )
            if is_on_top and each.remaining * step > 0 and self._is_fresh(each):  # The step took two windows.
                whole = each.remaining + step
                own[at] = replace(
                    each, drift=each.drift.with_evidence(step=whole), remaining=whole, window=self._window
                )
                return True, each.accepted
            if each.drift.covers(drift) and not is_on_top:
                is_back = self._now - each.last >= REARMS_SECONDS and self._window - each.window > 1
                first = self._now if is_back else each.first
                times = each.times + is_back
                own[at] = Reported(
                    each.drift, first, self._now, self._window, each.remaining + step, times, each.accepted
                )
                # What comes and goes for the third time is the stream's own rhythm.
                return not is_back or times > 2, each.accepted
        own.append(Reported(_essence(drift), self._now, self._now, self._window, step, accepted=is_excused))
        return False, is_excused


def _essence(drift: Drift) -> Drift:
    evidence = drift.evidence
    kept = Evidence(subject=evidence.subject, step=evidence.step, source=evidence.source)
    return Drift(drift.path, drift.check, "", "", "", shift=drift.shift, evidence=kept)


def accepted(history: History, drifts: Sequence[Drift], now: float) -> History:
    """Return the history after a person has approved held drifts, which it has not seen yet."""
    more = (Reported(_essence(each), now, now, history.windows, accepted=True) for each in drifts)
    rest = (each for each in history.reported if not any(map(each.drift.covers, drifts)))
    return replace(history, reported=(*rest, *more))


def latest_accepted(history: History, paths: Collection[str]) -> History:
    """Accept each column's last drift, and what other checks have made of the same cause."""
    last = {
        path: max((each.window for each in history.reported if each.drift.path == path), default=0)
        for path in paths
    }
    reported = (
        replace(each, accepted=True)
        if each.window >= last.get(each.drift.path, math.inf) - _AFTERMATH
        or (each.remaining and each.drift.path in last)
        else each
        for each in history.reported
    )
    return replace(history, reported=tuple(reported))


def rearmed(history: History, path: str) -> History:
    """Return the history without a column's drifts. Its steps stay, so that the way back is no news."""
    kept = (each for each in history.reported if each.drift.path != path or each.remaining or each.accepted)
    return replace(history, reported=tuple(kept))


def reopened(history: History, paths: Collection[str]) -> History:
    """Return the history without these columns' drifts, so that one that goes on is found again."""
    history = copy(history)
    for each in history.reported:
        if each.drift.path in paths and each.remaining:
            _undo(history, each)
    history.reported = tuple(each for each in history.reported if each.drift.path not in paths)
    return history


def _undo(history: History, known: Reported) -> None:
    path, source = known.drift.path, known.drift.evidence.source
    keys = (f"{path}{KEY_END}{clocks.LAG}" if known.drift.evidence.subject else path,)
    if source is None:
        usual = history.levels.rows(keys, levels.LEVEL)
        levels.move(usual[0, 0], -known.remaining)
        usual["quantiles"] *= math.exp(-max(known.remaining, -50))
        history.levels = history.levels.updated(keys, usual)
        return
    name = "schemas" if source.by == "schema" else "partitions"
    segments: Segments = getattr(history, name)
    table = segments.table.rows(keys, DIFFERENCE, len(segments.ids))
    table["usual"][0, np.isin(segments.ids, source.ids)] -= known.drift.evidence.step
    setattr(history, name, replace(segments, table=segments.table.updated(keys, table)))
