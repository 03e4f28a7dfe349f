"""A chunk of payloads, which keeps what it has decoded.

Decoding depends a little on the stream's state, such as which paths land as JSON. A retried commit decodes a
chunk again only if that part of the state has changed.
"""

import pyarrow as pa

from gate.decide.state import StreamState
from gate.decode.base import Decoded
from gate.model.messages import Rows
from gate.pipeline.flat_records import FlatRecords, flatten_records
from gate.pipeline.isolation import decode_others, failing_payloads, is_message_fault
from gate.pipeline.native_records import flatten_natively
from gate.pipeline.record_rules import RecordRules

# JSON values that fit no column take up to 35 times their text's memory. For a retry, a group keeps those of
# its chunks until their payloads reach this size.
_UNDECIDED_BYTES = 2**20


class PayloadChunk:
    """Messages that are decoded together. `rows` are their indexes in the batch as it was read.

    `kept` is shared by a group's chunks, and has the size of each that keeps undecided JSON values.
    """

    def __init__(self, rows: Rows, payloads: pa.Array, kept: list[int]) -> None:
        self.rows = rows
        self._payloads = payloads
        self._kept = kept
        self._columns: dict[tuple[object, frozenset[str]], Decoded] = {}
        self._records: FlatRecords | None = None

    def decode(self, state: StreamState, rules: RecordRules) -> Decoded | FlatRecords:
        """Return the chunk's values as the stream needs them, decoding only if no earlier result will do."""
        json_paths = rules.writer_json_paths(state)
        if (rules.decoder, json_paths) in self._columns:
            return self._columns[rules.decoder, json_paths]
        if self._records and self._records.suits(state, rules):
            return self._records
        records = self._decode_isolating(json_paths, state, rules)
        if isinstance(records, Decoded):
            self._columns = {(rules.decoder, json_paths): records}
            return records
        self._records = None if records.undecided and sum(self._kept) >= _UNDECIDED_BYTES else records
        if records.undecided:
            self._kept.append(self._payloads.nbytes)
        return records

    def decode_again(self, json_paths: frozenset[str], state: StreamState, rules: RecordRules) -> Decoded:
        """Decode a declared schema's columns with other paths as JSON. The result is not kept."""
        decoded = self._decode_isolating(json_paths, state, rules)
        assert isinstance(decoded, Decoded)
        return decoded

    def _decode_isolating(
        self, json_paths: frozenset[str], state: StreamState, rules: RecordRules
    ) -> Decoded | FlatRecords:
        """Decode the payloads. One that causes an unexpected error is rejected alone."""

        def decode(payloads: pa.Array) -> Decoded:
            return rules.decoder.decode(payloads, json_paths)

        def flattened(decoded: Decoded) -> Decoded | FlatRecords:
            if decoded.records is None:
                return decoded
            return flatten_records(decoded, state, rules)

        try:
            return flatten_natively(self._payloads, state, rules) or flattened(decode(self._payloads))
        except BaseException as error:
            if not is_message_fault(error):
                raise
        failing = failing_payloads(self._payloads, lambda some: flattened(decode(some)))
        return flattened(decode_others(self._payloads, failing, decode))
