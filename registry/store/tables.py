"""All of the registry's SQL. Every statement that a registration runs uses an index."""

import json
import uuid
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from registry.database import LOCK_SECONDS
from registry.store.identity import content_key
from registry.store.names import GLOBAL, MAX_NUMBER
from registry.store.records import Content, Show, StoredSchema, Version


def _table(name: str, /, **columns: type[sa.types.TypeEngine[Any]]) -> sa.TableClause:
    return sa.table(f"registry_{name}", *(sa.column(column, type_) for column, type_ in columns.items()))


_state = _table("state", cluster_id=sa.Text, last_id=sa.Integer, purges=sa.BigInteger)
_schemas = _table("schemas", id=sa.Integer, guid=sa.Text, content_key=sa.Text, content=sa.Text)
_versions = _table(
    "versions",
    subject=sa.Text,
    version=sa.Integer,
    schema_id=sa.Integer,
    registered_ms=sa.BigInteger,
    deleted=sa.Boolean,
)
# A row says that the schema `schema_id` refers to this version of this subject.
_references = _table("references", subject=sa.Text, version=sa.Integer, schema_id=sa.Integer)
_settings = _table("settings", subject=sa.Text, name=sa.Text, value=sa.Text)

TABLE_NAMES = tuple(each.name for each in (_state, _schemas, _versions, _references, _settings))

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

    def last_id(self) -> int:
        return int(self._execute(sa.select(_state.c.last_id)).scalar_one())

    def purges(self) -> int:
        """Count the schemas ever hard-deleted. While the count is the same, every id keeps its schema."""
        return int(self._execute(sa.select(_state.c.purges)).scalar_one())

    def schema(self, id: int) -> StoredSchema | None:
        return next(iter(self._schemas(_schemas.c.id == id)), None) if 0 < id <= MAX_NUMBER else None

    def schemas_with_guid(self, guid: str) -> list[StoredSchema]:
        """Return the schemas with a GUID, lowest id first. Only an import can give one schema several ids."""
        try:
            guid = str(uuid.UUID(guid))
        except ValueError:
            return []
        return self._schemas(_schemas.c.guid == guid)

    def schemas_like(self, content: Content) -> list[StoredSchema]:
        return self._schemas(_schemas.c.content_key == content_key(content))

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

    def holders(self, id: int) -> list[tuple[str, int, bool]]:
        """Return the subject, number and deleted flag of every version that holds the id."""
        query = sa.select(_versions.c.subject, _versions.c.version, _versions.c.deleted)
        return sorted(map(tuple, self._execute(query.where(_versions.c.schema_id == id))))

    def versions_holding(self, subject: str, schema: StoredSchema) -> list[Version]:
        query = sa.select(_versions).where(_versions.c.schema_id == schema.id, _versions.c.subject == subject)
        return [_version(row, schema) for row in self._execute(query)]

    def ids_in(self, subject: str, show: Show) -> dict[int, int]:
        query = sa.select(_versions.c.version, _versions.c.schema_id).order_by(_versions.c.version)
        rows = self._execute(query.where(_versions.c.subject == subject, _SHOWN[show]))
        return {row.version: row.schema_id for row in rows}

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
        return sorted(self._connection.scalars(query))

    def settings(self, subject: str) -> dict[tuple[str, str], str]:
        """Return the subject's and the global settings, keyed by scope and name."""
        query = sa.select(_settings).where(_settings.c.subject.in_([subject, GLOBAL]))
        return {(row.subject, row.name): row.value for row in self._execute(query)}

    def set(self, subject: str, name: str, value: str | None) -> None:
        self._execute(_settings.delete().where(_settings.c.subject == subject, _settings.c.name == name))
        if value is not None:
            self._insert(_settings, subject=subject, name=name, value=value)

    def add_schema(self, schema: StoredSchema) -> None:
        content = schema.content
        stored = json.dumps(content.to_json(), ensure_ascii=False, separators=(",", ":"))
        key = content_key(content)
        self._insert(_schemas, id=schema.id, guid=schema.guid, content_key=key, content=stored)
        for subject, number in {(each.subject, each.version) for each in content.references}:
            self._insert(_references, subject=subject, version=number, schema_id=schema.id)
        self.use_ids_up_to(schema.id)

    def use_ids_up_to(self, id: int) -> None:
        self._execute(_state.update().where(_state.c.last_id < id).values(last_id=id))

    def add_version(self, version: Version) -> None:
        self._insert(
            _versions,
            subject=version.subject,
            version=version.number,
            schema_id=version.schema.id,
            registered_ms=version.registered_ms,
            deleted=version.deleted,
        )

    def mark(self, subject: str, number: int, *, deleted: bool) -> None:
        self._execute(_versions.update().where(_is(_versions, subject, number)).values(deleted=deleted))

    def purge(self, subject: str, number: int, id: int) -> None:
        """Hard-delete a version, and its schema too if no other version holds that schema."""
        self._execute(_versions.delete().where(_is(_versions, subject, number)))
        if not self._connection.scalar(sa.select(sa.exists().where(_versions.c.schema_id == id))):
            self._execute(_references.delete().where(_references.c.schema_id == id))
            self._execute(_schemas.delete().where(_schemas.c.id == id))
            self._execute(_state.update().values(purges=_state.c.purges + 1))

    def _insert(self, table: sa.TableClause, **row: object) -> None:
        self._execute(table.insert().values(row))

    def _schemas(self, condition: sa.ColumnElement[bool]) -> list[StoredSchema]:
        rows = self._execute(sa.select(_schemas).where(condition))
        return sorted(map(_schema, rows), key=lambda schema: schema.id)

    def _versions(self, query: sa.Executable) -> list[Version]:
        return [_version(row, _schema(row)) for row in self._execute(query)]


def _schema(row: Any) -> StoredSchema:
    return StoredSchema(row.id, row.guid, Content.model_validate_json(row.content))


def _version(row: Any, schema: StoredSchema) -> Version:
    return Version(row.subject, row.version, schema, row.registered_ms, row.deleted)


def _is(table: sa.TableClause, subject: str, number: int) -> sa.ColumnElement[bool]:
    return (table.c.subject == subject) & (table.c.version == number)


def _starts_with(prefix: str) -> sa.ColumnElement[bool]:
    # LIKE ignores case on SQLite.
    return sa.func.substr(_versions.c.subject, 1, len(prefix)) == prefix
