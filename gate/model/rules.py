"""A stream's policy, caps and consumers. The ledger stores them, so that all workers apply the same rules."""

from msgspec import field

from gate.model.bare import BareSchema
from gate.model.consumer import Consumer
from gate.model.current import CurrentRules
from gate.model.event_types import Split
from registry.drift.policies import Policy
from registry.model.types import Value


class Caps(Value, frozen=True):
    per_batch: int
    per_day: int
    total: int


class Rules(Value, frozen=True):
    policy: Policy
    caps: Caps
    consumers: tuple[Consumer, ...] = ()
    json_paths: frozenset[str] = frozenset()
    pause_on_hold: bool = False
    enforce_constraints: bool = False
    text_paths: frozenset[str] = frozenset()
    partition_by: tuple[str, ...] | None = None
    partition_column: str | None = None
    key_format: str = "auto"
    format: str = "auto"
    envelope: str | None = None
    current: CurrentRules | None = None
    key_columns: bool = False
    header_columns: tuple[str, ...] = ()
    split: Split | None = None
    is_event_type: bool = False  # The stream has one type of a split stream's events.
    protect: dict[str, str] = field(default_factory=dict)
    bare: tuple[BareSchema, ...] = ()  # Oldest first.
    consumers_from: str | None = None
    has_models: bool = False  # The `consumers` include those in the dbt manifest.

    @property
    def reads_connect_json(self) -> bool:
        return self.format == "connect_json" or self.envelope is not None

    @property
    def reading(self) -> tuple[str | None, bool]:
        """The settings that decide what a message's fields are. One table cannot mix two readings."""
        return self.envelope, self.reads_connect_json
