"""Finds an expected column in a live table, and leaves out what the two cannot both say (pure)."""

from collections.abc import Sequence

from msgspec.structs import replace

from gate.audit.contracts import Contract
from gate.model.columns import STORED_SECOND_DIGITS, column_type, has_nanoseconds
from gate.model.live_table import CatalogColumn, LiveTable
from gate.sinks.open import BACKENDS
from registry.model import types
from registry.model.types import Field, Type, describe


class Matcher:
    """Matches expected columns with a table's, each at most once.

    With a `contract`, the type that its format has for a column's type counts as that type.
    """

    def __init__(self, live: LiveTable, contract: Contract | None = None) -> None:
        self._free = live.by_name
        self._engine = live.engine
        self._is_landing = live.is_landing
        self._contract = contract

    def find(self, names: Sequence[str]) -> CatalogColumn | None:
        """Return the unmatched column with one of these names, or with the first in another letter case."""
        exact = next((self._free[name] for name in names if name in self._free), None)
        return exact or next((c for c in self._free.values() if c.name.lower() == names[0].lower()), None)

    def match(self, column: CatalogColumn, *other_names: str) -> CatalogColumn:
        """Adapt an expected column to the live one. A unit or meaning that it omits is not compared."""
        found = self.find([column.name, *other_names])
        if found is None:
            return column
        del self._free[found.name]
        type_ = column.type and self._storable(column.type, found.type)
        return replace(
            column,
            name=found.name,
            type=type_,
            sql_type=column.sql_type or ("" if type_ else found.sql_type),
            nullable=None if self._is_landing else column.nullable,
            unit=found.unit and column.unit,
            meaning=found.meaning and column.meaning,
        )

    def _storable(self, declared: Type, found: Type | None) -> Type | None:
        """Return the declared type, without the distinctions that its format or the warehouse cannot make."""
        if self._contract and describe(declared) in map(describe, self._contract.nearest(found)):
            return found
        backend = BACKENDS[self._engine]
        fewest_bits = 32 if self._is_landing else backend.smallest_integer_bits
        keeps_length = backend.keeps_text_length and not self._is_landing
        match declared, found:
            case types.Record(fields), types.Record(members):
                inner = {member.name: member for member in members}
                return types.Record(tuple(self._part(each, inner.get(each.name)) for each in fields))
            case types.List(item), types.List(other):
                return types.List(self._part(item, other))
            case types.Map(value), types.Map(other):
                return types.Map(self._part(value, other))
            case _, types.Json() if not isinstance(declared, types.Scalar):
                return types.Json()
            case _, types.String() if backend.stores_json_as_text and column_type(declared) == types.Json():
                return types.String()
            case types.String() | types.Binary(), types.String(None) | types.Binary(None) if not keeps_length:
                return type(declared)()
            case types.Binary(), _ if backend.drops_binary_length:
                return types.Binary()
            case types.Integer(bits), types.Integer(theirs) if theirs == fewest_bits:
                return types.Integer(max(bits, theirs))
            case types.Time() | types.Timestamp(), types.Time(digits) | types.Timestamp(digits):
                is_padded = digits == STORED_SECOND_DIGITS and not has_nanoseconds(declared)
                return replace(declared, digits=digits) if is_padded else declared
            case _:
                return declared

    def _part(self, declared: Field, found: Field | None) -> Field:
        """Adapt a member, an item or a value. A catalog does not say whether those may be null."""
        if found is None:
            return Field(declared.name, declared.type)
        return replace(
            found, type=self._storable(declared.type, found.type) or found.type, enum=declared.enum
        )
