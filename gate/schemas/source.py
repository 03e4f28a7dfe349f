"""Reads schemas from Driftgate's own registry store, or from any Confluent-compatible registry."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from gate.config.settings import RegistrySettings
from gate.runtime.lazy import Lazy
from registry.errors import SchemaError, UnavailableError
from registry.formats.base import DEFAULT_SCHEMA_TYPE, FORMATS, format_titles
from registry.formats.source import SchemaSource
from registry.wording import listed

if TYPE_CHECKING:
    from confluent_kafka.schema_registry import Schema

T = TypeVar("T")

_NOT_FOUND = (40401, 40402, 40403)  # Any other 404 comes from something that is not a registry.


@dataclass(frozen=True)
class RegisteredSchema:
    """A schema from a registry, with its version in each subject that holds it."""

    id: int | None
    source: SchemaSource
    versions: dict[str, int]


class SchemaRegistry(Protocol):
    """A source of schemas. A look-up returns None for "no such schema", and raises in an outage."""

    def find(self, reference: int | uuid.UUID, subject: str) -> RegisteredSchema | None:
        """Look up a schema by its id or GUID. `subject` is where it is most likely registered."""

    def versions(self, subject: str) -> list[int]: ...

    def version(self, subject: str, number: int) -> SchemaSource | None: ...

    def close(self) -> None: ...


def open_registry(settings: RegistrySettings) -> SchemaRegistry:
    if settings.url:
        return RemoteRegistry({"url": settings.url, **(settings.model_extra or {})})
    return StoreRegistry(settings.store)


class StoreRegistry:
    def __init__(self, url: str) -> None:
        from registry.store import Registry

        self._registry = Lazy(lambda: Registry.open(url))

    def find(self, reference: int | uuid.UUID, subject: str) -> RegisteredSchema | None:
        registry = self._registry.get()
        id_ = reference if isinstance(reference, int) else registry.id_by_guid(str(reference))
        if id_ is None or (source := registry.source_by_id(id_)) is None:
            return None
        return RegisteredSchema(id_, source, registry.versions_of(id_))

    def versions(self, subject: str) -> list[int]:
        return sorted(self._registry.get().ids_in(subject))

    def version(self, subject: str, number: int) -> SchemaSource | None:
        id_ = self._registry.get().ids_in(subject).get(number)
        return None if id_ is None else self._registry.get().source_by_id(id_)

    def close(self) -> None:
        self._registry.close()


class RemoteRegistry:
    def __init__(self, properties: dict[str, Any]) -> None:
        from registry.api.client import new_client

        self._client = new_client({"max.retries": 0} | properties)

    def find(self, reference: int | uuid.UUID, subject: str) -> RegisteredSchema | None:
        id_: int | None
        if isinstance(reference, int):
            id_, schema = reference, self._ask(lambda: self._client.get_schema(reference))
        else:
            schema = self._ask(lambda: self._client.get_schema_by_guid(str(reference)))
            # A GUID's id is known only within a subject.
            held = schema and self._ask(lambda: self._client.lookup_schema(subject, schema, deleted=True))
            id_ = held.schema_id if held else None
        if schema is None:
            return None
        holders = self._ask(lambda: self._client.get_schema_versions(id_, deleted=True)) if id_ else None
        versions = {each.subject: each.version for each in holders or () if each.subject and each.version}
        return RegisteredSchema(id_, self._source(schema), versions)

    def versions(self, subject: str) -> list[int]:
        return sorted(self._ask(lambda: self._client.get_versions(subject)) or ())

    def version(self, subject: str, number: int) -> SchemaSource | None:
        schema = self._version(subject, number)
        return self._source(schema) if schema else None

    def close(self) -> None:
        self._client.__exit__()  # type: ignore[no-untyped-call]

    def _version(self, subject: str, number: int) -> "Schema | None":
        found = self._ask(lambda: self._client.get_version(subject, number, deleted=True))
        return found.schema if found else None

    def _source(self, schema: "Schema") -> SchemaSource:
        if (schema_type := schema.schema_type or DEFAULT_SCHEMA_TYPE) not in FORMATS:
            raise SchemaError(f"{schema_type} is not supported; only {listed(format_titles())} are.")
        texts: dict[str, str] = {}
        entered: set[str] = set()

        def collect(referrer: "Schema") -> None:
            for reference in referrer.references or ():
                name = reference.name or ""
                if name not in entered:
                    entered.add(name)
                    target = self._version(reference.subject or "", reference.version or -1)
                    if target is None:
                        raise SchemaError(f"Its reference `{name}` is not in the registry.")
                    collect(target)
                    texts[name] = target.schema_str or ""

        collect(schema)
        return SchemaSource(schema_type, schema.schema_str or "", tuple(texts.items()))

    def _ask(self, request: Callable[[], T]) -> T | None:
        from confluent_kafka.schema_registry import SchemaRegistryError

        from registry.api.client import BAD_ADDRESS, NO_ANSWER

        try:
            return request()
        except SchemaRegistryError as error:
            if error.error_code in _NOT_FOUND:
                return None
            cause = f"it answered HTTP {error.http_status_code}"
        except NO_ANSWER + BAD_ADDRESS as error:
            cause = type(error).__name__
        raise UnavailableError(
            f"The schema registry is unavailable: {cause}. Check registry.url and its login."
        )
