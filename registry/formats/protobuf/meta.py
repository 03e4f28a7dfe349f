"""Reads the option `confluent.field_meta`, which has a field's unit, meaning and tags."""

from registry.formats.protobuf.linked import LinkedField, MessageType
from registry.formats.protobuf.options import as_list, value_of
from registry.formats.protobuf.syntax import Option, OptionValue, Word
from registry.formats.protobuf.tokens import line_fault

_EXAMPLE = '{params: [{key: "unit", value: "kg"}]}'


def field_params(field: LinkedField) -> dict[str, str]:
    return _params(field.node.options, "field", field.node.name, field.node.line)


def message_params(message: MessageType) -> dict[str, str]:
    return _params(message.node.options, "message", message.node.name, message.node.line)


def field_tags(field: LinkedField) -> set[str]:
    meta = _meta(field.node.options, "field")
    tags = as_list(meta.get("tags")) if isinstance(meta, dict) else []
    return {each for each in tags if isinstance(each, str)}


def _meta(options: list[Option], sort: str) -> OptionValue | None:
    return value_of(options, f"(confluent.{sort}_meta)", f"(.confluent.{sort}_meta)")


def _params(options: list[Option], sort: str, name: str, line: int) -> dict[str, str]:
    """Return the `params`. A mistake in them is an error, since it could hide a unit."""
    if (meta := _meta(options, sort)) is None:
        return {}
    params = {}
    is_sound = isinstance(meta, dict) and not meta.keys() & {"unit", "meaning", "param"}
    for entry in as_list(meta.get("params")) if is_sound and isinstance(meta, dict) else ():
        key, value = (entry.get("key"), entry.get("value", "")) if isinstance(entry, dict) else (None, None)
        if isinstance(key, str) and isinstance(value, str | Word):
            params[key] = value.text if isinstance(value, Word) else value.encode(errors="replace").decode()
        else:
            is_sound = False
    if not is_sound:
        raise line_fault(
            line, f"the `confluent.{sort}_meta` of `{name}` is not valid. Write it like {_EXAMPLE}."
        )
    return params
