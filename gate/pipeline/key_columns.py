"""Lands a key's fields and chosen headers as columns, which are judged and capped as any new column is."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from gate.decide.inferred import Need, decide_observed
from gate.decode.base import Decoded
from gate.decode.framing import header_values
from gate.decode.json.parse import UNREADABLE, decode_exactly
from gate.model.columns import item_type, leaves
from gate.model.messages import Rows
from gate.model.names import HEADER_PREFIX, KEY_PREFIX
from gate.model.protection import HASH, hashed_type
from gate.model.widening import holds
from gate.pipeline.batch_state import BatchState, MappedColumns
from gate.pipeline.flat_records import flatten_records
from gate.pipeline.inferred_json import decide_records
from gate.pipeline.key_schemas import KeyedRows
from gate.pipeline.record_rules import RecordRules
from gate.pipeline.secrets import hasher_of
from gate.transform.hashing import protect_values
from gate.transform.protected import Secrets
from registry.formats.connect import as_encoded
from registry.model import paths
from registry.model.schema import Schema
from registry.model.types import Binary, String

_LABEL = "Keys and headers"
_WHOLE_KEY = "value"
_NUMBER_FORMATS = ("int", "long")


def key_and_header_columns(
    messages: pa.Table, texts: pa.Array, keyed: list[KeyedRows], secrets: Secrets, batch: BatchState
) -> MappedColumns | None:
    """Return these columns for all the messages, or None if the stream has none."""
    rules, rows = batch.state.rules, np.arange(len(messages))
    if not (rules.key_columns or rules.header_columns):
        return None
    records: list[dict[str, Any]] = [{} for _ in rows]
    for group in keyed if rules.key_columns else ():
        _declare(list(_declared_columns(group)), group.rows, batch)
        is_json = bool(group.schema.fields) or rules.key_format in _NUMBER_FORMATS or _is_typed(group)
        for row, text in zip(group.rows.tolist(), texts.take(group.rows).to_pylist(), strict=True):
            records[row] = {} if text is None else _key_fields(text, is_json=is_json)
    for name in rules.header_columns:
        _declare([(_path(HEADER_PREFIX + name), String())], rows, batch)
        if (values := header_values(messages, name)) is not None:
            sent = [None if each is None else _header_text(each) for each in values.to_pylist()]
            inside = batch.state.protection.inside(_path(HEADER_PREFIX + name))
            landed = protect_values(sent, inside, hasher_of(batch.state, secrets)) if inside else sent
            for record, value in zip(records, landed, strict=True):
                record[HEADER_PREFIX + name] = value
    if batch.context.lands_as_before:  # Rows from before these columns stay without them.
        known = batch.state.shape.by_path.keys() | batch.state.shape.records
        records = [{name: each[name] for name in each if _path(name) in known} for each in records]
    without_contract = RecordRules(replace(batch.state, contract=None))
    flat = flatten_records(Decoded(records=records), batch.state, without_contract)
    return decide_records(flat, rows, without_contract, batch, _LABEL)


def _declared_columns(group: KeyedRows) -> Iterator[Need]:
    """Yield the columns of a key that has a schema. Bytes land as `_key` has them, in base64."""
    for leaf in leaves(as_encoded(Schema(group.root))) if group.root else ():
        first, *rest = paths.steps(leaf.path) or [_WHOLE_KEY]
        if not isinstance(item_type(leaf.type), Binary):
            yield paths.join([f"{KEY_PREFIX}{first}", *rest]), leaf.type


def _declare(columns: list[Need], rows: Rows, batch: BatchState) -> None:
    """Add or widen columns before their values are read, so that they get their declared types."""
    state, rows = batch.state, batch.rows.remaining(rows)
    known = state.shape.by_path
    columns = [
        (at, hashed_type(type_) if state.protection.mode(at) == HASH else type_) for at, type_ in columns
    ]
    needs = [
        (path, type_)
        for path, type_ in columns
        if not (state.omits(path) or (path in known and holds(known[path].type, type_)))
    ]
    if needs and len(rows) and not batch.context.lands_as_before:
        batch.apply_decision(decide_observed(needs, (), None, {}, state, batch.context, _LABEL), rows)


def _is_typed(group: KeyedRows) -> bool:
    return group.root is not None and not isinstance(group.root.type, String)


def _key_fields(text: str, *, is_json: bool) -> dict[str, Any]:
    key: Any = text
    with suppress(*UNREADABLE):
        key = decode_exactly(text.encode()) if is_json else text
    return {
        KEY_PREFIX + name: each for name, each in (key if type(key) is dict else {_WHOLE_KEY: key}).items()
    }


def _header_text(value: bytes) -> str:
    with suppress(UnicodeDecodeError):
        if b"\0" not in value:
            return value.decode()
    return f"0x{value.hex()}"


def _path(name: str) -> str:
    return paths.child(paths.ROOT, name)
