"""The shadow table that a rebuild fills from the raw archive, before it replaces the stream's table."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from gate.commit.sink_errors import SinkErrors
from gate.decide import caps
from gate.decide.alterations import alterations
from gate.decide.decision import DecisionContext
from gate.decide.epochs import as_of
from gate.decide.rebuild import column_names
from gate.decide.rejection import Rejection, dynamic_key_paths
from gate.decide.state import StreamState
from gate.ledger import removed
from gate.ledger.dead_letters import PackedChunk, pack
from gate.model.messages import Rows, numbers
from gate.model.shape import Shape
from gate.model.table import CommitConflict, Head, TableName
from gate.pipeline.router import RoutedBatch, Router
from gate.sinks.base import AlterationRefused, Commit, RowsRefused, Sink
from registry import clock
from registry.errors import InputError
from registry.model.schema import digest


class RebuildInvalidated(Exception):
    """Someone approved, replayed or applied something that the shadow table does not reflect."""


@dataclass
class Held:
    """Rows that the rebuild has turned into dead letters. They get a hold when the tables are swapped."""

    rejection: Rejection
    chunks: list[PackedChunk] = field(default_factory=list)
    partitions: set[int] = field(default_factory=set)

    @property
    def records(self) -> int:
        return sum(chunk.records for chunk in self.chunks)


def shadow_prefix(stream: str) -> str:
    return f"_rebuild_{digest(stream)[:12]}_"


def routed_as_before(
    router: Router, messages: pa.Table, epochs: Rows, state: StreamState
) -> Iterator[tuple[StreamState, RoutedBatch]]:
    """Route each message under the state of its own epoch, and yield that state with the result."""
    for epoch in np.unique(epochs).tolist():
        then = as_of(state, epoch)
        context = DecisionContext(clock.now(), then, lifted_caps=caps.ALL, rebuilding=True)
        of_epoch = messages if (epochs == epoch).all() else messages.filter(epochs == epoch)
        yield then, router.route(router.decode(of_epoch, then), context)


class ShadowTable:
    def __init__(self, sink: Sink, name: TableName, router: Router) -> None:
        self.name = name
        self.state = sink.read(name)
        self.landed = 0
        self.held: dict[str, Held] = {}
        self.erased = removed.COLUMNS.empty_table()
        self._sink = sink
        self._router = router

    def land_as_before(self, messages: pa.Table, epochs: Rows, state: StreamState) -> None:
        """Land each message under the state of its own epoch, so that its row is the same as before."""
        tables = []
        for then, routed in routed_as_before(self._router, messages, epochs, state):
            if routed.dead_letters or routed.state.shape.columns != then.shape.columns:
                held = routed.dead_letters
                cause = held[0].rejection if held else routed.evolutions[0].decision
                raise InputError(
                    f"Some rows would not land as they did: {cause.summary} The table is unchanged. "
                    "Fix that, or judge every row by today's rules with --afresh."
                )
            tables += [] if routed.rows is None else [routed.rows]
            self._note_erased(routed)
        self.store(state.shape, pa.concat_tables(tables, promote_options="default") if tables else None)

    def land_afresh(self, messages: pa.Table, state: StreamState, current: StreamState) -> StreamState:
        """Judge messages by today's rules, and return the shadow table's next `state`.

        `current` is the state of the stream itself.
        """
        decoded, sink_errors = self._router.decode(messages, state), SinkErrors()
        context = DecisionContext(
            clock.now(),
            state,
            self.state.columns,
            sink_errors.blocked_alterations,
            dynamic_key_paths(each.rejection for each in self.held.values()),
            lifted_caps=frozenset() if any(each.lifts_caps for each in current.revoked) else caps.ALL,
            rebuilding=True,
            former_names=column_names(current),
        )
        while True:
            try:
                routed = self._router.route(decoded, context, sink_errors.refused_rows(messages))
                self.store(routed.state.shape, routed.rows)
                break
            except (AlterationRefused, RowsRefused) as error:
                if isinstance(error, AlterationRefused) and not error.lossy:
                    raise
                sink_errors.record(error, routed.state, routed.rows)
        for rejection, dead in routed.dead_letters:
            held = self.held.setdefault(rejection.key, Held(rejection))
            held.chunks += pack(0, dead, published=False)
            held.partitions.update(np.unique(numbers(dead, "partition")).tolist())
        self._note_erased(routed)
        return routed.state

    def store(self, shape: Shape, rows: pa.Table | None = None) -> None:
        head = Head(self.state.head.number + 1, uuid.uuid4().hex)
        ddl = alterations(self.state.columns, shape.table_columns)
        try:
            self.state = self._sink.commit(Commit(self.name, self.state, head, ddl, rows))
        except CommitConflict:
            raise InputError("Another rebuild of the stream has begun, so this one stops.") from None
        self.landed += 0 if rows is None else len(rows)

    def _note_erased(self, routed: RoutedBatch) -> None:
        """Note the rows that an erasure has missed, as when their field was given its name only later."""
        if len(routed.erased):
            more = routed.messages.select(removed.COLUMNS.names).take(routed.erased)
            self.erased = pa.concat_tables([self.erased, more])
