"""Builds an approval from a person's request, and takes a revoked approval out of a stream's state."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

from msgspec.structs import replace

from gate.decide import caps
from gate.decide.approval_request import WHOLE_RECORD, ApprovalRequest, Refused
from gate.decide.mappings import (
    AsText,
    Convert,
    Mapping,
    Move,
    When,
    describe_mapping,
)
from gate.decide.matrix import ChangeKey, key_of
from gate.decide.rejection import Cause, Rejection
from gate.decide.renamed_keys import other_unit
from gate.decide.renames import unmet_renames
from gate.decide.requested_mappings import requested_mappings
from gate.decide.state import Approval, StreamState
from gate.model.semantics import effective, value_units
from gate.model.shape import Shape
from registry import wording
from registry.drift.changes import describe_change
from registry.drift.kinds import Verdict
from registry.errors import InputError
from registry.model import paths
from registry.model.schema import fields_by_path
from registry.model.units import conversion_factor


def draft(
    hold: int, commit: int, rejection: Rejection, request: ApprovalRequest, state: StreamState
) -> Approval:
    """Return an approval that has the requested mappings, and accepts no change yet."""
    if rejection.alarm and (request.has_mappings or request.as_text):
        raise InputError(
            f"Hold {hold} is about values, and no mapping could tell its records from the others. "
            f"Approve them as they are, or close it with `driftgate reject {hold}`."
        )
    if rejection.cause == Cause.RECORD and not rejection.alarm and (request.as_text or rejection.value_paths):
        if not request.as_text or request.has_mappings:
            options = " ".join(f"--as-text {each}" for each in sorted(rejection.value_paths) or ["PATH"])
            raise Refused(
                f"Hold {hold} is about values that their columns cannot hold.",
                f"Approve it with {options} and no other mapping, or run `driftgate reject {hold}`.",
                "Land them as text, with no other mapping, or reject the hold.",
            )
    elif rejection.cause in (Cause.RECORD, Cause.TABLE) and not rejection.alarm:
        raise InputError(
            f"Hold {hold} is not about a change, so there is nothing to approve. Fix its cause and run "
            f"`driftgate replay {hold}`, or close it with `driftgate reject {hold}`."
        )
    unmapped = [
        path
        for path in rejection.dynamic_objects
        if not any(paths.within(path, each) for each in (*request.as_json, *state.json_paths))
    ]
    if unmapped and not request.accept_breaking:
        options = " ".join(f"--as-json {path or WHOLE_RECORD}" for path in unmapped)
        raise Refused(
            f"Hold {hold} would add a column for every key.",
            f"Add {options}, or --accept-breaking if the keys really are fields.",
            "Land each object as one JSON column, or confirm that the keys really are fields.",
        )
    return Approval(
        hold,
        commit,
        mappings=requested_mappings(rejection, request, state),
        lifts_caps=rejection.cause == Cause.LIMIT,
        kept_caps=caps.ON_NEW_COLUMNS - _lifted_caps(rejection, keys_are_fields=bool(unmapped)),
        shape_before=state.shape,
        newest_before=state.newest,
        accepted_before=len(state.accepted),
        event_types=rejection.event_types,
    )


def _lifted_caps(rejection: Rejection, *, keys_are_fields: bool) -> frozenset[str]:
    """Return the caps that the hold showed. A replay is one batch, so the daily cap's hold lifts both."""
    if (rejection.dynamic_objects and not keys_are_fields) or rejection.caps == {caps.IN_ALL}:
        return frozenset()
    return rejection.caps if rejection.caps == {caps.PER_BATCH} else caps.ON_NEW_COLUMNS


def warnings(approval: Approval, rejection: Rejection, shape: Shape) -> list[str]:
    """Return a sentence for each mapping that may put values of another unit in a column."""
    found = list(_unconverted_renames(approval, rejection, shape))
    for each in approval.mappings:
        if isinstance(each, Convert) and each.unit and each.when.unit:
            implied = conversion_factor(each.when.unit, each.unit)
            if implied not in (None, Fraction(each.factor)):
                found.append(
                    f"`{each.path}` is multiplied by {each.factor}, but the factor from {each.when.unit} to "
                    f"{each.unit} is {implied}."
                )
    return found


