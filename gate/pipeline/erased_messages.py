"""Finds the messages that have an erased value, whether or not they could land."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa

from gate.decide.state import StreamState
from gate.decode.decoders import PLAIN_JSON
from gate.decode.framing import Unframed, header_values
from gate.model.messages import Mask, Rows, as_mask, contiguous
from gate.pipeline.decoding import writer_groups, writer_of
from gate.pipeline.isolation import decode_isolating
from gate.pipeline.key_schemas import OLD_KEY_HEADER, KeyedRows, by_key_schema, old_keys
from gate.pipeline.keys import read_keys
from gate.pipeline.secrets import hasher_of, protected_keys
from gate.schemas.cache import SchemaCache, UnknownSchema
from gate.transform.erased_keys import erased_headers, erased_keys, headers_of, identity, key_values
from gate.transform.protected import Secrets
from gate.transform.without_erased import Fields, fields_of
from registry.errors import SchemaError

_AT_ONCE = 50_000


class MessageSearch:
    """Searches one stream's messages. `unreadable` counts those that could only be searched as bytes."""

    def __init__(self, schemas: SchemaCache, state: StreamState, secrets: Secrets) -> None:
        assert secrets.erased
        self.unreadable = 0
        self._schemas, self._state, self._secrets, self._erased = schemas, state, secrets, secrets.erased

    def find(self, messages: pa.Table) -> Mask:
        """Mark the messages that have an erased value. In one that is corrupt, any of its bytes count."""
        found, is_read = self._by_fields(messages)
        if len(unread := np.flatnonzero(~is_read)):
            found[unread] |= self._by_bytes(messages.take(unread))
            self.unreadable += int((~found[unread]).sum())
        return found

    def lacking(self, messages: pa.Table, paths: Sequence[str]) -> dict[str, Mask]:
        """For each path, mark the messages that can be read and have no value there."""
        found = {path: np.zeros(len(messages), bool) for path in paths}
        for rows, fields in self._decoded(messages) if paths else ():
            for path, lacks in found.items():
                lacks[np.delete(rows, list(fields.decoded.rejected))] = True
                for each in fields.values((path,)):
                    lacks[rows[each.rows]] = False
        return found

    def by_keys(self, messages: pa.Table, keys: pa.Array, keyed: list[KeyedRows]) -> Mask:
        """Mark the messages that have an erased value in their key, their old key or a header."""
        found, tombstones = erased_headers(messages, self._erased), as_mask(messages["value"].is_null())
        for texts in self._key_texts(messages, keys, keyed):
            found |= erased_keys(texts, tombstones, self._erased, self._state)
        return found

    def identities(self, messages: pa.Table) -> set[bytes]:
        """Return the keys of the rows that some erased changes are about.

        A corrupt message may have the value by chance, or as a part of another, so its key does not count.
        """
        if (field := identity(self._state)) is None:
            return set()
        if not len(messages := messages.filter(self._by_fields(messages)[0])):
            return set()
        tombstones = as_mask(messages["value"].is_null())
        found = [each for _, fields in self._decoded(messages) for each in fields.values(field)]
        for texts in self._key_texts(messages, *self._keys(messages)):
            found += key_values(texts, tombstones, field, self._state)
        return {text for each in found for text in each.texts.to_pylist()}

    def _by_fields(self, messages: pa.Table) -> tuple[Mask, Mask]:
        """Mark the messages that have an erased value in its own field, and those that could be read."""
        found, is_read = self.by_keys(messages, *self._keys(messages)), as_mask(messages["value"].is_null())
        for rows, fields in self._decoded(messages):
            found[rows[fields.erased_rows(self._erased)]] = True
            is_read[np.delete(rows, list(fields.decoded.rejected))] = True
        return found, is_read

    def _keys(self, messages: pa.Table) -> tuple[pa.Array, list[KeyedRows]]:
        rules = self._state.rules
        keys = read_keys(messages, self._schemas, rules.key_format, connect_json=rules.reads_connect_json)
        has_old_keys = identity(self._state) and header_values(messages, OLD_KEY_HEADER) is not None
        return keys.texts, list(by_key_schema(keys, rules.key_format)) if has_old_keys else []

    def _key_texts(self, messages: pa.Table, keys: pa.Array, keyed: list[KeyedRows]) -> Iterator[pa.Array]:
        """Yield the keys and the old keys, also as the table has them: some are known only in that form."""
        state, sent = self._state, [keys]
        if identity(state) and messages["headers"].null_count < len(messages):
            sent.append(old_keys(messages, keyed))
        for texts in sent:
            yield texts
            if (
                identity(state)
                and (landed := protected_keys(texts, state, hasher_of(state, self._secrets))) is not texts
            ):
                yield landed

    def _decoded(self, messages: pa.Table) -> Iterator[tuple[Rows, Fields]]:
        state = self._state
        for group in writer_groups(messages, self._schemas, state.rules, by_branch=True):
            if group.schema is Unframed.TOMBSTONE:
                continue
            with suppress(UnknownSchema, SchemaError):
                writer = writer_of(group, self._schemas)
                decoder, schema = (writer.decoder, writer.versioned.schema) if writer else (PLAIN_JSON, None)
                size, decode = decoder.chunk_size or _AT_ONCE, partial(decoder.decode, json_paths=frozenset())
                for some in (slice(start, start + size) for start in range(0, len(group.rows), size)):
                    decoded = decode_isolating(group.payloads[some], decode)
                    yield (
                        group.rows[some],
                        fields_of(decoded, schema, frozenset(), state.renames, bool(state.rules.envelope)),
                    )

    def _by_bytes(self, messages: pa.Table) -> Mask:
        in_key, in_value = (self._erased.inside(contiguous(messages[name])) for name in ("key", "value"))
        rows, _, headers = headers_of(messages)
        in_value[rows[self._erased.inside(headers)]] = True
        return in_key | in_value
