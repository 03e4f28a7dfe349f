"""Checks one batch's values against the stream's profiles, and returns drifts and updated profiles."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from msgspec import field
from msgspec.structs import replace

from gate.config.settings import Checks, ColumnChecks
from gate.decide.state import StreamState
from gate.model.shape import Column
from gate.model.value_drift import Drift, ValueCheck
from gate.watch import codes, magnitude, nulls, summaries
from gate.watch.arrays import Floats
from gate.watch.magnitude import Magnitudes
from gate.watch.measures import is_named_like_an_id
from gate.watch.records import WatchedRows
from gate.watch.statistics import ColumnStats, collect_stats, item_stats
from registry.model.schema import fields_by_path
from registry.model.types import FLOAT64, Decimal, Float, Integer, String, Timestamp, Value


class Profile(Value, frozen=True, array_like=True, gc=False):
    """A column's usual values, learned from `records`. It is stored by position: only append fields."""

    records: int = 0
    null_rate: nulls.NullRates = nulls.NullRates()
    magnitudes: Magnitudes = field(name="level", default=Magnitudes())
    code_set: codes.CodeSet = codes.CodeSet()


Profiles: TypeAlias = dict[str, Profile]
# The statistics of the batches since the last check, added up by column path.
Window: TypeAlias = dict[str, ColumnStats]

_NEW = Profile()


@dataclass(frozen=True)
class CheckResult:
    """The drifts to report or to hold, and the new `profiles` and `window`, which are None if unchanged."""

    profiles: Profiles | None = None
    window: Window | None = None
    reported: Sequence[Drift] = ()
    held: Sequence[Drift] = ()


