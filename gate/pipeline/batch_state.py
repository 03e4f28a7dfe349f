"""How the stream's state evolves while one batch is routed."""

from typing import NamedTuple

from gate.decide.alterations import AlterationBlocked, BlockedAlteration
from gate.decide.decision import Decision, DecisionContext, Evolution
from gate.decide.inferred import LABEL, merged
from gate.decide.rejection import UNSTORABLE, dynamic_key_paths
from gate.decide.state import StreamState
from gate.decode.json.columns import JsonColumn
from gate.model.messages import Rows
from gate.pipeline.row_status import RowStatus
from gate.transform.mappings import Typed
from registry.model.types import describe


class MappedColumns(NamedTuple):
    """The values of some rows, by the path at which they land.

    `empty_lists` are the `[]` at paths that have no column yet. They land if the batch adds one later.
    """

    rows: Rows
    columns: dict[str, Typed]
    empty_lists: dict[str, JsonColumn]
    schema_id: int | None = None


class BatchState:
    """The stream's `state` after the decisions so far, the `evolutions` to log, and the status of the `rows`.

    `new_paths` are the paths that undeclared JSON has brought, except those under keys made from data.
    """

    def __init__(self, count: int, state: StreamState, context: DecisionContext) -> None:
        self.state = state
        self.context = context
        self.rows = RowStatus(count)
        self.evolutions: list[Evolution] = []
        self.new_paths: set[str] = set()
        self._widened_at: dict[str, int] = {}

    @property
    def dynamic_key_paths(self) -> frozenset[str]:
        """The paths of the objects that are known by now to have keys made from data."""
        return self.context.dynamic_key_paths | dynamic_key_paths(self.rows.rejections)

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
        if rows.min() < self._widened_at.get(path, 0) and blocked not in self.context.blocked_alterations:
            raise AlterationBlocked(blocked)
        reason = f"the value of `{path}` is not exactly a {type_}"
        self.rows.dead_letter(UNSTORABLE, rows, dict.fromkeys(range(len(rows)), reason))

    def _log(self, evolution: Evolution) -> None:
        """Add an evolution. Consecutive ones of undeclared JSON become one event."""
        last = self.evolutions[-1] if self.evolutions else None
        if last and last.decision.label == evolution.decision.label == LABEL:
            self.evolutions[-1] = Evolution(merged(last.decision, evolution.decision), last.shape_before)
        else:
            self.evolutions.append(evolution)
