"""What the gate needs of a schema registry, and the reading of any Confluent-compatible one."""

import math
import re
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from gate.config.settings import RegistrySettings
from gate.runtime.bulkhead import Bulkhead
from gate.runtime.jobs import renew_deadline
from gate.schemas.encryption import with_rules
from registry import clock
from registry.errors import SchemaError, UnavailableError
from registry.formats.base import DEFAULT_SCHEMA_TYPE, FORMATS, format_titles
from registry.formats.source import SchemaSource
from registry.timeouts import CALL_SECONDS
from registry.wording import listed

if TYPE_CHECKING:
    from confluent_kafka.schema_registry import Schema


T = TypeVar("T")

_NOT_FOUND = (40401, 40402, 40403)  # Any other 404 is about the route.
_NO_ROUTE = (404, 405, 501)
_CONTEXT = re.compile(r"(:\.[^:]*:)?(.*)", re.DOTALL)
_ROUTE_SECONDS = 60
WAITING = "it has not answered earlier requests"
# What the client raises for a 200 whose JSON is not a registry's answer.
_NOT_A_REGISTRY = (TypeError, AttributeError, KeyError)


class RegistryRefusal(UnavailableError):
    """The registry answered with an HTTP error."""

    def __init__(self, status: int) -> None:
        super().__init__(_unavailable(f"it answered HTTP {status}"))
        self.status = status


@dataclass(frozen=True)
class RegisteredSchema:
    """A schema from a registry, with its version in each subject that holds it."""

    id: int | None
    source: SchemaSource
    versions: dict[str, int]


class SchemaRegistry(Protocol):
    """A source of schemas. A look-up returns None for "no such schema", and raises in an outage."""

    def find(self, reference: int | uuid.UUID, subject: str) -> RegisteredSchema | None:
        """Look up a schema by its id or GUID. Ids are per context, and `subject` chooses the context."""

    def versions(self, subject: str) -> list[int]: ...

    def version(self, subject: str, number: int) -> SchemaSource | None: ...

    def close(self) -> None: ...


def open_registry(settings: RegistrySettings, call_seconds: float = CALL_SECONDS) -> SchemaRegistry:
    registry: SchemaRegistry
    if settings.url:
        registry = RemoteRegistry({"url": settings.url, **(settings.model_extra or {})}, call_seconds)
    else:
        from gate.schemas.store import StoreRegistry

        registry = StoreRegistry(settings.store, call_seconds)
    return registry if settings.context is None else InContext(registry, settings.context)


def split_context(subject: str) -> tuple[str, str]:
    """Split `:.staging:orders-value` into its context's prefix, which may be empty, and its name."""
    context, name = _CONTEXT.findall(subject)[0]
    return context, name


class InContext:
    """One context of a registry, whose subjects it names without that context."""

    def __init__(self, registry: SchemaRegistry, name: str) -> None:
        self._registry = registry
        self._context = f":{name}:"

    def find(self, reference: int | uuid.UUID, subject: str) -> RegisteredSchema | None:
        # An id needs only its context, and need not be in the topic's own subject.
        found = self._registry.find(
            reference, self._context + ("" if isinstance(reference, int) else subject)
        )
        versions = found.versions.items() if found else ()
        return found and replace(
            found, versions={name.removeprefix(self._context): each for name, each in versions}
        )

    def versions(self, subject: str) -> list[int]:
        return self._registry.versions(self._qualified(subject))

    def version(self, subject: str, number: int) -> SchemaSource | None:
        return self._registry.version(self._qualified(subject), number)

    def close(self) -> None:
        self._registry.close()

    def _qualified(self, subject: str) -> str:
        return subject if split_context(subject)[0] else self._context + subject


