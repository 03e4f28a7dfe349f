"""Splits a batch by the schemas that Kafka Connect's JSON messages carry."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.framing import CONFLUENT, Framing, Group, SchemaReference, Unframed
from gate.decode.json.parse import UNREADABLE
from gate.model.messages import Rows, as_mask
from registry.formats.source import SchemaSource

CONNECT = "CONNECT"
# Each schema that is looked for in all messages at once costs a pass over them.
_MOST_PASSES = 16
_NULL = b"null"


_decode = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class ConnectFraming:
    """Confluent's framing, and for values that have none, Kafka Connect's. The rest is plain JSON."""

    def split(self, messages: pa.Table) -> list[Group]:
        groups = []
        for group in CONFLUENT.split(messages):
            groups += by_schema(group.rows, group.payloads) if group.schema is Unframed.PLAIN else [group]
        return sorted(groups, key=lambda group: group.rows[0])


CONNECT_JSON: Framing = ConnectFraming()


def by_schema(rows: Rows, texts: pa.Array) -> list[Group]:
    """Group texts by the schema that they carry. A null payload is a tombstone."""
    found: defaultdict[SchemaReference | Unframed, list[tuple[Rows, pa.Array]]] = defaultdict(list)
    for schema, indexes, payloads in _parts(texts):
        is_null = as_mask(pc.equal(payloads, _NULL)) if schema is not None else np.zeros(len(indexes), bool)
        named = Unframed.PLAIN if schema in (None, _NULL) else SchemaSource(CONNECT, _text(schema))
        for reference, wanted in ((Unframed.TOMBSTONE, is_null), (named, ~is_null)):
            if wanted.any():
                found[reference].append(
                    (rows[indexes[wanted]], payloads if wanted.all() else payloads.filter(wanted))
                )
    groups = []
    for name, parts in found.items():
        own, payloads = (
            np.concatenate([each[0] for each in parts]),
            pa.concat_arrays([each[1] for each in parts]),
        )
        groups.append(Group(name, np.sort(own), payloads.take(np.argsort(own)) if parts[1:] else payloads))
    return groups


def _parts(texts: pa.Array) -> Iterator[tuple[bytes | None, Rows, pa.Array]]:
    """Yield a schema's text, or None for messages that carry none, with some indexes and their payloads."""
    left = np.ones(len(texts), bool)
    # Connect writes one schema always alike, so the messages that start alike need no parsing here.
    for _ in range(_MOST_PASSES):
        if not left.any() or (first := _split(text := texts[int(left.argmax())].as_py())) is None:
            break
        if (prefix := text.removesuffix(first[1] + b"}")) == text:
            break
        alike = left & as_mask(pc.starts_with(texts, prefix)) & as_mask(pc.ends_with(texts, b"}"))
        yield first[0], np.flatnonzero(alike), pc.binary_slice(texts, len(prefix), -1).filter(alike)
        left &= ~alike
    others: defaultdict[bytes | None, dict[int, bytes]] = defaultdict(dict)
    for index, text in zip(np.flatnonzero(left).tolist(), texts.filter(left).to_pylist(), strict=True):
        schema, payload = (b'"payload"' in text and _split(text)) or (None, text)
        others[schema][index] = payload
    for schema, payloads in others.items():
        yield schema, np.array(list(payloads)), pa.array(payloads.values(), pa.binary())


def _split(text: bytes) -> tuple[bytes, bytes] | None:
    """Return a message's schema and payload. If it has more, all of it is the payload, which is refused."""
    with suppress(*UNREADABLE, KeyError):
        parts = _decode(text)
        schema, payload = bytes(parts["schema"]), bytes(parts["payload"])
        if schema.startswith(b"{") or (schema == _NULL and len(parts) == 2):
            return schema, payload if len(parts) == 2 else text
    return None


def _text(schema: bytes | None) -> str:
    return (schema or b"").decode(errors="replace")
