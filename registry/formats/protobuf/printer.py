"""Writes a parsed file as text, in the layout that Confluent's registry stores."""

import re
from collections.abc import Iterable

from registry.formats.protobuf import syntax
from registry.formats.protobuf.syntax import Field, File, Message, Option, OptionValue, Range, Word

_SPECIAL = re.compile(r"""[\x00-\x1f\x7f\\'"\udc80-\udcff]""")
_ESCAPES = dict(zip("\a\b\f\n\r\t\v\\'\"", "abfnrtv\\'\"", strict=True))
_LAST_OPTIONS = (("default",), ("json_name",))


def file_text(file: File) -> str:
    head = f'{"edition" if file.is_edition else "syntax"} = "{file.syntax}";\n' if file.syntax else ""
    head += f"package {file.package};\n" if file.package else ""
    imports = sorted(file.imports, key=lambda each: ("", "public", "weak", "option").index(each.modifier))
    return head + _sections(
        [f"{_words('import', each.modifier, quoted(each.name))};\n" for each in imports],
        _options(file.options),
        _types(file, file),
        [_extend(each, file) for each in file.extends],
        [_service(each) for each in file.services],
    )


def quoted(text: str) -> str:
    def escape(found: re.Match[str]) -> str:
        return "\\" + _ESCAPES.get(found[0], f"{ord(found[0]) & 0xFF:03o}")

    return f'"{_SPECIAL.sub(escape, text)}"'


def value_text(value: OptionValue) -> str:
    match value:
        case Word(text):
            return text
        case str():
            return quoted(value)
        case list():
            return _listed("[", map(value_text, value), "]")
        case _:
            return _listed("{", (f"{key}: {value_text(each)}" for key, each in value.items()), "}")


def _words(*words: str) -> str:
    return " ".join(filter(None, words))


def _sections(*sections: list[str]) -> str:
    return "".join("\n" + "".join(each) for each in sections if each)


def _indented(text: str) -> str:
    return "  " + text.removesuffix("\n").replace("\n", "\n  ") + "\n"


def _block(head: str, *sections: list[str]) -> str:
    return f"{head} {{{_sections(*([_indented(each) for each in section] for section in sections))}}}\n"


def _listed(opening: str, items: Iterable[str], closing: str) -> str:
    text = ",\n".join(items)
    return f"{opening}\n{_indented(text) if text else ''}{closing}"


def _option(option: Option) -> str:
    return f"{'.'.join(option.name)} = {value_text(option.value)}"


def _options(options: list[Option]) -> list[str]:
    return [f"option {_option(each)};\n" for each in options]


def _bracketed(options: list[Option]) -> str:
    if len(options) > 1:
        return _listed("[", map(_option, options), "]")
    return f"[{_option(options[0])}]" if options else ""


def _types(holder: File | Message, file: File) -> list[str]:
    """Return the messages, in the order that message indexes count, and then the enums."""
    messages = (
        _message(_words(each.visibility, "message", each.name), each, file) for each in holder.messages
    )
    return [*messages, *(_enum(each, file) for each in holder.enums)]


def _message(head: str, message: Message, file: File) -> str:
    oneofs = [
        _block(f"oneof {each.name}", _options(each.options), [_field(one, file) for one in each.fields])
        for each in message.oneofs
    ]
    return _block(
        head,
        _ranges("reserved", message.reserved, syntax.LARGEST_NUMBER, file),
        _options(message.options),
        [_field(each, file) for each in message.fields if not each.group],
        oneofs,
        [_field(each, file) for each in message.fields if each.group],
        _ranges("extensions", message.extensions, syntax.LARGEST_NUMBER, file),
        [_extend(each, file) for each in message.extends],
        _types(message, file),
    )


def _field(field: Field, file: File) -> str:
    options = sorted(field.options, key=lambda each: [each.name == last for last in reversed(_LAST_OPTIONS)])
    tail = _words(f"= {field.number}", _bracketed(options))
    if field.group:
        return _message(_words(field.label, "group", field.group.name, tail), field.group, file)
    type_ = f"map<{field.key}, {field.type}>" if field.key else field.type
    return f"{_words(field.label, type_, field.name, tail)};\n"


def _ranges(keyword: str, statements: list[list[Range | str]], largest: int, file: File) -> list[str]:
    def item(each: Range | str) -> str:
        if isinstance(each, str):
            return each if file.is_edition else quoted(each)
        last = "max" if each.last == largest else each.last
        return str(each.first) if each.first == each.last else f"{each.first} to {last}"

    return [f"{keyword} {', '.join(map(item, each))};\n" for each in statements]


def _extend(extend: syntax.Extend, file: File) -> str:
    return _block(f"extend {extend.extendee}", [_field(each, file) for each in extend.fields])


def _enum(enum: syntax.Enum, file: File) -> str:
    reserved = _ranges("reserved", enum.reserved, syntax.LARGEST_ENUM_NUMBER, file)
    constants = (_words(f"{each.name} = {each.number}", _bracketed(each.options)) for each in enum.constants)
    head = _words(enum.visibility, "enum", enum.name)
    return _block(head, [*reserved, *_options(enum.options), *(f"{each};\n" for each in constants)])


def _service(service: syntax.Service) -> str:
    return _block(f"service {service.name}", _options(service.options), list(map(_method, service.methods)))


def _method(method: syntax.Method) -> str:
    request = "stream " * method.streams_request + method.request
    response = "stream " * method.streams_response + method.response
    head = f"rpc {method.name} ({request}) returns ({response})"
    return (_block(head, _options(method.options)).rstrip() if method.options else head) + ";\n"
