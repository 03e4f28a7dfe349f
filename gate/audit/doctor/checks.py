"""The list of services, and the checks of all but Kafka."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from gate.archive.storage import Storage, open_storage
from gate.audit.doctor.findings import Finding, Trial, as_fault, faults_of, run_all
from gate.audit.doctor.kafka import kafka
from gate.audit.watched import is_pattern, table_name
from gate.config.load import Config
from gate.config.settings import Receiver, WatchedTable
from gate.config.streams import named_streams
from gate.ledger.database import check_ledger
from gate.model.fault import Fault
from gate.model.names import view_name
from gate.model.table import TableName
from gate.notify.sender import Sender
from gate.schemas.contract import load_contract
from gate.schemas.source import open_registry
from gate.sinks.base import Sink
from gate.sinks.open import find_warehouse, landing_warehouse, open_inspector, open_sink
from registry.diagnosis import check_writable
from registry.errors import InputError, UnavailableError
from registry.store import Registry
from registry.wording import listed


def examine(config: Config) -> list[Finding]:
    services = {
        "kafka": kafka(config),
        "registry": _registry(config),
        "ledger": _ledger(config),
        "landing": _landing(config),
        "raw": _archive(config),
        "live": _watched_tables(config),
        "notify": _receivers(config),
        "server": _server(config),
    }
    # A trial makes a few calls, each with a deadline of its own and a better message than this one's.
    return run_all(services, 3 * config.timeouts.call_seconds + 10)


def _registry(config: Config) -> Iterator[Trial]:
    seconds, streams = config.timeouts.call_seconds, named_streams(config)
    # Opening the store would create or migrate it.
    is_readable = bool(config.registry.url) or Registry.check_store(config.registry.store, seconds)
    with closing(open_registry(config.registry, seconds)) as registry:
        if config.registry.url:
            registry.versions(streams[0].subject if streams else "driftgate-value")
        yield "connection", []
        for stream in streams:
            if config.registry.url:
                yield f"subject {stream.subject}", faults_of(partial(registry.versions, stream.subject))
            contract, subject = stream.settings.contract, f"contract of {stream.name}"
            if isinstance(contract, str) or (contract and is_readable):
                yield subject, faults_of(partial(load_contract, stream, registry))
            elif contract:
                fix = "Register it. After an upgrade, run `driftgate apply` first."
                yield subject, [Fault("The registry's store is empty, or not migrated yet.", fix)]


def _ledger(config: Config) -> Iterator[Trial]:
    check_ledger(config.ledger, config.timeouts.call_seconds)
    yield "connection", []


def _landing(config: Config) -> Iterator[Trial]:
    warehouse = landing_warehouse(config)
    if isinstance(warehouse.location, Path):
        check_writable(warehouse.location)
    tables = {
        stream.table: [
            TableName(stream.view_schema, view_name(each.name, stream.name))
            for each in stream.rules.consumers
        ]
        + ([stream.rules.current.name] if stream.rules.current else [])
        for stream in named_streams(config)
        if stream.settings.managed
    }
    any_table = TableName(config.names.landing, "_any")
    if any(each.is_pattern for each in config.streams.values()):
        tables[any_table] = []  # It stands for the tables that a pattern makes.
    with closing(open_sink(warehouse)) as sink:
        sink.read(any_table)
        yield "connection", []
        for table, views in tables.items():
            yield f"table {table}", _table_faults(sink, table, views)


def _table_faults(sink: Sink, table: TableName, views: list[TableName]) -> list[Fault]:
    try:
        return sink.diagnose(table, views) or faults_of(partial(sink.read, table))
    except InputError as error:  # A refusal may be of this table alone. An outage ends the trials.
        return [as_fault(error)]


def _archive(config: Config) -> Iterator[Trial]:
    if not config.raw:
        return
    url = urlsplit(config.raw)
    options = config.raw_options.model_dump(exclude_none=True)
    storage = open_storage(config.raw, options, config.timeouts.call_seconds)
    if url.scheme == "s3":
        yield "bucket", faults_of(partial(_check_bucket, storage, url.netloc))
    else:
        yield "folder", faults_of(storage.check_writable)


def _check_bucket(storage: Storage, bucket: str) -> None:
    try:
        with suppress(FileNotFoundError):  # Nothing is archived yet.
            storage.modified("")
    except OSError as error:
        cause = "does not exist" if "NO_SUCH_BUCKET" in str(error) else "cannot be listed"
        raise UnavailableError(f"The bucket {bucket} {cause}. Check `raw` and `raw_options`.") from None
    try:
        storage.check_writable()
    except OSError:
        raise UnavailableError(
            f"The bucket {bucket} does not take the gate's files. Allow s3:PutObject, s3:GetObject and "
            "s3:DeleteObject under the prefix in `raw`."
        ) from None


def _watched_tables(config: Config) -> Iterator[Trial]:
    for entry in config.live.tables:
        yield f"table {entry.table}", faults_of(partial(_read_watched, config, entry))


def _read_watched(config: Config, entry: WatchedTable) -> None:
    landing = landing_warehouse(config)
    warehouse = landing if entry.db is None else find_warehouse(entry.db, config.folder)
    warehouse = replace(warehouse, call_seconds=landing.call_seconds)
    with closing(open_inspector(warehouse, is_landing=warehouse == landing)) as database:
        name = table_name(entry.table, database.engine)
        found = database.read(database.tables(name.schema) if is_pattern(entry.table) else [name])
    if not found:
        raise InputError(f"{database.location} has no table {entry.table}. Check the name and its case.")
    if hidden := [str(table) for table, live in found.items() if live.hidden]:
        raise InputError(f"The gate may not read all of {listed(hidden)}. Grant it SELECT on them.")


def _receivers(config: Config) -> Iterator[Trial]:
    def reach(name: str, receiver: Receiver) -> None:
        Sender(name, receiver, config.timeouts.call_seconds).reach()

    for name, receiver in config.notify.items():
        yield f"receiver {name}", faults_of(partial(reach, name, receiver))


def _server(config: Config) -> Iterator[Trial]:
    for key in ("tls_certificate", "tls_key", "tls_client_ca"):
        if path := getattr(config.server, key):
            fault = Fault(f"{path} cannot be read.", f"Correct server.{key}, or the file's permissions.")
            yield key, [] if os.access(path, os.R_OK) else [fault]
