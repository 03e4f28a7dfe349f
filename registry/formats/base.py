"""The interface that each schema format implements, and the table of formats."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from enum import IntEnum, auto
from pkgutil import resolve_name
from typing import Any, NamedTuple

from registry.compatibility.levels import JsonPolicy
from registry.compatibility.problems import Problem
from registry.errors import SchemaError
from registry.formats.editor import Editor, Uneditable
from registry.formats.source import SchemaSource
from registry.model.schema import Schema
from registry.wording import either

# The class of each format, by Confluent's `schemaType`. A class is imported on first use.
FORMATS: dict[str, str] = {
    "JSON": "registry.formats.json_schema.format:JsonSchemaFormat",
    "AVRO": "registry.formats.avro.format:AvroFormat",
    "PROTOBUF": "registry.formats.protobuf.format:ProtobufFormat",
}
DEFAULT_SCHEMA_TYPE = "AVRO"  # what an absent `schemaType` means to Confluent's registry


class Match(IntEnum):
    """How strongly a JSON or YAML document looks like a schema of one format. The strongest match wins."""

    NONE = auto()
    POSSIBLE = auto()
    LIKELY = auto()
    CERTAIN = auto()


class IgnoredType(NamedTuple):
    """A logical type that a schema declares and that readers ignore. `driftgate lint` reports it."""

    path: str
    message: str
    next_step: str


class SchemaFormat(ABC):
    """A schema language, such as Avro. Its methods do no I/O, and raise SchemaError for an invalid schema."""

    title: str  # "Avro"
    noun: str  # "an Avro schema"
    hallmark: str  # how a person recognises one: "with `type` and `fields`"
    suffix: str  # of a schema file: ".avsc"
    decimal_numbers = False  # whether messages carry numbers as decimal text, and not as binary floats

    def recognises(self, text: str) -> bool:
        """Return whether `text` is in this format's own syntax. JSON and YAML go to `match` instead."""
        return False

    def match(self, document: Any) -> Match:
        """Return how strongly a parsed JSON or YAML document looks like a schema of this format."""
        return Match.NONE

    @abstractmethod
    def read(self, source: SchemaSource) -> Schema:
        """Check a schema and convert it to the common model."""

    @abstractmethod
    def canonical(self, text: str, *, normalize: bool, referenced: Iterable[str] = ()) -> str:
        """Return the text that the registry stores. `referenced` has the names of the schema's references.

        An imported schema need not be valid, so what is not understood is kept as it is.
        """

    def normal_form(self, source: SchemaSource, as_sent: str, referenced: Iterable[str]) -> str:
        """Return the normalized text of a schema that a client has sent with the text `as_sent`."""
        return self.canonical(source.text, normalize=True, referenced=referenced)

    def serialized(self, source: SchemaSource) -> str:
        """Return the text for a client that asks for `format=serialized`."""
        return source.text

    @abstractmethod
    def problems(self, reader: SchemaSource, writer: SchemaSource, policy: JsonPolicy) -> list[Problem]:
        """Return the reasons why `reader` cannot read data that was written with `writer`."""

    def check_new(self, source: SchemaSource) -> None:  # noqa: B027
        """Refuse what the format's specification forbids, but `read` accepts from other writers."""

    def check_registration(self, source: SchemaSource) -> None:
        """Refuse a schema that `read` accepts, but that this registry must not take, except by import."""
        self.check_new(source)

    def record_name(self, source: SchemaSource) -> str | None:
        """Return the full name of the record that a valid schema describes, if it has one."""
        return None

    def record_names(self, source: SchemaSource, *, outermost: bool = False) -> Sequence[str]:
        """Return the names that the source's `message` may have, or only those that no other one uses."""
        return ()

    def branches(self, source: SchemaSource) -> Sequence[SchemaSource | None]:
        """Return each branch of a top-level union as a schema, with None for one that is no named record."""
        return ()

    def file_text(self, source: SchemaSource) -> str:
        """Return the schema as the text of one file, with its references inlined if the format can."""
        return source.text

    def ignored_types(self, source: SchemaSource) -> Iterable[IgnoredType]:
        """Return the logical types of a valid schema that have no effect."""
        return ()

    def editor(self) -> Editor:
        """Return the editor with which `driftgate sync-from-live` patches a contract of this format."""
        raise Uneditable(f"{self.noun} cannot be patched")


def find_format(schema_type: str) -> SchemaFormat:
    """Return the format with this `schemaType`, or raise SchemaError."""
    if schema_type not in FORMATS:
        raise SchemaError(f"{schema_type} schemas are not supported. Use {either(format_titles())}.")
    format_: SchemaFormat = resolve_name(FORMATS[schema_type])()
    return format_


def all_formats() -> dict[str, SchemaFormat]:
    """Return every format by its `schemaType`, in alphabetical order."""
    return {schema_type: find_format(schema_type) for schema_type in sorted(FORMATS)}


def format_titles() -> Sequence[str]:
    return [each.title for each in all_formats().values()]
