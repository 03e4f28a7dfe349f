"""The value watch of one stream, with its memory in the process and no ledger."""

from dataclasses import dataclass, field, replace

import msgspec
import numpy as np
import pyarrow as pa

from gate.config.settings import Checks
from gate.decide.state import StreamState
from gate.model.columns import leaves
from gate.model.rules import Caps, Rules
from gate.model.shape import Column, Shape
from gate.model.value_drift import Drift
from gate.watch.batch import BatchWatch
from gate.watch.evaluate import Watch
from gate.watch.history import History
from registry.drift.policies import build_policies
from registry.formats.arrow import read_arrow
from registry.model.types import Json

RULES = Rules(build_policies({})["landing"], Caps(0, 0, 0))
LABELS = {number: f"orders-value v{number}" for number in range(1, 20)}


def state_of(table, semantics=None, rules=RULES, json=()):
    own = pa.schema([each for each in table.schema if not each.name.startswith("_")])
    types = [Json() if each.path in json else each.type for each in leaves(read_arrow(own))]
    columns = tuple(Column(name, name, type_) for name, type_ in zip(own.names, types, strict=True))
    return StreamState(rules, Shape(columns, semantics or {}))


@dataclass(frozen=True)
class Watched:
    """`after` returns the watch after a batch, so that several futures can start from one past.

    The history and the drifts pass through the forms in which they are stored.
    """

    watch: Watch
    history: History = field(default_factory=History)
    samples: tuple = ()
    drifts: tuple = ()

    @classmethod
    def of(cls, table, semantics=None, rules=RULES, json=(), **checks):
        return cls(Watch(Checks(**checks), state_of(table, semantics, rules, json), {}, {}, 0.0))

    def after(self, rows, now=None):
        if "_tombstone" not in rows.column_names:
            rows = rows.append_column("_tombstone", pa.array(np.zeros(len(rows), bool)))
        watch = replace(self.watch, now=self.watch.now + 1 if now is None else now)
        outcome = BatchWatch(watch, lambda: (self.history, self.samples), LABELS).check(rows)
        news = {"profiles": outcome.profiled.profiles, "window": outcome.profiled.window}
        watch = replace(watch, **{name: each for name, each in news.items() if each is not None})
        samples = () if outcome.history else (*self.samples, *filter(None, [outcome.sample]))
        history = msgspec.msgpack.decode((outcome.history or self.history).encoded(), type=History)
        drifts = msgspec.json.encode([*outcome.reported, *outcome.held])
        return Watched(watch, history, samples, msgspec.json.decode(drifts, type=tuple[Drift, ...]))
