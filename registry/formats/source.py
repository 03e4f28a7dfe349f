"""A schema as a registry holds it."""

from typing import Literal, TypeAlias

from registry.model.types import Value

SchemaType: TypeAlias = Literal["AVRO", "JSON"]


class SchemaSource(Value, frozen=True):
    """A schema's text, with the name and text of all that it refers to, dependencies first."""

    schema_type: SchemaType
    text: str
    references: tuple[tuple[str, str], ...] = ()
