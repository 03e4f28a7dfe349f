"""Normalizes a file, so that two spellings of one schema have one text.

Names become full names, and all that has no order is sorted. Messages keep theirs, which indexes count.
"""

from dataclasses import replace

from registry.formats.protobuf import syntax
from registry.formats.protobuf.defaults import default_text
from registry.formats.protobuf.linked import EnumType, LinkedField, LinkedFile, MessageType, Scope
from registry.formats.protobuf.maps import with_maps_folded
from registry.formats.protobuf.options import as_list, as_whole, merged
from registry.formats.protobuf.symbols import outwards
from registry.formats.protobuf.syntax import Option, OptionValue, Range, Word, qualified
from registry.formats.protobuf.tokens import integer_of, is_number


def normalized(file: LinkedFile, *, keep_indexes: bool) -> syntax.File:
    """Return the normal form. Java's client leaves map entries out of its indexes; others `keep_indexes`."""
    return _Normalizer(file, keep_indexes).file()


class _Normalizer:
    def __init__(self, file: LinkedFile, keep_indexes: bool) -> None:
        self._file = file
        self._keep_indexes = keep_indexes

    def file(self) -> syntax.File:
        file, node = self._file, self._file.node
        return replace(
            node,
            syntax="" if node.is_proto2 else node.syntax,
            imports=sorted(set(node.imports)),
            options=self._options(node.options, node.package),
            messages=list(map(self._message, file.messages[: len(node.messages)])),
            enums=list(map(self._enum, file.enums)),
            extends=self._extends(file),
            services=list(map(self._service, node.services)),
        )

    def _message(self, message: MessageType) -> syntax.Message:
        node, scope = message.node, message.full_name
        options = {each.name: self._options(each.options, scope) for each in node.oneofs}
        members: dict[str | None, list[syntax.Field]] = {None: []}
        for field in sorted(message.fields, key=lambda each: each.number):
            members.setdefault(field.oneof, []).append(self._field(field))
        node = replace(
            node,
            fields=members[None],
            oneofs=[syntax.Oneof(name, fields, options[name]) for name, fields in members.items() if name],
            messages=list(map(self._message, message.messages[: len(node.messages)])),
            enums=list(map(self._enum, message.enums)),
            extends=self._extends(message),
            reserved=_one_each(node.reserved),
            extensions=_one_each(node.extensions),
            options=self._options(node.options, scope),
        )
        return with_maps_folded(node, scope, keep_indexes=self._keep_indexes)

    def _field(self, field: LinkedField) -> syntax.Field:
        implied = Option(("json_name",), syntax.json_name(field.node.name))
        options = [each for each in field.node.options if each != implied]
        if (default := default_text(field)) and field.kind not in ("string", "bytes"):
            options = [
                each._replace(value=Word(default)) if each.name == ("default",) else each for each in options
            ]
        node = replace(field.node, options=self._options(options, field.scope))
        if node.group and field.message:
            return replace(node, group=self._message(field.message))
        values = field.message.fields[1] if node.key and field.message else field
        named = values.message or values.enum
        return replace(node, type=f".{named.full_name}") if named else node

    def _extends(self, scope: Scope) -> list[syntax.Extend]:
        found: dict[str, list[syntax.Field]] = {}
        for each in scope.extensions:
            assert each.extendee
            found.setdefault(f".{each.extendee.full_name}", []).append(self._field(each))
        return [syntax.Extend(name, sorted(each, key=lambda one: one.number)) for name, each in found.items()]

    def _enum(self, enum: EnumType) -> syntax.Enum:
        node, scope = enum.node, enum.full_name
        constants = [replace(each, options=self._options(each.options, scope)) for each in node.constants]
        # An open enum must start with 0, and a number's first name is the one that lands.
        constants.sort(key=lambda each: (bool(each.number) and not enum.is_closed, each.number))
        options = self._options(node.options, scope)
        return replace(node, constants=constants, reserved=_one_each(node.reserved), options=options)

    def _service(self, service: syntax.Service) -> syntax.Service:
        types, scope = self._file.rpc_types, qualified(self._file.full_name, service.name)
        methods = [
            replace(
                each,
                request=f".{types[service.name, each.request]}",
                response=f".{types[service.name, each.response]}",
                options=self._options(each.options, scope),
            )
            for each in service.methods
        ]
        return replace(service, methods=methods, options=self._options(service.options, scope))

    def _options(self, options: list[Option], scope: str) -> list[Option]:
        """Sort options, and join those that set parts of one value. One that is not known keeps its parts."""
        given: dict[tuple[str, ...], list[Option]] = {}
        for option in options:
            if name := self._known_name(option.name[0], scope):
                option = option._replace(name=(name, *option.name[1:]))
            given.setdefault(option.name[:1] if name else option.name, []).append(option)
        found: list[Option] = []
        for key, each in sorted(given.items()):
            in_parts = any(len(one.name) > len(key) for one in each)
            values = as_list(merged(list(map(as_whole, each)))) if in_parts else [one.value for one in each]
            found += (Option(key, _value(value)) for value in values)
        return found

    def _known_name(self, written: str, scope: str) -> str | None:
        if not written.startswith("("):
            return written
        name = written[1:-1]
        candidates = (
            [name[1:]] if name.startswith(".") else (qualified(each, name) for each in outwards(scope))
        )
        return next((f"({each})" for each in candidates if each in self._file.extension_names), None)


def _one_each(statements: list[list[Range | str]]) -> list[list[Range | str]]:
    each: list[Range | str] = [*sorted(syntax.ranges(statements)), *sorted(syntax.names(statements))]
    return [[one] for one in each]


def _value(value: OptionValue) -> OptionValue:
    match value:
        case Word(text) if (whole := integer_of(text)) is not None:
            return Word(str(whole))
        case Word(text) if is_number(text):
            return Word(repr(float(text.rstrip("fF"))).removesuffix(".0"))
        case [only]:
            return _value(only)
        case list():
            items = list(map(_value, value))
            keys = [each.get("key") if isinstance(each, dict) else None for each in items]
            is_map = all(isinstance(each, str) for each in keys)
            return (
                [items[at] for at in sorted(range(len(items)), key=lambda at: str(keys[at]))]
                if is_map
                else items
            )
        case dict():
            return {key: _value(value[key]) for key in sorted(value) if value[key] != []}
        case _:
            return value
