"""The keys of `driftgate.yml`, with their types and defaults."""

import re
from collections import ChainMap
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from gate.model.current import PLACEHOLDER
from gate.model.partitioning import canonical_partition
from gate.model.value_drift import ValueCheck
from registry.errors import InputError
from registry.formats.source import SchemaSource
from registry.model import paths
from registry.text import CONTROL

Name = Annotated[str, Field(min_length=1, pattern=f"^[^{CONTROL}]+$")]
Count = Annotated[int, Field(ge=0)]
_MOST_DAYS = 1_000_000
Days = Annotated[float, Field(ge=0, le=_MOST_DAYS)] | None
Literals = str | bool | int | float
Address = str | dict[Any, Any]  # A warehouse's URL, or `{BACKEND: properties}`.
Mode = Literal["notify", "hold", "off"]
KeyFormat = Literal["auto", "string", "bytes", "int", "long", "uuid", "json", "framed"]

_CHECKS = [each.value for each in ValueCheck]


def _canonical_paths(given: list[str] | dict[str, Any]) -> Any:
    """Give each field path, in a list or among a mapping's keys, its canonical spelling."""
    try:
        spelled = [paths.canonical(text) for text in given]
    except InputError as error:
        raise ValueError(str(error)) from error
    return dict(zip(spelled, given.values(), strict=True)) if isinstance(given, dict) else spelled


FieldPaths = AfterValidator(_canonical_paths)
FieldPath = Annotated[Name, AfterValidator(lambda path: _canonical_paths([path])[0])]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class RegistrySettings(Section):
    """The `registry` section. Keys that are not listed here go to the client of the registry at `url`."""

    model_config = ConfigDict(extra="allow")

    store: str = Field(default="sqlite:///.driftgate/registry.db", repr=False)
    url: str | None = Field(default=None, repr=False)
    context: str | None = Field(default=None, pattern=r"^\.[^:]*$")
    enforce_on_register: bool = False

    def __repr_args__(self) -> list[tuple[str, bool]]:
        """Leave the client's keys out of `repr`, as they may hold secrets."""
        return [("enforce_on_register", self.enforce_on_register)]


class Token(Section):
    name: Name
    token: SecretStr = Field(min_length=1)
    roles: list[Literal["read", "write", "approve"]] = ["read"]


class ServerSettings(Section):
    tokens: list[Token] = []
    hosts: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9_.*-]+$")]] = []
    tls_certificate: str | None = None
    tls_key: str | None = None
    tls_client_ca: str | None = None


class ObjectStoreSettings(Section):
    endpoint: str | None = None
    access_key: str | None = Field(default=None, repr=False)
    secret_key: str | None = Field(default=None, repr=False)
    region: str | None = None


class Names(Section):
    group: Name = "driftgate"
    changes: Name = "driftgate.changes"
    dead_letters: Name = "{topic}.dlq"
    landing: Name = "landing"
    current: Name = "current"
    published: Name = "published"


class BatchSettings(Section):
    """The limits of a batch, which is committed when it reaches any of them."""

    records: int = Field(default=125_000, gt=0)
    megabytes: float = Field(default=32, gt=0)
    seconds: float = Field(default=1.0, gt=0)

    def reached_by(self, records: int, size: int) -> bool:
        return records >= self.records or size >= self.megabytes * 2**20


class Timeouts(Section):
    """How long another process may stay silent before the gate takes it to be down."""

    call_seconds: float = Field(default=20, gt=0)


class Limits(Section):
    new_columns_per_batch: Count = 25
    new_columns_per_day: Count = 100
    columns: Count = 1000
    types: Count = 50


class ConsumerSettings(Section):
    policy: Name = "strict"
    reads: Annotated[list[str], FieldPaths] = []
    owner: str | None = None
    blocking: bool = True
    null_as: Annotated[dict[str, Literals], FieldPaths] = {}


class ConsumersFrom(Section):
    """Where to learn who reads the tables. `dbt` is the path of a compiled project's manifest."""

    dbt: Name


class ModelSettings(Section):
    """A dbt model's `meta.driftgate`."""

    policy: Name = "strict"
    blocking: bool = True


