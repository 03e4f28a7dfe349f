"""Writes Protobuf values as lossless, compact JSON text. See docs/protobuf.md.

All messages of one type at one depth are written together, so a tree costs by its depth, not by its paths.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.decode import json_text
from gate.decode.json.times import to_texts
from gate.decode.json_text import join, quote
from gate.decode.protobuf.fields import Reader, Values, lists_of
from gate.decode.protobuf.scalars import scalars, well_known_values, with_defaults
from gate.decode.protobuf.wire import Spans
from gate.model.messages import as_mask
from registry.formats.protobuf.linked import MessageType
from registry.formats.protobuf.well_known import WellKnown, well_known
from registry.model.types import String

MAX_DEPTH = 100

_ONE_VALUE = (WellKnown.TIMESTAMP, WellKnown.DURATION, WellKnown.DECIMAL, WellKnown.WRAPPER)
_NO_TEXTS = pa.array([], pa.string())


def message_texts(reader: Reader, message: MessageType, spans: Spans) -> pa.Array:
    """Return the text of each message. Even a well-known one is an object here, as it is in a table."""
    members = reader.fields(message, spans)
    inner = _inner_texts(reader, list(members.values()), 1)
    return _objects(reader, members, inner, len(spans))


def field_texts(reader: Reader, values: Values) -> pa.Array:
    """Return a field's text in each message, or null where it has no value."""
    return _field(reader, values, _inner_texts(reader, [values], 1))


def _inner_texts(reader: Reader, fields: list[Values], depth: int) -> dict[int, pa.Array]:
    """Return the texts of the messages that are these fields' values, by the id of each field's `Values`."""
    by_type: defaultdict[MessageType, list[Values]] = defaultdict(list)
    for each in fields:
        if each.field.message and len(each.spans):
            by_type[each.field.message].append(each)
    if depth > MAX_DEPTH:
        too_deep = [each for users in by_type.values() for each in users]
        for each in too_deep:
            reader.reject(each.spans.rows, f"it nests more than {MAX_DEPTH} levels deep")
        return {id(each): pa.repeat("null", len(each.spans)) for each in too_deep}
    members = {
        message: reader.fields(message, Spans.joined([each.spans for each in users]))
        for message, users in by_type.items()
    }
    below = [each for of_type in members.values() for each in of_type.values()]
    inner, texts = _inner_texts(reader, below, depth + 1) if below else {}, {}
    for message, users in by_type.items():
        written, done = (
            _messages(reader, message, members[message], inner, sum(len(u.spans) for u in users)),
            0,
        )
        for each in users:
            texts[id(each)] = written[done : (done := done + len(each.spans))]
    return texts


def _messages(
    reader: Reader, message: MessageType, members: dict[str, Values], inner: dict[int, pa.Array], count: int
) -> pa.Array:
    """Return the text of each message. For a map's entry, it is a struct of the key and the text."""
    sort, fields = well_known(message), list(members.values())
    if message.node.is_map_entry:
        keys = with_defaults(fields[0], fields[0].picked(scalars(reader, fields[0])))
        text = join(
            json_text.strings(keys.cast(pa.string())), ":", _field(reader, fields[1], inner, is_entry=True)
        )
        return pa.StructArray.from_arrays([keys, text], ["key", "text"])
    if sort in _ONE_VALUE:
        assert sort
        values = well_known_values(reader, sort, fields, String())
        if sort is WellKnown.TIMESTAMP:
            return join('"', pc.replace_substring(to_texts(values), " ", "T"), '"')
        return values if sort is WellKnown.DECIMAL else _scalar_texts(values)
    if sort is WellKnown.VALUE:
        null, *others = (_field(reader, each, inner) for each in fields)
        is_odd = as_mask(pc.not_equal(null, '"NULL_VALUE"'))
        reader.reject(fields[0].holder_rows[is_odd], "a Value has an unknown kind of null")
        return pc.coalesce(*others, "null")
    return _field(reader, fields[0], inner) if sort else _objects(reader, members, inner, count)


def _objects(reader: Reader, members: dict[str, Values], inner: dict[int, pa.Array], count: int) -> pa.Array:
    def parts() -> Iterator[pa.Array | str]:
        for at, (name, values) in enumerate(members.items()):
            yield f"{',' if at else '{'}{quote(name)}:"
            yield _field(reader, values, inner).fill_null("null")

    return join(*parts(), "}") if members else pa.repeat("{}", count)


def _field(reader: Reader, values: Values, inner: dict[int, pa.Array], *, is_entry: bool = False) -> pa.Array:
    field = values.field
    if field.map_entry:
        return _maps(values, inner.get(id(values)))
    if field.is_repeated:
        items = inner.get(id(values), _NO_TEXTS) if field.message else _scalar_texts(scalars(reader, values))
        return join("[", pc.binary_join(values.as_lists(items), ","), "]")
    if field.message:
        return values.picked(inner.get(id(values), _NO_TEXTS))
    typed = scalars(reader, values)
    if field.has_presence and not is_entry:
        return values.picked(_scalar_texts(typed))
    return _scalar_texts(with_defaults(values, values.picked(typed)))


def _maps(values: Values, entries: pa.Array | None) -> pa.Array:
    """Write maps in the order of their keys, since writers use any. A repeated key has its last value."""
    if entries is None or not pa.types.is_struct(entries.type):
        return pa.repeat("{}", values.count)
    ranks = pc.rank(entries.field("key"), tiebreaker="dense").to_numpy().astype(np.int64)
    from_the_end = np.unique((values.holders * (len(entries) + 1) + ranks)[::-1], return_index=True)[1]
    kept = len(entries) - 1 - from_the_end
    return join(
        "{",
        pc.binary_join(lists_of(entries.field("text").take(kept), values.holders[kept], values.count), ","),
        "}",
    )


def _scalar_texts(values: pa.Array) -> pa.Array:
    if not len(values):
        return _NO_TEXTS
    if pa.types.is_string(values.type):
        return json_text.strings(values)
    if pa.types.is_binary(values.type):
        return json_text.binaries(values)
    if pa.types.is_floating(values.type):
        return json_text.floats(values)
    return json_text.decimals(values) if pa.types.is_decimal(values.type) else values.cast(pa.string())
