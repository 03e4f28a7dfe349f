"""Chooses the command that would resolve a hold."""

import re
import shlex
from collections.abc import Iterator

from gate.decide.matrix import Matrix
from gate.decide.rejection import Cause, Rejection, limit_key
from gate.decide.state import StreamState
from gate.model.columns import item_type
from gate.model.semantics import outermost
from registry.drift.changes import Change
from registry.drift.kinds import Kind, Verdict
from registry.model import paths
from registry.model.schema import fields_by_path
from registry.model.types import Decimal, Float, Integer
from registry.model.units import conversion_factor


def next_command(hold: int, rejection: Rejection, state: StreamState) -> str:
    options = advised_options(hold, rejection, state)
    if options is None:
        return f"driftgate replay {hold}"
    words = [word for option in options for word in option]
    return f'{shlex.join(["driftgate", "approve", str(hold), *words])} --reason "..."'


def advised_options(hold: int, rejection: Rejection, state: StreamState) -> list[tuple[str, ...]] | None:
    """Return the options to advise for `approve`, or None if the hold needs a replay instead.

    Where there is a choice, advise what assumes least: a new column, unless a conversion is exact.
    """
    if unplaced := sorted(path for path in rejection.value_paths if not state.lands_as_text(path)):
        return [("--as-text", path) for path in unplaced]
    approved = any(each.hold == hold for each in state.approvals)
    if rejection.alarm and not approved:
        return []
    full = rejection.cause == Cause.LIMIT and rejection.key == limit_key("columns")
    if approved or full or rejection.cause in (Cause.RECORD, Cause.TABLE) or rejection.label is None:
        return None
    if (path := rejection.dynamic_key_path) is not None:
        return [("--as-json", path) if path else ("--accept-breaking",)]
    return list(dict.fromkeys(_options(rejection.matrix, _numbers(rejection)))) if rejection.matrix else []


def _numbers(rejection: Rejection) -> set[str]:
    """Return the held schema's numeric paths, which are the ones that can be converted."""
    fields = fields_by_path(rejection.schema) if rejection.schema else {}
    return {path for path in fields if isinstance(item_type(fields[path].type), Integer | Float | Decimal)}


def _options(matrix: Matrix, numbers: set[str]) -> Iterator[tuple[str, ...]]:
    mapped: list[str] = []
    for change in (finding.change for finding in matrix.refused):
        if change.kind == Kind.RENAMED:
            mapped += [change.path, change.after or ""]
            yield "--rename", f"{change.path}={change.after}"
    by_path: dict[str, list[Change]] = {}
    for change in matrix.conflicts:
        by_path.setdefault(change.path, []).append(change)
    for path, changes in by_path.items():
        mapped.append(path)
        units = [each for each in changes if each.kind == Kind.UNIT_CHANGED]
        kinds = {each.kind for each in changes}
        exact = units and conversion_factor(units[0].after or "", units[0].before or "")
        if exact and path in numbers and not kinds & {Kind.MEANING_CHANGED, Kind.TIMEZONE_CHANGED}:
            yield "--convert", path
        else:
            yield "--new-column", f"{outermost(path)}={_new_name(path, changes[0])}"
    for finding in matrix.refused:
        if finding.verdict == Verdict.BREAKING and not any(
            paths.overlap(finding.change.path, each) for each in mapped
        ):
            yield ("--accept-breaking",)


def _new_name(path: str, change: Change) -> str:
    names = [step for step in paths.steps(path) if isinstance(step, str)]
    words = re.findall(r"[^\W_]+", (change.after or "new").lower())[:2]
    return "_".join([*names[-1:], *words])
