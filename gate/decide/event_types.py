"""Chooses the stream of each event type, and holds the types that would pass the cap."""

from collections.abc import Container, Iterable, Mapping
from itertools import islice

from msgspec.structs import replace

from gate.decide import caps, summaries
from gate.decide.rejection import MOST_NAMED, Cause, Rejection, limit_key
from gate.decide.state import StreamState, VersionedSchema
from gate.model.event_types import Split, with_hash
from gate.model.rules import Rules
from registry.drift.policies import Status
from registry.wording import shortened


def place_types(
    arriving: Iterable[str], known: Mapping[str, str | None], split: Split, approved: Container[str] = ()
) -> dict[str, str]:
    """Return the suffix of each arriving type's stream. A new type that would pass the cap is left out.

    `known` has each suffix in use, and its type if one has arrived. A type whose suffix another has taken,
    such as `Created` after `created`, gets a hash of its full name added.
    """
    suffixes = {event_type: suffix for suffix, event_type in known.items() if event_type is not None}
    taken, placed = set(suffixes.values()), {}
    for event_type in arriving:
        if event_type not in suffixes:
            suffix = split.suffix(event_type)
            while suffix in taken:
                suffix = with_hash(suffix, event_type + suffix)
            if len(taken) >= split.most_types and not (
                suffix in split.listed or shown(event_type) in approved
            ):
                continue
            suffixes[event_type] = suffix
            taken.add(suffix)
        placed[event_type] = suffixes[event_type]
    return placed


def type_name(record: str, rules: Rules) -> str:
    """Return a record's event type. Debezium calls every record `Envelope`, in its table's namespace."""
    return record.removesuffix(".Envelope") if rules.envelope else record


def too_many_types(event_types: Iterable[str]) -> Rejection:
    names = frozenset(map(shown, islice(event_types, MOST_NAMED)))
    summary = summaries.too_many_types(sorted(names), is_all=len(names) < MOST_NAMED)
    return Rejection(Cause.LIMIT, limit_key(caps.TYPES), summary, Status.REVIEW, event_types=names)


def with_other_type(rejection: Rejection, incoming: VersionedSchema, state: StreamState) -> Rejection:
    """Mark a held record that has another name than the stream's or, if that is unknown, other subjects."""
    newest = state.newest
    if not (incoming.name and newest) or state.rules.is_event_type:
        return rejection
    apart = incoming.versions and newest.versions and incoming.versions.keys().isdisjoint(newest.versions)
    if not (incoming.name != newest.name if newest.name else apart):
        return rejection
    summary = f"{rejection.summary} {summaries.another_type(incoming.name, newest.name)}"
    return replace(rejection, summary=summary, is_other_type=True)


def shown(event_type: str) -> str:
    """Return a type's name as holds and events have it. A field's value may be of any length."""
    return shortened(event_type, 200)
