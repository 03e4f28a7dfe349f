"""The registry's operations. Each call writes all or nothing, and nothing is cached between calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self, TypeAlias

import sqlalchemy as sa

from registry.database import open_database, reading, writing
from registry.diagnosis import check_database
from registry.formats.base import find_format
from registry.formats.read import other_messages, read_source
from registry.model.schema import Schema
from registry.store import lookup
from registry.store.contexts import in_any_context
from registry.store.errors import schema_not_found, version_not_found
from registry.store.names import LATEST, MAX_NUMBER, parse_subject
from registry.store.proposal import Proposal, conflicts, history_of, propose
from registry.store.records import Show, Submission, Version
from registry.store.registration import add_version, import_version
from registry.store.settings import real_name, settings_of, through_alias
from registry.store.tables import TABLE_NAMES, Tables
from registry.timeouts import CALL_SECONDS

Veto: TypeAlias = Callable[[str, Schema], str | None]
"""Given a subject and a candidate, says why it must not be registered, or returns None."""

_MIGRATIONS = Path(__file__).parent / "migrations"
_VERSION_TABLE = "registry_format"


class Registry:
    """A schema registry in a SQL database. Threads may share it, and many processes may open one database."""

    def __init__(self, engine: sa.Engine, veto: Veto | None = None) -> None:
        self._engine = engine
        self._veto = veto

    @classmethod
    def open(cls, url: str, veto: Veto | None = None, *, call_seconds: float = CALL_SECONDS) -> Self:
        return cls(open_database(url, _MIGRATIONS, _VERSION_TABLE, call_seconds), veto)

    @staticmethod
    def check_store(url: str, call_seconds: float) -> bool:
        """Raise what would keep a store from being used. Return whether `open` would leave it unchanged."""
        return check_database(url, _MIGRATIONS, _VERSION_TABLE, TABLE_NAMES, call_seconds)

    def close(self) -> None:
        self._engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        with reading(self._engine) as connection:
            yield Tables(connection)

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        with writing(self._engine) as connection:
            tables = Tables(connection)
            tables.lock()
            yield tables

    def ids_in(self, subject: str) -> dict[int, int]:
        """Return the schema id of each version of a subject, even soft-deleted, oldest first."""
        with self.reading() as tables:
            return tables.ids_in(real_name(tables, parse_subject(subject)), Show.ALL)

    def id_at(self, subject: str, number: int) -> int | None:
        """Return the schema id of one version of a subject, even soft-deleted."""
        with self.reading() as tables:
            version = (
                tables.version(real_name(tables, parse_subject(subject)), number)
                if number <= MAX_NUMBER
                else None
            )
        return version.schema.id if version else None

    def register(self, subject: str, submission: Submission, *, normalize: bool = False) -> Version:
        """Add a version, or return the live version that already holds the schema."""
        subject = parse_subject(subject)
        while True:
            with self.reading() as tables:
                checked = propose(tables, through_alias(tables, subject), submission, normalize=normalize)
            if checked.registered:
                return checked.registered
            # Outside the lock: reading and comparing can be slow, and a veto may use this database itself.
            objections = self._validate(checked)
            with self.reading() as tables:
                history = history_of(tables, checked.settings)
                found = [] if checked.importing else conflicts(tables, checked)
            with self.writing() as tables:
                final = propose(tables, through_alias(tables, subject), submission, normalize=normalize)
                if final.registered:
                    return final.registered
                if (final.source, final.settings) != (checked.source, checked.settings):
                    continue
                if final.importing:
                    return import_version(tables, final)
                if (final.content, history_of(tables, final.settings)) != (checked.content, history):
                    found = conflicts(tables, final)
                return add_version(tables, final, found + objections)

    def look_up(
        self, subject: str, submission: Submission, *, normalize: bool = False, show: Show = Show.LIVE
    ) -> Version:
        with self.reading() as tables:
            settings = settings_of(tables, in_any_context(tables, real_name(tables, parse_subject(subject))))
            lookup.require_subject(tables, settings.subject, show)
            if not (submission.text.strip() or submission.metadata or submission.rule_set):
                raise schema_not_found(f"in subject '{settings.subject}'")
            proposal = propose(tables, settings, submission, normalize=normalize)
        if proposal.registered:
            return proposal.registered
        if show is Show.ALL and proposal.matches:
            return proposal.matches[0]
        read_source(proposal.source)  # An invalid schema is an error of its own.
        raise schema_not_found(f"in subject '{settings.subject}'")

    def check(
        self, subject: str, submission: Submission, number: int | None = None, *, normalize: bool = False
    ) -> list[str]:
        """Return why a schema would be refused, against version `number` or all that the level covers."""
        with self.reading() as tables:
            settings = through_alias(tables, parse_subject(subject))
            against = None
            if number == LATEST:
                against = tables.newest(settings.subject)
            elif number is not None:
                against = tables.version(settings.subject, number)
                if against is None or against.deleted:
                    raise version_not_found(settings.subject, number)
            proposal = propose(tables, settings, submission, normalize=normalize)
        objections = [] if proposal.registered else self._validate(proposal)
        with self.reading() as tables:
            return conflicts(tables, proposal, against) + objections

    def _validate(self, proposal: Proposal) -> list[str]:
        """Raise if the schema is invalid. Return the veto's objection to it, if there is one."""
        schema = read_source(proposal.source)
        if proposal.importing:
            return []
        find_format(proposal.source.schema_type).check_registration(proposal.source)
        if not self._veto or not (objection := self._veto(proposal.settings.subject, schema)):
            return []
        # Any message of a Protobuf file may be its topic's. The likeliest has the fewest faults.
        others = (read_source(each) for each in other_messages(proposal.source))
        nearest = min(
            [objection, *(self._veto(proposal.settings.subject, each) or "" for each in others)], key=len
        )
        return [nearest] if nearest else []
