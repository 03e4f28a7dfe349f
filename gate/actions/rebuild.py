"""Rebuilds a table from the raw archive: builds it aside, catches up, then swaps in one commit."""

import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gate.actions.actor import Actor
from gate.actions.archive_reader import History
from gate.actions.shadow_table import Aside
from gate.changelog.events import Event, EventKind, judged
from gate.commit.committer import Turn
from gate.commit.pending import Effects
from gate.config.streams import Stream
from gate.decide.alterations import alterations
from gate.decide.epochs import untouched_eras
from gate.decide.rebuild import at_end, at_start
from gate.decide.state import Knowledge
from gate.model.table import Conflict, TableName
from gate.pipeline.router import Triage
from gate.services import Services
from gate.sinks.base import AlterationRefused, RowsRefused
from gate.sinks.sql.quoting import qualified
from registry import wording
from registry.errors import InputError, UnavailableError
from registry.model.schema import digest

_ATTEMPTS = 3


@dataclass(frozen=True)
class Rebuilt:
    """`held` has the number of rows that are dead letters now, by hold."""

    stream: str
    landed: int
    held: dict[int, int]
    summary: str


@dataclass(frozen=True)
class Options:
    """Rows land as they did before, unless they are judged `afresh` or came after a revoked approval.

    With `trust_ledger`, the table is replaced even if it disagrees with the ledger, or is gone.
    """

    without: Collection[str] = ()
    with_: Collection[str] = ()
    afresh: bool = False
    trust_ledger: bool = False


class _Overtaken(Exception):
    """Someone approved, replayed or applied something that the table built so far does not reflect."""


def rebuild(services: Services, stream: Stream, options: Options, actor: Actor) -> Rebuilt:
    if services.archive is None:
        raise InputError("A rebuild needs the raw archive, and the config has `raw: false`.")
    sink, prefix = services.sink, f"_rebuild_{digest(stream.name)[:12]}_"
    for abandoned in sink.tables(stream.table.schema):
        if abandoned.name.startswith(prefix):
            sink.drop(abandoned)
    for _ in range(_ATTEMPTS):
        name = TableName(stream.table.schema, prefix + uuid.uuid4().hex[:8])
        history = History(services.ledger, services.archive, stream.name, services.config.batch)
        try:
            with suppress(_Overtaken):
                return _Rebuild(services, stream, history, name, options).run(actor)
        finally:
            with suppress(UnavailableError):  # The next rebuild drops it.
                sink.drop(name)
    raise UnavailableError(f"Other commands kept changing stream {stream.name}. Try again when they end.")


