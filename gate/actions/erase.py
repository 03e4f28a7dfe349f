"""Erases a person from a stream and its event types. Running it again finishes an interrupted erasure."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from gate.actions import erasure_traces
from gate.actions.actor import Actor
from gate.actions.apply import apply_once
from gate.actions.archive_maintenance import list_files
from gate.actions.erasure_commits import ErasureCommits, Outdated
from gate.actions.erasure_report import beyond_reach
from gate.actions.erasure_request import Request, spellings
from gate.actions.erasure_search import Search
from gate.actions.rename import due_renames
from gate.config.streams import Stream
from gate.ledger import queries
from gate.services import Services
from gate.transform.erased_values import ErasedValues, new_salt
from registry.errors import InputError, UnavailableError

_ATTEMPTS = 5


@dataclass(frozen=True)
class Erased:
    """How many records an erasure has removed from each store, and a sentence on each thing that it cannot.

    `faults` are the parts of the raw archive that it should have reached, and could not.
    `holds` has a sentence on each hold that may still have the person, and `is_likely_held` says that one
    probably has. `matched` are the paths and values that some record had.
    """

    stream: str
    rows: int
    dead_letters: int
    archived: int
    beyond_reach: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    holds: list[str] = field(default_factory=list)
    is_likely_held: bool = False
    matched: set[tuple[str, str]] = field(default_factory=set, repr=False)


def erase(services: Services, stream: Stream, request: Request, actor: Actor) -> list[Erased]:
    """Erase from a stream and from its event types. The stream's erasure is unfinished until theirs are."""
    apply_once(services, stream)
    with _Erasure(services, stream, request).running(actor) as own:
        # The types are listed only now, since one that is still to come inherits the stream's erasures.
        types = services.with_types(stream)[1:]
        return [own, *(result for each in types for result in erase(services, each, request, actor))]


def count_erasure(services: Services, stream: Stream, request: Request) -> list[Erased]:
    """Return what `erase` would remove. This changes nothing."""
    if due := due_renames(services, stream.parent or stream):
        old, new = due[-1]
        raise InputError(f"Stream {old} is not renamed to {new.name} yet. Run `driftgate apply` first.")
    return [_Erasure(services, each, request).count() for each in services.with_types(stream)]


class _Erasure:
    def __init__(self, services: Services, stream: Stream, request: Request) -> None:
        self._services, self._stream, self._request = services, stream, request
        self._committer, self._secrets = services.committer(stream), services.secrets(stream)
        self._commits = ErasureCommits(services, stream, request)

    def count(self) -> Erased:
        return self._result(self._search(in_force=False))

    @contextmanager
    def running(self, actor: Actor) -> Iterator[Erased]:
        """Erase on entering, and record on leaving that the erasure has finished."""
        services, stream = self._services, self._stream
        # Maintenance would move records from under the search.
        with services.ledger.locked(f"upkeep {stream.name}"):
            search, listed_files = self._remove(actor)
            with services.progress_bar("Clearing old files and free pages"):
                kept = erasure_traces.remove(services, stream, search.erased, listed_files)
            yield self._result(search, *kept)
            self._committer.commit(partial(self._commits.finish, search))

    def _remove(self, actor: Actor) -> tuple[Search, set[str]]:
        """Remove the records. Return their search, and the archive's files from just before the commit."""
        for _ in range(_ATTEMPTS):
            search = self._search(in_force=True)
            listed_files = {name for name, _ in list_files(self._services, self._stream.name)}
            with suppress(Outdated), self._services.progress_bar("Deleting the records"):
                self._committer.commit(partial(self._commits.remove, search, actor))
                return search, listed_files
        raise UnavailableError(
            f"Other commands kept changing stream {self._stream.name}. Erase again when they end."
        )

    def _search(self, *, in_force: bool) -> Search:
        """Search until no change leads to another key. With `in_force`, each value is put in force first."""
        base = self._committer.settle()
        wanted = spellings(self._request, base.state, self._secrets(base.state))
        while True:
            if in_force:
                self._committer.commit(partial(self._commits.put_in_force, wanted))
                base, wanted = self._committer.settle(), {}
            known = self._secrets(base.state)
            erased = known.erased or ErasedValues(new_salt())
            if wanted:
                erased = ErasedValues(erased.salt, [*erased.stored, *erased.packed(wanted)])
            search = Search(self._services, self._stream, base, known._replace(erased=erased), self._request)
            if not (new_keys := search.run(rewrites=in_force)):
                return search
            wanted |= {key: values | wanted.get(key, {}) for key, values in new_keys.items()}

    def _result(self, search: Search, *kept: str) -> Erased:
        notes = [*beyond_reach(self._services, self._stream, search, self._request), *kept]
        with self._services.ledger.reading() as connection:
            holds = queries.list_holds(connection, self._stream.name, closed=True)
        state = search.base.state
        return Erased(
            self._stream.name,
            **search.found.counts,
            beyond_reach=notes,
            faults=search.found.faults,
            holds=[*filter(None, map(search.holds.sentence, holds))],
            is_likely_held=any(each.likely for each in search.holds.remaining.values()),
            matched=search.matches.of(self._request, state, self._secrets(state)),
        )
