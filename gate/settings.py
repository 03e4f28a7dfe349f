"""The keys of `driftgate.yml`, with their types and defaults."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr, StringConstraints, field_validator

from registry.errors import InputError
from registry.model import paths

Name = Annotated[str, StringConstraints(min_length=1, pattern=r"^[^\x00-\x1f]+$")]
Count = Annotated[int, Field(ge=0)]
Literals = str | bool | int | float


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class RegistrySettings(Section):
    """Keys that are not listed here go to the client of the registry at `url`."""

    model_config = ConfigDict(extra="allow")

    store: str = Field(default="sqlite:///.driftgate/registry.db", repr=False)
    url: str | None = Field(default=None, repr=False)
    enforce_on_register: bool = False

    def __repr_args__(self) -> list[tuple[str, bool]]:
        """The client's keys may hold secrets."""
        return [("enforce_on_register", self.enforce_on_register)]


class Token(Section):
    name: Name
    token: SecretStr = Field(min_length=1)
    roles: list[Literal["read", "write", "approve"]] = ["read"]


class ServerSettings(Section):
    tokens: list[Token] = []
    tls_certificate: str | None = None
    tls_key: str | None = None
    tls_client_ca: str | None = None


class IcebergLanding(Section):
    iceberg: dict[str, Literals] = Field(repr=False)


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
    published: Name = "published"


class BatchSettings(Section):
    """A batch is committed when it reaches any of these."""

    records: int = Field(default=250_000, gt=0)
    megabytes: float = Field(default=32, gt=0)
    seconds: float = Field(default=1.0, gt=0)


class Limits(Section):
    new_columns_per_batch: Count = 25
    new_columns_per_day: Count = 100
    columns: Count = 1000


class ConsumerSettings(Section):
    policy: Name = "strict"
    reads: list[str] = []
    owner: str | None = None
    blocking: bool = True
    null_as: dict[str, Literals] = {}

    @field_validator("reads")
    @classmethod
    def _reads_are_paths(cls, reads: list[str]) -> list[str]:
        return _paths(reads)


class SubjectVersion(Section):
    subject: Name
    version: int = Field(gt=0)


class GroupStart(Section):
    group: Name


class StreamSettings(Section):
    topic: Name | None = None
    table: Name | None = None
    start: Literal["earliest", "latest"] | datetime | GroupStart = "earliest"
    managed: bool = True
    contract: Name | SubjectVersion | None = None
    policy: Name = "landing"
    on_hold: Literal["continue", "pause"] = "continue"
    json_columns: list[str] = []
    limits: Limits = Limits()
    consumers: dict[Name, ConsumerSettings] = {}

    @property
    def is_pattern(self) -> bool:
        return self.topic is not None and self.topic.startswith("^")

    @field_validator("json_columns")
    @classmethod
    def _json_columns_are_paths(cls, json_columns: list[str]) -> list[str]:
        return _paths(json_columns)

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

    @field_validator("consumers", mode="before")
    @classmethod
    def _bare_names_take_defaults(cls, consumers: Any) -> Any:
        if not isinstance(consumers, dict):
            return consumers
        return {name: {} if settings is None else settings for name, settings in consumers.items()}


class Settings(Section):
    """A Driftgate configuration file."""

    kafka: dict[str, Literals] = Field(default={}, repr=False)
    registry: RegistrySettings = RegistrySettings()
    server: ServerSettings = ServerSettings()
    ledger: str = Field(default="sqlite:///.driftgate/ledger.db", repr=False)
    landing: str | IcebergLanding = Field(default="duckdb:///warehouse.duckdb", repr=False)
    raw: Name | Literal[False] = ".driftgate/raw"
    raw_options: ObjectStoreSettings = ObjectStoreSettings()
    raw_keep_days: float | None = Field(default=None, ge=0)
    sync_policy: Literal["allow", "fail_closed"] = "allow"
    names: Names = Names()
    batch: BatchSettings = BatchSettings()
    policies: dict[Name, dict[str, str]] = {}
    defaults: StreamSettings = StreamSettings()
    streams: dict[Name, StreamSettings]

    @field_validator("raw", mode="before")
    @classmethod
    def _off_is_not_a_folder(cls, raw: Any) -> Any:
        return False if str(raw).lower() in ("false", "no", "off") else raw


def _paths(texts: list[str]) -> list[str]:
    """Each path in its one canonical spelling."""
    try:
        return [paths.canonical(text) for text in texts]
    except InputError as error:
        raise ValueError(str(error)) from error
