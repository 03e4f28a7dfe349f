"""Registers a schema in a registry that runs elsewhere."""

import sys
from collections.abc import Mapping
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import OAuthTokenError, SchemaRegistryError

from registry.api.oauth import with_shared_token
from registry.errors import InputError, UnavailableError, is_outage
from registry.store.errors import Code, RegistryError
from registry.store.records import Submission
from registry.timeouts import CALL_SECONDS

_PLACE = "The registry at `registry.url`"

# The clients above have imported httpx or httpx2, and those two share no exception.
_LIBRARIES = [sys.modules[name] for name in ("httpx", "httpx2") if name in sys.modules]
NO_ANSWER: tuple[type[Exception], ...] = (OAuthTokenError, *(library.HTTPError for library in _LIBRARIES))
BAD_ADDRESS: tuple[type[Exception], ...] = (ValueError, *(library.InvalidURL for library in _LIBRARIES))


def new_client(properties: Mapping[str, Any], call_seconds: float = CALL_SECONDS) -> SchemaRegistryClient:
    """Return confluent-kafka's client. By default it has a deadline, and does not retry."""
    # The client's own refusal would quote the address, and a password in it.
    if not all(url.strip().startswith(("http://", "https://")) for url in properties["url"].split(",")):
        raise InputError("registry.url: expected http://HOST or https://HOST. Correct the config.")
    try:
        return SchemaRegistryClient(
            with_shared_token({"timeout": call_seconds, "max.retries": 0, **properties})
        )
    except (ValueError, TypeError, OSError) as error:
        raise InputError(f"registry: {error}. Correct the config.") from None


def register_at(
    properties: Mapping[str, Any],
    subject: str,
    submission: Submission,
    *,
    normalize: bool,
    call_seconds: float = CALL_SECONDS,
) -> tuple[int | None, int | None]:
    """Register a schema, and return its id and version. `properties` configure confluent-kafka's client."""
    client = new_client(properties, call_seconds)
    schema = Schema.from_dict(submission.to_json())
    try:
        with client:
            found = client.register_schema_full_response(subject, schema, normalize)
            # Older registries answer with the id alone.
            return found.schema_id, found.version or client.lookup_schema(subject, schema, normalize).version
    except SchemaRegistryError as error:
        status, message = error.http_status_code, error.error_message
        if status == Code.INCOMPATIBLE.status:
            raise RegistryError(Code.INCOMPATIBLE, message) from None
        kind = UnavailableError if is_outage(status) else InputError
        raise kind(f"{_PLACE} answered {status}: {message}") from None
    except BAD_ADDRESS:
        raise InputError(f"{_PLACE} is not a schema registry. Check the address.") from None
    except NO_ANSWER as error:
        raise UnavailableError(
            f"{_PLACE} did not answer ({type(error).__name__}). Check it, then try again."
        ) from None
