"""Chooses the commands that would resolve a hold. The console fills its form from the same advice."""

import re
import shlex
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count

from gate.decide import caps
from gate.decide.approval_request import WHOLE_RECORD
from gate.decide.mappings import Move, apply_mappings
from gate.decide.matrix import Matrix
from gate.decide.rejection import OBSERVED_JSON, Cause, RecordFault, Rejection, limit_key
from gate.decide.renamed_keys import RenamedKey, renamed_keys
from gate.decide.renames import Rename, can_land, likely_renames
from gate.decide.state import StreamState
from gate.model.columns import item_type
from gate.model.semantics import outermost
from registry.drift.changes import Change
from registry.drift.kinds import Kind, Verdict
from registry.model import paths
from registry.model.schema import fields_by_path
from registry.model.types import Decimal, Field, Float, Integer
from registry.model.units import conversion_factor

Options = list[tuple[str, ...]]
_FEW_TYPES = 10


def commands(hold: int, rejection: Rejection, state: StreamState) -> list[str]:
    """Return the command that would resolve a hold, and then any others that are worth considering."""
    found = [
        f'{shlex.join(["driftgate", "approve", str(hold), *chain(*options)])} --reason "..."'
        for options in advised_approvals(hold, rejection, state)
    ]
    replay, reject = f"driftgate replay {hold}", reject_command(hold)
    if rejection.is_other_type or len(rejection.event_types) > _FEW_TYPES:
        return [replay, *found]
    if _is_full(rejection):
        return [*found, replay]
    if found or rejection.cause != Cause.RECORD:
        return found or [replay]
    return [reject, replay] if rejection.malformed else [replay, reject]


def before_replay(rejection: Rejection) -> str | None:
    """Say what a person must do before a replay can land a hold's records, where that is known."""
    if _is_full(rejection):
        return f"To give each field a column, raise `limits.{caps.IN_ALL}`, and then replay the hold."
    if rejection.is_other_type:
        return "To give each type of event its own table, set `split_by: record`, and then replay the hold."
    if len(rejection.event_types) > _FEW_TYPES:
        return "Check that `split_by` names a type and not an id, or raise `limits.types`. Then replay."
    if rejection.key == RecordFault.NOT_JSON.rejection().key:
        return (
            "If the topic has Protobuf or Avro without a schema id, set `format: {bare: FILE}`, and replay."
        )
    if rejection.cause == Cause.TABLE:
        return "Remove what is in the way in the warehouse, and then replay the hold."
    return None


def reject_command(hold: int) -> str:
    return f'driftgate reject {hold} --reason "..."'


def advised_approvals(hold: int, rejection: Rejection, state: StreamState) -> list[Options]:
    """Return the options of each sensible `approve`, the best first, or none if no approval would help.

    Where there is a choice, advise what assumes least: a new column, unless a conversion is exact.
    """
    if unplaced := sorted(path for path in rejection.value_paths if not state.lands_as_text(path)):
        return [[("--as-text", path) for path in unplaced]]
    if rejection.event_types:
        return [[]]
    approved = any(each.hold == hold for each in state.approvals)
    if rejection.alarm and not approved:
        return [[]]
    if approved or rejection.cause in (Cause.RECORD, Cause.TABLE) or rejection.label is None:
        return []
    # Another hold's approval, or the config, may have made some of them JSON since.
    objects = [each for each in rejection.dynamic_objects or rejection.objects if not _is_json(each, state)]
    if rejection.dynamic_objects:
        return [_as_json(objects), [("--accept-breaking",)]] if objects else []
    if _is_full(rejection):
        as_json, room = _as_json(objects), state.rules.caps.total - len(state.shape.columns)
        return [as_json] if 0 < len(as_json) <= room else []
    if rejection.cause == Cause.LIMIT:
        return [[], *([_as_json(objects)] if objects and rejection.label == OBSERVED_JSON else [])]
    if rejection.matrix is None:
        return [[]]
    return _for_changes(rejection, rejection.matrix, state)


