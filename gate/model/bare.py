"""The schema files of a stream whose messages name no schema."""

from registry.formats.source import SchemaSource
from registry.model.types import Value


class BareSchema(Value, frozen=True):
    """The schema of a stream's messages from `first_serial` on. Without a `source`, they name their own."""

    source: SchemaSource | None
    first_serial: int = 0
