"""Finds the messages that lead into a recursion. Many that all use one another are too much to write out."""

from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from registry.formats.protobuf.linked import MessageType
from registry.formats.protobuf.meta import field_params, message_params
from registry.formats.protobuf.well_known import well_known
from registry.model.schema import digest


def endless_messages(root: MessageType) -> tuple[set[MessageType], str]:
    """Return the messages that `root` uses that have no end, and a hash of all that is inside them."""
    uses = {each: list(_used(each)) for each in _reachable([root])}
    sorter, endless = TopologicalSorter(uses), set(uses)
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorter.get_ready():
        endless.difference_update(ready)
        sorter.done(*ready)
    inside = _reachable([each for each in uses[root] if each in endless])
    fields = [
        (each.full_name, each.number, each.type_name, each.is_repeated, each.has_presence, field_params(each))
        for message in inside
        for each in message.members.values()
    ]
    params = {each.full_name: message_params(each) for each in inside}
    return endless, digest([sorted(fields, key=lambda each: each[0]), params])


def _used(message: MessageType) -> Iterator[MessageType]:
    return (
        each.message for each in message.members.values() if each.message and not well_known(each.message)
    )


def _reachable(first: list[MessageType]) -> list[MessageType]:
    found, seen = list(dict.fromkeys(first)), set(first)
    for message in found:
        for inner in _used(message):
            if inner not in seen:
                seen.add(inner)
                found.append(inner)
    return found
