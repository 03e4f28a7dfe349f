"""What the config asks of one stream's decisions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from registry.drift.policies import Policy
from registry.model import paths


@dataclass(frozen=True)
class Consumer:
    name: str
    policy: Policy
    reads: tuple[str, ...] = ()
    owner: str | None = None
    blocking: bool = True
    null_as: Mapping[str, str | bool | int | float] = field(default_factory=dict)

    def reads_path(self, path: str) -> bool:
        """A consumer that lists no fields reads them all."""
        return not self.reads or any(paths.overlap(path, read) for read in self.reads)


@dataclass(frozen=True)
class Caps:
    per_batch: int = 25
    per_day: int = 100
    total: int = 1000


@dataclass(frozen=True)
class Rules:
    policy: Policy
    consumers: tuple[Consumer, ...] = ()
    caps: Caps = field(default_factory=Caps)
    json_paths: frozenset[str] = frozenset()