class ColumnChecks(Section):
    """The mode and the thresholds of each value check."""

    magnitude: Mode = "notify"
    epoch: Mode = "notify"
    new_code: Mode = "notify"
    null_rate: Mode = "notify"
    scale: Mode = "notify"
    sign: Mode = "notify"
    relation: Mode = "notify"
    constant: Mode = "notify"
    missing_code: Mode = "notify"
    pattern: Mode = "notify"
    min_factor: float = Field(default=30, ge=4, le=1e12)
    min_share: float = Field(default=0.03, gt=0, le=0.5)
    max_codes: int = Field(default=32, gt=0, le=1000)
    min_null_rise: float = Field(default=0.1, gt=0, le=1)

    def mode(self, check: str) -> str:
        return str(getattr(self, check))

    @cached_property
    def holds(self) -> bool:
        return "hold" in map(self.mode, _CHECKS)

    @cached_property
    def is_off(self) -> bool:
        return all(self.mode(each) == "off" for each in _CHECKS)

    @model_validator(mode="before")
    @classmethod
    def _one_word_sets_all(cls, checks: Any) -> Any:
        return dict.fromkeys(_CHECKS, checks) if isinstance(checks, str | bool) else checks

    @field_validator(*_CHECKS, mode="before")
    @classmethod
    def _false_is_off(cls, mode: Any) -> Any:
        return "off" if mode is False else mode


class Checks(ColumnChecks):
    """The settings of the value watch. `columns` overrides them for a path and all below it."""

    learn_records: int = Field(default=1000, gt=0)
    window_records: int = Field(default=200, gt=0)
    columns: Annotated[dict[str, ColumnChecks], FieldPaths] = {}

    @property
    def is_on(self) -> bool:
        return not all(each.is_off for each in (self, *self.columns.values()))

    def of(self, path: str) -> ColumnChecks:
        if self.columns and path not in self._by_path:
            outermost_first = sorted((each for each in self.columns if paths.within(path, each)), key=len)
            given = [self.columns[each].model_dump(exclude_unset=True) for each in outermost_first]
            shared = self.model_dump(include=set(ColumnChecks.model_fields))
            self._by_path[path] = ColumnChecks(**ChainMap(*reversed(given), shared))
        return self._by_path.get(path, self)

    @cached_property
    def _by_path(self) -> dict[str, ColumnChecks]:
        return {}


class Receiver(Section):
    """A receiver of notifications. With `owners` or `streams`, it gets only events that concern those."""

    url: SecretStr = Field(min_length=1)
    routes: list[Literal["page", "channel", "digest"]] = Field(default=["page", "channel"], min_length=1)
    owners: list[str] = []
    streams: list[str] = []


class SubjectVersion(Section):
    subject: Name
    version: int = Field(gt=0)
    message: Name | None = None


class BareFormat(Section):
    """The schema file of messages that name no schema."""

    bare: Name
    message: Name | None = None
    _source: SchemaSource | None = None

    @property
    def source(self) -> SchemaSource | None:
        """The file's schema, if the config was loaded from its own file."""
        return self._source


class GroupStart(Section):
    group: Name


class CurrentSettings(Section):
    """How to tell a key's newest row. By default the key is the message's, and the order the source's."""

    key: Annotated[list[Name], FieldPaths] = []
    order_by: Annotated[list[Name], FieldPaths] = []
    deleted: FieldPath | None = None
    placeholder: str = Field(default=PLACEHOLDER, min_length=8)


class SplitBy(Section):
    """Where a message says its type: in a field, or in a header."""

    field: FieldPath | None = None
    header: Name | None = None

    @model_validator(mode="after")
    def _names_one_value(self) -> Self:
        if (self.field is None) == (self.header is None):
            raise ValueError("give either `field` or `header`")
        if not all(isinstance(step, str) for step in paths.steps(self.field or "")):
            raise ValueError("a field inside a list or a map has more than one value")
        return self


