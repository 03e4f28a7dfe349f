"""Matches a consumer's `reads` with a table's columns, which SQL spells in more than one way (pure)."""

from collections.abc import Iterable

from gate.model.rules import Consumer
from registry.model import paths


def spelling(path: str) -> str:
    """Return a path as a flattened column's name, in lower case: `Ship.City` is `ship__city`."""
    return "__".join(step for step in paths.steps(path) if isinstance(step, str)).lower()


def reads_any(consumer: Consumer, places: Iterable[str]) -> bool:
    """Tell whether a consumer reads one of these paths. A consumer that lists no fields reads them all."""
    return not consumer.reads or any(_overlap(read, place) for place in places for read in consumer.reads)


def unmatched_reads(consumer: Consumer, places: Iterable[str]) -> list[str]:
    """Return the consumer's `reads` that match none of these paths."""
    listed = list(places)
    return [read for read in consumer.reads if not any(_overlap(read, place) for place in listed)]


def _overlap(first: str, second: str) -> bool:
    shorter, longer = sorted((spelling(first), spelling(second)), key=len)
    return not shorter or f"{longer}__".startswith(f"{shorter}__")
