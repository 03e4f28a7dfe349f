"""Tells which branch of a top-level union each payload is of."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.framing import Group
from gate.decode.json.decoder import JsonDecoder
from gate.model.messages import Mask, as_mask
from gate.schemas.cache import WriterSchema


def split_by_branch(branches: Sequence[WriterSchema | None], group: Group) -> Iterator[Group]:
    """Split a group by the branches that are named records. The other payloads stay the whole union's."""
    is_json = any(each and isinstance(each.decoder, JsonDecoder) for each in branches)
    left = np.ones(len(group.rows), bool)
    for index, own, prefix in (_by_validation if is_json else _by_index)(branches, group.payloads):
        if own.any():
            left &= ~own
            payloads = pc.binary_slice(group.payloads.filter(own), prefix, 2**31 - 1)
            yield Group(group.schema, group.rows[own], payloads, index)
    if left.any():
        yield Group(group.schema, group.rows[left], group.payloads.filter(left))


def _by_index(branches: Sequence[WriterSchema | None], payloads: pa.Array) -> Iterator[tuple[int, Mask, int]]:
    """Yield each Avro branch's index, its payloads, and the length of that index, with which they start."""
    for index in (at for at, each in enumerate(branches) if each):
        prefix = bytes([2 * index] if index < 64 else [2 * index % 128 + 128, index // 64])
        yield index, as_mask(pc.starts_with(payloads, prefix)), len(prefix)


def _by_validation(
    branches: Sequence[WriterSchema | None], payloads: pa.Array
) -> Iterator[tuple[int, Mask, int]]:
    """Yield each JSON branch's index, and the payloads that are valid under it and under no other."""
    decoders = {at: each.decoder for at, each in enumerate(branches) if each}
    valid = np.array([each.valid(payloads) for each in decoders.values() if isinstance(each, JsonDecoder)])
    for index, own in zip(decoders, valid & (valid.sum(axis=0) == 1), strict=True):
        yield index, own, 0
