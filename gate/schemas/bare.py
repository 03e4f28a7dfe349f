"""Groups the messages of a stream with `format: {bare: FILE}` by the file that each is read with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.decoders import PLAIN_JSON
from gate.decode.framing import Framing, Group, Unframed
from gate.model.bare import BareSchema
from gate.model.messages import Rows, as_mask, contiguous
from gate.schemas.cache import SchemaCache
from registry.errors import SchemaError

_NEWEST = 2**63 - 1


@dataclass(frozen=True)
class BareFraming:
    """A message has the file that was in force when it was consumed, or else the next that decodes it.

    Tombstones and the records of ingested files have the `usual` framing.
    """

    history: Sequence[BareSchema]
    usual: Framing
    schemas: SchemaCache

    def split(self, messages: pa.Table) -> list[Group]:
        values, firsts = contiguous(messages["value"]), [each.first_serial for each in self.history[1:]]
        files = np.searchsorted(firsts, messages["serial"].fill_null(_NEWEST).to_numpy(), "right")
        is_usual = as_mask(values.is_null()) | as_mask(pc.less(messages["partition"], 0))
        groups = []
        for number, schema in enumerate(self.history):
            rows = np.flatnonzero((files == number) & ~is_usual)
            if number + 1 < len(self.history) and len(rows):
                fails = self._undecodable(schema, messages.take(rows))
                files[rows[fails]] += 1
                rows = np.delete(rows, fails)
            if schema.source is None:
                is_usual[rows] = True
            elif len(rows):
                groups.append(
                    Group(schema.source, rows, values if len(rows) == len(values) else values.take(rows))
                )
        groups += self._usual(messages, np.flatnonzero(is_usual))
        return sorted(groups, key=lambda group: group.rows[0])

    def _usual(self, messages: pa.Table, rows: Rows) -> Iterator[Group]:
        for group in self.usual.split(messages.take(rows)) if len(rows) else ():
            yield replace(group, rows=rows[group.rows])

    def _undecodable(self, schema: BareSchema, messages: pa.Table) -> Rows:
        """Return the positions of the messages that were dead letters for their bytes under a file."""
        if schema.source is not None:
            try:
                decoder = self.schemas.resolve(schema.source).decoder
            except SchemaError:  # The router says what is wrong.
                return np.zeros(0, np.int64)
            return np.array(
                list(decoder.decode(contiguous(messages["value"]), frozenset()).rejected), np.int64
            )
        for group in self.usual.split(messages):
            if group.schema is Unframed.PLAIN:
                return group.rows[list(PLAIN_JSON.decode(group.payloads, frozenset()).rejected)]
        return np.zeros(0, np.int64)
