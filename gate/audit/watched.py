"""Parses the table names of `--table` and `live.tables`, and matches their patterns (pure)."""

import re

from gate.model.table import TableName
from gate.sinks.open import BACKENDS
from registry.errors import InputError

_PART = r'"(?:[^"\x00]|"")+"|[^."\x00]+'
_TABLE = re.compile(rf"(?:({_PART})\.)?({_PART})")


def table_parts(text: str) -> tuple[str, str]:
    """Split a table's name into its schema, which is empty if none is given, and the rest."""
    found = _TABLE.fullmatch(text)
    if found is None:
        raise InputError(
            f'`{text}` is not a table. Write SCHEMA.NAME, with "quotes" around a part that has a dot.'
        )
    schema, name = (part[1:-1].replace('""', '"') if part[:1] == '"' else part for part in found.groups(""))
    return schema, name


def table_name(text: str, engine: str) -> TableName:
    schema, name = table_parts(text)
    return TableName(schema or BACKENDS[engine].default_schema, name)


def is_pattern(text: str) -> bool:
    return text.endswith(".*")


def covers(text: str, engine: str, table: TableName) -> bool:
    named = table_name(text, engine)
    return named == table or (is_pattern(text) and named.schema == table.schema)
