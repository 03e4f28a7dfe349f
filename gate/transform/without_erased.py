"""Finds erased values in decoded messages, and stands in for a decoder that must reject their records."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.base import Decoded, Decoder
from gate.model.columns import leaves
from gate.model.envelope import AFTER, BEFORE
from gate.model.messages import Rows, as_mask
from gate.model.selectors import Rename, Selector, in_schema, selector_of, with_renames
from gate.transform.debezium.key_fields import MADE_UP
from gate.transform.erased_values import ErasedValues, FieldPaths
from gate.transform.field_values import Found, joined, values_at
from registry.model.schema import Schema
from registry.model.types import Json

# The reason with which a decoder rejects a record that has an erased value. No such dead letter is stored.
ERASED = "it has been erased"


@dataclass(frozen=True)
class Fields:
    """The fields of some decoded messages, or of a table's rows. `schemas` say what else a field is called.

    In a change event, a field is looked for in both images of the row.
    """

    decoded: Decoded
    json_paths: Collection[str] = ()
    schemas: Sequence[Schema] = ()
    renames: Collection[Rename] = ()
    has_envelope: bool = False

    def values(self, field: FieldPaths) -> Iterator[Found]:
        for side in ((), (AFTER,), (BEFORE,)) if self.has_envelope else ((),):
            parts = [self._values(side, path) for path in field]
            for found in parts[0] if len(parts) == 1 else [joined(parts)]:
                yield _without_made_up(found) if side == (BEFORE,) else found

    def erased_rows(self, erased: ErasedValues) -> Rows:
        """Return the indexes of the messages that have an erased value. An index may repeat."""
        found = (
            each.rows[erased.among(field, each.texts)]
            for field in erased.fields
            for each in self.values(field)
        )
        return np.concatenate([np.empty(0, np.int64), *found])

    def _values(self, side: Selector, path: str) -> Iterator[Found]:
        selectors = frozenset(side + each for each in with_renames([selector_of(path)], self.renames))
        for schema in self.schemas:
            selectors = in_schema(selectors, schema)
        for selector in selectors:
            yield from values_at(self.decoded, self.json_paths, selector)


@dataclass(frozen=True)
class WithoutErased:
    """Rejects the records that have an erased value. `schema` is the `decoder`'s, if it has one."""

    decoder: Decoder
    schema: Schema | None
    erased: ErasedValues
    renames: frozenset[Rename]
    has_envelope: bool

    def decode(self, payloads: pa.Array, json_paths: frozenset[str]) -> Decoded:
        decoded = self.decoder.decode(payloads, json_paths)
        rows = fields_of(decoded, self.schema, json_paths, self.renames, self.has_envelope).erased_rows(
            self.erased
        )
        return dataclasses.replace(decoded, rejected=decoded.rejected | dict.fromkeys(rows.tolist(), ERASED))

    def to_texts(self, payloads: pa.Array) -> pa.Array:
        return self.decoder.to_texts(payloads)


def fields_of(
    decoded: Decoded,
    schema: Schema | None,
    json_paths: frozenset[str],
    renames: Collection[Rename],
    has_envelope: bool,
) -> Fields:
    """Return the fields of what a decoder with this schema has given, before any envelope is unwrapped."""
    found = leaves(schema, json_paths) if schema and decoded.records is None else ()
    as_json = {leaf.path for leaf in found if isinstance(leaf.type, Json)}
    return Fields(decoded, as_json, [schema] if schema else [], renames, has_envelope)


def _without_made_up(found: Found) -> Found:
    real = ~as_mask(pc.is_in(found.texts, pa.array(MADE_UP, pa.binary())))
    return Found(found.rows[real], found.texts.filter(real))