class _Rebuild:
    def __init__(
        self, services: Services, stream: Stream, history: History, name: TableName, options: Options
    ) -> None:
        self._sink, self._stream, self._history, self._options = services.sink, stream, history, options
        self._pipeline = pipeline = services.pipeline(stream)
        self._aside = Aside(services.sink, name, Triage(pipeline.writers))
        first = pipeline.chain.settle(trust_ledger=options.trust_ledger)
        if first.standing.knowledge is None:
            raise InputError(
                f"The ledger knows nothing of stream {stream.name}, so there is nothing to rebuild."
            )
        self._edits = first.standing.progress.edits
        # Rows that landed before so many eras had begun land as they did. With None, all do.
        self._untouched = 0 if options.afresh or options.with_ else untouched_eras(first.knowledge)
        self._knowledge = at_start(first.knowledge, options.without, options.with_)

    def run(self, actor: Actor) -> Rebuilt:
        chain, trust = self._pipeline.chain, self._options.trust_ledger
        chain.advance(self._refuse_losses, trust_ledger=trust)
        for _ in range(2):  # Workers go on meanwhile. The second round leaves little for the swap.
            self._catch_up(chain.settle(trust_ledger=trust))
        effects = chain.advance(lambda turn: self._swap(turn, actor), trust_ledger=trust)
        assert effects is not None
        held = {effects.hold_for(each.refusal).id: each.records for each in self._aside.held.values()}
        return Rebuilt(self._stream.name, self._aside.landed, held, effects.events[-1].summary)

    def _refuse_losses(self, turn: Turn) -> None:
        table, progress = self._stream.table, turn.standing.progress
        if missing := self._history.missing(progress.consumed):
            raise InputError(
                f"A rebuild would lose {wording.counted(missing, 'row')} of {table}: their messages "
                "have expired from the raw archive, or came while it was off. The table is unchanged."
            )
        if turn.live is None or self._options.trust_ledger:
            return
        own = {column.name for column in turn.knowledge.shape.table_columns}
        foreign = [f"the column `{column.name}`" for column in turn.live if column.name not in own]
        with self._sink.query(f"SELECT count(*) FROM {qualified('duckdb', table)}") as result:
            surplus = result.read_all()[0][0].as_py() - progress.landed
        if self._sink.read(table) != turn.table:
            raise Conflict("rows were added while they were counted")
        if foreign := foreign + [wording.counted(surplus, "row")] * (surplus > 0):
            raise InputError(
                f"A rebuild would lose {wording.listed(foreign)} of {table}, which did not come through "
                "the gate. Copy what you need, then run it again with --trust-ledger."
            )

    def _catch_up(self, turn: Turn) -> None:
        if turn.standing.progress.edits != self._edits:
            raise _Overtaken
        if self._untouched is None:
            self._knowledge = at_start(turn.knowledge, self._options.without, ())
        try:
            for messages in self._history.read_until(turn.standing.progress.consumed):
                self._land(messages, turn)
        except (AlterationRefused, RowsRefused) as error:
            raise InputError(f"The new table cannot be built: {error}. The old one is unchanged.") from None

    def _land(self, messages: pa.Table, turn: Turn) -> None:
        eras = self._history.eras_of(messages, self._knowledge.eras)
        untouched = eras < (np.inf if self._untouched is None else self._untouched)
        if untouched.any():
            self._aside.land_as_before(messages.filter(untouched), eras[untouched], self._knowledge)
        if not untouched.all():
            self._knowledge = self._aside.land_afresh(
                messages.filter(~untouched), self._knowledge, turn.knowledge
            )

    def _swap(self, turn: Turn, actor: Actor) -> Effects:
        table, progress, aside = self._stream.table, turn.standing.progress, self._aside
        if turn.lessons.obstacles:
            raise InputError(
                f"{table} cannot be replaced: {turn.lessons.obstacles[0].reason}. It is unchanged."
            )
        self._catch_up(turn)
        found = aside.landed + sum(each.records for each in aside.held.values())
        if found != progress.landed:
            raise InputError(
                f"The raw archive has {found:,} of the {progress.landed:,} rows of {table}, "
                "so the table is unchanged. Files may have expired meanwhile."
            )
        effects = self._pipeline.chain.begin(turn)
        effects.knowledge = at_end(self._knowledge, turn.knowledge, self._untouched)
        aside.store(effects.knowledge.shape)
        effects.replacement, effects.reshapes = (aside.name, aside.state.columns), True
        effects.advance(landed=aside.landed, edits=progress.edits + 1)
        for each in aside.held.values():
            hold = effects.hold_for(each.refusal)
            effects.keep(hold, [chunk._replace(hold=hold.id) for chunk in each.chunks], each.partitions)
        effects.events.append(
            self._event(turn.knowledge, effects.knowledge, progress.landed - aside.landed, actor)
        )
        return effects

    def _event(self, before: Knowledge, after: Knowledge, held: int, actor: Actor) -> Event:
        gone = [f"`{path}`" for path in before.shape.by_path if path not in after.shape.by_path]
        rows = wording.counted(self._aside.landed, "row")
        summary = f"{actor.by} rebuilt {self._stream.table} from the raw archive with {rows}"
        summary += f", without {wording.listed(gone)}" if gone else ""
        summary += f"; held again: {wording.counted(held, 'row')}." if held else "."
        ddl = self._pipeline.statements(alterations(None, after.shape.table_columns))
        return judged(EventKind.REBUILT, None, summary, ddl=ddl, **actor.details)
