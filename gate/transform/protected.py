"""Stands in for the decoder of a stream that has `protect`, so that no later step sees an original value.

Live batches, files, replays, previews and rebuilds all decode through it.
"""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from gate.decode.base import Decoded, Decoder
from gate.model.columns import leaves
from gate.model.current import OLD_KEY
from gate.model.protection import DROP, Protection, protected_schema
from gate.transform.debezium.envelope import Envelope
from gate.transform.erased_values import ErasedValues
from gate.transform.hashing import Hasher, protect_column, protect_keys, protect_records, protect_values
from gate.transform.without_erased import WithoutErased
from registry.model.schema import Schema


class Secrets(NamedTuple):
    """What a stream's state needs and does not hold: the key for its hashes, and its erased values."""

    key: bytes = b""
    erased: ErasedValues | None = None

    def __repr__(self) -> str:
        return "Secrets()"


NO_SECRETS = Secrets()


@dataclass(frozen=True)
class Protected:
    """Hashes and drops what a `decoder` gives. `schema` is that of its rows as they were sent, if any."""

    decoder: Decoder | WithoutErased | Envelope
    schema: Schema | None
    protection: Protection
    hasher: Hasher

    def decode(self, payloads: pa.Array, json_paths: frozenset[str]) -> Decoded:
        decoded = self.decoder.decode(payloads, json_paths)
        protection = self.protection.in_schema(self.schema) if self.schema else self.protection
        own = dict(decoded.gate_columns)
        if OLD_KEY.name in own:
            own[OLD_KEY.name] = protect_keys(own[OLD_KEY.name], protection.of_key, self.hasher, identify=True)
        if decoded.records is not None:
            protect_records(decoded.records, protection, self.hasher)
        elif self.schema and decoded.columns:
            decoded = self._columns(decoded, self.schema, json_paths, protection)
        return dataclasses.replace(decoded, gate_columns=own)

    def _columns(
        self, decoded: Decoded, schema: Schema, json_paths: frozenset[str], protection: Protection
    ) -> Decoded:
        sent = {leaf.path: leaf.type for leaf in leaves(schema, json_paths)}
        columns, misfits = {}, {}
        for path, _, type_ in leaves(protected_schema(schema, self.protection), json_paths):
            inside, odd = protection.inside(path), decoded.misfits.get(path)
            columns[path] = protect_column(decoded.columns[path], sent[path], type_, inside, self.hasher)
            if odd and protection.mode(path) != DROP:
                misfits[path] = dict(
                    zip(odd, protect_values(list(odd.values()), inside, self.hasher), strict=True)
                )
        return dataclasses.replace(decoded, columns=columns, misfits=misfits)