def _unconverted_renames(approval: Approval, rejection: Rejection, shape: Shape) -> Iterator[str]:
    """Warn of renames whose names imply a conversion. Where both fields state a unit, names do not count."""
    fields = fields_by_path(effective(rejection.schema)) if rejection.schema else {}
    converted = {each.path for each in approval.mappings if isinstance(each, Convert)}
    for each in approval.mappings:
        if not isinstance(each, Move) or each.when != When() or each.to in converted:
            continue
        if each.path in fields and value_units(fields[each.path]) and shape.semantics_of(each.to).unit:
            continue
        differs, factor = other_unit(each.to, each.path, shape)
        if differs:
            option = f"--convert {paths.in_option(each.to)}={factor or 'FACTOR'}"
            yield (
                f"`{each.path}` lands in `{each.to}` unconverted (no {option}), "
                "though the names suggest different units."
            )


def affected_columns(approval: Approval, before: StreamState, after: StreamState) -> frozenset[str]:
    """Return the names of the columns that an approval adds, or that its mappings fill."""
    mapped = [each.to if isinstance(each, Move) else each.path for each in approval.mappings]
    columns = (
        each
        for each in after.shape.columns
        if each.path not in before.shape.by_path or any(paths.overlap(each.path, path) for path in mapped)
    )
    return frozenset(name for each in columns for name in (each.name, each.text) if name)


def extended(earlier: Approval, again: Approval) -> Approval:
    """Return the approval in force for a hold that is approved again. Only `--as-text` can be added."""
    old, new = (
        [describe_mapping(each) for each in approval.mappings if not isinstance(each, AsText)]
        for approval in (earlier, again)
    )
    if new and new != old:
        hold = earlier.hold
        raise InputError(
            f"Hold {hold} is approved already, with other mappings. "
            f"Finish it with `driftgate replay {hold}`, or run `driftgate revoke {hold}` first."
        )
    more = (each for each in again.mappings if isinstance(each, AsText) and each not in earlier.mappings)
    return replace(earlier, mappings=(*earlier.mappings, *more))


def changes_to_accept(
    rejections: Iterable[Rejection], approval: Approval, accept_breaking: bool
) -> frozenset[ChangeKey]:
    """Return the changes that still hold the records after mapping. Raise if they may not be accepted."""
    mappings = [each for each in approval.mappings if not isinstance(each, AsText)]
    accepted: set[ChangeKey] = set()
    for rejection in rejections:
        if rejection.cause != Cause.SCHEMA or rejection.matrix is None:
            continue
        if not accept_breaking and unmet_renames(rejection.matrix, mappings):
            continue  # These records have the field under yet another name, or none, so they stay held.
        for change in rejection.matrix.conflicts:
            raise Refused(
                f"{describe_change(change)}, and no column may hold both.",
                f"Add --convert {change.path}, --same-meaning {change.path} "
                f"or --new-column {change.path}=NAME.",
                "Convert it, or land it in a new column.",
            )
        unmapped = [
            describe_change(finding.change)
            for finding in rejection.matrix.refused
            if finding.verdict == Verdict.BREAKING
            and not any(_deals_with(each, finding.change.path) for each in mappings)
        ]
        if unmapped and not accept_breaking:
            changes = wording.listed(list(dict.fromkeys(unmapped)))
            raise Refused(
                f"This is breaking: {changes}.",
                "Add a mapping for it, or --accept-breaking.",
                "Choose a mapping for it, or accept breaking changes.",
            )
        accepted |= {key_of(finding.change) for finding in rejection.matrix.refused}
        accepted |= {key_of(gap) for gap in rejection.matrix.unjudged}
    return frozenset(accepted)


def _deals_with(mapping: Mapping, changed: str) -> bool:
    """Tell whether a mapping answers a change. Renaming a record answers none of the changes inside it."""
    if not isinstance(mapping, Move):
        return paths.overlap(mapping.path, changed)
    relates = paths.within if mapping.when == When() else paths.overlap
    return relates(mapping.path, changed) or relates(mapping.to, changed)


def revoked(state: StreamState, approval: Approval) -> StreamState:
    """Return the state without an approval. Schemas that were accepted after it will be judged again."""
    undone = len(state.accepted) > approval.accepted_before
    return replace(
        state,
        approvals=tuple(
            replace(each, accepted_before=approval.accepted_before, newest_before=approval.newest_before)
            if each.accepted_before > approval.accepted_before
            else each
            for each in state.approvals
            if each.hold != approval.hold
        ),
        revoked=(*state.revoked, approval),
        accepted=state.accepted[: approval.accepted_before],
        newest=approval.newest_before if undone else state.newest,
    )
