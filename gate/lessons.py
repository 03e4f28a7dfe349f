"""What a failed attempt at a commit teaches the next one."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from gate.decide.alterations import Obstacle
from gate.decide.shape import Shape
from gate.messages import Rows, numbers
from gate.sinks.base import AlterationRefused, RowsRefused
from registry.errors import UnavailableError


@dataclass
class Lessons:
    """`refused` has the sink's reason for each message that it would not store, by serial number."""

    obstacles: list[Obstacle] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)

    def learn(self, error: AlterationRefused | RowsRefused, shape: Shape, serials: Rows | None) -> None:
        """Each lesson rules out more than the last, so attempts come to an end."""
        if isinstance(error, RowsRefused):
            assert serials is not None
            self.refused |= {int(serials[row]): reason for row, reason in error.reasons.items()}
            return
        type_ = next((each.type for each in shape.table_columns if each.name == error.column), None)
        for obstacle in (Obstacle(error.reason, error.column, type_, error.lossy), Obstacle(error.reason)):
            if all((each.column, each.type) != (obstacle.column, obstacle.type) for each in self.obstacles):
                self.obstacles.append(obstacle)
                return
        raise UnavailableError(f"The table cannot be written: {error.reason}")

    def refused_rows(self, messages: pa.Table) -> dict[int, str]:
        if not self.refused:
            return {}
        serials = numbers(messages, "serial")
        rows = np.flatnonzero(np.isin(serials, list(self.refused)))
        return {int(row): self.refused[int(serials[row])] for row in rows}
