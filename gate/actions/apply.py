"""Makes an edited contract, policy or consumer take effect, views included."""

import dataclasses
import logging
from collections.abc import Collection
from dataclasses import dataclass, field

from msgspec.structs import replace

from gate.actions import rename
from gate.actions.actor import Actor
from gate.actions.replay import find_hold
from gate.changelog.edits import rule_edits
from gate.changelog.events import Event, EventKind, judged
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.dbt.consumers import with_models
from gate.dbt.lineage import Lineage
from gate.decide import summaries
from gate.decide.alterations import alterations, layout_of
from gate.decide.apply_config import applied, upgraded
from gate.decide.decision import judge_all
from gate.decide.declared import NO_CHANGE
from gate.decide.protect import unprotected_note
from gate.decide.state import StreamState
from gate.decide.views import views
from gate.ledger import configs
from gate.model.table import Layout, TableName
from gate.pipeline.value_checks import ValueChecks
from gate.schemas.contract import load_contract
from gate.services import Services
from registry import wording
from registry.drift.changes import describe_change
from registry.drift.compare import compare
from registry.errors import InputError

log = logging.getLogger("driftgate")


@dataclass(frozen=True)
class Applied:
    stream: str
    changed: bool = False
    summary: str = "Nothing to apply."
    ddl: list[str] = field(default_factory=list)


def apply(
    services: Services,
    stream: Stream,
    actor: Actor,
    *,
    dry_run: bool = False,
    same_meaning: Collection[str] = (),
    lineage: Lineage | None = None,
) -> Applied:
    """Apply the config to a stream. Without a `lineage`, it keeps the dbt models that it has."""
    if due := rename.due_renames(services, stream.parent or stream):
        if dry_run:
            return Applied(stream.name, True, f"It would be renamed from {due[-1][0]}.")
        rename.rename(services, stream.parent or stream, actor)
    contract = load_contract(stream, services.registry)
    committer = services.committer(stream)
    result = Applied(stream.name)

    def prepare(base: CommitBase) -> PendingCommit | None:
        nonlocal result
        old = base.snapshot.state
        try:
            if base.sink_errors.blocked_alterations:
                reason = base.sink_errors.blocked_alterations[0].reason
                raise InputError(f"{reason.rstrip('.')}. Fix that, then apply again.")
            new = applied(
                old, stream.rules, contract, base.live, same_meaning, base.snapshot.progress.consumed
            )
            new = with_models(new, stream, lineage)
            layout_ddl = _layout_ddl(services, stream, base, new)
        except InputError as error:
            raise InputError(f"streams.{stream.name}: {error}") from None
        services.secrets(stream).key_for(new)
        # Without a contract, a new stream and its table are created by its first batch.
        # A renamed stream's views have new names.
        has_old_views = (stream.parent or stream).settings.renamed_from and _view_names(stream, new) != set(
            new.views
        )
        if (new == old and not has_old_views) or (
            old is None and contract is None and not (new.was_split or lineage)
        ):
            result = Applied(stream.name)
            return None
        pending = committer.new_pending(base)
        pending.state = new
        before = replace(base.state, rules=upgraded(base.state.rules, new.rules))
        if new == before:  # Only an upgrade or a rename has changed something, and there is nothing to log.
            pending.state, pending.alters_table = replace(new), bool(has_old_views)
            return None if dry_run else pending
        pending.alters_table = bool(new.shape.columns) or base.live is not None
        pending.add_progress(edits=1)
        if new.protection != before.protection:
            protected = [path for path in new.shape.by_path if new.is_protected(path)]
            ValueChecks(stream, services.ledger).forget(protected, pending)
        pending.progress = replace(pending.progress, configured_at=services.configured_at)
        event = _event(before, new, stream.table, _ddl(services, stream, base, new) + layout_ddl, actor)
        if new.unprotected - before.unprotected:
            event = event.model_copy(
                update={"summary": f"{event.summary} {unprotected_note(new, stream.name)}"}
            )
        pending.events.append(event)
        result = Applied(stream.name, True, event.summary, event.ddl)
        return None if dry_run else pending

    committer.commit(prepare)
    if not dry_run:
        with services.ledger.writing() as connection:
            configs.record(connection, services.config, services.configured_at)
    if due:
        return dataclasses.replace(result, changed=True, summary=f"It is renamed from {due[-1][0]}.")
    return result


