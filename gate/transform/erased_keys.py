"""Matches the keys of messages and of rows with erased values, and reads the keys of erased changes."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gate.current import row_keys
from gate.decide.keys import renamed_fields
from gate.decide.state import StreamState
from gate.decode.base import Decoded
from gate.model.messages import Mask
from gate.model.names import HEADER_PREFIX, KEY_PREFIX
from gate.model.selectors import WHOLE_KEY
from gate.transform.erased_values import ErasedValues, FieldPaths
from gate.transform.field_values import Found, in_column, parsed_keys
from gate.transform.without_erased import Fields
from registry.model import paths

# `key_columns` gives this name to a key that is no object.
_BARE_KEY = KEY_PREFIX + "value"


def identity(state: StreamState) -> FieldPaths | None:
    """Return what tells the changes of one row from another's, or None if the messages are no changes."""
    rules = state.rules
    if rules.current and rules.current.key:
        return rules.current.key
    return (WHOLE_KEY,) if rules.current or rules.envelope else None


def erased_keys(texts: pa.Array, tombstones: Mask, erased: ErasedValues, state: StreamState) -> Mask:
    """Mark the values of `_key` that are erased, or that have an erased field."""
    found = np.zeros(len(texts), bool)
    for field in erased.fields if texts.null_count < len(texts) else ():
        for each in key_values(texts, tombstones, field, state):
            found[each.rows[erased.among(field, each.texts)]] = True
    return found


def key_values(texts: pa.Array, tombstones: Mask, field: FieldPaths, state: StreamState) -> Iterator[Found]:
    """Yield what some values of `_key` have for a field.

    A key's field is the value's of that name only in a change event, or in a tombstone, which has no other.
    """
    if field == (WHOLE_KEY,):
        for renamed in ({}, renames) if (renames := renamed_fields(state)) else ({},):
            yield in_column(row_keys.of_messages(texts, renamed))
        return
    first, *rest = paths.steps(field[0])
    if str(first).startswith(HEADER_PREFIX):
        return
    if field == (_BARE_KEY,):
        yield in_column(texts)
    if str(first).startswith(KEY_PREFIX):
        field = (paths.join([str(first).removeprefix(KEY_PREFIX), *rest]),)
    elif not (state.rules.envelope or tombstones.any()):
        return
    else:
        of_tombstones = pc.if_else(tombstones, texts, None)
        if field == identity(state):
            yield in_column(pc.if_else(pc.starts_with(texts, "{"), None, of_tombstones))
        texts = texts if state.rules.envelope else of_tombstones
    yield from Fields(Decoded(records=parsed_keys(texts)), renames=state.renames).values(field)


def erased_headers(messages: pa.Table, erased: ErasedValues) -> Mask:
    found = np.zeros(len(messages), bool)
    for field in erased.fields:
        if (name := str(paths.steps(field[0])[0])).startswith(HEADER_PREFIX):
            rows, names, values = headers_of(messages)
            named = pc.equal(pc.utf8_lower(names), name.removeprefix(HEADER_PREFIX).lower())
            some = in_column(pc.if_else(named, values, None))
            found[rows[some.rows[erased.among(field, some.texts)]]] = True
    return found


def headers_of(messages: pa.Table) -> tuple[np.ndarray, pa.Array, pa.Array]:
    """Return each header's message, by index, its name and its value."""
    headers = messages["headers"].combine_chunks()
    rows = np.repeat(np.arange(len(headers)), headers.value_lengths().fill_null(0).to_numpy())
    names, values = headers.flatten().flatten()
    return rows, names, values
