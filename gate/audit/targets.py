"""Which tables a command is about: a stream's, one that is named, or all that the config watches."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from gate.actions.overview import known_streams
from gate.audit import expectations, memory
from gate.audit.databases.base import Database
from gate.audit.databases.open import open_database
from gate.audit.expectations import Expected
from gate.audit.model import LiveTable
from gate.audit.reader import CatalogReader
from gate.contracts import load_contract
from gate.decide.applying import applied
from gate.decide.knowledge import Knowledge
from gate.decide.rules import Caps, Consumer, Rules
from gate.decide.table import TableName
from gate.services import Services
from gate.settings import ConsumerSettings, IcebergLanding, Limits, WatchedTable
from gate.streams import Stream
from registry.drift.policies import build_policies, find_policy
from registry.errors import DriftgateError, InputError
from registry.files import load_schema
from registry.model.schema import Schema

_PART = r'"(?:[^"\x00]|"")+"|[^."\x00]+'
_TABLE = re.compile(rf"(?:({_PART})\.)?({_PART})")
_USUAL_SCHEMAS = {"duckdb": "main", "postgres": "public", "iceberg": "default"}


@dataclass(frozen=True)
class Target:
    """`knowledge` is the stream's, if the gate has made the table. `version` changes with the gate's DDL.

    `by_shape` says that the table is judged by what the gate made of it, and not by `contract` alone.
    """

    database: Database
    table: TableName
    rules: Rules
    contract: Schema | None = None
    contract_file: Path | None = None
    stream: Stream | None = None
    knowledge: Knowledge | None = None
    version: str = ""
    by_shape: bool = False

    @property
    def key(self) -> memory.Key:
        return self.database.place, str(self.table)

    def expected(self, live: LiveTable) -> Expected | None:
        if self.knowledge and self.by_shape:
            return expectations.from_shape(self.knowledge)
        return expectations.from_contract(self.contract, live, self.knowledge) if self.contract else None

    @property
    def known_paths(self) -> dict[str, str]:
        return {each.name: each.path for each in self.knowledge.shape.columns} if self.knowledge else {}

    def missing(self) -> InputError:
        advice = "Check the name, and its letter case."
        if self.stream and self.stream.settings.managed and self.table == self.stream.table:
            advice = "It has been dropped." if self.knowledge else "The stream has landed nothing yet."
        return InputError(f"{self.database.place} has no table {self.table}. {advice}")


class Targets:
    """Keeps each database open until `close`."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self.reader = CatalogReader(services.config.live)
        self._policies = build_policies(services.config.policies)
        self._databases: dict[str, Database] = {}

    def close(self) -> None:
        for database in self._databases.values():
            database.close()

    def database(self, address: str | IcebergLanding | None) -> Database:
        landing = self.services.config.landing
        address = landing if address is None else address
        key = address if isinstance(address, str) else address.model_dump_json()
        if key not in self._databases:
            self._databases[key] = open_database(address, is_landing=address == landing)
        return self._databases[key]

    def rules(
        self, policy: str = "landing", consumers: dict[str, ConsumerSettings | None] | None = None
    ) -> Rules:
        stated = ((name, each or ConsumerSettings()) for name, each in (consumers or {}).items())
        readers = tuple(
            Consumer(
                name, find_policy(each.policy, self._policies), tuple(each.reads), each.owner, each.blocking
            )
            for name, each in stated
        )
        limits = Limits()
        caps = Caps(limits.new_columns_per_batch, limits.new_columns_per_day, limits.columns)
        return Rules(find_policy(policy, self._policies), caps, readers)

    def one(self, stream: str | None, db: str | None, table: str | None, contract: Path | None) -> Target:
        """A table that the config watches has the config's contract and consumers."""
        if stream is None and table is None:
            raise InputError("Name a stream, or a table with --db URL --table SCHEMA.NAME.")
        database = self.database(db)
        if stream is not None:
            found = self.services.stream(stream)
            name = found.table if table is None else table_name(table, database)
            target = self._declared(self._of_stream(found, database, name), contract is None)
        else:
            name = table_name(table or "", database)
            watched = (
                each for each in self.services.config.live.tables if self._covers(each, database, name)
            )
            settings = min(watched, key=_is_pattern, default=WatchedTable(table=str(name)))
            target = replace(self._watched(settings, database, contract is None), table=name)
        if contract is None:
            return target
        return replace(target, contract=load_schema(contract), contract_file=contract, by_shape=False)

    def some(
        self, stream: str | None, db: str | None, table: str | None, contract: Path | None
    ) -> list[Target]:
        """Also takes `SCHEMA.*`."""
        if stream is not None or table is None or not table.endswith(".*"):
            return [self.one(stream, db, table, contract)]
        settings = WatchedTable(table=table, contract=str(contract) if contract else None)
        if found := self._listed(settings, self.database(db)):
            return found
        raise InputError(f"{self.database(db).place} has no tables in {table[:-2]}. Check the name.")

    def own(self) -> list[Target]:
        """The tables that the gate has made, as the ledger has them."""
        managed = (each for each in known_streams(self.services) if each.settings.managed)
        return [target for target in map(self.own_table, managed) if target.knowledge]

    def own_table(self, stream: Stream) -> Target:
        return self._of_stream(stream, self.database(None), stream.table)

    def watched(self) -> tuple[list[Target], list[DriftgateError]]:
        """The gate's own tables and the config's `live.tables`. An entry that fails costs only itself."""
        found = {target.key: target for target in self.own()}
        errors: list[DriftgateError] = []
        for settings in sorted(self.services.config.live.tables, key=_is_pattern):
            try:
                for target in self._listed(settings, self.database(settings.db)):
                    found.setdefault(target.key, target)
            except DriftgateError as error:
                errors.append(error)
        return list(found.values()), errors

    def settled(self, target: Target) -> Target:
        """The target with all DDL that the gate has committed by now."""
        if target.stream is None:
            return target
        with suppress(InputError):  # A stream that is stopped makes no DDL.
            self.reader.call(self.services.chain(target.stream).settle)
        latest = self._of_stream(target.stream, target.database, target.table)
        return target if latest.version == target.version else latest

    def _of_stream(self, stream: Stream, database: Database, table: TableName) -> Target:
        standing = self.services.standing(stream)
        knowledge = standing.knowledge
        contract = knowledge.contract.schema if knowledge and knowledge.contract else None
        target = Target(database, table, stream.rules, contract, stream=stream)
        is_own = stream.settings.managed and (database.place, table) == (
            self.database(None).place,
            stream.table,
        )
        if is_own and knowledge and knowledge.shape.columns:
            return replace(target, knowledge=knowledge, version=standing.knowledge_id, by_shape=True)
        return target

    def _declared(self, target: Target, wanted: bool) -> Target:
        """With the contract as the config has it now, which may not have been applied yet."""
        stream = target.stream
        known = load_contract(stream, self.services.directory) if stream and wanted else None
        if stream is None or known is None:
            return target
        declared, knowledge = stream.settings.contract, target.knowledge
        file = Path(declared) if isinstance(declared, str) else None
        target = replace(target, contract=known.schema, contract_file=file)
        if knowledge is None or (knowledge.contract and knowledge.contract.schema == known.schema):
            return target
        try:
            return replace(target, knowledge=applied(knowledge, knowledge.rules, known))
        except InputError:
            return replace(target, by_shape=False)

    def _watched(self, settings: WatchedTable, database: Database, with_contract: bool = True) -> Target:
        file = Path(settings.contract) if settings.contract and with_contract else None
        rules = self.rules(settings.policy, settings.consumers)
        return Target(
            database, table_name(settings.table, database), rules, load_schema(file) if file else None, file
        )

    def _listed(self, settings: WatchedTable, database: Database) -> list[Target]:
        """A pattern also stands for the tables that it had at the last snapshot, so that a drop shows."""
        target = self._watched(settings, database)
        if not _is_pattern(settings):
            return [target]
        schema, known = target.table.schema, []
        if self.services.has_ledger:
            with self.services.ledger.reading() as connection:
                known = memory.snapshotted(connection, database.place, schema)
        try:
            listed = self.reader.call(partial(database.tables, schema))
        except DriftgateError:
            if not known:
                raise
            listed = []  # Reading them will fail too, and count as a miss for each.
        return [replace(target, table=name) for name in sorted({*listed, *known}, key=str)]

    def _covers(self, settings: WatchedTable, database: Database, table: TableName) -> bool:
        if self.database(settings.db).place != database.place:
            return False
        named = table_name(settings.table, database)
        return named == table or (_is_pattern(settings) and named.schema == table.schema)


def table_name(text: str, database: Database) -> TableName:
    found = _TABLE.fullmatch(text)
    if found is None:
        raise InputError(
            f'`{text}` is not a table. Write SCHEMA.NAME, with "quotes" around a part that has a dot.'
        )
    schema, name = (part[1:-1].replace('""', '"') if part[:1] == '"' else part for part in found.groups(""))
    return TableName(schema or _USUAL_SCHEMAS[database.engine], name)


def _is_pattern(settings: WatchedTable) -> bool:
    return settings.table.endswith(".*")
