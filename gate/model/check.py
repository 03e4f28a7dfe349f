"""A loader's request to check a schema, and the gate's answer: the same in Python, HTTP and the CLI."""

import base64
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from gate.model.table import TableName
from registry.drift.policies import Status
from registry.errors import InputError
from registry.formats.base import FORMATS
from registry.model.schema import Schema

if TYPE_CHECKING:
    import pyarrow as pa

SchemaLike: TypeAlias = "int | str | Mapping[str, Any] | list[Any] | Schema | pa.Schema"
Dialect: TypeAlias = Literal["duckdb", "postgres", "spark", "snowflake", "bigquery"]
_SchemaType: TypeAlias = Literal[(*sorted(FORMATS), "ARROW")]  # type: ignore[valid-type]


class TargetColumn(BaseModel):
    """A column that the table must have. `name` and `type` are the loader's; `path` is its source."""

    model_config = ConfigDict(frozen=True, extra="allow")

    name: str
    type: str
    path: str
    unit: str | None = None
    meaning: str | None = None


class Answer(BaseModel):
    """The gate's decision on a schema, with the diff report and the DDL. If held, `allowed` is false."""

    model_config = ConfigDict(frozen=True, extra="allow")

    stream: str
    allowed: bool
    status: Status
    summary: str
    baseline_version: str
    candidate_version: str
    policy: dict[str, str]
    coverage_complete: bool
    changes: list[dict[str, Any]]
    unjudged: list[dict[str, str]] = []
    plan: dict[str, Any] | None
    consumers: dict[str, Status]
    downstream: list[dict[str, Any]] = []
    ddl: list[str]
    columns: list[TargetColumn]
    mappings: list[dict[str, Any]]
    dialect: str | None = None
    hold: int | None = None
    record: str | None = None  # which of the schema's records was judged, if the gate chose one
    freshness: Literal["FRESH", "CACHE_STALE"] = "FRESH"


class PresentColumn(BaseModel):
    name: str
    type: str


class CheckRequest(BaseModel):
    """A loader's schema, with its SQL dialect and its table's columns if it gives them.

    `schema` is text or JSON in any format that Driftgate reads or, with `schemaType` ARROW, an IPC schema in
    base64. `table` is `schema.name`, for a table that is not called what the config calls it.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, serialize_by_alias=True)

    text: str | None = Field(default=None, alias="schema")
    schema_type: _SchemaType | None = Field(default=None, alias="schemaType")
    schema_id: int | None = Field(default=None, ge=0, lt=2**31)
    dialect: Dialect | None = None
    columns: dict[str, str] | list[PresentColumn] | None = None
    table: str | None = None

    @field_validator("text", mode="before", json_schema_input_type=str | dict[str, Any] | list[Any] | None)
    @classmethod
    def _as_text(cls, schema: object) -> object:
        try:
            return json.dumps(schema, default=dict) if isinstance(schema, Mapping | list) else schema
        except (TypeError, ValueError, RecursionError):
            raise ValueError("it has a value that is not JSON, or is nested too deeply") from None

    @model_validator(mode="after")
    def _names_one_schema(self) -> "CheckRequest":
        if (self.text is None) == (self.schema_id is None):
            raise ValueError("give either `schema` or `schema_id`")
        return self

    @property
    def present_columns(self) -> dict[str, str] | None:
        columns = self.columns
        return {each.name: each.type for each in columns} if isinstance(columns, list) else columns


def table_name(text: str) -> TableName:
    schema, _, name = text.partition(".")
    if not schema or not name or "." in name:
        raise InputError(f"table: `{text}` is not a schema and a name. Write it like landing.orders.")
    return TableName(schema, name)


def check_request(
    schema: SchemaLike, dialect: str | None, columns: Mapping[str, str] | None, table: str | None = None
) -> CheckRequest:
    """Build a request from a registry id, a schema's text or parsed JSON, a `Schema` or an Arrow schema."""
    named: dict[str, Any]
    if isinstance(schema, int):
        named = {"schema_id": schema}
    elif isinstance(schema, str | Mapping | list):
        named = {"schema": schema}
    elif isinstance(schema, Schema):
        if schema.file_text is None:
            raise InputError("This Schema was built or edited in code. Give one from `load_schema`, or text.")
        named = {"schema": schema.file_text}
    elif hasattr(schema, "serialize"):
        named = {"schema": base64.b64encode(schema.serialize()).decode(), "schemaType": "ARROW"}
    else:
        raise InputError(
            f"A {type(schema).__name__} is not a schema. Give an id, a schema's text or an Arrow schema, "
            "or read a file with `registry.load_schema`."
        )
    try:
        return CheckRequest.model_validate(named | {"dialect": dialect, "columns": columns, "table": table})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]}: {first['msg']}.") from None
