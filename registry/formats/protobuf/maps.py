"""Turns a repeated field of an entry message, as descriptors and Java's client have it, back into a map."""

from dataclasses import replace

from registry.formats.protobuf.syntax import SCALARS, Field, Message, entry_name


def with_maps_folded(message: Message, full_name: str, *, keep_indexes: bool) -> Message:
    """Fold a message's own maps. Their types must be written as full names.

    With `keep_indexes`, an entry stays if another nested message follows it, whose index would move.
    """
    users = {
        entry_name(each.name): each
        for each in message.fields
        if each.label == "repeated" and each.type == f".{full_name}.{entry_name(each.name)}"
    }
    maps: dict[str, Field] = {}
    kept: list[Message] = []
    for inner in reversed(message.messages):
        if inner.name in users and _is_plain_entry(inner) and not (kept and keep_indexes):
            field, (key, value) = users[inner.name], inner.fields
            maps[field.name] = replace(field, label="", key=key.type, type=value.type)
        else:
            kept.append(inner)
    return replace(
        message, fields=[maps.get(each.name, each) for each in message.fields], messages=kept[::-1]
    )


def _is_plain_entry(message: Message) -> bool:
    layout = [(each.name, each.number, each.label in ("", "optional")) for each in message.fields]
    is_pair = layout == [("key", 1, True), ("value", 2, True)] and message.fields[0].type in SCALARS
    return message.is_map_entry and is_pair and not (message.messages or message.enums or message.oneofs)
