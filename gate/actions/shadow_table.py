"""A table that is built beside a stream's own, from messages that have landed once already."""

import uuid
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from gate.commit.sink_errors import Lessons
from gate.decide.alterations import Obstructed, alterations
from gate.decide.decision import Situation
from gate.decide.epochs import as_of
from gate.decide.rebuild import column_names
from gate.decide.rejection import Refusal
from gate.decide.state import Knowledge
from gate.ledger.dead_letters import Packed, pack
from gate.model.messages import Rows, numbers
from gate.model.shape import Shape
from gate.model.table import Conflict, Head, TableName
from gate.pipeline.router import Triage
from gate.sinks.base import AlterationRefused, Commit, RowsRefused, Sink
from registry import clock
from registry.errors import InputError


@dataclass
class Held:
    """Rows that are dead letters again. Their chunks have no hold yet."""

    refusal: Refusal
    chunks: list[Packed] = field(default_factory=list)
    partitions: set[int] = field(default_factory=set)

    @property
    def records(self) -> int:
        return sum(chunk.records for chunk in self.chunks)


class Aside:
    def __init__(self, sink: Sink, name: TableName, triage: Triage) -> None:
        self.name = name
        self.state = sink.read(name)
        self.landed = 0
        self.held: dict[str, Held] = {}
        self._sink = sink
        self._triage = triage

    def land_as_before(self, messages: pa.Table, eras: Rows, knowledge: Knowledge) -> None:
        """Each message is sorted by what the stream knew in its era, so its row is the same."""
        tables = []
        for era in np.unique(eras).tolist():
            then = as_of(knowledge, era)
            situation = Situation(clock.now(), then, caps_lifted=True, rebuilding=True)
            outcome = self._triage.sort(
                messages if (eras == era).all() else messages.filter(eras == era), situation
            )
            if outcome.dead_letters or outcome.knowledge.shape.columns != then.shape.columns:
                cause = (
                    outcome.dead_letters[0].refusal
                    if outcome.dead_letters
                    else outcome.evolutions[0].decision
                )
                raise InputError(
                    f"Some rows would not land as they did: {cause.summary} The table is unchanged. "
                    "Mend that, or judge every row by today's rules with --afresh."
                )
            tables.append(outcome.rows)
        self.store(knowledge.shape, pa.concat_tables(tables, promote_options="default"))

    def land_afresh(self, messages: pa.Table, knowledge: Knowledge, current: Knowledge) -> Knowledge:
        """`knowledge` is the new table's so far, and `current` the stream's.

        Returns what follows the first.
        """
        lessons = Lessons()
        situation = Situation(
            clock.now(),
            knowledge,
            self.state.columns,
            lessons.obstacles,
            frozenset(
                each.refusal.exploding for each in self.held.values() if each.refusal.exploding is not None
            ),
            caps_lifted=not any(each.lifts_caps for each in current.revoked),
            rebuilding=True,
            former_names=column_names(current),
        )
        while True:
            try:
                outcome = self._triage.sort(messages, situation, lessons.refused_rows(messages))
                self.store(outcome.knowledge.shape, outcome.rows)
                break
            except Obstructed as error:
                lessons.obstacles.append(error.obstacle)
            except (AlterationRefused, RowsRefused) as error:
                if isinstance(error, AlterationRefused) and not error.lossy:
                    raise
                lessons.learn(error, outcome.knowledge.shape, outcome.rows)
        for refusal, dead in outcome.dead_letters:
            held = self.held.setdefault(refusal.key, Held(refusal))
            held.chunks += pack(0, dead, published=False)
            held.partitions.update(np.unique(numbers(dead, "partition")).tolist())
        return outcome.knowledge

    def store(self, shape: Shape, rows: pa.Table | None = None) -> None:
        head = Head(self.state.head.number + 1, uuid.uuid4().hex)
        try:
            self.state = self._sink.commit(
                Commit(
                    self.name, self.state, head, alterations(self.state.columns, shape.table_columns), rows
                )
            )
        except Conflict:
            raise InputError("Another rebuild of the stream has begun, so this one stops.") from None
        self.landed += 0 if rows is None else len(rows)
