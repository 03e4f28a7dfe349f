"""Looks at one batch: which values have drifted, whether that holds it, and what the stream learns."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from gate.config.settings import Checks, ColumnChecks
from gate.decide.state import StreamState
from gate.model.shape import Column
from gate.model.value_drift import Drift, ValueCheck
from gate.watch import codes, magnitude, nulls, summaries
from gate.watch.statistics import ColumnStats, tally
from registry.model.schema import fields_by_path
from registry.model.types import Decimal, Float, Integer, String, Timestamp, Value


class Profile(Value, frozen=True, array_like=True, gc=False):
    """What is usual for a column, from `records` so far. The ledger stores it by position: only append."""

    records: int = 0
    null_rate: nulls.Nulls = nulls.Nulls()
    level: magnitude.Level = magnitude.Level()
    code_set: codes.Codes = codes.Codes()


Profiles: TypeAlias = dict[str, Profile]
# The batches since the last that was judged, added up by path.
Window: TypeAlias = dict[str, ColumnStats]

_NEW = Profile()


@dataclass(frozen=True)
class CheckResult:
    """If anything is `held`, the batch teaches nothing. `profiles` and `window` are None if unchanged."""

    profiles: Profiles | None = None
    window: Window | None = None
    told: Sequence[Drift] = ()
    held: Sequence[Drift] = ()


@dataclass(frozen=True)
class Watch:
    """One stream at one moment. `holding` has the drifts of its open holds."""

    checks: Checks
    state: StreamState
    profiles: Profiles
    window: Window
    now: float
    holding: Sequence[Drift] = ()

    def look(self, rows: pa.Table) -> CheckResult:
        """Small batches add up until they fill a window. A check that holds does not wait for that."""
        if pc.any(rows["_tombstone"]).as_py():
            rows = rows.filter(pc.invert(rows["_tombstone"]))
        if not len(rows):
            return CheckResult()
        batch = self._tally(rows)
        window = {
            path: self.window[path].plus(each, self.checks.of(path).max_codes)
            if path in self.window
            else each
            for path, each in batch.items()
        }
        if held := list(self._held(batch, window)):
            return CheckResult(held=held)
        if max((each.records for each in window.values()), default=0) < self.checks.window_records:
            return CheckResult(window=window)
        profiles: Profiles = {}
        told: list[Drift] = []
        for column in self.state.shape.columns:
            profiles[column.path], drifts = self._judge(column, window[column.path])
            told += (each for each in drifts if self._mode(each) == "notify")
        return CheckResult(profiles, {} if self.window else None, told)

    def _tally(self, rows: pa.Table) -> Window:
        columns, numbers, coded, whole = self.state.shape.columns, [], {}, set()
        for column in columns:
            if _may_have_codes(column) and self.profiles.get(column.path, _NEW).code_set.known is not None:
                checks = self.checks.of(column.path)
                if checks.new_code != "off":
                    coded[column.name] = checks.max_codes
                if checks.new_code == "hold":
                    whole.add(column.name)
            elif isinstance(column.type, Integer | Float | Decimal | Timestamp):
                numbers.append(column.name)
        names = [column.name for column in columns]
        found = tally(rows, names, numbers=numbers, codes=coded, whole=frozenset(whole))
        return {column.path: found[column.name] for column in columns}

    def _held(self, batch: Window, window: Window) -> Iterator[Drift]:
        lasting = [each for each in self.holding if self._goes_on(each, batch.get(each.path))]
        yield from lasting
        for column in self.state.shape.columns:
            if self.checks.of(column.path).holds:
                for drift in self._judge(column, window[column.path])[1]:
                    if self._mode(drift) == "hold" and not any(each.covers(drift) for each in lasting):
                        yield drift

    def _goes_on(self, drift: Drift, seen: ColumnStats | None) -> bool:
        """Once a hold is open, a batch needs no weight of evidence to join it."""
        profile, checks = self.profiles.get(drift.path), self.checks.of(drift.path)
        if profile is None or seen is None or self._mode(drift) != "hold":
            return False
        if drift.check == ValueCheck.NEW_CODE:
            return not set(drift.codes).isdisjoint(codes.new_codes(profile.code_set, seen))
        if drift.check == ValueCheck.NULL_RATE:
            return nulls.goes_on(profile.null_rate, seen, drift.share or 1)
        return magnitude.goes_on(profile.level, seen, drift.shift, checks.min_share)

    def _mode(self, drift: Drift) -> str:
        return self.checks.of(drift.path).mode(drift.check)

    def _judge(self, column: Column, seen: ColumnStats) -> tuple[Profile, list[Drift]]:
        """The column's next profile, which has accepted the drifts."""
        path, old, checks = column.path, self.profiles.get(column.path, _NEW), self.checks.of(column.path)
        records, is_new = old.records + seen.records, old.records < self.checks.learn_records
        drifts = []

        if is_new:
            null_rate = nulls.started(old.null_rate, seen, self.now, seen.records / records)
        else:
            null_rate = nulls.learned(old.null_rate, seen, self.now)
        if not is_new and nulls.is_burst(old.null_rate, seen, checks.min_null_rise):
            drifts.append(summaries.null_drift(path, old.null_rate.usual, nulls.rate(seen)))
            null_rate = nulls.accepted(null_rate, nulls.rate(seen))

        code_set = old.code_set
        if seen.codes:
            code_set = codes.learned(code_set, seen, checks.max_codes)
            if not is_new and (new := self._undeclared(path, codes.new_codes(old.code_set, seen))):
                drifts.append(summaries.code_drift(path, old.code_set.known or (), new))

        level = old.level
        if seen.bins:
            level, drift = self._judge_level(column, level, seen, checks, is_new)
            drifts += [drift] if drift else []
        return Profile(records, null_rate, level, code_set), drifts

    def _judge_level(
        self, column: Column, level: magnitude.Level, seen: ColumnStats, checks: ColumnChecks, is_new: bool
    ) -> tuple[magnitude.Level, Drift | None]:
        is_integer, share = isinstance(column.type, Integer), checks.min_share
        jump = None
        if not is_new:
            jump = magnitude.find_jump(
                level, seen, is_integer=is_integer, factor=checks.min_factor, share=share
            )
        if jump is None:
            return magnitude.learned(level, seen, self.now, share, trusting=is_new), None
        drift = None
        if not level.knows(jump):
            unit, is_timestamp = (
                self.state.shape.semantics_of(column.path).unit,
                isinstance(column.type, Timestamp),
            )
            drift = summaries.jump_drift(column.path, level, jump, unit, is_timestamp=is_timestamp)
        return magnitude.jumped(level, seen, jump, self.now, share), drift

    def _undeclared(self, path: str, values: tuple[str, ...]) -> tuple[str, ...]:
        """A schema that lists a value has been judged for it."""
        return tuple(each for each in values if each not in self._enums.get(path, ()))

    @cached_property
    def _enums(self) -> Mapping[str, set[str]]:
        known = self.state.newest or self.state.contract
        fields = fields_by_path(known.schema) if known else {}
        return {
            path: {str(json.loads(text)) for text in each.enum} for path, each in fields.items() if each.enum
        }


def accepted(profiles: Profiles, drifts: Iterable[Drift], checks: Checks, now: float) -> Profiles:
    """The profiles once a person has approved these drifts."""
    profiles = dict(profiles)
    for drift in drifts:
        old = profiles.get(drift.path, _NEW)
        if drift.check == ValueCheck.NEW_CODE:
            new = replace(
                old, code_set=codes.accepted(old.code_set, drift.codes, checks.of(drift.path).max_codes)
            )
        elif drift.check == ValueCheck.NULL_RATE:
            new = replace(old, null_rate=nulls.accepted(old.null_rate, drift.share or 0))
        else:
            new = replace(old, level=magnitude.accepted(old.level, drift.shift, now))
        profiles[drift.path] = new
    return profiles


def _may_have_codes(column: Column) -> bool:
    if isinstance(column.type, Integer):
        return codes.is_named_like_a_code(column.path)
    return isinstance(column.type, String)
