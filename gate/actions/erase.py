"""Erases a person from a stream, in three commits. Running it again finishes an interrupted erasure.

The first puts the values in force, so that no worker stores them from then on. The second removes the records
that a search has found meanwhile. The third says that no old file or free page has them any more.
"""

import secrets
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from msgspec.structs import replace

from gate.actions import erasure_traces
from gate.actions.actor import Actor
from gate.actions.apply import apply_once
from gate.actions.archive_maintenance import list_files
from gate.actions.erasure_request import Request, Spellings, spellings
from gate.actions.erasure_search import Findings, Search
from gate.changelog.events import EventKind, judged
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.decide.state import Erasures
from gate.ledger import dead_letters, queries
from gate.ledger.records import ArchivedFile, ErasedHashes, HoldState, Removal
from gate.model.messages import numbers
from gate.model.places import places_of
from gate.model.selectors import is_beside_value
from gate.pipeline.value_checks import ValueChecks
from gate.services import Services
from gate.transform.erased_keys import identity
from gate.transform.erased_values import ErasedValues
from registry.errors import InputError, UnavailableError
from registry.wording import counted, listed, suggestion_or_list

_ATTEMPTS = 5
_SALT_BYTES = 16


@dataclass(frozen=True)
class Erased:
    """How many records an erasure has removed from each store, and a sentence on each thing that it cannot.

    `faults` are the parts of the raw archive that it should have reached, and could not.
    """

    stream: str
    rows: int
    dead_letters: int
    archived: int
    beyond_reach: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


class _Outdated(Exception):
    """Records have moved since the search, as in a replay or a merge of archive files."""


def erase(services: Services, stream: Stream, request: Request, actor: Actor) -> Erased:
    apply_once(services, stream)
    # Maintenance would move records from under the search.
    with services.ledger.locked(f"upkeep {stream.name}"):
        return _Erasure(services, stream, request).run(actor)


def erase_with_types(
    services: Services, stream: Stream, request: Request, actor: Actor | None
) -> list[Erased]:
    """Erase from a stream and from its event types. Without an `actor`, only count."""

    def erase_from(each: Stream) -> Erased:
        return erase(services, each, request, actor) if actor else count_erasure(services, each, request)

    # The types are listed afterwards, since one that is still to come inherits the stream's erasures.
    first = erase_from(stream)
    return [first, *map(erase_from, services.with_types(stream)[1:])]


def count_erasure(services: Services, stream: Stream, request: Request) -> Erased:
    """Return what `erase` would remove. This changes nothing."""
    erasure = _Erasure(services, stream, request)
    search, base, erased = erasure.search(in_force=False)
    notes = erasure_traces.beyond_reach(services, stream, base, erased, search.found, request)
    return Erased(stream.name, **search.found.counts, beyond_reach=notes, faults=search.found.faults)


def check_paths(services: Services, streams: list[Stream], request: Request) -> None:
    """Raise `InputError` for a path that none of the streams has, not even in a dead letter."""
    states = [state for each in streams if (state := services.snapshot(each).state)]
    known = {
        path for state in states for path in (*state.shape.by_path, *state.omitted, *state.rules.protect)
    }
    for path, values in request.items():
        if (
            not known
            or is_beside_value(path)
            or any(s.is_about(each, [path]) for s in states for each in known)
        ):
            continue
        results = (count_erasure(services, each, {path: values}) for each in streams)
        if not any(each.dead_letters or each.archived for each in results):
            advice = suggestion_or_list(path, known, "Its fields")
            raise InputError(
                f"Stream {streams[0].name} has no field `{path}`, so nothing was erased.{advice}"
            )