class StreamSettings(Section):
    topic: Name | None = None
    table: Name | None = None
    start: Literal["earliest", "latest"] | datetime | GroupStart = "earliest"
    managed: bool = True
    contract: Name | SubjectVersion | None = None
    policy: Name = "landing"
    on_hold: Literal["continue", "pause"] = "continue"
    json_columns: Annotated[list[str], FieldPaths] = []
    as_text: Annotated[list[str], FieldPaths] = []
    enforce_constraints: bool = False
    format: Literal["auto", "connect_json"] | BareFormat = "auto"
    envelope: Literal["debezium"] | None = None
    current: bool | CurrentSettings | None = None
    split_by: Literal["record"] | SplitBy | None = None
    types: "dict[Name, StreamSettings]" = {}
    key_format: KeyFormat = "auto"
    key_columns: bool = False
    header_columns: list[Name] = []
    protect: Annotated[dict[str, Literal["hash", "drop", "keep"]], FieldPaths] = {}
    raw: bool = True
    raw_keep_days: Days = None
    dead_letter_keep_days: Days = None
    keep_days: Annotated[float, Field(gt=0, le=_MOST_DAYS)] | None = None
    snapshot_keep_days: Days = None
    renamed_from: Name | None = None
    lag_seconds: float = Field(default=300, gt=0)
    partition_by: list[Annotated[str, AfterValidator(canonical_partition)]] | None = None
    partition_column: Name | None = None
    limits: Limits = Limits()
    checks: Checks = Checks()
    consumers: dict[Name, ConsumerSettings] = {}

    @property
    def is_pattern(self) -> bool:
        return self.topic is not None and self.topic.startswith("^")

    @property
    def current_table(self) -> CurrentSettings | None:
        """The settings of the current table, which a stream with an envelope has unless it says not."""
        if isinstance(self.current, CurrentSettings):
            return self.current
        is_wanted = self.envelope is not None if self.current is None else self.current
        return CurrentSettings() if is_wanted and self.managed else None

    @field_validator("topic")
    @classmethod
    def _pattern_compiles(cls, topic: str | None) -> str | None:
        if topic and topic.startswith("^"):
            try:
                re.compile(topic)
            except re.error as error:
                raise ValueError(f"not a regular expression ({error})") from error
        return topic

    @field_validator("start")
    @classmethod
    def _times_are_utc(cls, start: Any) -> Any:
        return start.replace(tzinfo=UTC) if isinstance(start, datetime) and not start.tzinfo else start

    @field_validator("consumers", "types", mode="before")
    @classmethod
    def _bare_names_take_defaults(cls, named: Any) -> Any:
        if not isinstance(named, dict):
            return named
        return {name: {} if settings is None else settings for name, settings in named.items()}


class WatchedTable(Section):
    """A table that the gate does not own, or `SCHEMA.*` for all in a schema. `db` defaults to `landing`."""

    table: Name
    db: Address | None = Field(default=None, repr=False)
    contract: Name | None = None
    policy: Name = "landing"
    consumers: dict[Name, ConsumerSettings | None] = {}


class LiveSettings(Section):
    """Checks of live tables. The worker leaves out one whose `verify_seconds` or `monitor_cron` is null."""

    tables: list[WatchedTable] = []
    verify_seconds: float | None = Field(default=300, gt=0)
    monitor_cron: str | None = None
    baseline: Literal["previous", "declared", "previous-suppress-reverts"] = "previous"
    attempts: int = Field(default=4, gt=0)
    concurrent_calls: int = Field(default=4, gt=0)
    cache_seconds: float = Field(default=30, ge=0)
    snapshot_keep_days: Days = None

    @field_validator("monitor_cron")
    @classmethod
    def _cron_is_valid(cls, cron: str | None) -> str | None:
        if cron is not None:
            from croniter import croniter

            try:
                croniter(cron).get_next()
            except ValueError:
                raise ValueError('not a cron schedule that comes round, such as "0 * * * *"') from None
        return cron


class Settings(Section):
    """A Driftgate configuration file."""

    kafka: dict[str, Literals] = Field(default={}, repr=False)
    registry: RegistrySettings = RegistrySettings()
    server: ServerSettings = ServerSettings()
    ledger: str = Field(default="sqlite:///.driftgate/ledger.db", repr=False)
    landing: Address = Field(default="duckdb:///warehouse.duckdb", repr=False)
    raw: Name | Literal[False] = ".driftgate/raw"
    raw_options: ObjectStoreSettings = ObjectStoreSettings()
    raw_keep_days: float | None = Field(default=None, ge=0)
    protect_key: SecretStr | None = None
    sync_policy: Literal["allow", "fail_closed"] = "allow"
    names: Names = Names()
    batch: BatchSettings = BatchSettings()
    timeouts: Timeouts = Timeouts()
    live: LiveSettings = LiveSettings()
    notify: dict[Name, Receiver] = {}
    policies: dict[Name, dict[str, str]] = {}
    consumers_from: ConsumersFrom | None = None
    defaults: StreamSettings = StreamSettings()
    streams: dict[Name, StreamSettings]

    @field_validator("raw", mode="before")
    @classmethod
    def _off_is_not_a_folder(cls, raw: Any) -> Any:
        return False if str(raw).lower() in ("false", "no", "off") else raw
