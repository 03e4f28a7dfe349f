"""`driftgate discover`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gate.cli.live_options import DbOption, TableOption, open_targets
from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption
from gate.cli.output import finish, for_stdout, print_json, print_table, say, warn
from registry.documents import parse_document, starts_as_json
from registry.drift.policies import Status
from registry.errors import InputError, UnavailableError
from registry.wording import suggestion

if TYPE_CHECKING:
    import pyarrow as pa

    from gate.audit.discover import Discovered
    from gate.audit.targets import Targets
    from gate.config.streams import Stream

_TOPIC_NAME = re.compile(r"[\w.-]+", re.ASCII)
_DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".avro", ".gz")


def discover(
    source: Annotated[
        str | None, typer.Argument(help="A stream, a file or a topic, tried in that order.")
    ] = None,
    topic: Annotated[
        str | None, typer.Option(metavar="NAME", help="A topic, whatever else has its name.")
    ] = None,
    db: DbOption = None,
    table: TableOption = None,
    sample: Annotated[int, typer.Option(metavar="N", min=1, help="How many records to read.")] = 1000,
    against_contract: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Print the drift from this contract.", readable=False)
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Print a contract for a topic, a file or a table. It loads nothing and moves no offsets."""
    from gate.audit import discover as action
    from gate.audit.contracts import Contract
    from gate.audit.read_tables import read_table
    from gate.schemas.cache import SchemaCache

    if [source, topic, table].count(None) != 2 or (db and not table):
        raise InputError("Name one source: a stream, a file, a topic, or --db URL --table SCHEMA.NAME.")
    contract = Contract.load(against_contract) if against_contract else None
    with open_targets(config) as targets:
        if table:
            target = targets.one(None, db, table, against_contract)
            live = read_table(targets, target)
            if contract:
                _print_drift(action.table_drift(live, contract, target.rules), format)
            else:
                _print_contract(action.table_contract(target.table.name, live), format)
            return
        name, stream, messages = _sampled(targets, source, topic, sample)
        if not len(messages):
            raise InputError(f"{source or topic} has no records to look at.")
        schemas = SchemaCache(targets.services.registry, stream.subject if stream else f"{name}-value")
        rules = stream.rules if stream else targets.rules()
        if stream and stream.parent:
            messages = action.of_event_type(
                messages, schemas, stream, targets.services.snapshot(stream).state
            )
        if contract:
            _print_drift(action.sample_drift(messages, schemas, contract.schema, rules), format)
        else:
            _print_contract(action.sample_contract(name, messages, schemas, rules), format)


def _sampled(
    targets: "Targets", source: str | None, topic: str | None, size: int
) -> tuple[str, "Stream | None", "pa.Table"]:
    from gate.audit.samples import sample_file, sample_topic
    from gate.config.streams import is_type_name

    config, name = targets.services.config, source or topic or ""
    if source in config.streams or is_type_name(config, source or ""):
        stream = targets.services.stream(name)
        return name, stream, sample_topic(config, stream.topic, size)
    if source and (not _TOPIC_NAME.fullmatch(name) or name.endswith(_DATA_SUFFIXES) or Path(name).is_file()):
        return Path(name).name.partition(".")[0] or "discovered", None, sample_file(Path(name), size)
    try:
        return name, None, sample_topic(config, name, size)
    except (InputError, UnavailableError) as error:
        if source and (hint := suggestion(source, config.streams)):
            kind = InputError if isinstance(error, InputError) else UnavailableError
            raise kind(f"`{source}` is not a stream.{hint} It was tried as a topic: {error}") from error
        raise


def _print_contract(found: "Discovered", format: Format) -> None:
    if format == Format.JSON:
        print_json(parse_document(found.text))
    else:
        typer.echo(for_stdout(found.text) if starts_as_json(found.text) else found.text, nl=False)
    for note in found.notes:
        warn(note)


def _print_drift(report: dict[str, Any], format: Format) -> None:
    if format == Format.JSON:
        print_json(report)
    else:
        keys = ("path", "kind", "class", "verdict", "before", "after", "possible_rename")
        if rows := [[each[key] for key in keys] for each in report["changes"]]:
            print_table(("field", "change", *keys[2:6], "renamed to?"), rows)
        say(*report["notes"])
        say(f"Against {report['baseline_version']}: {report['status']}.")
    finish(passed=Status(report["status"]).passes)
