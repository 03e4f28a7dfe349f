"""Confluent's rules for whether one Protobuf schema can read what another wrote.

Messages are paired by name, and their fields by number. Enums, and the names of fields, play no part.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from registry.compatibility.comparison import MAX_PROBLEMS
from registry.compatibility.problems import Problem, Reason
from registry.formats.protobuf.linked import LinkedField, MessageType, Scope
from registry.formats.protobuf.linker import compile_source
from registry.formats.source import SchemaSource

_ALIKE = (
    ("int32", "int64", "uint32", "uint64", "bool", "enum"),
    ("sint32", "sint64"),
    ("fixed32", "sfixed32"),
    ("fixed64", "sfixed64"),
    ("string", "bytes"),
    ("float",),
    ("double",),
)
_ENCODINGS = {kind: kinds[0] for kinds in _ALIKE for kind in kinds}


def protobuf_problems(reader: SchemaSource, writer: SchemaSource) -> list[Problem]:
    return list(islice(_Comparison().files(reader, writer), MAX_PROBLEMS))


class _Comparison:
    """Compares each pair of messages once: those of the two files, and the imported ones that they use."""

    def __init__(self) -> None:
        self._pairs: list[tuple[MessageType, MessageType]] = []
        self._seen: set[tuple[MessageType, MessageType]] = set()

    def files(self, reader: SchemaSource, writer: SchemaSource) -> Iterator[Problem]:
        reading, writing = compile_source(reader), compile_source(writer)
        if reading.full_name != writing.full_name:
            old, new = (f"`{each.full_name}`" if each.full_name else "none" for each in (writing, reading))
            yield Problem(Reason.PACKAGE_CHANGED, old, new)
        yield from self._declared(reading, writing)
        for read, written in self._pairs:  # The list grows as fields lead to further messages.
            yield from self._message(read, written)

    def _declared(self, reader: Scope, writer: Scope) -> Iterator[Problem]:
        by_name = {each.node.name: each for each in reader.messages}
        for written in writer.messages:
            if written.node.is_map_entry:
                continue
            if read := by_name.get(written.node.name):
                self._pair(read, written)
                yield from self._declared(read, written)
            else:
                yield Problem(Reason.MESSAGE_REMOVED, steps=_steps(written))

    def _pair(self, reader: MessageType, writer: MessageType) -> None:
        if (reader, writer) not in self._seen:
            self._seen.add((reader, writer))
            self._pairs.append((reader, writer))

    def _message(self, reader: MessageType, writer: MessageType) -> Iterator[Problem]:
        read, written = ({each.number: each for each in one.fields} for one in (reader, writer))
        oneofs: defaultdict[str, list[LinkedField]] = defaultdict(list)
        for field in reader.fields:
            old, steps = written.get(field.number), _steps(reader, field.node.name)
            if field.oneof:
                oneofs[field.oneof].append(field)
            if old and old.oneof == field.oneof:
                yield from (Problem(*each, steps) for each in self._types(field, old))
            elif field.is_required:
                yield Problem(Reason.REQUIRED_FIELD_ADDED, steps=steps)
        for old in writer.fields:
            new, steps = read.get(old.number), _steps(writer, old.node.name)
            if old.is_required and new is None:
                yield Problem(Reason.REQUIRED_FIELD_REMOVED, steps=steps)
            if old.oneof in oneofs and (new is None or new.oneof != old.oneof):
                yield Problem(Reason.ONEOF_FIELD_REMOVED, f"`{old.oneof}`", steps=steps)
        for name, members in oneofs.items():
            earlier = [written[each.number] for each in members if each.number in written]
            moved = [f"`{each.node.name}`" for each in earlier if not each.oneof]
            if moved and len(earlier) > 1:
                rule = (
                    Reason.MULTIPLE_FIELDS_MOVED_TO_ONEOF
                    if moved[1:]
                    else Reason.FIELD_MOVED_TO_EXISTING_ONEOF
                )
                yield Problem(rule, ", ".join(moved[:10]), steps=_steps(reader, name))

    def _types(self, reader: LinkedField, writer: LinkedField) -> Iterator[tuple[Reason, str, str]]:
        types, labels = (writer.type_name, reader.type_name), (writer.node.label, reader.node.label)
        if reader.map_entry and writer.map_entry:
            for pair in zip(reader.map_entry.fields, writer.map_entry.fields, strict=True):
                yield from ((rule, *types) for rule, _, _ in self._types(*pair))
        elif reader.map_entry or writer.map_entry or bool(reader.message) != bool(writer.message):
            yield Reason.FIELD_KIND_CHANGED, *types
        elif reader.message and writer.message:
            if reader.message.local_name != writer.message.local_name:
                yield Reason.FIELD_NAMED_TYPE_CHANGED, *types
            elif reader.is_delimited != writer.is_delimited:
                forms = ["a group" if each.is_delimited else "a message" for each in (writer, reader)]
                yield Reason.FIELD_KIND_CHANGED, forms[0], forms[1]
            else:
                self._pair(reader.message, writer.message)
        elif _ENCODINGS[reader.kind] != _ENCODINGS[writer.kind]:
            yield Reason.FIELD_SCALAR_KIND_CHANGED, *types
        elif all(labels) and labels[0] != labels[1] and _ENCODINGS[reader.kind] != "string":
            yield Reason.FIELD_NUMERIC_LABEL_CHANGED, *labels


def _steps(message: MessageType, *names: str) -> tuple[str, ...]:
    return (*message.local_name.split("."), *names)