def _for_changes(rejection: Rejection, matrix: Matrix, state: StreamState) -> list[Options]:
    """Advise on the changes that no mapping in force deals with. Another hold's approval may have some."""
    fields = fields_by_path(rejection.schema) if rejection.schema else {}
    steps = apply_mappings(rejection.schema, state.mappings).steps if rejection.schema else ()
    mapped = [
        path for each in steps for path in ((each.path, each.to) if isinstance(each, Move) else [each.path])
    ]
    conflicts = [
        each for each in matrix.conflicts if not any(paths.within(each.path, path) for path in mapped)
    ]
    taken = fields.keys() | state.shape.by_path.keys() | state.shape.records
    resolving = list(_resolving(conflicts, fields, taken))
    renames = [
        each for each in likely_renames(rejection, state) if each.old not in mapped and can_land(each, state)
    ]
    keys = [each for each in renamed_keys(rejection, state.shape) if each.old not in mapped]
    mapped += [each.path for each in conflicts]

    def options(renames: Sequence[Rename | RenamedKey]) -> Options:
        renamed = [path for each in renames for path in (each.old, each.new)]
        breaking = [("--accept-breaking",)] if _breaks(matrix, mapped, renamed) else []
        return list(dict.fromkeys([*_renaming(renames), *resolving, *breaking]))

    retyped = sorted({each.path for each in conflicts} & state.shape.by_path.keys())
    as_text: Options = [("--as-text", path) for path in retyped if rejection.label == OBSERVED_JSON]
    likely: list[Rename | RenamedKey] = [*renames, *(each for each in keys if each.has_like_name)]
    # A key that only its type pairs with a missing one is a mere guess, so it comes after the others.
    found = (options(likely), options([]), options([*renames, *keys]), *([as_text] if as_text else []))
    return [list(each) for each in dict.fromkeys(map(tuple, found))]


def _is_json(path: str, state: StreamState) -> bool:
    return any(paths.within(path, each) for each in state.json_paths)


def _is_full(rejection: Rejection) -> bool:
    """Tell whether the cause is the cap on all columns, which no approval lifts."""
    return rejection.key == limit_key(caps.IN_ALL)


def _as_json(objects: Iterable[str]) -> Options:
    """Return the options that land these objects as JSON. One that lies inside another needs none."""
    outermost_first, chosen = sorted(objects, key=len), list[str]()
    for path in outermost_first:
        chosen += [] if any(paths.within(path, each) for each in chosen) else [path]
    return [("--as-json", path or WHOLE_RECORD) for path in sorted(chosen)]


def _renaming(renames: Iterable[Rename | RenamedKey]) -> Iterator[tuple[str, ...]]:
    for each in renames:
        yield "--rename", f"{paths.in_option(each.old)}={paths.in_option(each.new)}"
        if isinstance(each, RenamedKey):
            if each.factor != 1:
                yield "--convert", f"{paths.in_option(each.old)}={each.factor}"
        elif each.changes_unit:
            yield "--convert", paths.in_option(each.old)


def _resolving(
    conflicts: Iterable[Change], fields: Mapping[str, Field], taken: Container[str]
) -> Iterator[tuple[str, ...]]:
    """Yield a mapping for each field whose column cannot hold its new form beside the old."""
    by_path: dict[str, list[Change]] = {}
    for change in conflicts:
        by_path.setdefault(change.path, []).append(change)
    for path, changes in by_path.items():
        units = [each for each in changes if each.kind == Kind.UNIT_CHANGED]
        kinds = {each.kind for each in changes}
        exact = units and conversion_factor(units[0].after or "", units[0].before or "")
        is_number = path in fields and isinstance(item_type(fields[path].type), Integer | Float | Decimal)
        if exact and is_number and not kinds & {Kind.MEANING_CHANGED, Kind.TIMEZONE_CHANGED}:
            yield "--convert", paths.in_option(path)
        else:
            yield "--new-column", f"{outermost(path)}={_new_name(outermost(path), changes[0], taken)}"


def _breaks(matrix: Matrix, mapped: list[str], renamed: list[str]) -> bool:
    """Tell whether a breaking change lies apart from all the `mapped` paths, and holds no `renamed` one."""
    breaking = (each.change.path for each in matrix.refused if each.verdict == Verdict.BREAKING)
    unmapped = (path for path in breaking if not any(paths.overlap(path, each) for each in mapped))
    return any(not any(paths.within(each, path) for each in renamed) for path in unmapped)


def _new_name(path: str, change: Change, taken: Container[str]) -> str:
    """Name a field's new form, as in `amount_eur`, with a number if a field beside it has that name."""
    names = [step for step in paths.steps(path) if isinstance(step, str)]
    words = re.findall(r"[^\W_]+", (change.after or "new").lower())[:2]
    name, beside = "_".join([*names[-1:], *words]), (paths.ROOT, *paths.ancestors(path))
    numbered = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(each for each in numbered if not any(paths.child(outer, each) in taken for outer in beside))