@dataclass(frozen=True)
class Watch:
    """One stream's settings and statistics at one moment. `open_drifts` are the drifts of its open holds."""

    checks: Checks
    state: StreamState
    profiles: Profiles
    window: Window
    now: float
    open_drifts: Sequence[Drift] = ()

    @cached_property
    def columns(self) -> Sequence[Column]:
        """The columns whose values may be looked at. Of a protected one, only the nulls are counted."""
        return [each for each in self.state.shape.columns if not self.state.is_protected(each.path)]

    @property
    def waiting(self) -> int:
        """The number of records in the window."""
        return max((each.records for each in self.window.values()), default=0)

    def check(self, rows: WatchedRows, items: Mapping[str, Floats] = {}) -> CheckResult:
        """Check a batch, and the numbers in its lists, which are `items`.

        Small batches add up to fill a window, but a check that holds runs at once.
        """
        batch = self._collect_stats(rows) | item_stats(items, rows.records)
        columns = [*self.state.shape.columns, *(Column(path, path, FLOAT64) for path in items)]
        window = dict(batch)
        for path in batch.keys() & self.window.keys():
            window[path] = self.window[path].plus(batch[path], self.checks.of(path).max_codes)
        if held := list(self._held(columns, batch, window)):
            return CheckResult(held=held)
        if self.waiting + rows.records < self.checks.window_records:
            return CheckResult(window=window)
        of_lists = (path for path in self.profiles if "[]" in path and not self.state.is_protected(path))
        profiles = {path: self.profiles[path] for path in of_lists}  # A window may have only empty lists.
        reported: list[Drift] = []
        for column in columns:
            profiles[column.path], drifts = self._check_column(column, window[column.path])
            reported += (each for each in drifts if self._mode(each) == "notify")
        return CheckResult(profiles, {} if self.window else None, reported)

    def _collect_stats(self, rows: WatchedRows) -> Window:
        columns, numbers, coded, unsampled = self.state.shape.columns, [], {}, set()
        for column in self.columns:
            if _may_have_codes(column) and self.profiles.get(column.path, _NEW).code_set.known is not None:
                checks = self.checks.of(column.path)
                if checks.new_code != "off":
                    coded[column.name] = checks.max_codes
                if checks.new_code == "hold":
                    unsampled.add(column.name)
            elif isinstance(column.type, Integer | Float | Decimal | Timestamp):
                numbers.append(column.name)
        names = [column.name for column in columns]
        found = collect_stats(rows, names, numbers=numbers, codes=coded, unsampled=frozenset(unsampled))
        return {column.path: found[column.name] for column in columns}

    def _held(self, columns: Sequence[Column], batch: Window, window: Window) -> Iterator[Drift]:
        """Yield the drifts that hold the batch, which then leaves the profiles unchanged."""
        lasting = [each for each in self.open_drifts if self._persists(each, batch.get(each.path))]
        yield from lasting
        for column in columns:
            if self.checks.of(column.path).holds:
                for drift in self._check_column(column, window[column.path])[1]:
                    if self._mode(drift) == "hold" and not any(each.covers(drift) for each in lasting):
                        yield drift

    def _persists(self, drift: Drift, seen: ColumnStats | None) -> bool:
        """Return whether the drift of an open hold shows in this batch too, however small the batch is."""
        profile, checks = self.profiles.get(drift.path), self.checks.of(drift.path)
        if profile is None or seen is None or self._mode(drift) != "hold" or not drift.check.reads_profile:
            return False
        if drift.check == ValueCheck.NEW_CODE:
            return not set(drift.codes).isdisjoint(codes.new_codes(profile.code_set, seen))
        if drift.check == ValueCheck.NULL_RATE:
            return nulls.persists(profile.null_rate, seen, drift.share or 1)
        return magnitude.persists(profile.magnitudes, seen, drift.shift, checks.min_share)

    def _mode(self, drift: Drift) -> str:
        return self.checks.of(drift.path).mode(drift.check)

    def _check_column(self, column: Column, seen: ColumnStats) -> tuple[Profile, list[Drift]]:
        """Return the column's next profile, in which its drifts count as accepted, and those drifts."""
        path, old, checks = column.path, self.profiles.get(column.path, _NEW), self.checks.of(column.path)
        if self.state.is_protected(path):  # It may not always have been.
            old, seen = Profile(old.records, old.null_rate), ColumnStats(seen.records, seen.rows, seen.nulls)
        records, is_new = old.records + seen.records, old.records < self.checks.learn_records
        drifts = []

        if is_new:
            null_rate = nulls.updated_while_new(old.null_rate, seen, self.now, seen.records / records)
        else:
            null_rate = nulls.updated(old.null_rate, seen, self.now)
        if not is_new and nulls.is_burst(old.null_rate, seen, checks.min_null_rise):
            drifts.append(summaries.null_drift(path, old.null_rate.usual, nulls.rate(seen)))
            null_rate = nulls.accepted(null_rate, nulls.rate(seen))

        code_set = old.code_set
        if seen.codes:
            if not is_new and checks.new_code != "hold":
                seen = codes.without_stragglers(code_set, seen)
            code_set = codes.updated(code_set, seen, checks.max_codes)
            if not is_new and (new := self._undeclared(path, codes.new_codes(old.code_set, seen))):
                drifts.append(summaries.code_drift(path, old.code_set.known or (), new))

        usual = old.magnitudes
        if seen.bins:
            usual, drift = self._check_magnitude(column, usual, seen, checks, is_new)
            drifts += [drift] if drift else []
        return Profile(records, null_rate, usual, code_set), drifts

    def _check_magnitude(
        self, column: Column, usual: Magnitudes, seen: ColumnStats, checks: ColumnChecks, is_new: bool
    ) -> tuple[Magnitudes, Drift | None]:
        is_integer, factor, share = isinstance(column.type, Integer), checks.min_factor, checks.min_share
        jump = None
        if not is_new and not (is_integer and is_named_like_an_id(column.path)):
            jump = magnitude.find_jump(usual, seen, is_integer=is_integer, factor=factor, share=share)
        if jump is None:
            return magnitude.updated(usual, seen, self.now, share, keep_outliers=is_new), None
        drift = None
        if not usual.has_reported(jump):
            unit = self.state.shape.semantics_of(column.path).unit
            is_timestamp = isinstance(column.type, Timestamp)
            drift = summaries.jump_drift(column.path, usual, jump, unit, is_timestamp=is_timestamp)
        return magnitude.with_jump(usual, seen, jump, self.now, share), drift

    def _undeclared(self, path: str, values: tuple[str, ...]) -> tuple[str, ...]:
        """Return the values that the schema's enum lacks. The schema check has already judged the others."""
        current = self.state.rules.current
        declared = {*self._enums.get(path, ()), *([current.placeholder] if current else ())}
        return tuple(each for each in values if each not in declared)

    @cached_property
    def _enums(self) -> Mapping[str, set[str]]:
        latest = self.state.newest or self.state.contract
        fields = fields_by_path(latest.schema) if latest else {}
        enums = {path: each.enum for path, each in fields.items() if each.enum}
        return {path: {str(json.loads(text)) for text in texts} for path, texts in enums.items()}


def with_approved_drifts(profiles: Profiles, drifts: Iterable[Drift], checks: Checks, now: float) -> Profiles:
    """Return the profiles as they are after a person has approved these drifts."""
    profiles = dict(profiles)
    for drift in (each for each in drifts if each.check.reads_profile):
        old = profiles.get(drift.path, _NEW)
        if drift.check == ValueCheck.NEW_CODE:
            most = checks.of(drift.path).max_codes
            new = replace(old, code_set=codes.accepted(old.code_set, drift.codes, most))
        elif drift.check == ValueCheck.NULL_RATE:
            new = replace(old, null_rate=nulls.accepted(old.null_rate, drift.share or 0))
        else:
            new = replace(old, magnitudes=magnitude.accepted(old.magnitudes, drift.shift, now))
        profiles[drift.path] = new
    return profiles


def _may_have_codes(column: Column) -> bool:
    if isinstance(column.type, Integer):
        return codes.is_named_like_a_code(column.path)
    return isinstance(column.type, String)


def without_reported_jumps(profiles: Profiles, paths: Collection[str]) -> Profiles:
    return {
        path: replace(each, magnitudes=replace(each.magnitudes, reported=None)) if path in paths else each
        for path, each in profiles.items()
    }
