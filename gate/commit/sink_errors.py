"""Remembers what the sink refused, so that the next attempt at the commit leaves it out."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from gate.decide.alterations import BlockedAlteration
from gate.decide.state import StreamState
from gate.sinks.base import AlterationRefused, RowsRefused
from registry.errors import UnavailableError


@dataclass
class SinkErrors:
    """The DDL that the sink refused, and its reason for each `refused` message, by partition and offset."""

    blocked_alterations: list[BlockedAlteration] = field(default_factory=list)
    refused: dict[tuple[int, int], str] = field(default_factory=dict)

    def record(
        self, error: AlterationRefused | RowsRefused, state: StreamState, rows: pa.Table | None
    ) -> None:
        """Add a refusal. A column that is refused twice blocks the whole table, so that attempts end."""
        if isinstance(error, RowsRefused):
            assert rows is not None
            places = _places(rows.take(list(error.reasons)), "_partition", "_offset")
            self.refused.update(zip(places, error.reasons.values(), strict=True))
            return
        shape = state.shape
        if error.lossy and any(
            each.name == error.column and state.is_protected(each.path) for each in shape.columns
        ):
            reason = f"a stored value of {error.column} would not survive the change of type"
            error = AlterationRefused(error.column, reason, lossy=True)
        type_ = next((each.type for each in shape.table_columns if each.name == error.column), None)
        for blocked_alteration in (
            BlockedAlteration(error.reason, error.column, type_, error.lossy),
            BlockedAlteration(error.reason),
        ):
            if all(
                (each.column, each.type) != (blocked_alteration.column, blocked_alteration.type)
                for each in self.blocked_alterations
            ):
                self.blocked_alterations.append(blocked_alteration)
                return
        raise UnavailableError(f"The table cannot be written: {error.reason}")

    def refused_rows(self, messages: pa.Table) -> dict[int, str]:
        """Return the sink's reason for each of these messages that it refused, by index."""
        if not self.refused:
            return {}
        places = enumerate(_places(messages, "partition", "offset"))
        return {row: self.refused[place] for row, place in places if place in self.refused}


def _places(table: pa.Table, partition: str, offset: str) -> Iterator[tuple[int, int]]:
    return zip(table[partition].to_pylist(), table[offset].to_pylist(), strict=True)
