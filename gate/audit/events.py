"""Writes audits to the change log. Drift is one event for each cause, however often it is seen."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from gate.audit.findings import Finding, sentence, status
from gate.audit.target import Target
from gate.changelog.events import OTHER_TABLES, Event, EventKind, judged
from gate.commit.committer import Stopped
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.settings import StreamSettings
from gate.config.streams import Stream
from gate.ledger import queries
from gate.ledger.audit_state import AuditState
from gate.model.table import TableName
from gate.services import Services
from registry.drift.policies import Status, status_of
from registry.drift.report import change_json
from registry.model.schema import digest


def emit(
    services: Services,
    target: Target,
    state: AuditState,
    new: Sequence[Finding],
    unresolved: Sequence[Finding],
    *,
    gone: bool = False,
    note: str = "",
) -> AuditState:
    """Log the `new` findings that the log lacks. A cause that is not `unresolved` may be logged again."""
    unlogged = [finding for finding in new if finding.cause not in state.emitted]
    if unlogged:
        # The fingerprint is the same on every worker, and after a crash that lost the state.
        fingerprint = digest([*target.key, state.events, sorted(each.cause for each in unlogged)])
        log_event(services, target, _event(target, unlogged, fingerprint, gone, note))
    emitted = (state.emitted | {each.cause for each in unlogged}) & {each.cause for each in unresolved}
    return replace(state, emitted=frozenset(emitted), events=state.events + bool(unlogged))


def summary(target: Target, findings: Sequence[Finding], gone: bool) -> str:
    return f"{target.table} {'is gone' if gone else 'has drifted'}: {sentence(findings, target.rules)}."


def _event(target: Target, findings: Sequence[Finding], fingerprint: str, gone: bool, note: str) -> Event:
    rules = target.rules
    read = [(who, [each for each in findings if each.is_read_by(who)]) for who in rules.consumers]
    return judged(
        EventKind.TABLE_DRIFT,
        None,
        f"{summary(target, findings, gone)} {note}".strip(),
        status=Status.BREAKING if gone else status(findings, rules),
        changes=[change_json(each.change, each.verdict(rules)) for each in findings],
        consumers={who.name: status_of(each.verdict_for(who) for each in hit) for who, hit in read},
        owners=sorted({who.owner for who, hit in read if hit and who.owner}),
        fingerprint=fingerprint,
        database=target.location,
        table=str(target.table),
        findings=[each.to_json(rules) for each in findings],
    )


def log_event(services: Services, target: Target, event: Event) -> None:
    """Append an event to the log of the table's stream, or else to that of other tables."""
    stream = target.stream
    if stream and (target.state or not stream.settings.managed):
        with suppress(Stopped):  # The stream accepts no commit, as when its table has been dropped.
            return _append(services, stream, event)
    settings = StreamSettings(managed=False)
    others = Stream(OTHER_TABLES, "", TableName("", ""), "", target.rules, settings, OTHER_TABLES)
    return _append(services, others, event)


def _append(services: Services, stream: Stream, event: Event) -> None:
    committer = services.committer(stream)

    def prepare(base: CommitBase) -> PendingCommit | None:
        with services.ledger.reading() as connection:
            if queries.events_containing(connection, stream.name, event.fingerprint or event.id):
                return None
        pending = committer.new_pending(base)
        pending.events.append(event)
        return pending

    committer.commit(prepare)
