"""Prepares the three commits of an erasure.

The first puts the values in force, so that no worker stores them from then on. The second removes the records
that a search has found meanwhile. The third says that no old file or free page has them any more.
"""

import numpy as np
from msgspec.structs import replace

from gate.actions import erasure_traces
from gate.actions.actor import Actor
from gate.actions.erasure_request import Request
from gate.actions.erasure_search import Findings, Search
from gate.changelog.events import Event, EventKind, judged
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.decide.state import Erasures
from gate.ledger import dead_letters, queries
from gate.ledger.records import ErasedHashes, HoldState, Removal
from gate.model.messages import numbers
from gate.model.places import places_of
from gate.pipeline.value_checks import ValueChecks
from gate.services import Services
from gate.transform.erased_values import ErasedValues, Spellings, new_salt
from registry.errors import InputError
from registry.wording import counted, listed


class Outdated(Exception):
    """Records have moved since the search, as in a replay or a merge of archive files."""


class ErasureCommits:
    def __init__(self, services: Services, stream: Stream, request: Request) -> None:
        self._services, self._stream, self._request = services, stream, request
        self._committer, self._secrets = services.committer(stream), services.secrets(stream)

    def put_in_force(self, wanted: Spellings, base: CommitBase) -> PendingCommit:
        old = base.state.erasures or Erasures(new_salt())
        erased = self._secrets(base.state).erased or ErasedValues(old.salt)
        pending = self._committer.new_pending(base)
        pending.hashes = [ErasedHashes(at, *each) for at, each in enumerate(erased.packed(wanted), old.count)]
        erasures = replace(old, count=old.count + len(pending.hashes), is_unfinished=True)
        known = (each.schema for each in (base.state.contract, base.state.newest) if each)
        pending.state = replace(base.state, erasures=erasures).with_aliases(known)
        pending.add_progress(edits=1)
        return pending

    def remove(self, search: Search, actor: Actor, base: CommitBase) -> PendingCommit:
        if base.sink_errors.blocked_alterations:
            reason = base.sink_errors.blocked_alterations[0].reason.rstrip(".")
            raise InputError(
                f"The rows of {self._stream.table} cannot be deleted: {reason}. Fix that, then erase again."
            )
        self._require_unmoved(search, base)
        found, pending = search.found, self._committer.new_pending(base)
        pending.add_progress(landed=-len(found.rows), edits=1)
        pending.remove(Removal.ERASED, found.rows)
        pending.deleted = places_of(found.rows) if len(found.rows) else None
        pending.archived, pending.retired = found.rewritten, [file.name for file in found.files]
        self._remove_dead_letters(found, pending)
        erasure_traces.mask_holds(self._services, pending, search.erased)
        ValueChecks(self._stream, self._services.ledger).forget(None, pending)
        pending.events.append(self._event(search, actor))
        return pending

    def finish(self, search: Search, base: CommitBase) -> PendingCommit | None:
        if (erasures := base.state.erasures) != search.base.state.erasures or erasures is None:
            return None  # Another erasure has begun or ended since.
        pending = self._committer.new_pending(base)
        pending.state = replace(base.state, erasures=replace(erasures, is_unfinished=False))
        return pending

    def _require_unmoved(self, search: Search, base: CommitBase) -> None:
        before, now = search.base.snapshot.progress, base.snapshot.progress
        with self._services.ledger.reading() as connection:
            files = set(queries.archived(connection, self._stream.name))
        if (
            (now.edits, now.expired) != (before.edits, before.expired)
            or any(each.first_serial < before.consumed for each in files.difference(search.searched))
            or search.found.files.keys() - files
        ):
            raise Outdated

    def _remove_dead_letters(self, found: Findings, pending: PendingCommit) -> None:
        for chunk, serials in found.chunks.items():
            with self._services.ledger.reading() as connection:
                messages = dead_letters.read(connection, [chunk.id])
                hold = pending.holds.get(chunk.hold) or queries.find_hold(connection, chunk.hold)
            if messages is None or hold is None:
                raise Outdated
            is_erased = np.isin(numbers(messages, "serial"), serials)
            pending.remove(Removal.ERASED, messages.filter(is_erased))
            pending.released.append(chunk.id)
            pending.dead_letters += dead_letters.pack(
                hold.id, messages.filter(~is_erased), published=chunk.published
            )
            hold = replace(hold, records=hold.records - len(serials))
            is_emptied = hold.state == HoldState.OPEN and not hold.records
            pending.holds[hold.id] = replace(hold, state=HoldState.ERASED) if is_emptied else hold

    def _event(self, search: Search, actor: Actor) -> Event:
        masked, counts = search.erased.masked, search.found.counts
        actor = Actor(actor.reason and masked(actor.reason), masked(actor.by))
        named, values = sorted(self._request), sum(map(len, self._request.values()))
        fields = listed([f"`{each}`" for each in named])
        summary = f"{actor.by} erased {counted(values, 'value')} of {fields}: {counts_phrase(**counts)}."
        details = {"paths": named, "values": values} | counts | actor.details
        return judged(EventKind.ERASED, None, summary, **details)


def counts_phrase(rows: int, dead_letters: int, archived: int) -> str:
    return listed(
        [counted(rows, "row"), counted(dead_letters, "dead letter"), counted(archived, "archived message")]
    )
