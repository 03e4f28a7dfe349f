"""Keeps Kafka Connect's values in their encoded form wherever release 0.1.0 stored them so.

That release read some of Connect's types as the bytes, records or integers in which they travel.
"""

import re
from collections.abc import Iterable, Sequence

from gate.decide.mappings import Convert, Mapping, Move, destination
from gate.model.columns import item_type
from gate.model.shape import Shape
from registry.model import paths
from registry.model.schema import Schema, walk
from registry.model.types import Type, describe

# A path, and the first word of its type's name, such as "binary" or "int".
Forms = frozenset[tuple[str, str]]


def known_forms(shape: Shape, schemas: Iterable[Schema], mappings: Iterable[Mapping]) -> Forms:
    """Return each path that a stream knows, paired with its type's name without size, such as `int`."""
    typed: list[tuple[str, Type]] = [(path, each.type) for one in schemas for path, each in walk(one.root)]
    for column in shape.columns:
        items = item_type(column.type)
        typed.append(
            (column.path if items is column.type else paths.child(column.path, paths.Inside.ITEMS), items)
        )
    names = [(path, describe(type_)) for path, type_ in typed]
    names += [(path, "record") for path in shape.records]
    names += [
        (each.path, each.when.type)
        for each in mappings
        if isinstance(each, Move | Convert) and each.when.type
    ]
    return frozenset((path, _sort(name)) for path, name in names)


def encoded_paths(schema: Schema, released: Forms | None, mappings: Sequence[Mapping]) -> frozenset[str]:
    """Return the paths of a schema's Connect values that a stream keeps encoded, under any name."""
    if not released:
        return frozenset()
    moves = [each for each in mappings if isinstance(each, Move)]
    return frozenset(
        path
        for path, field in walk(schema.root)
        if field.encoded
        if any(
            (each, _sort(describe(field.encoded))) in released for each in (path, destination(path, moves))
        )
    )


def _sort(type_name: str) -> str:
    return re.split("[^a-z]", type_name)[0]
