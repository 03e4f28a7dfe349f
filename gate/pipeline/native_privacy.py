"""Does for the native JSON reader's columns what `WithoutErased` and `Protected` do for parsed records."""

from itertools import compress

import numpy as np

from gate.decide.state import StreamState
from gate.decode.base import Decoded
from gate.decode.json.columns import JsonColumn
from gate.decode.json.native import NativeColumns
from gate.model.messages import Mask
from gate.model.protection import HASH
from gate.pipeline.secrets import hasher_of
from gate.transform.protected import Secrets
from gate.transform.without_erased import Fields
from registry.model.types import Integer, String


class NativePrivacy:
    """The columns that are searched for erased values, and those that `protect` changes."""

    def __init__(self, state: StreamState, secrets: Secrets) -> None:
        self._state, self._secrets, columns = state, secrets, state.shape.by_path
        named = {path for field in secrets.erased.fields for path in field} if secrets.erased else set()
        self._searched = {path for path in columns if state.is_about(path, named)} if named else set()
        protected = columns if state.protection.changes_values else ()
        self._changed = {path for path in protected if state.protection.inside(path).changes_values}

    @property
    def is_exact(self) -> bool:
        """Tell whether each of those columns has single values, spelt as they were sent."""
        columns, mode = self._state.shape.by_path, self._state.protection.mode
        can_search = all(isinstance(columns[path].type, String | Integer) for path in self._searched)
        return can_search and all(columns[p].type == String() and mode(p) == HASH for p in self._changed)

    def applied(self, read: NativeColumns) -> NativeColumns | None:
        """Hash the columns, and leave the erased records to the parser. None leaves it all."""
        if any(each.path in self._searched or each.path in self._changed for each in read.parsed):
            return None
        if erased := self._secrets.erased:
            searched = {path: read.arrays[path] for path in self._searched & read.arrays.keys()}
            kept = np.ones(len(read.rows), bool)
            kept[Fields(Decoded(searched), renames=self._state.renames).erased_rows(erased)] = False
            if not kept.any():
                return None
            read = read if kept.all() else _filtered(read, kept)
        hashed = {
            path: hasher_of(self._state, self._secrets).column(read.arrays[path])
            for path in self._changed & read.arrays.keys()
        }
        return read._replace(arrays=read.arrays | hashed)


def _filtered(read: NativeColumns, kept: Mask) -> NativeColumns:
    rows, arrays = read.rows[kept], {path: each.filter(kept) for path, each in read.arrays.items()}
    parsed = [
        JsonColumn(each.path, range(len(rows)), list(compress(each.values, kept))) for each in read.parsed
    ]
    return NativeColumns(rows, arrays, parsed)
