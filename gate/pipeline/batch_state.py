"""The record of one batch while it is being sorted: what was decided, decoded and set aside so far."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gate.decide.alterations import AlterationBlocked, BlockedAlteration
from gate.decide.decision import Decision, DecisionContext, Evolution
from gate.decide.inferred import LABEL, merged
from gate.decide.rejection import Rejection, record_rejection
from gate.decide.state import StreamState
from gate.decode.json.columns import JsonColumn
from gate.model.messages import Rows
from gate.transform.mappings import Typed
from registry.model.types import describe

_LONGEST_REASON = 500


class DecodedGroup(NamedTuple):
    """Decoded columns, by path, for some of the batch's rows. `empty_lists` had no column so far."""

    rows: Rows
    columns: dict[str, Typed]
    empty_lists: dict[str, JsonColumn]


@dataclass
class BatchState:
    """`fates` has, for each row, the index of its refusal, or -1 while nothing speaks against it.

    `new_keys` are the paths that observed JSON has brought, apart from those found to be made from data.
    """

    count: int
    state: StreamState
    context: DecisionContext
    parts: list[DecodedGroup] = field(default_factory=list)
    evolutions: list[Evolution] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    reasons: dict[int, str] = field(default_factory=dict)
    new_keys: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.fates = np.full(self.count, -1, dtype=np.int32)
        self.schema_ids = np.full(self.count, -1, dtype=np.int64)
        self._refusal_indexes: dict[str, int] = {}
        self._widened_at: dict[str, int] = {}

    @property
    def dynamic_key_paths(self) -> frozenset[str]:
        """The records whose keys are known to be made from data."""
        return self.context.dynamic_key_paths | {
            each.dynamic_key_path for each in self.rejections if each.dynamic_key_path is not None
        }

    def remaining(self, rows: Rows) -> Rows:
        return rows[self.fates[rows] < 0]

    def hold(self, rejection: Rejection, rows: Rows) -> None:
        """A row keeps the first refusal that it gets."""
        if len(rows := self.remaining(rows)):
            index = self._refusal_indexes.setdefault(rejection.key, len(self.rejections))
            if index == len(self.rejections):
                self.rejections.append(rejection)
            self.fates[rows] = index

    def set_aside(self, rejection: Rejection, reasons: Iterable[tuple[int, str]]) -> None:
        """Dead-letter rows alone, each with its own reason."""
        fresh = {int(row): reason for row, reason in reasons if self.fates[row] < 0}
        self.reasons.update((row, _printable(reason)) for row, reason in fresh.items())
        self.hold(rejection, np.fromiter(fresh, np.int64))

    def abide(self, decision: Decision, rows: Rows) -> bool:
        """Take the decision's consequences for these rows. Returns whether they may land."""
        before, self.state = self.state, decision.state
        if decision.rejection:
            self.hold(decision.rejection, rows)
            return False
        after = self.state
        if after.shape is not before.shape:
            for column in before.shape.columns:
                if after.shape.by_path[column.path].type != column.type:
                    self._widened_at[column.path] = int(rows[0])
        is_news = (after.accepted, after.tolerated) != (before.accepted, before.tolerated)
        if after.shape is not before.shape or (is_news and decision.matrix.rows):
            self._tell(Evolution(decision, before.shape))
        return True

    def unfit(self, path: str, rows: Rows) -> None:
        """These rows have a value that the path's column cannot hold exactly."""
        if not len(rows := self.remaining(rows)):
            return
        column = self.state.shape.by_path[path]
        type_ = describe(column.type)
        blocked_alteration = BlockedAlteration(
            f"an earlier value is not exactly a {type_}", column.name, column.stored_type, True
        )
        if (
            rows.min() < self._widened_at.get(path, 0)
            and blocked_alteration not in self.context.blocked_alterations
        ):
            raise AlterationBlocked(blocked_alteration)
        reason = f"the value of `{path}` is not exactly a {type_}"
        self.set_aside(UNSTORABLE, ((row, reason) for row in rows.tolist()))

    def _tell(self, evolution: Evolution) -> None:
        last = self.evolutions[-1] if self.evolutions else None
        if last and last.decision.label == evolution.decision.label == LABEL:
            self.evolutions[-1] = Evolution(merged(last.decision, evolution.decision), last.shape_before)
        else:
            self.evolutions.append(evolution)


UNSTORABLE = record_rejection("Records are set aside because the table cannot store their values exactly.")


def _printable(reason: str) -> str:
    return reason[:_LONGEST_REASON].encode(errors="backslashreplace").decode()
