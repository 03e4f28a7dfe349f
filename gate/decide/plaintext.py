"""States the meaning of plaintext where it meets ciphertext, so that the two conflict."""

from collections.abc import Mapping

from msgspec.structs import replace

from gate.decide.state import StreamState
from gate.model.encryption import PLAINTEXT, is_ciphertext
from gate.model.semantics import Semantics, outermost
from gate.model.shape import Shape
from registry.model.schema import Schema, fields_by_path, rewrite
from registry.model.types import Field


def with_plaintext_fields(schema: Schema, shape: Shape) -> Schema:
    """Mark the incoming fields that state no meaning, and whose stored values are ciphertext."""
    encrypted = {outermost(path) for path, each in shape.semantics.items() if is_ciphertext(each.meaning)}

    def stated(path: str, field: Field) -> Field:
        return replace(field, meaning=PLAINTEXT) if path in encrypted and not field.meaning else field

    return rewrite(schema, stated) if encrypted else schema


def with_plaintext_columns(shape: Shape, incoming: Mapping[str, Semantics], state: StreamState) -> Shape:
    """Mark the stored values that have no meaning, and whose incoming ones are ciphertext."""
    encrypted = {outermost(path) for path, each in incoming.items() if is_ciphertext(each.meaning)}
    if not encrypted or not (state.started or state.accepted):
        return shape
    # Only a schema tells what a JSON column has inside.
    stored = shape.by_path.keys() | (fields_by_path(state.newest.schema) if state.newest else ())
    stated = {
        path: replace(shape.semantics.get(path, Semantics()), meaning=PLAINTEXT)
        for path in encrypted & stored
        if not shape.semantics_of(path).meaning
    }
    return replace(shape, semantics=shape.semantics | stated)
