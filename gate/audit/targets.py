"""Finds the tables that a command is about: a stream's, a named one, or all that the config watches."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from msgspec import structs

from gate.actions.status import known_streams
from gate.audit.contracts import Contract
from gate.audit.moves import follow_move
from gate.audit.reader import CatalogReader
from gate.audit.target import Target
from gate.audit.watched import covers, is_pattern, table_name
from gate.config.settings import Address, WatchedTable
from gate.config.streams import Stream, named_streams, rules_of
from gate.decide.apply_config import applied
from gate.decide.models import with_stored_models
from gate.decide.state import StreamState, VersionedSchema
from gate.ledger import audit_state
from gate.model.rules import Rules
from gate.model.table import TableName
from gate.schemas.contract import load_contract
from gate.services import Services
from gate.sinks.inspection import Inspector
from gate.sinks.open import find_warehouse, open_inspector
from registry.drift.policies import build_policies
from registry.errors import DriftgateError, InputError
from registry.formats.base import find_format


class Targets:
    """Resolves names to `Target`s. It keeps each inspector open until `close`."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self.reader = CatalogReader(services.config.live)
        self._policies = build_policies(services.config.policies)
        # An entry that names a table goes before a pattern that covers it.
        self._entries = sorted(services.config.live.tables, key=lambda each: is_pattern(each.table))
        self._databases: dict[str, Inspector] = {}
        self._loaders = {
            each.table: each for each in named_streams(services.config) if not each.settings.managed
        }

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
            follow_move(self.services, self._databases[key].location)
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
        state = target.state or self._loaders_state(target.table)
        return replace(target, contract=Contract.load(contract), state=state, by_shape=False)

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
        return [own.get(target.key) or self._if_loaders(target) for target in found]

    def own(self) -> list[Target]:
        """Return the tables that the gate has made, according to the ledger."""
        managed = (each for each in known_streams(self.services) if each.settings.managed)
        return [target for target in map(self.own_table, managed) if target.state]

    def own_table(self, stream: Stream) -> Target:
        return self._of_stream(stream, self.database(None), stream.table)

    def as_current(self, target: Target) -> Target:
        """Return the current table that a target is, or that its stream has. Else return the target."""
        if target.location != self.database(None).location:
            return target
        for stream in [target.stream] if target.stream else known_streams(self.services):
            state = self.services.snapshot(stream).state if stream.rules.current else None
            current = state.rules.current if state else None
            if current and (target.stream or target.table == current.name):
                return Target(
                    target.database,
                    current.name,
                    with_stored_models(stream.rules, state),
                    stream=stream,
                    state=state,
                )
        return target

    def watched(self) -> tuple[list[Target], list[DriftgateError]]:
        """Return the gate's own tables and those of `live.tables`, and the error of each entry that fails."""
        found = {target.key: target for target in self.own()}
        errors: list[DriftgateError] = []
        for entry in self._entries:
            try:
                for target in self._of_entry(entry):
                    found.setdefault(target.key, self._if_loaders(target))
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
        if latest.version == target.version:
            return target
        return replace(target, state=latest.state, version=latest.version, by_shape=latest.by_shape)

    def _of_stream(self, stream: Stream, database: Inspector, table: TableName) -> Target:
        snapshot = self.services.snapshot(stream)
        state = snapshot.state
        contract = Contract.of(state.contract.schema) if state and state.contract else None
        target = Target(database, table, with_stored_models(stream.rules, state), contract, stream)
        # A loader's table may be in any database.
        is_there = not stream.settings.managed or database.location == self.database(None).location
        if is_there and table == stream.table and state and state.shape.columns:
            return replace(target, state=state, version=snapshot.state_id, by_shape=True)
        return target

    def _declared(self, target: Target) -> Target:
        """Give the target the config's current contract, which may not have been applied yet."""
        stream, state = target.stream, target.state
        known = load_contract(stream, self.services.registry) if stream else None
        if stream is None or known is None:
            return target
        target = replace(target, contract=self._contract_of(stream, known))
        is_applied = state and state.contract and state.contract.schema == known.schema
        if is_applied or not (state or self._loaders.get(target.table) == stream):
            return target
        try:
            return replace(target, state=applied(state, (state or stream).rules, known), by_shape=True)
        except InputError:
            return replace(target, by_shape=False)

    def _contract_of(self, stream: Stream, known: VersionedSchema) -> Contract:
        declared = stream.settings.contract
        if isinstance(declared, str):
            return Contract.load(Path(declared))
        source = declared and self.services.registry.version(declared.subject, declared.version)
        return Contract.of(known.schema, find_format(source.schema_type) if source else None)

    def _loaders_state(self, table: TableName) -> StreamState | None:
        """Return an empty state if a loader writes the table, which the gate's DDL may then have made."""
        return StreamState(self._loaders[table].rules) if table in self._loaders else None

    def _if_loaders(self, watched: Target) -> Target:
        """Audit a watched table as its stream's, if a loader writes it and it has no other contract."""
        stream = self._loaders.get(watched.table)
        target = stream and self._of_stream(stream, watched.database, watched.table)
        if not (stream and target and target.state and target.state.started and target.contract):
            return watched
        if own := watched.contract:
            is_same_file = str(own.file) == stream.settings.contract
            if not is_same_file and own.schema.fingerprint != target.contract.schema.fingerprint:
                return watched
            target = replace(target, contract=own)
        rules = structs.replace(watched.rules, consumers=watched.rules.consumers or target.rules.consumers)
        return replace(target, rules=rules)

    def _of_entry(self, entry: WatchedTable) -> list[Target]:
        database = self.database(entry.db, from_config=True)
        name = table_name(entry.table, database.engine)
        rules = rules_of(self._policies, entry.policy, entry.consumers)
        contract = Contract.load(Path(entry.contract)) if entry.contract else None
        if is_pattern(entry.table):
            return [
                Target(database, each, rules, contract) for each in self._tables_in(database, name.schema)
            ]
        return [Target(database, name, rules, contract, is_listed=True)]

    def _as_watched(
        self, database: Inspector, tables: list[TableName], contract: Path | None
    ) -> list[Target]:
        """Return targets with the settings of the entry that covers each. `contract` replaces the entry's."""
        location = database.location
        entries = [e for e in self._entries if self.database(e.db, from_config=True).location == location]
        load, found = cache(Contract.load), []
        for table in tables:
            covering = (each for each in entries if covers(each.table, database.engine, table))
            entry = next(covering, WatchedTable(table="*"))
            rules = rules_of(self._policies, entry.policy, entry.consumers)
            file = contract or (Path(entry.contract) if entry.contract else None)
            target = Target(
                database, table, rules, load(file) if file else None, is_listed=not is_pattern(entry.table)
            )
            found.append(replace(target, state=self._loaders_state(table)) if contract else target)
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
