"""Finds the line on which a file names a field or a setting, so that a finding can be shown beside it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeAlias

import yaml

from gate.model.envelope import AFTER, BEFORE
from registry.documents import decode_text, read_bytes
from registry.errors import InputError
from registry.files import detect_odcs, detect_source, read_schema_text, split_message
from registry.formats.protobuf.format import PROTOBUF
from registry.model import paths

# The nodes inside one, each with the node that gives it a name, if it has one.
_Inside: TypeAlias = Iterator[tuple[yaml.Node | None, yaml.Node]]


class Lines:
    """The line numbers of the names in a valid file. JSON is parsed as YAML, whose parser keeps lines."""

    def __init__(self, root: yaml.Node | None, inside: Callable[[yaml.Node], _Inside]) -> None:
        self._lines: dict[tuple[str, ...], int] = {}
        waiting: list[tuple[tuple[str, ...], yaml.Node]] = [((), root)] if root else []
        seen: set[int] = set()  # an alias repeats a node
        while waiting:
            names, node = waiting.pop()
            if id(node) in seen:
                continue
            seen.add(id(node))
            for name, inner in reversed(list(inside(node))):
                place = (*names, str(name.value)) if name else names
                if name:
                    self._lines.setdefault(place, name.start_mark.line + 1)
                waiting.append((place, inner))

    @classmethod
    def of_schema(cls, file: Path | None) -> Self:
        if file and (odcs_object := _odcs_object(file)):
            return cls(odcs_object, _properties)
        lines = cls(_composed(file) if file else None, _fields)
        for path, line in _protobuf_lines(file).items() if file else ():
            lines._lines[tuple(step for step in paths.steps(path) if isinstance(step, str))] = line
        return lines

    @classmethod
    def of_config(cls, file: Path) -> Self:
        return cls(_composed(file), _settings)

    def of_path(self, path: str) -> int | None:
        return self.of_keys([step for step in paths.steps(path) if isinstance(step, str)])

    def of_row_path(self, path: str) -> int | None:
        """Return the line of a row's field in a change event's schema. Avro defines the row in `before`."""
        steps = [step for step in paths.steps(path) if isinstance(step, str)]
        named = (self._lines.get((side, *steps)) for side in (AFTER, BEFORE))
        return next(filter(None, named), None) or self.of_keys([AFTER, *steps])

    def of_keys(self, keys: Sequence[str | int]) -> int | None:
        """Return the line of a name, or of its nearest parent if the file does not write the name out."""
        names = tuple(map(str, keys))
        enclosing = (self._lines.get(names[:length]) for length in range(len(names), 0, -1))
        return next(filter(None, enclosing), None)


def _protobuf_lines(file: Path) -> dict[str, int]:
    with suppress(InputError):
        if (source := detect_source(read_schema_text(file))) and source.schema_type == PROTOBUF:
            from registry.formats.protobuf.reader import declaring_lines

            return declaring_lines(source)
    return {}


def _odcs_object(file: Path) -> yaml.Node | None:
    with suppress(InputError):
        if (chosen := detect_odcs(read_schema_text(file))) and (root := _composed(split_message(file)[0])):
            objects = _by_key(root).get("schema")
            if isinstance(objects, yaml.SequenceNode):
                found: yaml.Node = objects.value[chosen.contract["schema"].index(chosen.node)]
                return found
    return None


def _composed(file: Path) -> yaml.Node | None:
    try:
        text = decode_text(read_bytes(file))
        root: yaml.Node | None = yaml.compose(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except (InputError, yaml.YAMLError):
        return None
    return root


def _entries(node: yaml.Node) -> _Inside:
    if isinstance(node, yaml.MappingNode):
        yield from node.value


def _by_key(node: yaml.Node) -> dict[str, yaml.Node]:
    return {str(key.value): value for key, value in _entries(node) if key}


def _properties(node: yaml.Node) -> _Inside:
    """Yield the nodes inside an object or a property of an ODCS contract."""
    keys = _by_key(node)
    if isinstance(listed := keys.get("properties"), yaml.SequenceNode):
        yield from (
            (own.get("physicalName", own.get("name")), each)
            for each in listed.value
            if (own := _by_key(each))
        )
    yield from ((None, keys[key]) for key in ("items", "map", "value") if key in keys)


def _settings(node: yaml.Node) -> _Inside:
    """Yield the nodes inside a config's node. A list's items are named by their positions."""
    if isinstance(node, yaml.SequenceNode):
        for at, item in enumerate(node.value):
            yield yaml.ScalarNode("", str(at), item.start_mark), item
    yield from _entries(node)


def _fields(node: yaml.Node) -> _Inside:
    if isinstance(node, yaml.SequenceNode):
        yield from ((None, item) for item in node.value)
    for key, value in _entries(node):
        keyword = key and key.value
        if keyword in ("fields", "properties") and isinstance(value, yaml.MappingNode):
            yield from value.value
        elif keyword == "fields" and isinstance(value, yaml.SequenceNode):
            for field in value.value:
                yield from ((name, field) for key, name in _entries(field) if key and key.value == "name")
        elif keyword not in ("$defs", "definitions", "default", "examples"):
            yield None, value
