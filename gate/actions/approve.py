"""Approves a hold's changes, rejects it, or takes an approval back."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from gate.actions.actor import Actor
from gate.actions.decisions import OutOfDate, require_unchanged
from gate.actions.masking import without_kept_values
from gate.actions.removed_streams import require_configured, stream_of
from gate.actions.replay import Replayed, batches, find_hold, held_messages, replay, unfinished_hold
from gate.changelog.events import EventKind
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.decide.alterations import alterations
from gate.decide.approval import affected_columns, changes_to_accept, draft, extended, revoked, warnings
from gate.decide.approval_request import ApprovalRequest, Refused
from gate.decide.declared import decide_schema
from gate.decide.mappings import describe_mapping
from gate.decide.rejection import Cause, Rejection
from gate.decide.state import Approval, StreamState, VersionedSchema
from gate.ledger import dead_letters
from gate.ledger.records import Hold, HoldState
from gate.model.shape import with_text_columns
from gate.pipeline.pipeline import Pipeline, replay_context
from gate.pipeline.value_checks import ValueChecks
from gate.services import Services
from registry import wording
from registry.errors import InputError
from registry.model.schema import digest


@dataclass(frozen=True)
class Preview:
    """An approval's effect on a hold's first `judged` records: `rows` land, `rejections` hold the rest.

    `affected` has the names of the columns that it adds, or that its mappings fill.
    """

    hold: Hold
    approval: Approval
    judged: int
    rows: pa.Table | None
    rejections: list[Rejection]
    ddl: list[str]
    affected: frozenset[str] = frozenset()
    warnings: list[str] = dataclasses.field(default_factory=list)

    @property
    def mappings(self) -> list[dict[str, Any]]:
        return [msgspec.to_builtins(each) for each in self.approval.mappings]

    @property
    def digest(self) -> str:
        """A hash of what the approval does. More records of the same sort do not change it."""
        approval, held = self.approval, sorted(each.key for each in self.rejections)
        terms = approval.mappings, sorted(map(repr, approval.changes)), sorted(approval.lifted_caps)
        return digest([*terms, self.ddl, held])

    @property
    def terms(self) -> str:
        terms = wording.listed([*map(describe_mapping, self.approval.mappings)])
        lifted = wording.listed([f"limits.{each}" for each in sorted(self.approval.lifted_caps)])
        return (terms or "its changes land as they are") + (f", past {lifted}" if lifted else "")


def preview(services: Services, id_: int, request: ApprovalRequest) -> Preview:
    """Show what an approval would do, without storing anything."""
    pipeline = _pipeline(services, id_)
    found: list[Preview] = []
    pipeline.committer.commit(lambda base: found.append(_preview(services, pipeline, base, id_, request)))
    return found[-1]


def approve(services: Services, id_: int, request: ApprovalRequest, actor: Actor) -> Replayed:
    """Record the approval, then replay the hold. Running it again finishes an interrupted replay."""
    pipeline = _pipeline(services, id_)
    warned: list[str] = []

    def prepare(base: CommitBase) -> PendingCommit | None:
        require_unchanged(services, id_, actor.seen)
        found = _preview(services, pipeline, base, id_, request)
        if actor.previewed not in (None, found.digest):
            raise OutOfDate(
                "Nothing was done: the approval would not do what you previewed. Preview it again."
            )
        warned[:] = found.warnings
        if found.approval in base.state.approvals:
            return None
        pending = pipeline.committer.new_pending(base)
        pending.state = _with(found.approval, base.state)
        ddl = []
        if pending.state.shape is not base.state.shape:
            pending.alters_table = pipeline.stream.settings.managed
            altering = alterations(base.live, pending.state.shape.table_columns)
            ddl = services.sink.statements(pipeline.stream.table, altering)
        ValueChecks(pipeline.stream, services.ledger).accept(found.hold, pending)
        pending.add_progress(edits=1)
        summary = " ".join([f"{actor.by} approved hold {id_}: {found.terms}.", *found.warnings])
        pending.log_hold(
            EventKind.APPROVED, found.hold, summary, mappings=found.mappings, ddl=ddl, **actor.details
        )
        return pending

    pipeline.committer.commit(prepare)
    result = replay(services, id_, dataclasses.replace(actor, seen=None))
    result.warnings = warned
    return result


def reject(services: Services, id_: int, actor: Actor) -> str:
    committer = services.committer(stream_of(services, find_hold(services, id_)))

    def prepare(base: CommitBase) -> PendingCommit:
        require_unchanged(services, id_, actor.seen)
        hold = find_hold(services, id_)
        if hold.state != HoldState.OPEN:
            raise InputError(f"Hold {id_} is {hold.state} already. `driftgate holds` lists the open ones.")
        pending = committer.new_pending(base)
        pending.holds[id_] = replace(hold, state=HoldState.REJECTED)
        kept = wording.counted(hold.records, "record")
        summary = f"{actor.by} rejected hold {id_}; the gate keeps its {kept}."
        pending.log_hold(EventKind.REJECTED, hold, summary, **actor.details)
        return pending

    return _summary(committer.commit(prepare))


def revoke(services: Services, id_: int, actor: Actor) -> str:
    committer = services.committer(services.stream(find_hold(services, id_).stream))

    def prepare(base: CommitBase) -> PendingCommit:
        hold = find_hold(services, id_)
        approval = base.state.approval_of(id_)
        if approval is None:
            raise InputError(
                f"Hold {id_} has no approval in force. `driftgate log` shows which holds were approved."
            )
        if hold.rejection.alarm:
            raise InputError(
                f"Hold {id_} was about values, which a rebuild does not judge, so revoking would take no row "
                "out. `driftgate log` shows when they landed."
            )
        pending = committer.new_pending(base)
        pending.state = revoked(base.state, approval)
        if hold.state == HoldState.APPROVED:
            pending.holds[id_] = replace(hold, state=HoldState.REVOKED)
        pending.add_progress(edits=1)
        summary = f"{actor.by} revoked the approval of hold {id_}."
        if committer.stream.settings.managed:
            summary += f" Its rows stay in the table until `driftgate rebuild {hold.stream}`."
        pending.log_hold(EventKind.REVOKED, hold, summary, **actor.details)
        return pending

    return _summary(committer.commit(prepare))


def _pipeline(services: Services, id_: int) -> Pipeline:
    require_configured(services, hold := find_hold(services, id_))
    return services.pipeline(services.stream(hold.stream))


def _summary(pending: PendingCommit | None) -> str:
    return pending.events[-1].summary if pending else ""


def _with(approval: Approval, state: StreamState) -> StreamState:
    """Return the state with an approval in force, and with the text columns that it asks for."""
    if approval in state.approvals:
        return state
    by_hold = [approval if each.hold == approval.hold else each for each in state.approvals]
    state = replace(state, approvals=tuple(by_hold if approval in by_hold else [*by_hold, approval]))
    return replace(state, shape=with_text_columns(state.shape, state.text_paths))


def _preview(
    services: Services, pipeline: Pipeline, base: CommitBase, id_: int, request: ApprovalRequest
) -> Preview:
    hold, state = unfinished_hold(services, id_), base.state
    approval = draft(id_, base.snapshot.head.number, hold.rejection, request, state)
    if earlier := state.approval_of(id_):
        approval = extended(earlier, approval)
    with services.ledger.reading() as connection:
        first = next(batches(dead_letters.of_hold(connection, id_), services.config.batch), None)
    sample = (
        pipeline.forwarder.untyped(pipeline.decode(held_messages(services, first)), state) if first else None
    )

    def trial(approval: Approval) -> Preview:
        """Route the hold's first records as if the approval were in force."""
        after = _with(approval, state)
        context = replay_context(base, after, hold)
        rows, rejections = None, []
        if sample:
            routed = pipeline.preview(sample, base, context)
            after, rows, rejections = routed.state, routed.rows, [each for each, _ in routed.dead_letters]
            rows = without_kept_values(rows, after) if rows and after.protection.kept else rows
        elif hold.rejection.schema:  # A loader asked about a schema, and kept the records.
            incoming = VersionedSchema(hold.rejection.schema)
            decision, _ = decide_schema(hold.rejection.label or "", incoming, after, context)
            after, rejections = decision.state, [decision.rejection] if decision.rejection else []
        altering = alterations(base.live or state.shape.table_columns, after.shape.table_columns)
        ddl = services.sink.statements(pipeline.stream.table, altering)
        judged, affected = len(sample.messages) if sample else 0, affected_columns(approval, state, after)
        warned = warnings(approval, hold.rejection, state.shape)
        return Preview(hold, approval, judged, rows, rejections, ddl, affected, warned)

    result = trial(approval)
    accepted = changes_to_accept(result.rejections, approval, request.accept_breaking)
    if accepted:
        result = trial(replace(approval, changes=approval.changes | accepted))
    # Records that pass one cap and meet another move to a hold that shows it, which is progress.
    same = [each for each in result.rejections if each.cause == hold.rejection.cause]
    same = [each for each in same if each.cause != Cause.LIMIT or each.key == hold.rejection.key]
    if result.rows is None and same:
        more = " ".join(f"Add --as-text {path}." for path in sorted(same[0].value_paths))
        raise Refused(f"The approval would let nothing land. {same[0].summary}", more, "")
    return result
