"""The registry's requests and stored records. Their JSON is Confluent's, and is also the stored form."""

from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from registry.compatibility.levels import JsonPolicy, Level
from registry.formats.base import DEFAULT_SCHEMA_TYPE
from registry.store.names import LATEST, MAX_NUMBER

Number = Annotated[int, Field(ge=LATEST, le=MAX_NUMBER)]


class ConfluentModel(BaseModel):
    """A model with Confluent's JSON form. Null members count as absent, and unknown members are ignored."""

    model_config = ConfigDict(
        frozen=True, alias_generator=to_camel, populate_by_name=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {key: value for key, value in given.items() if value is not None}
        return given

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


class Reference(ConfluentModel):
    name: str
    subject: str
    version: Number


class Metadata(ConfluentModel):
    tags: dict[str, list[str]] = {}
    properties: dict[str, str] = {}
    sensitive: list[str] = []


class Rule(ConfluentModel):
    """A Confluent data contract rule. Clients run rules; the registry only stores them."""

    name: Annotated[str, Field(min_length=1)]
    doc: str | None = None
    kind: Literal["TRANSFORM", "CONDITION"] | None = None
    mode: Literal["UPGRADE", "DOWNGRADE", "UPDOWN", "WRITE", "READ", "WRITEREAD"] | None = None
    type: str | None = None
    tags: list[str] = []
    params: dict[str, str] = {}
    expr: str | None = None
    on_success: str | None = None
    on_failure: str | None = None
    disabled: bool = False


class RuleSet(ConfluentModel):
    migration_rules: list[Rule] = []
    domain_rules: list[Rule] = []
    encoding_rules: list[Rule] = []
    enable_at: str | None = None

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        """Refuse two rules with one name, because default, own and override rules are merged by name."""
        for rules in (self.migration_rules, self.domain_rules, self.encoding_rules):
            if len({rule.name for rule in rules}) < len(rules):
                raise ValueError("two rules have the same name")
        return self


class Submission(ConfluentModel):
    """A schema as a client sends it. An `id` or `version` below 1 counts as not given."""

    text: Annotated[str, Field(alias="schema")] = ""
    schema_type: str = DEFAULT_SCHEMA_TYPE
    references: list[Reference] = []
    metadata: Metadata | None = None
    rule_set: RuleSet | None = None
    id: Number = 0
    version: Number = 0
    guid: str | None = None


class Config(ConfluentModel):
    """A subject's or the registry's settings. None means not set here."""

    compatibility: Level | None = None
    compatibility_policy: JsonPolicy | None = None
    compatibility_group: str | None = None
    normalize: bool | None = None
    alias: str | None = None
    validate_fields: bool | None = None
    validate_rules: bool | None = None
    validate_new_schemas: bool | None = None
    default_metadata: Metadata | None = None
    override_metadata: Metadata | None = None
    default_rule_set: RuleSet | None = None
    override_rule_set: RuleSet | None = None

    @field_validator("compatibility", "compatibility_policy", mode="before")
    @classmethod
    def _in_any_case(cls, given: Any) -> Any:
        return given.upper() if isinstance(given, str) else given

    def over(self, base: "Config") -> "Config":
        return base.model_copy(update={name: value for name, value in self if value is not None})


class Mode(StrEnum):
    READWRITE = "READWRITE"
    READONLY = "READONLY"
    READONLY_OVERRIDE = "READONLY_OVERRIDE"
    IMPORT = "IMPORT"


class Show(Enum):
    """Which versions a query sees: the live ones, the soft-deleted ones, or both."""

    LIVE = "live"
    DELETED = "deleted"
    ALL = "all"


class Content(ConfluentModel):
    """Everything that identifies a schema. Equal contents share an id within a context."""

    schema_type: str
    text: Annotated[str, Field(alias="schema")]
    references: list[Reference] = []
    metadata: Metadata | None = None
    rule_set: RuleSet | None = None


@dataclass(frozen=True)
class StoredSchema:
    id: int
    guid: str
    content: Content
    context: str


@dataclass(frozen=True)
class Version:
    subject: str
    number: int
    schema: StoredSchema
    registered_ms: int
    deleted: bool = False