def apply_for_hold(services: Services, id_: int, actor: Actor) -> None:
    """Apply the config to a hold's stream, since a config edit is often what fixes a hold's cause."""
    for stream in services.with_types(services.stream(find_hold(services, id_).stream)):
        apply(services, stream, actor)


def apply_once(services: Services, stream: Stream) -> None:
    """Store this process's config for a stream in the ledger, the first time that it uses the stream.

    If another process has applied a config that it read later than this one, that config stays.
    """
    if stream.name not in services.applied:
        rename.rename(services, stream.parent or stream, Actor())
        for each in services.with_types(stream):
            if services.snapshot(each).progress.configured_at <= services.configured_at:
                apply(services, each, Actor())
        if stream.rules.consumers_from and not (
            (state := services.snapshot(stream).state) and state.rules.has_models
        ):
            log.warning(
                "%s: no dbt model is its consumer until `driftgate apply` reads the manifest.", stream.name
            )
        services.applied.add(stream.name)


def _view_names(stream: Stream, state: StreamState) -> set[TableName]:
    return (
        {each.name for each in views(state, stream.view_schema, stream.name)}
        if stream.settings.managed
        else set()
    )


def _ddl(services: Services, stream: Stream, base: CommitBase, new: StreamState) -> list[str]:
    if not stream.settings.managed or not new.shape.columns:
        return []
    before, after = (views(each, stream.view_schema, stream.name) for each in (base.state, new))
    return [
        *services.sink.statements(stream.table, alterations(base.live, new.shape.table_columns)),
        *services.sink.view_statements(stream.table, [view for view in after if view not in before]),
    ]


def _layout_ddl(services: Services, stream: Stream, base: CommitBase, new: StreamState) -> list[str]:
    """Check an edited `partition_by` or `partition_column`, and return what it changes."""
    old, layout = base.snapshot.state, layout_of(new.rules)
    if not stream.settings.managed or layout in (Layout(), old and layout_of(old.rules)):
        return []
    first = alterations(base.live, new.shape.table_columns) if new.shape.columns else []
    return services.sink.layout_statements(stream.table, first, layout)


def _event(old: StreamState, new: StreamState, table: TableName, ddl: list[str], actor: Actor) -> Event:
    label = new.contract.schema.label if new.contract else None
    if new.shape.columns and not old.shape.columns:
        summary = summaries.created(f"The contract {label}", len(new.shape.columns))
        return judged(EventKind.CREATED, None, summary, label=label, ddl=ddl, **actor.details)
    comparison = NO_CHANGE
    if old.contract and new.contract:
        comparison = compare(old.contract.schema, new.contract.schema)
    matrix = judge_all(comparison, comparison, new.rules.consumers, replace(new, approvals=()))
    edits = rule_edits(old.rules, new.rules)
    phrases = [*map(describe_change, comparison.changes), *(each.phrase for each in edits)]
    if not phrases and old.rules != new.rules and new.rules.has_models:
        phrases = ["the dbt lineage is brought up to date"]
    said = wording.listed(phrases) or (label and f"the contract is {label}")
    summary = f"The config is applied: {said}." if said else "The config is applied."
    if old.started and new.rules.split and not old.rules.split:
        summary += (
            f" Earlier rows stay in {table}. From now on each event type has a table and views of its own."
        )
    details = {"label": label, "ddl": ddl, "edits": [each._asdict() for each in edits]}
    return judged(EventKind.CONTRACT_CHANGED, matrix, summary, **details, **actor.details)
