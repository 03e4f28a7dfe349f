"""Stands in for the decoder of a stream that has Debezium's envelope."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.base import Decoded, Decoder
from gate.model import current
from gate.model.envelope import AFTER, BEFORE, ROW_OPS, SOURCE
from gate.model.messages import Mask, as_mask
from gate.transform.debezium.columns import unwrap_columns
from gate.transform.debezium.gate_columns import gate_columns
from gate.transform.debezium.key_fields import KeyFields
from gate.transform.debezium.records import unwrap_records
from gate.transform.without_erased import WithoutErased
from registry.model import paths


@dataclass(frozen=True)
class Envelope:
    """Unwraps what a `decoder` gives. `has_notices` says that its schema is a heartbeat's or the like."""

    decoder: Decoder | WithoutErased
    key: KeyFields
    has_notices: bool = False

    def decode(self, payloads: pa.Array, json_paths: frozenset[str]) -> Decoded:
        """Decode as a `Decoder` does. The paths are the row's, and so are those of the result."""
        if self.has_notices:
            texts = self.decoder.to_texts(payloads)
            broken = dict.fromkeys(np.flatnonzero(as_mask(texts.is_null())).tolist(), "it does not decode")
            return Decoded(
                rejected=broken, gate_columns=gate_columns(pa.nulls(len(texts), pa.string()), texts)
            )
        inside = {paths.join([side, *paths.steps(path)]) for side in (BEFORE, AFTER) for path in json_paths}
        decoded = self.decoder.decode(payloads, frozenset({SOURCE, *inside}))
        return (unwrap_columns if decoded.records is None else unwrap_records)(decoded, self.key)


def has_whole_row(decoded: Decoded) -> Mask | None:
    """Mark the records that have all of a row's fields, or return None if they had no envelope."""
    ops = decoded.gate_columns.get(current.OP.name)
    return None if ops is None else as_mask(pc.is_in(ops, pa.array(ROW_OPS)))
