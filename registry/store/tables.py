"""All of the registry's SQL. Every statement that a registration runs uses an index."""

import json
import uuid
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from registry.database import LOCK_SECONDS
from registry.store.identity import content_key
from registry.store.names import (
    DEFAULT_CONTEXT,
    EVERY_CONTEXT,
    GLOBAL_CONTEXT,
    MAX_NUMBER,
    context_of,
    parse_subject,
    qualified,
)
from registry.store.records import Content, Show, StoredSchema, Version


def _table(name: str, /, **columns: type[sa.types.TypeEngine[Any]]) -> sa.TableClause:
    return sa.table(f"registry_{name}", *(sa.column(column, type_) for column, type_ in columns.items()))


_state = _table("state", cluster_id=sa.Text, last_id=sa.Integer, purges=sa.BigInteger)
_contexts = _table("contexts", name=sa.Text, number=sa.Integer, last_id=sa.Integer, deleted=sa.Boolean)
# A schema's key, in `id` and `schema_id`, is its context's number times this, plus its id.
_IDS = MAX_NUMBER + 1
_schemas = _table("schemas", id=sa.BigInteger, guid=sa.Text, content_key=sa.Text, content=sa.Text)
_versions = _table(
    "versions",
    subject=sa.Text,
    version=sa.Integer,
    schema_id=sa.BigInteger,
    registered_ms=sa.BigInteger,
    deleted=sa.Boolean,
)
# A row says that the schema `schema_id` refers to this version of this subject.
_references = _table("references", subject=sa.Text, version=sa.Integer, schema_id=sa.BigInteger)
_settings = _table("settings", subject=sa.Text, name=sa.Text, value=sa.Text)

TABLE_NAMES = tuple(each.name for each in (_state, _contexts, _schemas, _versions, _references, _settings))

_WITH_SCHEMAS = sa.select(_versions, _schemas).join_from(
    _versions, _schemas, _versions.c.schema_id == _schemas.c.id
)
_SHOWN = {Show.LIVE: ~_versions.c.deleted, Show.DELETED: _versions.c.deleted, Show.ALL: sa.true()}


