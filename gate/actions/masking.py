"""Shows the dead letters of a stream that has `protect`, without any protected value."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gate.decide.rejection import Rejection
from gate.decide.state import StreamState
from gate.decode.json.misfits import text_of
from gate.decode.json.parse import UNREADABLE, decode_exactly
from gate.model.current import OLD_KEY
from gate.model.envelope import AFTER, BEFORE
from gate.model.protection import Protection
from gate.model.selectors import Selector, in_schema
from gate.transform.field_values import slots
from registry.model.schema import Schema

_HIDDEN = "(protected)"
_UNREAD = "(not shown, since it may have a protected value)"
_NOT_SHOWN = "its reason is not shown, since it may quote a protected value"
# The reasons that the gate words itself, from paths and types. Others come from a parser or a warehouse.
_OWN_REASON = re.compile(r"(the value of )?`|its? |another row |values of its |the JSON value |objects are ")
_PLACE = re.compile(r"at /[^ ]*(?=: )")


def shown_reason(reason: str | None) -> str | None:
    if reason is None or _OWN_REASON.match(reason):
        return reason
    return f"{place[0]}: {_NOT_SHOWN}" if (place := _PLACE.match(reason)) else _NOT_SHOWN


def without_kept_values(rows: pa.Table, state: StreamState) -> pa.Table:
    """Hide the columns of a preview that have a value which lands as it is, and is protected."""
    columns = [each for each in state.shape.columns if state.protection.inside(each.path).kept]
    names = {name for each in columns for name in (each.name, each.nanos, each.text)}
    in_key = state.protection.of_key.kept
    if in_key and (() in in_key or pc.any(pc.match_substring(rows["_key"], "{")).as_py()):
        names |= {"_key", OLD_KEY.name}
    hidden = pa.repeat(_HIDDEN, len(rows))
    return pa.table({name: hidden if name in names else rows[name] for name in rows.column_names})


class Masking:
    """Hides what the ledger or the config protects, and whatever looks like a new name for it in a hold."""

    def __init__(self, state: StreamState | None, configured: dict[str, str], rejection: Rejection) -> None:
        protect = (state.rules.protect if state else {}) | configured
        changes = [row.change for row in rejection.matrix.rows] if rejection.matrix else []
        guesses = {(each.path, each.possible_rename) for each in changes if each.possible_rename}
        own = Protection.of(protect, {*(state.renames if state else ()), *guesses})
        self._selectors = own.hashed | own.dropped | own.kept

    def __bool__(self) -> bool:
        return bool(self._selectors)

    def masked(self, text: str | None, schema: Schema | None) -> str | None:
        """Return a message's JSON with its protected values hidden, or a note if it is no object."""
        record: Any = None
        with suppress(*UNREADABLE):
            record = decode_exactly((text or "").encode())
        if type(record) is not dict:
            return text and _UNREAD
        # A record may be held just because it has an envelope that the stream does not expect.
        sides: Sequence[Selector] = ((), (BEFORE,), (AFTER,))
        outer = (*sides, *(("payload", *each) for each in sides))
        selectors = frozenset(side + each for side in outer for each in self._selectors)
        for selector in in_schema(selectors, schema) if schema else selectors:
            found = slots([record], selector)
            for holder, name in zip(found.holders, found.names, strict=True):
                holder[name] = None if holder[name] is None else _HIDDEN
            # Text in the place of an object may be that object, encoded twice.
            for around in (slots([record], selector[:depth]) for depth in range(1, len(selector))):
                for holder, name in zip(around.holders, around.names, strict=True):
                    if type(holder[name]) is str and "{" in holder[name]:
                        holder[name] = _HIDDEN
        return text_of(record)
