"""What the checks on samples have learned of a stream. It is stored by position: only append fields."""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from gate.model.value_drift import Dimension, Drift, ValueCheck
from gate.watch.arrays import Array
from gate.watch.levels import LEVEL
from registry.model.types import Value

# The extremes of a column's history fade by half in this time.
HALF_LIFE_SECONDS = 120 * 86_400
# A key is a path, and may go on after this character.
KEY_END = "\0"

_MOST_ABSENT = 4000


class Table(Value, frozen=True, array_like=True):
    """An array of NumPy records with a row for each key. A new key's row is all zeros.

    Each check owns the layout of its records, which is therefore as permanent as a stored name.
    """

    keys: tuple[str, ...] = ()
    data: bytes = b""

    def rows(self, keys: tuple[str, ...], layout: np.dtype[Any], width: int = 1) -> Array:
        """Return a copy of these keys' rows, each of `width` records."""
        if keys == self.keys:
            return np.frombuffer(bytearray(self.data), layout).reshape(len(keys), width)
        places = {key: place for place, key in enumerate(self.keys)}
        known = np.frombuffer(self.data + bytes(layout.itemsize * width), layout).reshape(-1, width)
        return known[[places.get(key, -1) for key in keys]]

    def updated(self, keys: tuple[str, ...], rows: Array) -> "Table":
        """Replace these keys' rows. Other keys stay, as a column may be missing from a window."""
        if keys == self.keys:
            return Table(keys, rows.tobytes())
        given = set(keys)
        rest = self.only(lambda key: key not in given, _MOST_ABSENT)
        return Table(keys + rest.keys, rows.tobytes() + rest.data)

    def only(self, wanted: Callable[[str], bool], most: int | None = None) -> "Table":
        places = [place for place, key in enumerate(self.keys) if wanted(key)][:most]
        size = len(self.data) // max(1, len(self.keys))
        data = b"".join(self.data[place * size : (place + 1) * size] for place in places)
        return Table(tuple(self.keys[place] for place in places), data)


class Segments(Value, frozen=True, array_like=True):
    """The schemas or partitions that a stream has had, the window in which each came, and how they differ."""

    ids: tuple[int, ...] = ()
    came: tuple[int, ...] = ()
    table: Table = Table()


class Relation(Value, frozen=True, array_like=True):
    """An equation or an order between columns, in one of the forms of `relations.FORMS`.

    It has held within `tolerance` for so many `windows`, in all but at `worst` a share of their records.
    While it is broken, `moved` names the column that broke it. One that is `retired` is not learned again.
    """

    form: str
    paths: tuple[str, ...]
    constant: float = 1.0
    tolerance: float = 0.0
    windows: int = 0
    worst: float = 0.0
    moved: str | None = None
    retired: bool = False


class Reported(Value, frozen=True, array_like=True):
    """A drift that need not be reported again: when it was `first` and `last` seen, and in which `window`.

    `remaining` is the part of a step that has not been undone, and `times` counts how often it came. A step
    that is mostly undone counts as mended, but its `rest` may still follow.
    """

    drift: Drift
    first: float
    last: float
    window: int
    remaining: float = 0.0
    times: int = 1
    accepted: bool = False
    rest: float = 0.0

    @property
    def way_back(self) -> float:
        return self.remaining or self.rest


class Suspect(Value, frozen=True, array_like=True):
    """The `values` of a `run` of windows that a factor may have moved, in a segment or else in all."""

    path: str
    by: Dimension | None
    id: int
    run: int
    values: bytes


class History(msgspec.Struct, array_like=True):
    """All that is known after so many `windows` and `records`, as of the Unix time `at`.

    `mix` has each partition's usual share of a window, and `largest_mix` its largest. `longest` is the
    most records that a window has had.
    `starts` has the first offsets of the last windows, and `seconds` the last one's time in Kafka.
    """

    windows: int = 0
    records: int = 0
    at: float = 0.0
    levels: Table = Table()
    clocks: Table = Table()
    schemas: Segments = Segments()
    partitions: Segments = Segments()
    signs: Table = Table()
    modes: Table = Table()
    traits: Table = Table()
    codes: Table = Table()
    names: dict[str, dict[str, str]] = msgspec.field(default_factory=dict)
    forms: dict[str, str] = msgspec.field(default_factory=dict)
    relations: tuple[Relation, ...] = ()
    searched: int = 0
    reported: tuple[Reported, ...] = ()
    mix: dict[int, float] = msgspec.field(default_factory=dict)
    largest_mix: dict[int, float] = msgspec.field(default_factory=dict)
    longest: int = 0
    starts: tuple[dict[int, int], ...] = ()
    seconds: float = 0.0
    recent: Table = Table()
    suspects: tuple[Suspect, ...] = ()

    def encoded(self) -> bytes:
        return msgspec.msgpack.encode(self, enc_hook=np.generic.item)

    def without_values(self, is_named: Callable[[str], bool]) -> "History":
        """Return the history without the codes and single values of some columns, which it learns again."""
        levels = self.levels.rows(self.levels.keys, LEVEL)
        named = [is_named(key.partition(KEY_END)[0]) for key in self.levels.keys]
        levels["commonest"][named] = levels["streak"][named] = 0
        quoting = (ValueCheck.CONSTANT, ValueCheck.MISSING_CODE)
        return msgspec.structs.replace(
            self,
            levels=self.levels.updated(self.levels.keys, levels),
            codes=self.codes.only(lambda path: not is_named(path)),
            recent=self.recent.only(lambda path: not is_named(path)),
            suspects=tuple(each for each in self.suspects if not is_named(each.path)),
            names={path: each for path, each in self.names.items() if not is_named(path)},
            reported=tuple(
                each
                for each in self.reported
                if not (each.drift.check in quoting and is_named(each.drift.path))
            ),
        )

    def without(self, is_gone: Callable[[str], bool]) -> "History":
        """Return the history with nothing left of the columns at some paths."""

        def kept(table: Table) -> Table:
            return table.only(lambda key: not is_gone(key.partition(KEY_END)[0]))

        tables = ("levels", "clocks", "signs", "modes", "traits", "codes", "recent")
        return msgspec.structs.replace(
            self,
            **{name: kept(getattr(self, name)) for name in tables},
            schemas=msgspec.structs.replace(self.schemas, table=kept(self.schemas.table)),
            partitions=msgspec.structs.replace(self.partitions, table=kept(self.partitions.table)),
            names={path: each for path, each in self.names.items() if not is_gone(path)},
            forms={path: each for path, each in self.forms.items() if not is_gone(path)},
            suspects=tuple(each for each in self.suspects if not is_gone(each.path)),
            relations=tuple(each for each in self.relations if not any(map(is_gone, each.paths))),
            reported=tuple(each for each in self.reported if not is_gone(each.drift.path)),
        )