class Tables:
    """The registry's rows, as one transaction sees them."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._execute = connection.execute

    def lock(self) -> None:
        """Take the write lock, so that ids and versions have no gaps. A frozen holder times out."""
        if self._connection.dialect.name == "postgresql":
            timeout = f"SET LOCAL idle_in_transaction_session_timeout = '{LOCK_SECONDS}s'"
            self._connection.exec_driver_sql(timeout)
            self._execute(sa.select(_state).with_for_update())

    def cluster_id(self) -> str:
        return str(self._connection.scalar(sa.select(_state.c.cluster_id)))

    def contexts(self) -> list[str]:
        """List the contexts other than the default."""
        return sorted(name for name, row in self._contexts.items() if not row.deleted)

    def delete_context(self, context: str) -> None:
        """Hide a context. Its row stays, so that its ids are not given out again."""
        self._execute(_contexts.update().where(_contexts.c.name == context).values(deleted=True))

    def last_id(self, context: str) -> int:
        if context == DEFAULT_CONTEXT:
            return int(self._execute(sa.select(_state.c.last_id)).scalar_one())
        return int(self._contexts[context].last_id) if context in self._contexts else 0

    def purges(self) -> int:
        """Count the hard deletes and new contexts. While the count stays, every id keeps its schema."""
        return int(self._execute(sa.select(_state.c.purges)).scalar_one())

    def schema(self, id: int, context: str) -> StoredSchema | None:
        is_id = 0 < id <= MAX_NUMBER
        return next(iter(self._schemas(_schemas.c.id == self._key(id, context))), None) if is_id else None

    def schemas_with_guid(self, guid: str) -> list[StoredSchema]:
        """Return the schemas with a GUID, the default context's first, and in each the lowest id first."""
        try:
            guid = str(uuid.UUID(guid))
        except ValueError:
            return []
        return self._schemas(_schemas.c.guid == guid)

    def schemas_like(self, content: Content, context: str) -> list[StoredSchema]:
        found = self._schemas(_schemas.c.content_key == content_key(content))
        return [each for each in found if each.context == context]

    def version(self, subject: str, number: int) -> Version | None:
        return next(iter(self._versions(_WITH_SCHEMAS.where(_is(_versions, subject, number)))), None)

    def newest(self, subject: str, show: Show = Show.LIVE) -> Version | None:
        return next(self.newest_first(subject, show), None)

    def newest_first(self, subject: str, show: Show = Show.LIVE) -> Iterator[Version]:
        """Yield a subject's versions, newest first, in growing pages: most callers want only the first."""
        everything = _WITH_SCHEMAS.where(_versions.c.subject == subject, _SHOWN[show])
        query, size = everything, 1
        while found := self._versions(query.order_by(_versions.c.version.desc()).limit(size)):
            yield from found
            query, size = everything.where(_versions.c.version < found[-1].number), min(size * 8, 512)

    def holders(self, schema: StoredSchema) -> list[tuple[str, int, bool]]:
        """Return the subject, number and deleted flag of every version that holds the schema."""
        query = sa.select(_versions.c.subject, _versions.c.version, _versions.c.deleted)
        return sorted(map(tuple, self._execute(query.where(self._holds(schema)))))

    def versions_holding(self, subject: str, schema: StoredSchema) -> list[Version]:
        query = sa.select(_versions).where(self._holds(schema), _versions.c.subject == subject)
        return [_version(row, schema) for row in self._execute(query)]

    def ids_in(self, subject: str, show: Show) -> dict[int, int]:
        query = sa.select(_versions.c.version, _versions.c.schema_id).order_by(_versions.c.version)
        rows = self._execute(query.where(_versions.c.subject == subject, _SHOWN[show]))
        return {row.version: row.schema_id % _IDS for row in rows}

    def subjects(self, prefix: str, show: Show, page: slice = slice(None)) -> list[str]:
        """List subjects by name. A subject counts as deleted when all of its versions are."""
        live = sa.func.count().filter(_SHOWN[Show.LIVE])
        wanted = {Show.LIVE: live > 0, Show.DELETED: live == 0, Show.ALL: sa.true()}[show]
        query = sa.select(_versions.c.subject).where(_starts_with(prefix)).group_by(_versions.c.subject)
        query = query.having(wanted).order_by(_versions.c.subject).slice(page.start, page.stop)
        return list(self._connection.scalars(query))

    def search(self, prefix: str, show: Show, latest_only: bool, page: slice) -> list[Version]:
        query = _WITH_SCHEMAS.where(_starts_with(prefix), _SHOWN[show])
        if latest_only:
            newest = sa.select(_versions.c.subject, sa.func.max(_versions.c.version)).where(_SHOWN[show])
            newest = newest.group_by(_versions.c.subject).correlate(None)
            query = query.where(sa.tuple_(_versions.c.subject, _versions.c.version).in_(newest))
        query = query.order_by(_versions.c.subject, _versions.c.version)
        return self._versions(query.slice(page.start, page.stop))

    def referrers(self, subject: str, number: int, show: Show) -> list[int]:
        """Return the ids of the schemas that refer to this version."""
        held = sa.exists().where(_versions.c.schema_id == _references.c.schema_id, _SHOWN[show])
        query = sa.select(_references.c.schema_id).where(_is(_references, subject, number), held)
        return sorted(key % _IDS for key in self._connection.scalars(query))

    def settings(self, subject: str) -> dict[tuple[str, str], str]:
        """Return the settings of a scope and of all that may stand over it, keyed by scope and name."""
        scopes = {subject, context_of(subject), DEFAULT_CONTEXT, GLOBAL_CONTEXT}
        query = sa.select(_settings).where(_settings.c.subject.in_(sorted(scopes)))
        return {(row.subject, row.name): row.value for row in self._execute(query)}

    def set(self, subject: str, name: str, value: str | None) -> None:
        self._execute(_settings.delete().where(_settings.c.subject == subject, _settings.c.name == name))
        if value is not None:
            self._insert(_settings, subject=subject, name=name, value=value)

    def add_schema(self, schema: StoredSchema) -> None:
        content = schema.content
        stored = json.dumps(content.to_json(), ensure_ascii=False, separators=(",", ":"))
        self.use_ids_up_to(schema.id, schema.context)
        key = self._key(schema.id, schema.context)
        self._insert(_schemas, id=key, guid=schema.guid, content_key=content_key(content), content=stored)
        targets = {(qualified(each.subject, schema.context), each.version) for each in content.references}
        for subject, number in {(parse_subject(subject), number) for subject, number in targets}:
            self._insert(_references, subject=subject, version=number, schema_id=key)

    def use_ids_up_to(self, id: int, context: str) -> None:
        """Mark a context's ids as given out, and make the context if it is new."""
        if context == DEFAULT_CONTEXT:
            self._execute(_state.update().where(_state.c.last_id < id).values(last_id=id))
            return
        known, row = (
            self._contexts.get(context),
            {"last_id": max(id, self.last_id(context)), "deleted": False},
        )
        if known:
            self._execute(_contexts.update().where(_contexts.c.name == context).values(row))
        else:
            self._insert(_contexts, name=context, number=len(self._contexts) + 1, **row)
        if not known or known.deleted:
            self._execute(_state.update().values(purges=_state.c.purges + 1))
        del self._contexts

    def add_version(self, version: Version) -> None:
        self._insert(
            _versions,
            subject=version.subject,
            version=version.number,
            schema_id=self._key(version.schema.id, version.schema.context),
            registered_ms=version.registered_ms,
            deleted=version.deleted,
        )

    def mark(self, subject: str, number: int, *, deleted: bool) -> None:
        self._execute(_versions.update().where(_is(_versions, subject, number)).values(deleted=deleted))

    def purge(self, subject: str, number: int, id: int) -> None:
        """Hard-delete a version, and its schema too if no other version holds that schema."""
        self._execute(_versions.delete().where(_is(_versions, subject, number)))
        key = self._key(id, context_of(subject))
        if not self._connection.scalar(sa.select(sa.exists().where(_versions.c.schema_id == key))):
            self._execute(_references.delete().where(_references.c.schema_id == key))
            self._execute(_schemas.delete().where(_schemas.c.id == key))
            self._execute(_state.update().values(purges=_state.c.purges + 1))

    @cached_property
    def _contexts(self) -> dict[str, Any]:
        return {row.name: row for row in self._execute(sa.select(_contexts))}

    def _key(self, id: int, context: str) -> int:
        """Return the key of an id. In a context that does not exist, it is one that no schema has."""
        if context == DEFAULT_CONTEXT:
            return id
        return int(self._contexts[context].number) * _IDS + id if context in self._contexts else 0

    def _holds(self, schema: StoredSchema) -> sa.ColumnElement[bool]:
        return _versions.c.schema_id == self._key(schema.id, schema.context)

    def _insert(self, table: sa.TableClause, **row: object) -> None:
        self._execute(table.insert().values(row))

    def _schemas(self, condition: sa.ColumnElement[bool]) -> list[StoredSchema]:
        return list(
            map(
                self._schema,
                self._execute(sa.select(_schemas).where(condition).order_by(_schemas.c.id)).all(),
            )
        )

    def _versions(self, query: sa.Executable) -> list[Version]:
        return [_version(row, self._schema(row)) for row in self._execute(query).all()]

    def _schema(self, row: Any) -> StoredSchema:
        number, id = divmod(row.id, _IDS)
        context = (
            next(name for name, each in self._contexts.items() if each.number == number)
            if number
            else DEFAULT_CONTEXT
        )
        return StoredSchema(id, row.guid, Content.model_validate_json(row.content), context)


def _version(row: Any, schema: StoredSchema) -> Version:
    return Version(row.subject, row.version, schema, row.registered_ms, row.deleted)


def _is(table: sa.TableClause, subject: str, number: int) -> sa.ColumnElement[bool]:
    return (table.c.subject == subject) & (table.c.version == number)


def _starts_with(prefix: str) -> sa.ColumnElement[bool]:
    """Return the condition that a subject is in the prefix's context, or in any, and its name starts so."""

    def starts(text: sa.ColumnElement[str], start: str) -> sa.ColumnElement[bool]:
        return sa.func.substr(text, 1, len(start)) == start  # LIKE ignores case on SQLite.

    subject = _versions.c.subject
    if context_of(prefix):
        return starts(subject, prefix)
    name = prefix.removeprefix(EVERY_CONTEXT)
    in_default = starts(subject, name) & ~starts(subject, ":.")
    whole = _contexts.c.name + name
    elsewhere = (
        sa.exists().where(sa.func.substr(subject, 1, sa.func.length(whole)) == whole).correlate(_versions)
    )
    return in_default if name == prefix else in_default | elsewhere
