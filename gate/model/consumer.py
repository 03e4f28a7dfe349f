"""A reader of a stream's table: one that the config lists, or a dbt model."""

from collections.abc import Iterable
from functools import lru_cache

from msgspec import field

from registry.drift.policies import Policy
from registry.model import paths
from registry.model.types import Value


class Downstream(Value, frozen=True):
    """The dbt models and exposures that depend on some paths. With `is_default`, on any other path too."""

    paths: tuple[str, ...]
    models: tuple[str, ...] = ()
    exposures: tuple[str, ...] = ()
    is_default: bool = False


class FromDbt(Value, frozen=True):
    """What the manifest tells of a model. `everything` says why it is taken to read every field."""

    everything: str | None = None
    downstream: tuple[Downstream, ...] = ()


class Consumer(Value, frozen=True):
    name: str
    policy: Policy
    reads: tuple[str, ...] = ()
    owner: str | None = None
    blocking: bool = True
    null_as: dict[str, str | bool | int | float] = field(default_factory=dict)
    dbt: FromDbt | None = None

    @property
    def reads_everything(self) -> bool:
        """In the config, to list no fields is to read them all. A model may only count rows."""
        return bool(self.dbt.everything) if self.dbt else not self.reads

    @property
    def is_exposure(self) -> bool:
        return self.dbt is not None and self.name.startswith(exposure_name(""))

    def reads_path(self, path: str) -> bool:
        overlap = columns_overlap if self.dbt else paths.overlap
        return self.reads_everything or any(overlap(path, read) for read in self.reads)

    def downstream_of(self, path: str) -> Downstream | None:
        """Return the models, this one too, and the exposures that depend on a path through this model."""
        if self.dbt is None or not self.reads_path(path):
            return None
        entries = self.dbt.downstream
        found = [each for each in entries if any(columns_overlap(path, own) for own in each.paths)]
        found = found or [each for each in entries if each.is_default]
        return joined(path, found if self.is_exposure else [Downstream((), (self.name,)), *found])


def exposure_name(name: str) -> str:
    """Return a dbt exposure's name as a consumer, which is how dbt's `--select` spells it."""
    return f"exposure:{name}"


def joined(path: str, entries: Iterable[Downstream]) -> Downstream:
    listed = list(entries)
    models = sorted({name for each in listed for name in each.models})
    return Downstream(
        (path,), tuple(models), tuple(sorted({name for each in listed for name in each.exposures}))
    )


def downstream_of(consumers: Iterable[Consumer], path: str) -> Downstream:
    return joined(path, filter(None, (each.downstream_of(path) for each in consumers)))


def downstream_json(entries: Iterable[Downstream]) -> list[dict[str, object]]:
    return [
        {"path": each.paths[0], "models": list(each.models), "exposures": list(each.exposures)}
        for each in entries
    ]


@lru_cache(16384)
def spelling(path: str) -> str:
    """Return a path as a flattened column's name, in lower case: `Ship.City` is `ship__city`."""
    return "__".join(step for step in paths.steps(path) if isinstance(step, str)).lower()


def columns_overlap(first: str, second: str) -> bool:
    """Tell whether one path is within the other as SQL sees them, where letter case does not count."""
    shorter, longer = sorted((spelling(first), spelling(second)), key=len)
    return not shorter or f"{longer}__".startswith(f"{shorter}__")
