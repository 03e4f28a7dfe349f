"""Finds Kafka Connect's and Debezium's types in a JSON Schema, whose converter names them in `title`."""

from collections.abc import Mapping, Sequence
from typing import Any

from registry.formats import connect
from registry.model.types import FLOAT64, Field, String


def with_connect_type(field: Field, schemas: Sequence[Mapping[str, Any]]) -> Field:
    """Give a field the type that one of its subschemas names, if its values travel as that type's do."""
    for schema in schemas:
        title = str(schema.get("title"))
        if title in connect.TIMES:
            travels_as, time = connect.TIMES[title]
            if type(field.type) is type(travels_as):
                return connect.standing_for(field, time)
        elif title == connect.DECIMAL and field.type == FLOAT64:
            if digits := connect.decimal_digits(schema.get("connect.parameters")):
                return connect.standing_for(field, connect.decimal_type(*digits))
        elif title == connect.VARIABLE_SCALE_DECIMAL and connect.has_scale_and_value(field.type):
            return connect.standing_for(field, String())
        elif title == connect.ENUM and field.enum is None:
            return connect.with_allowed_values(field, title, schema.get("connect.parameters"))
    return field
