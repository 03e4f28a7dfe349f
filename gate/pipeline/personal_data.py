"""The router's steps for personal data: it protects keys, and lets no erased message land or be held.

A message's value is dealt with where it is decoded, by `Protected` and `WithoutErased`.
"""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from gate.decide.rejection import UNSTORABLE
from gate.decide.state import StreamState
from gate.model.messages import Rows, as_mask, numbers
from gate.pipeline.batch_state import BatchState
from gate.pipeline.decoding import DecodedBatch
from gate.pipeline.erased_messages import MessageSearch
from gate.pipeline.rows import DeadLetters
from gate.pipeline.secrets import hasher_of, protected_keys
from gate.schemas.cache import SchemaCache
from gate.transform.hashing import key_check
from gate.transform.protected import Secrets
from gate.transform.without_erased import ERASED


def with_private_keys(decoded: DecodedBatch, schemas: SchemaCache, state: StreamState) -> DecodedBatch:
    """Mark the messages whose keys or headers are erased, and then protect the keys."""
    secrets, erased = decoded.secrets, None
    if secrets.erased:
        erased = MessageSearch(schemas, state, secrets).by_keys(decoded.messages, decoded.keys, decoded.keyed)
    keys = protected_keys(decoded.keys, state, hasher_of(state, secrets))
    return dataclasses.replace(decoded, keys=keys, erased_keys=erased)


def hold_erased_keys(decoded: DecodedBatch, batch: BatchState) -> None:
    if decoded.erased_keys is not None:
        rows = np.flatnonzero(decoded.erased_keys)
        batch.rows.dead_letter(UNSTORABLE, rows, dict.fromkeys(range(len(rows)), ERASED))


def split_erased(
    messages: pa.Table, held: list[DeadLetters], schemas: SchemaCache, state: StreamState, secrets: Secrets
) -> tuple[list[DeadLetters], Rows]:
    """Return the dead letters that have no erased value, and the indexes of the others' messages.

    Each is searched, since one that was held for its schema has not been decoded.
    """
    if not (secrets.erased and held):
        return held, np.empty(0, np.int64)
    search, kept, serials = MessageSearch(schemas, state, secrets), [], []
    for rejection, letters in held:
        is_erased = as_mask(pc.equal(letters["reason"], ERASED))
        if not is_erased.all():
            is_erased[~is_erased] = search.find(letters.filter(~is_erased))
        serials.append(numbers(letters, "serial")[is_erased])
        if not is_erased.all():
            kept.append(DeadLetters(rejection, letters.filter(~is_erased)))
    return kept, np.flatnonzero(np.isin(numbers(messages, "serial"), np.concatenate(serials)))


def with_key_check(state: StreamState, secrets: Secrets) -> StreamState:
    """Record which key the stream's first hashes are made with."""
    return replace(state, key_check=key_check(secrets.key)) if secrets.key and not state.key_check else state
