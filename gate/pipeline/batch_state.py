"""How the stream's state evolves while one batch is routed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gate.decide import caps
from gate.decide.alterations import AlterationBlocked, BlockedAlteration
from gate.decide.conclusion import with_daily_cap
from gate.decide.decision import Decision, DecisionContext, Evolution
from gate.decide.inferred import merged
from gate.decide.rejection import OBSERVED_JSON, UNSTORABLE, Rejection, dynamic_key_paths
from gate.decide.state import StreamState
from gate.decode.json.columns import JsonColumn
from gate.decode.json.misfits import has_no_type, text_of, why_not
from gate.model.columns import leaves
from gate.model.messages import Rows
from gate.pipeline.row_status import RowStatus
from gate.transform.mappings import Inexact, Typed
from registry.model.types import describe
from registry.wording import with_article


class MappedColumns(NamedTuple):
    """The values of some rows, by the path at which they land.

    `empties` are the `[]` and `{}` at paths that have no column yet, so the end of the batch settles them.
    `rounded` has, for float columns, the indexes of the rows whose numbers lose precision there.
    `fills` are values for rows that are null in `columns`, because they needed a wider type.
    """

    rows: Rows
    columns: dict[str, Typed]
    empties: Sequence[JsonColumn] = ()
    rounded: Mapping[str, list[int]] = {}
    schema_id: int | None = None
    fills: Mapping[str, Typed] = {}
    gate_columns: Mapping[str, pa.Array] = {}


class BatchState:
    """The stream's `state` after the decisions so far, the `evolutions` to log, and the status of the `rows`.

    `new_paths` are the paths that undeclared JSON has brought, except those under keys made from data.
    `shared_keys` are the paths of keys that most records have, so that they are not made from data.
    `texts` are the values that land as text, by path and row. Values at `unstorable_paths` were set aside.
    """

    def __init__(self, count: int, state: StreamState, context: DecisionContext) -> None:
        self.state = state
        self.context = context
        self.rows = RowStatus(count)
        self.evolutions: list[Evolution] = []
        self.new_paths: set[str] = set()
        self.shared_keys: set[str] = set()
        self.texts: defaultdict[str, dict[int, str]] = defaultdict(dict)
        self.unstorable_paths: set[str] = set()
        self._capped_paths: set[str] = set()
        self._widened_at: dict[str, int] = {}

    @property
    def dynamic_key_paths(self) -> frozenset[str]:
        """The paths of the objects that are known by now to have keys made from data."""
        return self.context.dynamic_key_paths | dynamic_key_paths(self.rows.rejections)

    def precedes_widening(self, path: str, row: int) -> bool:
        """Tell whether a later row of this batch has widened the column."""
        return row < self._widened_at.get(path, 0)

    def apply_decision(self, decision: Decision, rows: Rows) -> bool:
        """Adopt a decision's state, and hold the rows if it rejects them. Return whether they may land."""
        before, after = self.state, decision.state
        self.state = after
        if decision.rejection:
            self.rows.hold(self._with_all_caps(decision.rejection), rows)
            return False
        if after.shape is not before.shape:
            for column in before.shape.columns:
                if after.shape.by_path[column.path].type != column.type:
                    self._widened_at[column.path] = int(rows[0])
        is_new = (after.accepted, after.tolerated) != (before.accepted, before.tolerated)
        if after.shape is not before.shape or (is_new and decision.matrix.rows):
            self._log(Evolution(decision, before.shape))
        return True

    def lands_as_text(self, path: str) -> bool:
        """Tell whether a value that the column at `path` cannot hold lands as text beside it."""
        if self.context.lands_as_before:
            return (column := self.state.shape.by_path.get(path)) is not None and column.text is not None
        return self.state.lands_as_text(path) and path not in self.state.shape.records

    def reject_values(self, path: str, rows: Rows, values: Sequence[Any]) -> None:
        """Set aside the rows' values at `path`, which do not fit its column exactly.

        Raises `AlterationBlocked` if such a value fitted until a later row of this batch widened the column.
        """
        column = self.state.shape.by_path[path]
        if len(remaining := self.rows.remaining(rows)) and self.precedes_widening(path, remaining.min()):
            reason = f"an earlier value is not exactly {with_article(describe(column.type))}"
            blocked = BlockedAlteration(reason, column.name, column.stored_type, lossy=True)
            if blocked not in self.context.blocked_alterations and not self.lands_as_text(path):
                raise AlterationBlocked(blocked)
        for row, value in zip(rows.tolist(), values, strict=True):
            self.set_aside(path, row, value, why_not(path, value, column.type))

    def lands_as_null(self, path: str, value: Any) -> bool:
        """Tell whether a rebuild keeps the null of an empty value, which came before its column did."""
        if self.context.lands_as_before:
            return has_no_type(value)
        return self.context.rebuilding and value in ([], {}) and path in self.state.shape.by_path

    def reject_empties(self, values: JsonColumn, indexes: Iterable[int], all_rows: Rows) -> None:
        """Set aside the `values` at these indexes: `[]`, `{}` or lists of nulls that fit no column."""
        path, column = values.path, self.state.shape.by_path.get(values.path)
        found = describe(column.type) if column else "record"
        reason = f"the value of `{path}` is an empty list or object, but the table has a {found}"
        for at in indexes:
            if self.lands_as_text(path) or not self.lands_as_null(path, values.values[at]):
                self.set_aside(path, int(all_rows[values.rows[at]]), values.values[at], reason)

    def reject_inexact(self, found: Mapping[int, Iterable[Inexact]], rows: Rows) -> None:
        """Set aside what the mappings could not map. The keys of `found` are indexes into `rows`."""
        for at, (reason, path, text) in ((at, each) for at, inexact in found.items() for each in inexact):
            if text is not None and path in self.state.shape.by_path:
                self.set_aside(path, int(rows[at]), text, reason)
            else:
                self.rows.dead_letter(UNSTORABLE, rows, {at: reason})

    def set_aside(self, path: str, row: int, value: Any, reason: str) -> None:
        """Land as text a value that its column cannot hold, or else dead-letter its row."""
        if self.lands_as_text(path) and (text := text_of(value)) is not None:
            self.texts[path][row] = text
            return
        self.rows.dead_letter(UNSTORABLE, np.array([row]), {0: reason})
        if self.rows.has(UNSTORABLE, row) and path not in self.state.shape.records:
            self.unstorable_paths.add(path)

    def _with_all_caps(self, rejection: Rejection) -> Rejection:
        """Add the daily cap to a rejection if the batch's held columns together exceed it too."""
        if rejection.caps != {caps.PER_BATCH} or rejection.schema is None:
            return rejection
        wanted = {leaf.path for leaf in leaves(rejection.schema, self.state.json_paths)}
        self._capped_paths |= wanted - self.state.shape.by_path.keys()
        return with_daily_cap(rejection, len(self._capped_paths), self.state, self.context)

    def _log(self, evolution: Evolution) -> None:
        """Add an evolution. Consecutive ones of undeclared JSON become one event."""
        last = self.evolutions[-1] if self.evolutions else None
        if last and last.decision.label == evolution.decision.label == OBSERVED_JSON:
            self.evolutions[-1] = Evolution(merged(last.decision, evolution.decision), last.shape_before)
        else:
            self.evolutions.append(evolution)
