"""Keeps the samples of small batches, and joins them once they fill a window."""

from collections.abc import Callable, Sequence

import numpy as np

from gate.watch.arrays import Array
from gate.watch.sample import Block, Origins, Sample
from gate.watch.texts import NO_TEXT, TEXT
from registry.model.types import Value

_FLOAT = np.dtype("<f8")


class StoredSample(Value, frozen=True, array_like=True):
    """A `Sample` as the ledger has it. Each block is its paths and its values."""

    records: int
    numbers: tuple[tuple[str, ...], bytes]
    times: tuple[tuple[str, ...], bytes]
    texts: tuple[tuple[str, ...], bytes]
    text_rows: bytes
    origins: bytes
    labels: dict[int, str]


def stored(sample: Sample) -> StoredSample:
    def floats(values: Array | Origins) -> bytes:
        return np.asarray(values, _FLOAT).tobytes()

    numbers, times = ((each.paths, floats(each.values)) for each in (sample.numbers, sample.times))
    texts = sample.texts.paths, sample.texts.values.tobytes()
    rest = floats(sample.text_rows), floats(sample.origins), dict(sample.labels)
    return StoredSample(sample.records, numbers, times, texts, *rest)


def joined(earlier: Sequence[StoredSample], last: Sample, is_watched: Callable[[str], bool]) -> Sample:
    """Return one sample of all their records. A column that one of them lacks is null there."""
    samples = [*map(_loaded, earlier), last]
    starts = np.cumsum([0, *map(len, samples)])
    return Sample(
        sum(each.records for each in samples),
        _side_by_side([each.numbers for each in samples], np.nan, is_watched),
        _side_by_side([each.times for each in samples], np.nan, is_watched),
        _side_by_side([each.texts for each in samples], NO_TEXT, is_watched),
        np.concatenate([each.text_rows + start for each, start in zip(samples, starts, strict=False)]),
        Origins(*map(np.concatenate, zip(*(each.origins for each in samples), strict=True))),
        {id_: label for each in samples for id_, label in each.labels.items()},
    )


def _loaded(sample: StoredSample) -> Sample:
    partition, offset, schema, seconds, snapshot = np.frombuffer(sample.origins, _FLOAT).reshape(5, -1)
    whole = (each.astype(np.int64) for each in (partition, offset, schema))
    origins = Origins(next(whole), next(whole), next(whole), seconds, snapshot.astype(np.int64))
    text_rows = np.frombuffer(sample.text_rows, _FLOAT).astype(np.int64)

    def block(given: tuple[tuple[str, ...], bytes], dtype: np.dtype[np.generic], size: int) -> Block:
        return Block(given[0], np.frombuffer(given[1], dtype).reshape(len(given[0]), size))

    numbers, times = block(sample.numbers, _FLOAT, len(offset)), block(sample.times, _FLOAT, len(offset))
    texts = block(sample.texts, TEXT, len(text_rows))
    return Sample(sample.records, numbers, times, texts, text_rows, origins, sample.labels)


def _side_by_side(
    blocks: Sequence[Block], missing: float | bytes, is_watched: Callable[[str], bool]
) -> Block:
    if all(each.paths == blocks[-1].paths for each in blocks):
        return Block(blocks[-1].paths, np.hstack([each.values for each in blocks]))
    paths = tuple(filter(is_watched, dict.fromkeys(path for each in blocks[::-1] for path in each.paths)))
    places, parts = {path: place for place, path in enumerate(paths)}, []
    for each in blocks:
        parts.append(np.full((len(paths) + 1, each.values.shape[1]), missing, blocks[-1].values.dtype))
        parts[-1][[places.get(path, -1) for path in each.paths]] = each.values
    return Block(paths, np.hstack(parts)[:-1])
