"""A schema as a registry holds it."""

from registry.model.types import Value


class SchemaSource(Value, frozen=True):
    """A schema's text, with the name and text of all that it refers to, dependencies first.

    `message` names one of a Protobuf file's messages. The default is the first that no other one uses.
    """

    schema_type: str
    text: str
    references: tuple[tuple[str, str], ...] = ()
    message: str | None = None
