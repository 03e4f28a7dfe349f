"""How the stream's state evolves while one batch is routed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from gate.decide.alterations import AlterationBlocked, BlockedAlteration
from gate.decide.decision import Decision, DecisionContext, Evolution
from gate.decide.inferred import LABEL, merged
from gate.decide.rejection import UNSTORABLE, dynamic_key_paths
from gate.decide.state import StreamState
from gate.decode.json.columns import JsonColumn
from gate.decode.json.misfits import has_no_type
from gate.model.messages import Rows
from gate.pipeline.row_status import RowStatus
from gate.transform.mappings import Typed
from registry.model.types import describe


class MappedColumns(NamedTuple):
    """The values of some rows, by the path at which they land.

    `empties` are the `[]` and `{}` at paths that have no column yet, so the end of the batch settles them.
    `rounded` has, for float columns, the indexes of the rows whose numbers lose precision there.
    """

    rows: Rows
    columns: dict[str, Typed]
    empties: Sequence[JsonColumn] = ()
    rounded: Mapping[str, list[int]] = {}
    schema_id: int | None = None


class BatchState:
    """The stream's `state` after the decisions so far, the `evolutions` to log, and the status of the `rows`.

    `new_paths` are the paths that undeclared JSON has brought, except those under keys made from data.
    `shared_keys` are the paths of keys that most records have, so that they are not made from data.
    """

    def __init__(self, count: int, state: StreamState, context: DecisionContext) -> None:
        self.state = state
        self.context = context
        self.rows = RowStatus(count)
        self.evolutions: list[Evolution] = []
        self.new_paths: set[str] = set()
        self.shared_keys: set[str] = set()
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
            self.rows.hold(decision.rejection, rows)
            return False
        if after.shape is not before.shape:
            for column in before.shape.columns:
                if after.shape.by_path[column.path].type != column.type:
                    self._widened_at[column.path] = int(rows[0])
        is_new = (after.accepted, after.tolerated) != (before.accepted, before.tolerated)
        if after.shape is not before.shape or (is_new and decision.matrix.rows):
            self._log(Evolution(decision, before.shape))
        return True

    def reject_values(self, path: str, rows: Rows) -> None:
        """Dead-letter the rows whose value at `path` does not fit its column exactly.

        Raises `AlterationBlocked` if such a value fitted until a later row of this batch widened the column.
        """
        if not len(rows := self.rows.remaining(rows)):
            return
        column = self.state.shape.by_path[path]
        type_ = describe(column.type)
        blocked = BlockedAlteration(
            f"an earlier value is not exactly a {type_}", column.name, column.stored_type, lossy=True
        )
        if self.precedes_widening(path, rows.min()) and blocked not in self.context.blocked_alterations:
            raise AlterationBlocked(blocked)
        self.set_aside(rows, f"the value of `{path}` is not exactly a {type_}")

    def lands_as_null(self, path: str, value: Any) -> bool:
        """Tell whether a rebuild keeps the null of an empty value, which came before its column did."""
        if self.context.lands_as_before:
            return has_no_type(value)
        return self.context.rebuilding and value in ([], {}) and path in self.state.shape.by_path

    def reject_empties(self, values: JsonColumn, indexes: Iterable[int], all_rows: Rows) -> None:
        """Dead-letter the `values` at these indexes: `[]`, `{}` or lists of nulls that fit no column."""
        path = values.path
        rows = all_rows[
            [values.rows[at] for at in indexes if not self.lands_as_null(path, values.values[at])]
        ]
        column = self.state.shape.by_path.get(path)
        found = describe(column.type) if column else "record"
        self.set_aside(rows, f"the value of `{path}` is an empty list or object, but the table has a {found}")

    def set_aside(self, rows: Rows, reason: str) -> None:
        """Dead-letter rows with a value that the table cannot store."""
        self.rows.dead_letter(UNSTORABLE, rows, dict.fromkeys(range(len(rows)), reason))

    def _log(self, evolution: Evolution) -> None:
        """Add an evolution. Consecutive ones of undeclared JSON become one event."""
        last = self.evolutions[-1] if self.evolutions else None
        if last and last.decision.label == evolution.decision.label == LABEL:
            self.evolutions[-1] = Evolution(merged(last.decision, evolution.decision), last.shape_before)
        else:
            self.evolutions.append(evolution)
