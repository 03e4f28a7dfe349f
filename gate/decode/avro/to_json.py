"""Writes decoded Avro values as lossless, compact JSON text, a column at a time. See docs/formats.md."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode.avro.datum_reader import to_columns
from gate.decode.avro.plan import PlanNode, RawColumns
from gate.decode.avro.values import MAX_DIGITS, exact_decimals, number_texts, typed
from gate.decode.buffers import Integers, Reject
from gate.decode.json.times import count_text
from gate.decode.json_text import binaries, decimals, floats, join, patched, quote, strings
from gate.model.columns import MAX_DECIMAL_DIGITS, has_nanoseconds
from registry.model.types import Binary, Date, Decimal, Float, String, Time, Timestamp, Union

_BRACKETS = {"array": "[]", "map": "{}"}


def render(node: PlanNode, raw: RawColumns, reject: Reject) -> pa.Array:
    """Return the JSON text of each value. A null is the text `null`."""
    if node.encoding == "null" or not raw.length:
        return pa.repeat("null", raw.length)
    if node.as_text:
        return number_texts(node, raw, reject)
    if node.encoding == "record":
        return _records(node, raw, reject)
    if node.encoding == "union":
        return _unions(node, raw, reject)
    if node.encoding in _BRACKETS:
        return _collections(node, raw, reject)
    if node.target is not None:
        return _recursive(node.target, raw.values, reject)
    return _scalars(node, raw.values, reject)


def of_items(raw: RawColumns, reject: Reject) -> Reject:
    """Adapt `reject` so that it takes the positions of items, and rejects the collections that hold them."""
    return lambda items, reason: reject(np.searchsorted(raw.index, items, "right") - 1, reason)


def of_rows(rows: Integers, reject: Reject) -> Reject:
    return lambda positions, reason: reject(rows[positions], reason)


def _records(node: PlanNode, raw: RawColumns, reject: Reject) -> pa.Array:
    parts: list[pa.Array | str] = []
    for field, values in zip(node.inner, raw.inner, strict=True):
        parts += [f"{',' if parts else '{'}{quote(field.name)}:", render(field, values, reject)]
    return join(*parts, "}") if parts else pa.repeat("{}", raw.length)


def _is_tagged(union: PlanNode, branch: PlanNode) -> bool:
    return isinstance(union.type, Union) and branch.encoding != "null"


def _unions(node: PlanNode, raw: RawColumns, reject: Reject) -> pa.Array:
    texts, order, done = [], np.empty(raw.length, np.int64), 0
    for number, (branch, values) in enumerate(zip(node.inner, raw.inner, strict=True)):
        rows = np.flatnonzero(raw.index == number)
        text = render(branch, values, of_rows(rows, reject))
        texts.append(join(f"{{{quote(branch.name)}:", text, "}") if _is_tagged(node, branch) else text)
        order[rows] = np.arange(done, done + len(rows))
        done += len(rows)
    return pa.concat_arrays(texts).take(order)


def _collections(node: PlanNode, raw: RawColumns, reject: Reject) -> pa.Array:
    item, items, reject = node.inner[0], raw.inner[0], of_items(raw, reject)
    if node.encoding == "map":
        keys, values = (render(*pair, reject) for pair in zip(item.inner, items.inner, strict=True))
        texts = join(keys, ":", values)
    else:
        texts = render(item, items, reject)
    opening, closing = _BRACKETS[node.encoding][0], _BRACKETS[node.encoding][1]
    return join(opening, pc.binary_join(pa.ListArray.from_arrays(raw.index, texts), ","), closing)


def _scalars(node: PlanNode, raw: pa.Array, reject: Reject) -> pa.Array:
    if isinstance(node.type, Decimal) and node.type.precision > MAX_DECIMAL_DIGITS:
        style = "f" if node.type.scale <= MAX_DIGITS else "E"
        exact = exact_decimals(node, node.type, raw, reject)
        return pa.array([format(value, style) for value in exact], pa.string())
    values = typed(node, raw, reject)
    match node.type:
        case String():
            return strings(values)
        case Binary():
            return binaries(values)
        case Float():
            return floats(values)
        case Decimal():
            return decimals(values)
        case Date() | Time() | Timestamp():
            return _times(node.type, values, raw)
        case _:
            return values.cast(pa.string())


def _times(type_: Date | Time | Timestamp, values: pa.Array, raw: pa.Array) -> pa.Array:
    """Write dates and times. One that is null in `values` fits no column, and is written from `raw`."""

    def from_raw(value: bytes | int) -> str:
        return quote(value.decode(errors="replace") if isinstance(value, bytes) else count_text(value, type_))

    filled = values.fill_null(pa.scalar(0, values.type))
    text = join('"', filled.cast(pa.string()), '"') if isinstance(type_, Date) else _moments(type_, filled)
    return patched(text, values.is_null(), raw, from_raw)


def _moments(type_: Time | Timestamp, values: pa.Array) -> pa.Array:
    if isinstance(type_, Time):
        text = values.cast(pa.string())
    else:
        # Arrow cannot write the first nanosecond timestamps, whose midnight is out of range.
        counts = values.view(pa.int64()).to_numpy()
        days, within = np.divmod(counts, 86_400 * 10 ** (9 if has_nanoseconds(type_) else 6))
        dates = pa.array(days.astype(np.int32)).view(pa.date32()).cast(pa.string())
        text = join(dates, "T", pa.array(within).view(pa.time64(values.type.unit)).cast(pa.string()))
    if unused := (9 if has_nanoseconds(type_) else 6) - type_.digits:
        text = pc.utf8_slice_codeunits(text, 0, -unused if type_.digits else -unused - 1)
    return join('"', text, 'Z"' if isinstance(type_, Timestamp) and type_.zoned else '"')


def _recursive(root: PlanNode, values: Sequence[Any], reject: Reject) -> pa.Array:
    """Write values of a recursive type: lay out the punctuation first, then write each node's scalars."""
    pieces: list[str] = []
    gaps: defaultdict[PlanNode, list[tuple[int, Any]]] = defaultdict(list)
    offsets = [0]
    for value in values:
        pending: list[str | tuple[PlanNode, Any]] = [(root, value)]
        while pending:
            next_ = pending.pop()
            if isinstance(next_, str):
                pieces.append(next_)
            elif parts := _outline(*next_):
                pending += reversed(parts)
            else:
                gaps[next_[0]].append((len(pieces), next_[1]))
                pieces.append("")
        offsets.append(len(pieces))
    of_pieces = of_items(RawColumns(len(values), index=np.array(offsets)), reject)
    for node, found in gaps.items():
        places, scalars = zip(*found, strict=True)
        texts = render(node, to_columns(node, scalars), of_rows(np.array(places), of_pieces))
        for place, text in zip(places, texts.to_pylist(), strict=True):
            pieces[place] = text
    return pc.binary_join(pa.ListArray.from_arrays(offsets, pa.array(pieces, pa.string())), "")


def _outline(node: PlanNode, value: Any) -> list[str | tuple[PlanNode, Any]]:
    """Return the punctuation and inner values that make up a value, which is nothing for a scalar."""
    members: list[list[str | tuple[PlanNode, Any]]]
    if node.target is not None:
        return [(node.target, value)]
    match node.encoding:
        case "union":
            branch = node.inner[value[0]]
            if not _is_tagged(node, branch):
                return [(branch, value[1])]
            members = [[f"{quote(branch.name)}:", (branch, value[1])]]
        case "record" if not node.as_text:
            members = [[f"{quote(pair[0].name)}:", pair] for pair in zip(node.inner, value, strict=True)]
        case "array":
            members = [[(node.inner[0], item)] for item in value]
        case "map":
            keys, values = node.inner[0].inner
            members = [[(keys, key), ":", (values, item)] for key, item in value]
        case _:
            return []
    brackets = _BRACKETS.get(node.encoding, "{}")
    return [brackets[0], *[part for member in members for part in (",", *member)][1:], brackets[1]]
