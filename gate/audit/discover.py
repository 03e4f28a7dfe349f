"""A contract for data that has not been loaded, and the drift that loading it would meet."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from gate.audit.contracts import Contract
from gate.audit.coverage import coverage_gaps
from gate.audit.expectations import from_contract
from gate.audit.field_lists import field_list_text
from gate.audit.findings import differences, status
from gate.changelog.events import changes_json
from gate.config.streams import Stream
from gate.decide.apply_config import applied
from gate.decide.decision import DecisionContext
from gate.decide.mappings import put
from gate.decide.state import StreamState, VersionedSchema
from gate.decode.framing import Group, Unframed
from gate.model.live_table import LiveTable
from gate.model.rules import Rules
from gate.pipeline.decoding import writer_groups, writer_of
from gate.pipeline.event_types import event_types
from gate.pipeline.router import RoutedBatch, Router
from gate.schemas.cache import SchemaCache, UnknownSchema, WriterSchema
from registry import clock, wording
from registry.drift.compare import compare
from registry.drift.policies import worst
from registry.drift.report import change_json
from registry.errors import InputError, SchemaError
from registry.files import parse_schema
from registry.formats.base import find_format
from registry.formats.source import SchemaSource
from registry.model import paths
from registry.model.schema import Schema, fields_by_path
from registry.model.types import Field, Record


@dataclass(frozen=True)
class Discovered:
    """`text` is a contract file. `notes` say what it leaves out."""

    text: str
    notes: list[str]


def table_contract(name: str, table: LiveTable) -> Discovered:
    """A column of a type that is not known is left out, which makes the contract partial."""
    columns = table.data_columns
    fields = tuple(
        Field(
            c.name,
            c.type,
            c.nullable is False,
            c.nullable is not False,
            c.enum,
            unit=c.unit,
            meaning=c.meaning,
        )
        for c in columns
        if c.type
    )
    schema = Schema(Field("", Record(fields)), complete=len(fields) == len(columns))
    return Discovered(field_list_text(name, schema), [f"{gap[0].upper()}{gap[1:]}." for gap in table.gaps])


def table_drift(table: LiveTable, contract: Contract, rules: Rules) -> dict[str, Any]:
    expected = from_contract(contract, table)
    findings, gaps = differences(expected, table.columns), coverage_gaps(expected, table)
    return {
        "baseline_version": contract.schema.label,
        "status": status(findings, rules, not gaps).value,
        "coverage_complete": not gaps,
        "changes": [change_json(each.change, each.verdict(rules)) for each in findings],
        "notes": gaps,
    }


def of_event_type(
    messages: pa.Table, schemas: SchemaCache, stream: Stream, state: StreamState | None
) -> pa.Table:
    """Return the messages of a split stream's sample that belong to one of its types."""
    assert stream.parent
    split = stream.parent.rules.split
    assert split
    found, known = event_types(messages, schemas, stream.parent.rules), state.event_type if state else None
    own = [
        code
        for code, name in enumerate(found.names)
        if (name == known if known else split.suffix(name) == stream.suffix)
    ]
    if not own:
        sampled = wording.counted(len(messages), "record")
        raise InputError(f"{stream.name} is not among the topic's newest {sampled}. Raise --sample.")
    return messages.filter(np.isin(found.codes, own))


