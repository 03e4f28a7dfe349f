"""A whole wire format in one module. A schema has a line `field NAME [UNIT]` for each integer field.

A message is its integers, with commas between them.
"""

import pyarrow as pa

from gate.decode.base import Decoded
from registry.compatibility.problems import Problem, Reason
from registry.errors import SchemaError
from registry.formats.base import SchemaFormat
from registry.model.schema import Schema
from registry.model.types import INT64, Field, Record


def units_by_name(text):
    lines = [line.split(maxsplit=2) for line in text.splitlines()]
    if any(words[:1] != ["field"] or len(words) < 2 for words in lines):
        raise SchemaError("each line must be `field NAME [UNIT]`.")
    return {name: unit[0] if unit else None for _, name, *unit in lines}


class ToyFormat(SchemaFormat):
    title, noun, hallmark, suffix = "Toy", "a toy schema", "with `field` lines", ".toy"

    def recognises(self, text):
        return text.startswith("field ")

    def read(self, source):
        fields = (Field(name, INT64, unit=unit) for name, unit in units_by_name(source.text).items())
        return Schema(Field("", Record(tuple(fields))))

    def canonical(self, text, *, normalize, referenced=()):
        return text.strip()

    def problems(self, reader, writer, policy):
        missing = units_by_name(reader.text).keys() - units_by_name(writer.text).keys()
        return [
            Problem(Reason.TYPE_MISMATCH, "nothing", "an integer").under(name) for name in sorted(missing)
        ]


class ToyDecoder:
    chunk_size = None

    def __init__(self, source):
        self._names = list(units_by_name(source.text))

    def decode(self, payloads, json_paths):
        rows = [self._parse(payload) for payload in payloads.to_pylist()]
        columns = {name: pa.array([row and row[name] for row in rows], pa.int64()) for name in self._names}
        return Decoded(
            columns, {index: "these are not its integers" for index, row in enumerate(rows) if not row}
        )

    def read_as(self, schema):
        return self

    def to_texts(self, payloads):
        return pa.array(
            [each.decode() if self._parse(each) else None for each in payloads.to_pylist()], "string"
        )

    def _parse(self, payload):
        try:
            return dict(zip(self._names, map(int, payload.split(b",")), strict=True))
        except ValueError:
            return None
