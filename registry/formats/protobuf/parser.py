"""Parses `.proto` text: proto2, proto3 and editions."""

from functools import lru_cache

from registry.formats.protobuf import syntax
from registry.formats.protobuf.options import parse_bracketed, parse_option
from registry.formats.protobuf.syntax import Field, File, Message, Option, Range
from registry.formats.protobuf.tokens import MAX_NESTING, Tokens
from registry.wording import either

_VERSIONS = {"syntax": ("proto2", "proto3"), "edition": ("2023", "2024")}
_LABELS = ("optional", "required", "repeated")
_VISIBILITIES = ("export", "local")


@lru_cache(16)
def parse(text: str) -> File:
    return _Parser(Tokens(text)).file()


class _Parser:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._file = File()

    def file(self) -> File:
        tokens, file = self._tokens, self._file
        if known := _VERSIONS.get(keyword := tokens.next):
            tokens.take()
            tokens.expect("=")
            if (version := tokens.string()) not in known:
                raise tokens.fault(f"`{keyword}` must be {either(known)}.")
            file.syntax = version
            tokens.expect(";")
        while tokens.next:
            if tokens.accept("package"):
                self._package()
            elif tokens.accept("import"):
                modifier = tokens.take() if tokens.next in ("public", "weak", "option") else ""
                file.imports.append(syntax.Import(tokens.string(), modifier))
                tokens.expect(";")
            elif tokens.accept("service"):
                file.services.append(self._service())
            elif not (tokens.accept(";") or self._option(file.options) or self._definition(file)):
                raise tokens.unexpected("`message`, `enum`, `import` or another statement")
        file.tokens = tokens.count
        return file

    def _package(self) -> None:
        tokens, file = self._tokens, self._file
        if file.package:
            raise tokens.fault("the file has a package already. Keep one.")
        file.package = tokens.dotted_name()
        if file.package.startswith(".") or file.package.count(".") >= MAX_NESTING:
            raise tokens.fault(f"a package is at most {MAX_NESTING} names, with dots between them.")
        tokens.expect(";")

    def _option(self, options: list[Option]) -> bool:
        if found := self._tokens.accept("option"):
            options.append(parse_option(self._tokens))
            self._tokens.expect(";")
        return found

    def _definition(self, holder: File | Message) -> bool:
        """Parse a message, an enum or an `extend`, if one comes next."""
        tokens, line = self._tokens, self._tokens.line
        visibility = tokens.take() if self._file.syntax == "2024" and tokens.next in _VISIBILITIES else ""
        if tokens.accept("message"):
            holder.messages.append(self._body(Message(tokens.name(), visibility=visibility, line=line)))
        elif tokens.accept("enum"):
            holder.enums.append(self._enum(syntax.Enum(tokens.name(), visibility=visibility, line=line)))
        elif visibility:
            raise tokens.unexpected("`message` or `enum`")
        elif tokens.accept("extend"):
            extendee = tokens.dotted_name()
            holder.extends.append(syntax.Extend(extendee, [self._field() for _ in tokens.statements()], line))
        else:
            return False
        return True

    def _body(self, message: Message) -> Message:
        tokens = self._tokens
        for _ in tokens.statements():
            if tokens.accept("oneof"):
                message.oneofs.append(oneof := syntax.Oneof(tokens.name(), line=tokens.line))
                for _ in tokens.statements():
                    if not self._option(oneof.options):
                        oneof.fields.append(self._field(in_oneof=True))
            elif tokens.accept("reserved"):
                message.reserved.append(self._ranges(syntax.LARGEST_NUMBER, or_names=True))
            elif tokens.accept("extensions"):
                message.extensions.append(self._ranges(syntax.LARGEST_NUMBER, or_names=False))
            elif not (self._option(message.options) or self._definition(message)):
                message.fields.append(self._field())
        return message

    def _field(self, *, in_oneof: bool = False) -> Field:
        tokens, line, key = self._tokens, self._tokens.line, None
        label = tokens.take() if tokens.next in _LABELS else ""
        type_ = tokens.dotted_name()
        if type_ == "map" and tokens.accept("<"):
            key = tokens.dotted_name()
            tokens.expect(",")
            type_ = tokens.dotted_name()
            tokens.expect(">")
        self._check_label(label, is_map=key is not None, in_oneof=in_oneof)
        name = tokens.name()
        tokens.expect("=")
        field = Field(name, tokens.integer(), type_, label, parse_bracketed(tokens), key, line=line)
        if type_ == "group" and tokens.next == "{" and self._file.is_proto2 and not key:
            field.name, field.type, field.group = name.lower(), name, self._body(Message(name, line=line))
        else:
            tokens.expect(";")
        return field

    def _check_label(self, label: str, *, is_map: bool, in_oneof: bool) -> None:
        file, fault = self._file, self._tokens.fault
        if is_map and in_oneof:
            raise fault("a map cannot be in a oneof. Wrap it in a message.")
        if label and (is_map or in_oneof):
            raise fault(f"{'a map' if is_map else 'a field of a oneof'} takes no label. Remove `{label}`.")
        if file.is_proto2 and not (label or is_map or in_oneof):
            advice = 'Add one, or start the file with `syntax = "proto3";`.'
            raise fault(f"a proto2 field needs {either([f'`{each}`' for each in _LABELS])}. {advice}")
        if (label == "required" and not file.is_proto2) or (label == "optional" and file.is_edition):
            raise fault(f"{'an edition' if file.is_edition else 'proto3'} has no label `{label}`. Remove it.")

    def _ranges(self, largest: int, *, or_names: bool) -> list[Range | str]:
        tokens, found = self._tokens, list[Range | str]()
        while not found or tokens.accept(","):
            if or_names and (tokens.at_string or tokens.at_name):
                found.append(tokens.name() if self._file.is_edition else tokens.string())
                continue
            first = last = tokens.integer()
            if tokens.accept("to"):
                last = largest if tokens.accept("max") else tokens.integer()
            found.append(Range(first, last))
        if not or_names:
            parse_bracketed(tokens)  # Only a compiler's own checks read an extension range's options.
        tokens.expect(";")
        return found

    def _enum(self, enum: syntax.Enum) -> syntax.Enum:
        tokens = self._tokens
        for _ in tokens.statements():
            if tokens.accept("reserved"):
                enum.reserved.append(self._ranges(syntax.LARGEST_ENUM_NUMBER, or_names=True))
            elif not self._option(enum.options):
                line, name = tokens.line, tokens.name()
                tokens.expect("=")
                enum.constants.append(syntax.Constant(name, tokens.integer(), parse_bracketed(tokens), line))
                tokens.expect(";")
        return enum

    def _service(self) -> syntax.Service:
        tokens = self._tokens
        service = syntax.Service(tokens.name(), line=tokens.line)
        for _ in tokens.statements():
            if not self._option(service.options):
                service.methods.append(self._method())
        return service

    def _method(self) -> syntax.Method:
        tokens, line = self._tokens, self._tokens.line
        tokens.expect("rpc")
        name, (streams_request, request) = tokens.name(), self._argument()
        tokens.expect("returns")
        streams_response, response = self._argument()
        method = syntax.Method(name, request, response, streams_request, streams_response, line=line)
        if not tokens.accept(";"):
            for _ in tokens.statements():
                if not self._option(method.options):
                    raise tokens.unexpected("`option`")
        return method

    def _argument(self) -> tuple[bool, str]:
        self._tokens.expect("(")
        argument = self._tokens.accept("stream"), self._tokens.dotted_name()
        self._tokens.expect(")")
        return argument