def sample_contract(name: str, messages: pa.Table, schemas: SchemaCache, rules: Rules) -> Discovered:
    """The newest schema that the messages name, with what their plain JSON adds to it."""
    rules = replace(rules, consumers=(), current=None, key_columns=False, header_columns=(), protect={})
    groups = list(writer_groups(messages, schemas, rules, by_branch=False))
    declared, notes = _writers_of(groups, schemas)
    # Sorted together, plain records would be held to the first schema as their contract.
    plain = messages.take(next((each.rows for each in groups if each.schema is Unframed.PLAIN), np.arange(0)))
    routed = _route(plain, schemas, StreamState(rules))
    while keyed := routed.context.dynamic_key_paths - rules.json_paths - {paths.ROOT}:
        rules = replace(rules, json_paths=rules.json_paths | keyed)
        routed = _route(plain, schemas, StreamState(rules))
    notes += _held(routed)
    if not declared and not routed.state.shape.columns:
        raise InputError(" ".join([f"The sample of {name} has no record with a field.", *notes]))
    if rules.json_paths:
        listed = json.dumps(sorted(rules.json_paths), ensure_ascii=False)
        notes.append(f"Give the stream `json_columns: {listed}`, so that those land as one column each.")
    newest = max(
        reversed(declared), key=lambda each: max(each.versioned.versions.values(), default=0), default=None
    )
    schema = StreamState(rules).as_read(newest.versioned.schema) if newest else Schema(Field("", Record(())))
    stated = fields_by_path(schema)
    for column in routed.state.shape.columns:
        if column.path not in stated:
            schema = put(schema, column.path, Field("", column.type, required=False, nullable=True))
    if newest and len(declared) > 1:
        notes.append(f"The sample has {len(declared)} schemas. This is the newest, {newest.label}.")
    text = field_list_text(name, schema)
    # A field list would lose the numbers by which Protobuf's renames are known.
    if newest and (newest.source.message or not _says_all(text, schema)):
        if schema == StreamState(rules).as_read(newest.versioned.schema) and not newest.source.references:
            return _own_file(newest.source, notes)
        notes.append(f"A field list cannot say all that {newest.label} does. Consider that as the contract.")
    return Discovered(text, notes)


def _own_file(source: SchemaSource, notes: list[str]) -> Discovered:
    if source.message is None:
        return Discovered(json.dumps(json.loads(source.text), indent=2, ensure_ascii=False) + "\n", notes)
    format_ = find_format(source.schema_type)
    if source.message != format_.record_name(replace(source, message=None)):
        notes = [*notes, f"The file has several messages. Name it as FILE#{source.message}."]
    return Discovered(format_.file_text(source), notes)


def sample_drift(messages: pa.Table, schemas: SchemaCache, contract: Schema, rules: Rules) -> dict[str, Any]:
    """What a new stream with this contract would make of the messages."""
    routed = _route(messages, schemas, applied(None, rules, VersionedSchema(contract)))
    rejections = [each.rejection for each in routed.dead_letters]
    matrices = [*(each.decision.matrix for each in routed.evolutions), *(each.matrix for each in rejections)]
    judged = [matrix for matrix in matrices if matrix]
    changes = {(c["path"], c["kind"], c["after"] or ""): c for matrix in judged for c in changes_json(matrix)}
    return {
        "baseline_version": contract.label,
        "status": worst([each.status for each in judged] + [each.status for each in rejections]).value,
        "coverage_complete": not any(matrix.unjudged for matrix in judged),
        "changes": [changes[key] for key in sorted(changes)],
        "sampled": len(messages),
        "held": len(messages) - len(routed.landed),
        "notes": _held(routed),
    }


def _route(messages: pa.Table, schemas: SchemaCache, state: StreamState) -> RoutedBatch:
    router = Router(schemas)
    return router.route(router.decode(messages, state), DecisionContext(clock.now(), state))


def _held(routed: RoutedBatch) -> list[str]:
    return [
        f"{wording.counted(len(held), 'record')}: {rejection.summary}"
        for rejection, held in routed.dead_letters
    ]


def _writers_of(groups: list[Group], schemas: SchemaCache) -> tuple[list[WriterSchema], list[str]]:
    """Also returns a note on each schema that is not to be had."""
    found, notes = {}, []
    for group in groups:
        try:
            if writer := writer_of(group, schemas):
                found[writer.label] = writer
        except (UnknownSchema, SchemaError) as error:
            notes.append(f"{wording.counted(len(group.rows), 'record')}: {str(error).rstrip('.')}.")
    return list(found.values()), notes


def _says_all(text: str, schema: Schema) -> bool:
    comparison = compare(schema, parse_schema(text))
    return comparison.complete and not comparison.changes
