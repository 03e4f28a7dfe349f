"""Resolves PostgreSQL's enums and domains, and arrays of them, to the types that they are made of."""

from gate.sinks.inspection import enum_of, known_type, value_of
from registry.model.types import Field, List
from registry.postgres import Connection

_TYPES = """
SELECT oid, typarray, typbasetype, format_type(typbasetype, typtypmod),
  CASE typtype WHEN 'e' THEN ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid) END
FROM pg_type t WHERE typtype IN ('d', 'e')
"""


class UserTypes:
    """A database's enums and domains, by their oids."""

    def __init__(self, connection: Connection) -> None:
        self._items: dict[int, int] = {}
        self._enums: dict[int, Field] = {}
        self._domains: dict[int, tuple[int, str]] = {}
        for oid, array, base, base_name, labels in connection.execute(_TYPES):
            self._items[array] = oid
            if labels is None:
                self._domains[oid] = base, base_name
            else:
                self._enums[oid] = enum_of(labels)

    def value(self, oid: int, name: str) -> Field | None:
        """Return a value of the type with this oid and name, or None if the type is not known."""
        if oid in self._domains:
            return self.value(*self._domains[oid])
        if oid in self._items:
            item = self.value(self._items[oid], name.removesuffix("[]"))
            return item and value_of(List(item))
        return self._enums.get(oid) or value_of(known_type("postgres", name))
