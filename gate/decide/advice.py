"""Chooses the commands that would resolve a hold. The console fills its form from the same advice."""

import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import chain

from gate.decide import caps
from gate.decide.approval_request import WHOLE_RECORD
from gate.decide.inferred import LABEL
from gate.decide.matrix import Matrix
from gate.decide.rejection import Cause, Rejection, limit_key
from gate.decide.renames import Rename, can_land, likely_renames
from gate.decide.state import StreamState
from gate.model.columns import item_type
from gate.model.semantics import outermost
from registry.drift.changes import Change
from registry.drift.kinds import Kind, Verdict
from registry.model import paths
from registry.model.schema import fields_by_path
from registry.model.types import Decimal, Float, Integer
from registry.model.units import conversion_factor

Options = list[tuple[str, ...]]


def commands(hold: int, rejection: Rejection, state: StreamState) -> list[str]:
    """Return the command that would resolve a hold, and then any others that are worth considering."""
    found = [
        f'{shlex.join(["driftgate", "approve", str(hold), *chain(*options)])} --reason "..."'
        for options in advised_approvals(hold, rejection, state)
    ]
    replay, reject = f"driftgate replay {hold}", reject_command(hold)
    if found or rejection.cause != Cause.RECORD:
        return found or [replay]
    return [reject, replay] if rejection.malformed else [replay, reject]


def reject_command(hold: int) -> str:
    return f'driftgate reject {hold} --reason "..."'


def advised_approvals(hold: int, rejection: Rejection, state: StreamState) -> list[Options]:
    """Return the options of each sensible `approve`, the best first, or none if no approval would help.

    Where there is a choice, advise what assumes least: a new column, unless a conversion is exact.
    """
    if unplaced := sorted(path for path in rejection.value_paths if not state.lands_as_text(path)):
        return [[("--as-text", path) for path in unplaced]]
    approved = any(each.hold == hold for each in state.approvals)
    if rejection.alarm and not approved:
        return [[]]
    if approved or rejection.cause in (Cause.RECORD, Cause.TABLE) or rejection.label is None:
        return []
    if objects := rejection.dynamic_objects:
        return [_as_json(objects), [("--accept-breaking",)]]
    if rejection.cause == Cause.LIMIT:
        as_json = [_as_json(rejection.objects)] if rejection.objects and rejection.label == LABEL else []
        return as_json if rejection.key == limit_key(caps.IN_ALL) else [[], *as_json]
    if rejection.matrix is None:
        return [[]]
    renames = [each for each in likely_renames(rejection, state) if can_land(each, state)]
    ways = (_options(rejection.matrix, _numbers(rejection), some) for some in (renames, []))
    best, without_renames = (list(dict.fromkeys(each)) for each in ways)
    retyped = sorted({each.path for each in rejection.matrix.conflicts} & state.shape.by_path.keys())
    as_text: Options = [("--as-text", path) for path in retyped if rejection.label == LABEL]
    return [best, *([without_renames] if renames else []), *([as_text] if as_text else [])]


def _as_json(objects: Iterable[str]) -> Options:
    """Return the options that land these objects as JSON. One that lies inside another needs none."""
    outermost_first, chosen = sorted(objects, key=len), list[str]()
    for path in outermost_first:
        chosen += [] if any(paths.within(path, each) for each in chosen) else [path]
    return [("--as-json", path or WHOLE_RECORD) for path in sorted(chosen)]


def _numbers(rejection: Rejection) -> set[str]:
    """Return the held schema's numeric paths, which are the ones that can be converted."""
    fields = fields_by_path(rejection.schema) if rejection.schema else {}
    return {path for path in fields if isinstance(item_type(fields[path].type), Integer | Float | Decimal)}


def _options(matrix: Matrix, numbers: set[str], renames: list[Rename]) -> Iterator[tuple[str, ...]]:
    mapped: list[str] = []
    for rename in renames:
        mapped += [rename.old, rename.new]
        yield "--rename", f"{rename.old}={rename.new}"
        if rename.changes_unit:
            yield "--convert", rename.old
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
