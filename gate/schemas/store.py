"""Reads schemas straight from Driftgate's own registry store."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from gate.runtime.bulkhead import Bulkhead
from gate.runtime.jobs import renew_deadline
from gate.runtime.lazy import Lazy
from gate.schemas.encryption import with_rules
from gate.schemas.source import WAITING, RegisteredSchema
from registry.errors import SchemaError, UnavailableError
from registry.formats.source import SchemaSource
from registry.store import Registry
from registry.store.contexts import schemas_with_id
from registry.store.lookup import source_of
from registry.store.names import context_name, context_of, parse_scope
from registry.store.records import StoredSchema
from registry.store.settings import real_name
from registry.store.tables import Tables
from registry.timeouts import CALL_SECONDS
from registry.wording import listed


class StoreRegistry:
    def __init__(self, url: str, call_seconds: float = CALL_SECONDS) -> None:
        self._registry = Lazy(lambda: Registry.open(url, call_seconds=call_seconds))
        self._bulkhead = Bulkhead()

    def find(self, reference: int | uuid.UUID, subject: str) -> RegisteredSchema | None:
        scope = parse_scope(subject)
        with self._store() as store, store.reading() as tables:
            if isinstance(reference, int):
                found = schemas_with_id(tables, reference, scope)
            else:  # A GUID means one schema in every context.
                alike = tables.schemas_with_guid(str(reference))
                found = sorted(alike, key=lambda each: each.context != context_of(scope))[:1]
            if found[1:]:
                contexts = listed([context_name(each.context) for each in found])
                raise SchemaError(
                    f"The contexts {contexts} each have its id. Name one in `registry.context`."
                )
            if not found:
                return None
            versions = {name: number for name, number, _ in tables.holders(found[0])}
            return RegisteredSchema(found[0].id, _stored_source(tables, found[0]), versions)

    def versions(self, subject: str) -> list[int]:
        with self._store() as store:
            return sorted(store.ids_in(subject))

    def version(self, subject: str, number: int) -> SchemaSource | None:
        with self._store() as store:
            id_ = store.id_at(subject, number)
            with store.reading() as tables:
                stored = id_ and tables.schema(id_, context_of(real_name(tables, parse_scope(subject))))
                return _stored_source(tables, stored) if stored else None

    def close(self) -> None:
        self._registry.close()

    @contextmanager
    def _store(self) -> Iterator[Registry]:
        if self._bulkhead.is_full:
            raise UnavailableError(f"The registry's store is unavailable: {WAITING}. Check registry.store.")
        with self._bulkhead.call():
            yield self._registry.get()
        renew_deadline()


def _stored_source(tables: Tables, stored: StoredSchema) -> SchemaSource:
    return with_rules(source_of(tables, stored.content, stored.context), stored.content.to_json())
