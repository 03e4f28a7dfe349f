"""A sample of whole records, as matrices of numbers, times and texts, with the origin of each record."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.model import current
from gate.model.shape import Column
from gate.watch import lists
from gate.watch.arrays import Array, Floats, as_floats, matrix_of, spread
from gate.watch.codes import is_named_like_a_code
from gate.watch.records import WatchedRows
from gate.watch.texts import NO_TEXT, TEXT_BYTES, texts_of
from registry.model import paths
from registry.model.paths import Inside
from registry.model.types import Boolean, Decimal, Float, Integer, Json, List, String, Timestamp

MOST_TEXTS = 512
NO_SCHEMA = -1

_ISO_TIME = re.compile(rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(Z|[+-]\d\d:?\d\d)?")
_TIME_NAME = re.compile(r"(^|[._])(at|ts|time|timestamp|date|epoch)(_ms|_us|_ns)?$|[a-z](At|Time|Timestamp)$")


class Block(NamedTuple):
    """Columns of one sort. `values` has a row for each of the `paths`."""

    paths: tuple[str, ...]
    values: Array


class Origins(NamedTuple):
    """Where each record came from. `seconds` is Kafka's time. `is_snapshot` marks a source's first rows."""

    partition: Array
    offset: Array
    schema: Array
    seconds: Array
    is_snapshot: Array


@dataclass(frozen=True)
class Sample:
    """Some of so many `records`, in the order of Kafka's times. `labels` names their schemas.

    `times` are in seconds. `texts` are cut to `TEXT_BYTES`, and only the records at `text_rows` have them.
    """

    records: int
    numbers: Block
    times: Block
    texts: Block
    text_rows: Array
    origins: Origins
    labels: Mapping[int, str]

    def __len__(self) -> int:
        return len(self.origins.offset)

    def part(self, rows: slice) -> "Sample":
        start, end, _ = rows.indices(len(self))
        has_text = (self.text_rows >= start) & (self.text_rows < end)
        return replace(
            self,
            numbers=Block(self.numbers.paths, self.numbers.values[:, rows].copy()),
            times=Block(self.times.paths, self.times.values[:, rows].copy()),
            texts=Block(self.texts.paths, self.texts.values.compress(has_text, axis=1)),
            text_rows=self.text_rows[has_text] - start,
            origins=Origins(*(each[rows] for each in self.origins)),
        )

    def without_text(self, text: str) -> "Sample":
        """Return the sample with null in place of a text that is no value."""
        paths, values = self.texts
        return replace(
            self, texts=Block(paths, np.where(values == text.encode()[:TEXT_BYTES], NO_TEXT, values))
        )


def take_samples(
    rows: WatchedRows, columns: Sequence[Column], labels: Mapping[int, str], *, count: int, size: int
) -> Iterator[Sample]:
    """Cut a batch into `count` spans of time, and yield a sample of at most `size` records from each."""
    chosen, by_name = spread(rows.records, count * size), rows.columns
    origins = _origins(by_name, chosen)
    order = np.argsort(origins.seconds, kind="stable")
    of_texts, others = (list[tuple[Column, pa.ChunkedArray]]() for _ in range(2))
    for each in (each for each in columns if each.name in by_name):
        (of_texts if _is_text(each) else others).append((each, by_name[each.name]))
    for number in range(count):
        part = order[len(order) * number // count : len(order) * (number + 1) // count]
        own = Origins(*(each[part] for each in origins))
        text_rows = spread(len(part), min(MOST_TEXTS, size // 2))
        cut = texts_of([values for _, values in of_texts], chosen[part[text_rows]])
        texts = Block(tuple(each.path for each, _ in of_texts), cut)
        numbers, times = _numbers(others, chosen[part])
        times = _with_other_times(times, numbers, texts, text_rows)
        yield Sample(rows.records // count, numbers, times, texts, text_rows, own, labels)


def _origins(columns: Mapping[str, pa.ChunkedArray], chosen: Array) -> Origins:
    def read(name: str, missing: int) -> Array:
        column = columns.get(name)
        if column is None or column.null_count == len(column):
            return np.full(len(chosen), missing)
        values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        values = values.view(pa.int64()) if pa.types.is_timestamp(values.type) else values
        found: Array = (values.fill_null(missing) if values.null_count else values).to_numpy()
        return found[chosen].astype(np.int64)

    is_snapshot = np.zeros(len(chosen), np.int64)
    if current.OP.name in columns:
        is_snapshot += pc.equal(columns[current.OP.name].take(chosen), "r").fill_null(False).to_numpy()
    place = read("_partition", 0), read("_offset", 0), read("_schema_id", NO_SCHEMA)
    return Origins(*place, read("_timestamp", 0) / 1e6, is_snapshot)


def _is_text(column: Column) -> bool:
    return isinstance(column.type, String | Boolean) or (
        isinstance(column.type, Integer) and is_named_like_a_code(column.path)
    )


def _numbers(columns: Sequence[tuple[Column, pa.ChunkedArray]], chosen: Array) -> tuple[Block, Block]:
    """Return the numbers, those inside lists last, and the timestamps."""
    plain = [each for each in columns if isinstance(each[0].type, Integer | Float | Decimal)]
    matrix = matrix_of([values for _, values in plain], chosen)
    inner, times = {}, {}
    for column, values in columns:
        match column.type:
            case Timestamp():
                times[column.path] = matrix_of([values], chosen)[0] / 1e6
            case List(item) if isinstance(item.type, Integer | Float | Decimal):
                inner[paths.child(column.path, Inside.ITEMS)] = lists.items_of_list(values.take(chosen))
            case Json():
                inner |= lists.items_of_json(column.path, values.take(chosen))
    numbers = _extended(Block(tuple(each.path for each, _ in plain), matrix), inner)
    return numbers, _extended(Block((), np.empty((0, len(chosen)))), times)


def _extended(block: Block, more: Mapping[str, Floats]) -> Block:
    return Block((*block.paths, *more), np.vstack([block.values, *more.values()])) if more else block


def _with_other_times(times: Block, numbers: Block, texts: Block, text_rows: Array) -> Block:
    """Add the numbers that are Unix times, and the texts that are ISO times."""
    more = {}
    for number in _named_like_times(numbers.paths):
        values = numbers.values[number]
        first = np.fmax.reduce(values[:16])
        for unit in (1, 1e3, 1e6, 1e9):
            if 1.1e9 <= first / unit <= 2.6e9:
                more[numbers.paths[number]] = values / unit
    for number, first in enumerate(texts.values[:, :4].tolist()):
        if found := _ISO_TIME.fullmatch(min(first)):
            given = texts.values[number]
            strings = pa.array(given, mask=given == NO_TEXT).view(pa.string())
            with suppress(pa.ArrowInvalid):
                parsed = strings.cast(pa.timestamp("ns", "UTC" if found[1] else None)).view(pa.int64())
                seconds = more[texts.paths[number]] = np.full(times.values.shape[1], np.nan)
                seconds[text_rows] = as_floats(parsed) / 1e9
    return _extended(times, more)


@lru_cache(64)
def _named_like_times(names: tuple[str, ...]) -> list[int]:
    return [number for number, name in enumerate(names) if _TIME_NAME.search(name)]
