"""A decision's last steps after the policies: grow the shape, and check the caps and the live table."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from gate.decide import caps, summaries
from gate.decide.alterations import BlockedAlteration, adopt, incompatible_column
from gate.decide.decision import Decision, DecisionContext
from gate.decide.mappings import Move
from gate.decide.matrix import Matrix, key_of
from gate.decide.plaintext import with_plaintext_columns
from gate.decide.rejection import Cause, Rejection, limit_key, table_rejection
from gate.decide.renames import likely_renames, unmet_renames
from gate.decide.state import StreamState
from gate.model.semantics import Semantics, merged, semantics_in
from gate.model.shape import Growth, Shape, grow, type_conflict, with_text_columns
from registry.drift.kinds import Kind
from registry.drift.policies import Status
from registry.model import paths
from registry.model.schema import Schema, digest
from registry.model.types import Type


def conclude(
    label: str,
    schema: Schema,
    needs: Iterable[tuple[str, Type]],
    matrix: Matrix,
    state: StreamState,
    context: DecisionContext,
) -> Decision:
    """Grow the shape to the type that the data `needs` at each path, or else reject the data."""
    kept = [need for need in needs if not state.omits(need[0])]
    semantics = {} if context.lands_as_before else semantics_in(schema)
    stored = with_plaintext_columns(_with_moved_semantics(state, kept), semantics, state)
    growth = grow(stored, kept, semantics, context.former_names)
    shape = adopt(with_text_columns(growth.shape, state.text_paths), context.live)
    blocked = _known_blocked(growth, shape, context) or incompatible_column(state.shape, shape, context.live)
    conflicts = [*matrix.conflicts, *growth.conflicts]
    if blocked and blocked.lossy:
        old, new = next(pair for pair in growth.widened if pair[1].name == blocked.column)
        conflicts.append(type_conflict(old.path, old.type, new.type))
    matrix = replace(matrix, conflicts=tuple(conflicts))

    rejection = None
    if not matrix.passes:
        rejection = _schema_rejection(label, matrix, blocked if blocked and blocked.lossy else None, state)
    elif growth.added:
        rejection = _limit_rejection(label, matrix, growth, state, context)
    if blocked and not rejection:
        rejection = table_rejection(blocked, label, matrix)
    if rejection:
        rejection = replace(rejection, schema=schema)
        summary = " ".join([rejection.summary, *_renamed_units(rejection, state)])
        return Decision(label, matrix, state, replace(rejection, summary=summary))
    return Decision(label, matrix, _grown(state, shape, len(growth.added), context))


def _with_moved_semantics(state: StreamState, needs: Sequence[tuple[str, Type]]) -> Shape:
    """Give a column from `--new-column` the old column's unit and meaning, unless it was made for others."""
    semantics = dict(state.shape.semantics)
    for move in state.mappings:
        if isinstance(move, Move) and any(paths.within(path, move.to) for path, _ in needs):
            for path in (each for each in state.shape.semantics if paths.within(each, move.path)):
                old, to = state.shape.semantics_of(path), paths.rebase(path, move.path, move.to)
                kept = Semantics(
                    None if move.when.unit else old.unit, None if move.when.meaning else old.meaning
                )
                if kept != Semantics():
                    semantics[to] = merged(semantics.get(to, Semantics()), kept)
    return state.shape if semantics == state.shape.semantics else replace(state.shape, semantics=semantics)


def _known_blocked(growth: Growth, shape: Shape, context: DecisionContext) -> BlockedAlteration | None:
    """Return an alteration that this growth needs and that the sink has refused before."""
    altered = {column.name: column.stored_type for column in growth.added}
    widened = {new.name: new.stored_type for _, new in growth.widened}
    altered |= widened
    companions = {column.nanos for column in (*growth.added, *(new for _, new in growth.widened))}
    companions |= {shape.by_path[column.path].text for column in growth.added}
    for blocked in context.blocked_alterations:
        types = widened if blocked.lossy else altered
        if blocked.column in companions - {None} or (
            blocked.type and types.get(blocked.column or "") == blocked.type
        ):
            return blocked
    return None


