"""A contract as an audit reads it: the schema, and what its format can and cannot say about a column."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gate.audit.sync.field_list_editor import FieldListEditor
from registry.documents import parse_document
from registry.files import detect_odcs, format_of, parse_schema, read_schema_text
from registry.formats.base import SchemaFormat
from registry.formats.editor import Editor, Uneditable
from registry.formats.field_list import read_field_list
from registry.formats.json_schema.editor import JsonSchemaEditor
from registry.formats.odcs.reader import has_physical_types, read_odcs
from registry.formats.sql_types import UNBOUNDED_NUMERICS
from registry.model.schema import Schema
from registry.model.types import Type


@dataclass(frozen=True)
class Contract:
    """`as_sql` is `schema`, except that a `numeric` without digits is unbounded, as in PostgreSQL."""

    schema: Schema
    as_sql: Schema
    editor: Editor | None = None
    file: Path | None = None

    @classmethod
    def of(cls, schema: Schema, format_: SchemaFormat | None = None, file: Path | None = None) -> "Contract":
        with suppress(Uneditable):
            return cls(schema, schema, format_.editor() if format_ else None, file)
        return cls(schema, schema, None, file)

    @classmethod
    def parse(cls, text: str, name: str = "the schema", file: Path | None = None) -> "Contract":
        schema = parse_schema(text, name)
        if format_ := format_of(text):
            return cls.of(schema, format_, file)
        if chosen := detect_odcs(text):
            # Logical types alone say no more than JSON Schema's do.
            editor = None if has_physical_types(chosen) else JsonSchemaEditor()
            return cls(schema, read_odcs(chosen, UNBOUNDED_NUMERICS), editor, file)
        return cls(schema, read_field_list(parse_document(text), UNBOUNDED_NUMERICS), FieldListEditor(), file)

    @classmethod
    def load(cls, file: Path) -> "Contract":
        return cls.parse(read_schema_text(file), str(file), file)

    def nearest(self, type_: Type | None) -> tuple[Type, ...]:
        """Return the types that stand for a column's type, if the format cannot name it."""
        return self.editor.nearest(type_) if self.editor else ()
