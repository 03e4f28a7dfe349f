"""What an entry of the config's `live.tables` says: which tables, and under which rules (pure)."""

import re
from collections.abc import Mapping

from gate.config.settings import ConsumerSettings, Limits
from gate.config.streams import rules_of
from gate.model.rules import Rules
from gate.model.table import TableName
from gate.sinks.open import BACKENDS
from registry.drift.policies import Policy
from registry.errors import InputError

_PART = r'"(?:[^"\x00]|"")+"|[^."\x00]+'
_TABLE = re.compile(rf"(?:({_PART})\.)?({_PART})")


def table_parts(text: str) -> tuple[str, str]:
    """The schema, which is empty if none is given, and the name."""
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


def table_rules(
    policies: Mapping[str, Policy], policy: str, consumers: Mapping[str, ConsumerSettings | None]
) -> Rules:
    stated = {name: each or ConsumerSettings() for name, each in consumers.items()}
    return rules_of(policies, policy, stated, Limits())
