"""Matches a consumer's `reads` with a table's columns, which SQL spells in more than one way (pure)."""

from collections.abc import Iterable

from gate.model.consumer import Consumer, columns_overlap


def reads_any(consumer: Consumer, places: Iterable[str]) -> bool:
    """Tell whether a consumer reads one of these paths."""
    return consumer.reads_everything or any(
        columns_overlap(read, place) for place in places for read in consumer.reads
    )


def unmatched_reads(consumer: Consumer, places: Iterable[str]) -> list[str]:
    """Return the consumer's `reads` that match none of these paths."""
    listed = list(places)
    return [read for read in consumer.reads if not any(columns_overlap(read, place) for place in listed)]