class _Erasure:
    def __init__(self, services: Services, stream: Stream, request: Request) -> None:
        self._services, self._stream, self._request = services, stream, request
        self._committer, self._secrets = services.committer(stream), services.secrets(stream)

    def run(self, actor: Actor) -> Erased:
        services, stream = self._services, self._stream
        for _ in range(_ATTEMPTS):
            search, base, erased = self.search(in_force=True)
            listed_files = {name for name, _ in list_files(services, stream.name)}
            rewritten = self._rewrite_archive(search.found)
            try:
                self._committer.commit(partial(self._remove, search, base, erased, rewritten, actor))
                break
            except _Outdated:
                continue  # The next attempt deletes these files as orphans.
        else:
            raise UnavailableError(
                f"Other commands kept changing stream {stream.name}. Erase again when they end."
            )
        kept = erasure_traces.remove(services, stream, base, erased, listed_files)
        self._committer.commit(partial(self._finish, base))
        notes = erasure_traces.beyond_reach(services, stream, base, erased, search.found, self._request)
        return Erased(
            stream.name, **search.found.counts, beyond_reach=notes + kept, faults=search.found.faults
        )

    def search(self, *, in_force: bool) -> tuple[Search, CommitBase, ErasedValues]:
        """Search until no change leads to another key. With `in_force`, each value is put in force first."""
        base = self._committer.settle()
        wanted = spellings(self._request, base.state, self._secrets(base.state))
        while True:
            if in_force:
                self._committer.commit(partial(self._put_in_force, wanted))
                base, wanted = self._committer.settle(), {}
            known = self._secrets(base.state)
            erased = known.erased or ErasedValues(secrets.token_bytes(_SALT_BYTES))
            if wanted:
                erased = ErasedValues(erased.salt, [*erased.stored, *_packed(erased, wanted)])
            search = Search(self._services, self._stream, base, known._replace(erased=erased))
            keys, key = dict.fromkeys(search.run().identities, False), identity(base.state)
            if not (key and erased.packed(key, keys)):
                return search, base, erased
            wanted[key] = keys | wanted.get(key, {})

    def _put_in_force(self, wanted: Spellings, base: CommitBase) -> PendingCommit:
        old = base.state.erasures or Erasures(secrets.token_bytes(_SALT_BYTES))
        erased = self._secrets(base.state).erased or ErasedValues(old.salt)
        pending = self._committer.new_pending(base)
        pending.hashes = [
            ErasedHashes(at, *each) for at, each in enumerate(_packed(erased, wanted), old.count)
        ]
        erasures = replace(old, count=old.count + len(pending.hashes), is_unfinished=True)
        known = (each.schema for each in (base.state.contract, base.state.newest) if each)
        pending.state = replace(base.state, erasures=erasures).with_aliases(known)
        pending.add_progress(edits=1)
        return pending

    def _rewrite_archive(self, found: Findings) -> list[ArchivedFile]:
        archive, rewritten = self._services.archive, []
        for file, serials in found.files.items():
            assert archive
            messages = archive.read(file.name)
            new = archive.write(
                self._stream.name, messages.filter(~np.isin(numbers(messages, "serial"), serials))
            )
            rewritten.append(replace(file, name=new.name, size=new.size))
        return rewritten

    def _remove(
        self,
        search: Search,
        searched: CommitBase,
        erased: ErasedValues,
        rewritten: list[ArchivedFile],
        actor: Actor,
        base: CommitBase,
    ) -> PendingCommit:
        found, before, now = search.found, searched.snapshot.progress, base.snapshot.progress
        if base.sink_errors.blocked_alterations:
            reason = base.sink_errors.blocked_alterations[0].reason.rstrip(".")
            raise InputError(
                f"The rows of {self._stream.table} cannot be deleted: {reason}. Fix that, then erase again."
            )
        with self._services.ledger.reading() as connection:
            files = set(queries.archived(connection, self._stream.name))
        is_new = (each.first_serial < before.consumed for each in files.difference(search.searched))
        if (
            (now.edits, now.expired) != (before.edits, before.expired)
            or any(is_new)
            or found.files.keys() - files
        ):
            raise _Outdated
        pending = self._committer.new_pending(base)
        pending.add_progress(landed=-len(found.rows), edits=1)
        pending.remove(Removal.ERASED, found.rows)
        pending.deleted = places_of(found.rows) if len(found.rows) else None
        pending.archived, pending.retired = rewritten, [file.name for file in found.files]
        self._remove_dead_letters(found, pending)
        erasure_traces.mask_holds(self._services, pending, erased)
        ValueChecks(self._stream, self._services.ledger).forget(None, pending)
        self._log(
            found, Actor(actor.reason and erased.masked(actor.reason), erased.masked(actor.by)), pending
        )
        return pending

    def _remove_dead_letters(self, found: Findings, pending: PendingCommit) -> None:
        for chunk, serials in found.chunks.items():
            with self._services.ledger.reading() as connection:
                messages = dead_letters.read(connection, [chunk.id])
                hold = pending.holds.get(chunk.hold) or queries.find_hold(connection, chunk.hold)
            if messages is None or hold is None:
                raise _Outdated
            is_erased = np.isin(numbers(messages, "serial"), serials)
            pending.remove(Removal.ERASED, messages.filter(is_erased))
            pending.released.append(chunk.id)
            pending.dead_letters += dead_letters.pack(
                hold.id, messages.filter(~is_erased), published=chunk.published
            )
            hold = replace(hold, records=hold.records - len(serials))
            is_emptied = hold.state == HoldState.OPEN and not hold.records
            pending.holds[hold.id] = replace(hold, state=HoldState.ERASED) if is_emptied else hold

    def _log(self, found: Findings, actor: Actor, pending: PendingCommit) -> None:
        named, values = sorted(self._request), sum(map(len, self._request.values()))
        fields = listed([f"`{each}`" for each in named])
        summary = (
            f"{actor.by} erased {counted(values, 'value')} of {fields}: {counts_phrase(**found.counts)}."
        )
        details = {"paths": named, "values": values} | found.counts | actor.details
        pending.events.append(judged(EventKind.ERASED, None, summary, **details))

    def _finish(self, searched: CommitBase, base: CommitBase) -> PendingCommit | None:
        if (erasures := base.state.erasures) != searched.state.erasures or erasures is None:
            return None  # Another erasure has begun or ended since.
        pending = self._committer.new_pending(base)
        pending.state = replace(base.state, erasures=replace(erasures, is_unfinished=False))
        return pending


def counts_phrase(rows: int, dead_letters: int, archived: int) -> str:
    return listed(
        [counted(rows, "row"), counted(dead_letters, "dead letter"), counted(archived, "archived message")]
    )


def _packed(erased: ErasedValues, wanted: Spellings) -> list[tuple[tuple[str, ...], bytes]]:
    return [(key, content) for key, values in wanted.items() if (content := erased.packed(key, values))]
