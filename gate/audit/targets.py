"""Finds the tables that a command is about: a stream's, a named one, or all that the config watches."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from gate.actions.status import known_streams
from gate.audit import expectations
from gate.audit.expectations import Expected
from gate.audit.reader import CatalogReader
from gate.audit.watched import covers, is_pattern, table_name
from gate.config.settings import Address, WatchedTable
from gate.config.streams import Stream, rules_of
from gate.decide.apply_config import applied
from gate.decide.state import StreamState
from gate.ledger import audit_state
from gate.model.live_table import LiveTable
from gate.model.rules import Rules
from gate.model.table import TableName
from gate.schemas.contract import load_contract
from gate.services import Services
from gate.sinks.inspection import Inspector
from gate.sinks.open import find_warehouse, open_inspector
from registry.drift.policies import build_policies
from registry.errors import DriftgateError, InputError
from registry.files import load_schema
from registry.model.schema import Schema


@dataclass(frozen=True)
class Target:
    """A table to audit, with its contract and rules.

    `state` is the stream's, if the gate has made the table, and `version` changes with the gate's DDL.
    `by_shape` means that the table is compared with what the gate made of it, and not with `contract`
    alone.
    """

    database: Inspector
    table: TableName
    rules: Rules
    contract: Schema | None = None
    contract_file: Path | None = None
    stream: Stream | None = None
    state: StreamState | None = None
    version: str = ""
    by_shape: bool = False

    @property
    def location(self) -> str:
        return self.database.location

    @property
    def key(self) -> audit_state.Key:
        return self.location, str(self.table)

    def expected(self, live: LiveTable) -> Expected | None:
        if self.state and self.by_shape:
            return expectations.from_shape(self.state)
        return expectations.from_contract(self.contract, live, self.state) if self.contract else None

    @property
    def known_paths(self) -> dict[str, str]:
        return {each.name: each.path for each in self.state.shape.columns} if self.state else {}

    def missing(self) -> InputError:
        advice = "Check the name, and its letter case."
        if self.stream and self.stream.settings.managed and self.table == self.stream.table:
            advice = "It has been dropped." if self.state else "The stream has landed nothing yet."
        return InputError(f"{self.location} has no table {self.table}. {advice}")


class Targets:
    """Resolves names to `Target`s. It keeps each inspector open until `close`."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self.reader = CatalogReader(services.config.live)
        self._policies = build_policies(services.config.policies)
        # An entry that names a table goes before a pattern that covers it.
        self._entries = sorted(services.config.live.tables, key=lambda each: is_pattern(each.table))
        self._databases: dict[str, Inspector] = {}

    def close(self) -> None:
        for database in self._databases.values():
            database.close()

    def database(self, address: Address | None, *, from_config: bool = False) -> Inspector:
        """Return the inspector for `--db` or a watched table's `db`. None stands for `landing`."""
        landing, folder = self.services.landing, self.services.config.folder if from_config else None
        warehouse = landing if address is None else find_warehouse(address, folder)
        warehouse = replace(warehouse, call_seconds=landing.call_seconds)
        key = f"{warehouse.backend.name} {warehouse.location!r}"
        if key not in self._databases:
            self._databases[key] = open_inspector(warehouse, is_landing=warehouse == landing)
        return self._databases[key]

    def rules(self, policy: str = "landing") -> Rules:
        return rules_of(self._policies, policy, {})

    def one(self, stream: str | None, db: str | None, table: str | None, contract: Path | None) -> Target:
        """Return the target that a command names. A watched table gets the config's contract and rules."""
        database = self.database(db)
        name = None if table is None else table_name(table, database.engine)
        if stream is None:
            if name is None:
                raise InputError("Name a stream, or a table with --db URL --table SCHEMA.NAME.")
            return self._as_watched(database, [name], contract)[0]
        found = self.services.stream(stream)
        target = self._of_stream(found, database, name or found.table)
        if contract is None:
            return self._declared(target)
        return replace(target, contract=load_schema(contract), contract_file=contract, by_shape=False)

    def some(
        self, stream: str | None, db: str | None, table: str | None, contract: Path | None
    ) -> list[Target]:
        """Act as `one`, but also take `SCHEMA.*`. A stream's table is audited as such, by any name."""
        if stream is None and table is not None and is_pattern(table):
            database = self.database(db)
            schema = table_name(table, database.engine).schema
            if not (tables := self._tables_in(database, schema)):
                raise InputError(f"{database.location} has no tables in {schema}. Check the name.")
            found = self._as_watched(database, tables, contract)
        else:
            found = [self.one(stream, db, table, contract)]
        if stream is not None or contract is not None:
            return found
        own = {target.key: target for target in self.own()}
        return [own.get(target.key, target) for target in found]

    def own(self) -> list[Target]:
        """Return the tables that the gate has made, according to the ledger."""
        managed = (each for each in known_streams(self.services) if each.settings.managed)
        return [target for target in map(self.own_table, managed) if target.state]

    def own_table(self, stream: Stream) -> Target:
        return self._of_stream(stream, self.database(None), stream.table)

    def watched(self) -> tuple[list[Target], list[DriftgateError]]:
        """Return the gate's own tables and those of `live.tables`, and the error of each entry that fails."""
        found = {target.key: target for target in self.own()}
        errors: list[DriftgateError] = []
        for entry in self._entries:
            try:
                for target in self._of_entry(entry):
                    found.setdefault(target.key, target)
            except DriftgateError as error:
                errors.append(error)
        return list(found.values()), errors

    def settled(self, target: Target) -> Target:
        """Return the target with all DDL that the gate has committed by now."""
        if target.stream is None:
            return target
        with suppress(InputError):  # A stream that is stopped makes no DDL.
            self.reader.call(self.services.committer(target.stream).settle)
        latest = self._of_stream(target.stream, target.database, target.table)
        return target if latest.version == target.version else latest

    def _of_stream(self, stream: Stream, database: Inspector, table: TableName) -> Target:
        snapshot = self.services.snapshot(stream)
        state = snapshot.state
        contract = state.contract.schema if state and state.contract else None
        target = Target(database, table, stream.rules, contract, stream=stream)
        is_own = stream.settings.managed and target.key == (self.database(None).location, str(stream.table))
        if is_own and state and state.shape.columns:
            return replace(target, state=state, version=snapshot.state_id, by_shape=True)
        return target

    def _declared(self, target: Target) -> Target:
        """Give the target the config's current contract, which may not have been applied yet."""
        stream = target.stream
        known = load_contract(stream, self.services.registry) if stream else None
        if stream is None or known is None:
            return target
        declared, state = stream.settings.contract, target.state
        file = Path(declared) if isinstance(declared, str) else None
        target = replace(target, contract=known.schema, contract_file=file)
        if state is None or (state.contract and state.contract.schema == known.schema):
            return target
        try:
            return replace(target, state=applied(state, state.rules, known))
        except InputError:
            return replace(target, by_shape=False)

    def _of_entry(self, entry: WatchedTable) -> list[Target]:
        database = self.database(entry.db, from_config=True)
        name = table_name(entry.table, database.engine)
        rules = rules_of(self._policies, entry.policy, entry.consumers)
        file = Path(entry.contract) if entry.contract else None
        contract = load_schema(file) if file else None
        tables = self._tables_in(database, name.schema) if is_pattern(entry.table) else [name]
        return [Target(database, table, rules, contract, file) for table in tables]

    def _as_watched(
        self, database: Inspector, tables: list[TableName], contract: Path | None
    ) -> list[Target]:
        """Return targets with the settings of the entry that covers each. `contract` replaces the entry's."""
        location = database.location
        entries = [e for e in self._entries if self.database(e.db, from_config=True).location == location]
        load, found = cache(load_schema), []
        for table in tables:
            covering = (each for each in entries if covers(each.table, database.engine, table))
            entry = next(covering, WatchedTable(table="*"))
            rules = rules_of(self._policies, entry.policy, entry.consumers)
            file = contract or (Path(entry.contract) if entry.contract else None)
            found.append(Target(database, table, rules, load(file) if file else None, file))
        return found

    def _tables_in(self, database: Inspector, schema: str) -> list[TableName]:
        """List a schema's tables, with those that it had at the last snapshot, so that a drop is noticed."""
        known = []
        if self.services.has_ledger:
            with self.services.ledger.reading() as connection:
                known = audit_state.snapshotted(connection, database.location, schema)
        try:
            listed = self.reader.call(partial(database.tables, schema))
        except DriftgateError:
            if not known:
                raise
            listed = []  # Reading them will fail too, and count as a miss for each.
        return sorted({*listed, *known}, key=str)