class RemoteRegistry:
    def __init__(self, properties: Mapping[str, Any], call_seconds: float = CALL_SECONDS) -> None:
        from registry.api.client import new_client

        self._client = new_client(properties, call_seconds)
        self._bulkhead = Bulkhead()
        self._lacks_guids_until = -math.inf

    def find(self, reference: int | uuid.UUID, subject: str) -> RegisteredSchema | None:
        id_: int | None
        if isinstance(reference, int):
            id_, schema = reference, self._ask(lambda: self._client.get_schema(reference, subject))
        else:
            schema = self._by_guid(reference, subject)
            # A GUID's id is known only within a subject.
            held = schema and self._ask(lambda: self._client.lookup_schema(subject, schema, deleted=True))
            id_ = held.schema_id if held else None
        if schema is None:
            return None
        holders = (
            self._ask(lambda: self._client.get_schema_versions(id_, subject, deleted=True)) if id_ else None
        )
        versions = {each.subject: each.version for each in holders or () if each.subject and each.version}
        return RegisteredSchema(id_, self._source(schema, next(iter(versions), subject)), versions)

    def versions(self, subject: str) -> list[int]:
        return sorted(self._ask(lambda: self._client.get_versions(subject)) or ())

    def version(self, subject: str, number: int) -> SchemaSource | None:
        schema = self._version(subject, number)
        return self._source(schema, subject) if schema else None

    def close(self) -> None:
        self._client.close()

    def _by_guid(self, guid: uuid.UUID, subject: str) -> "Schema | None":
        """Look up a GUID. Karapace, and Confluent's registry before 8.0, have no route for that."""
        if clock.monotonic() < self._lacks_guids_until:
            return None
        try:
            return self._ask(lambda: self._client.get_schema_by_guid(str(guid)))
        except RegistryRefusal as error:
            if error.status not in _NO_ROUTE:
                raise
        self.versions(subject)  # This raises if the answer came from something that is not a registry.
        self._lacks_guids_until = clock.monotonic() + _ROUTE_SECONDS
        return None

    def _version(self, subject: str, number: int) -> "Schema | None":
        found = self._ask(lambda: self._client.get_version(subject, number, deleted=True))
        return found.schema if found else None

    def _source(self, schema: "Schema", subject: str) -> SchemaSource:
        if (schema_type := schema.schema_type or DEFAULT_SCHEMA_TYPE) not in FORMATS:
            raise SchemaError(f"{schema_type} is not supported; only {listed(format_titles())} are.")
        texts: dict[str, str] = {}
        entered: set[str] = set()

        def collect(referrer: "Schema", context: str) -> None:
            for reference in referrer.references or ():
                name = reference.name or ""
                if name not in entered:
                    entered.add(name)
                    # A reference that names no context is in its referrer's.
                    named, target_subject = split_context(reference.subject or "")
                    target = self._version((named or context) + target_subject, reference.version or -1)
                    if target is None:
                        raise SchemaError(f"Its reference `{name}` is not in the registry.")
                    collect(target, named or context)
                    texts[name] = target.schema_str or ""

        collect(schema, split_context(subject)[0])
        source = SchemaSource(schema_type, schema.schema_str or "", tuple(texts.items()))
        return with_rules(source, schema.to_dict())

    def _ask(self, request: Callable[[], T]) -> T | None:
        from confluent_kafka.schema_registry import SchemaRegistryError

        from registry.api.client import BAD_ADDRESS, NO_ANSWER

        if self._bulkhead.is_full:
            raise UnavailableError(_unavailable(WAITING))
        try:
            with self._bulkhead.call():
                answer: T | None = request()
        except SchemaRegistryError as error:
            if error.error_code not in _NOT_FOUND:
                raise RegistryRefusal(error.http_status_code) from None
            answer = None
        except NO_ANSWER + BAD_ADDRESS + _NOT_A_REGISTRY as error:
            raise UnavailableError(_unavailable(type(error).__name__)) from None
        renew_deadline()  # A batch may name many schemas, and each answer is progress.
        return answer


def _unavailable(cause: str) -> str:
    return f"The schema registry is unavailable: {cause}. Check registry.url and its login."