def _schema_rejection(
    label: str, matrix: Matrix, blocked: BlockedAlteration | None, state: StreamState
) -> Rejection:
    changes = [*matrix.conflicts, *(finding.change for finding in matrix.refused)]
    # All new fields of one object share a hold, or endless new keys would open endless holds.
    causes = {
        (paths.parent(change.path), str(change.kind), None)
        if change.kind == Kind.ADDED_FIELD
        else key_of(change)
        for change in changes
    }
    # Records that an approved rename does not reach leave its hold for one that shows their own fields.
    causes |= {(each.to, "not renamed from", each.path) for each in unmet_renames(matrix, state.mappings)}
    key = digest(sorted(map(repr, causes | set(map(key_of, matrix.unjudged)))))
    summary = summaries.held(label, matrix)
    if blocked:
        summary = f"{summary.removesuffix('.')}; {blocked.reason.rstrip('.')}."
    return Rejection(Cause.SCHEMA, key, summary, matrix.status, label, matrix, blocked_alteration=blocked)


def _renamed_units(rejection: Rejection, state: StreamState) -> Iterator[str]:
    for each in likely_renames(rejection, state):
        if each.old_unit and each.new_unit and each.changes_unit:
            yield summaries.units_of_rename(each.old, each.old_unit, each.new, each.new_unit)


def _limit_rejection(
    label: str, matrix: Matrix, growth: Growth, state: StreamState, context: DecisionContext
) -> Rejection | None:
    in_all, started = len(growth.shape.columns), context.start.started
    in_batch = in_all - len(context.start.shape.columns)
    in_day = _added_today(state, context) + len(growth.added)
    exceeded = caps.exceeded(
        state.rules.caps,
        in_batch=in_batch if started and caps.PER_BATCH not in context.lifted_caps else 0,
        in_day=in_day if started and caps.PER_DAY not in context.lifted_caps else 0,
        in_all=in_all if caps.IN_ALL not in context.lifted_caps else 0,
    )
    if exceeded is None:
        return None
    (cap, reason), added = exceeded, [column.path for column in growth.added]
    objects = frozenset(each for path in added for each in paths.ancestors(path) or [paths.ROOT])
    summary = summaries.capped(label, added, reason)
    return Rejection(
        Cause.LIMIT,
        limit_key(cap),
        summary,
        Status.REVIEW,
        label,
        matrix,
        objects=objects,
        caps=frozenset([cap]),
    )


def with_daily_cap(
    rejection: Rejection, held: int, state: StreamState, context: DecisionContext
) -> Rejection:
    """Name the daily cap in a rejection too, if all the `held` columns together would pass it."""
    exceeded = caps.exceeded(
        state.rules.caps, in_batch=0, in_day=_added_today(state, context) + held, in_all=0
    )
    if exceeded is None:
        return rejection
    summary = f"{rejection.summary} With all held columns, {exceeded[1]}."
    return replace(rejection, summary=summary, caps=rejection.caps | {caps.PER_DAY})


def _added_today(state: StreamState, context: DecisionContext) -> int:
    """Count the last day's new columns. Those of an approval count only while its own records land."""
    recorded = sum(count for _, count in caps.within_a_day(state.additions, context.now))
    approved = len(state.shape.columns) - len(context.start.shape.columns)
    return recorded + (approved if caps.PER_BATCH in context.lifted_caps else 0)


def _grown(state: StreamState, shape: Shape, added: int, context: DecisionContext) -> StreamState:
    if shape is state.shape and state.started:
        return state
    additions = state.additions
    if added and context.start.started and caps.PER_BATCH not in context.lifted_caps:
        additions = (*caps.within_a_day(additions, context.now), (context.now, added))
    return replace(state, shape=shape, additions=additions, started=True)
