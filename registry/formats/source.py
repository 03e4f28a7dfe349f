"""A schema as a registry holds it."""

from registry.model.types import Value


class SchemaSource(Value, frozen=True):
    """A schema's text, with the name and text of all that it refers to, dependencies first."""

    schema_type: str
    text: str
    references: tuple[tuple[str, str], ...] = ()
