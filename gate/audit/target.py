"""A table to audit, and what is expected of it."""

from dataclasses import dataclass

from gate.audit import expectations
from gate.audit.contracts import Contract
from gate.audit.expectations import Expected
from gate.audit.reads import unmatched_reads
from gate.config.streams import Stream
from gate.decide.state import StreamState
from gate.ledger import audit_state
from gate.model.live_table import LiveTable
from gate.model.rules import Rules
from gate.model.table import TableName
from gate.sinks.inspection import Inspector
from registry.errors import InputError


@dataclass(frozen=True)
class Target:
    """A table to audit, with its contract and rules.

    `state` is the stream's, if the gate or its DDL has made the table, and `version` changes with that DDL.
    `by_shape` means that the table is compared with what the gate made of it, and not with `contract`
    alone. `is_listed` means that the `rules` are those of an entry of `live.tables` for this table alone.
    """

    database: Inspector
    table: TableName
    rules: Rules
    contract: Contract | None = None
    stream: Stream | None = None
    state: StreamState | None = None
    version: str = ""
    by_shape: bool = False
    is_listed: bool = False

    @property
    def location(self) -> str:
        return self.database.location

    @property
    def key(self) -> audit_state.Key:
        return self.location, str(self.table)

    @property
    def is_own(self) -> bool:
        """Tell whether the gate itself has made the table, and not a loader."""
        return bool(self.by_shape and self.stream and self.stream.settings.managed)

    @property
    def is_current(self) -> bool:
        current = self.state.rules.current if self.state else None
        return current is not None and self.table == current.name

    def expected(self, live: LiveTable) -> Expected | None:
        if self.state and self.is_own:
            return expectations.from_shape(self.state)
        if self.state and self.by_shape and self.contract:
            return expectations.from_loader(self.state, self.contract, live)
        return expectations.from_contract(self.contract, live, self.state) if self.contract else None

    @property
    def known_paths(self) -> dict[str, str]:
        return {each.name: each.path for each in self.state.shape.columns} if self.state else {}

    def unmatched_reads(self, live: LiveTable) -> dict[str, list[str]]:
        """Return each consumer's `reads` that match no column. A pattern's need not match every table."""
        consumers = self.rules.consumers if self.is_listed else ()
        found = {each.name: unmatched_reads(each, (c.field_path for c in live.columns)) for each in consumers}
        return {name: reads for name, reads in found.items() if reads}

    def missing(self) -> InputError:
        advice = "Check the name, and its letter case."
        if (
            self.stream
            and self.stream.settings.managed
            and (self.table == self.stream.table or self.is_current)
        ):
            advice = "It has been dropped." if self.state else "The stream has landed nothing yet."
        return InputError(f"{self.location} has no table {self.table}. {advice}")
