"""Reads a hold's records for people: each with its place and reason, and their counts by reason."""

import base64
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa

from gate.actions.masking import Masking, shown_reason
from gate.actions.removed_streams import stream_of
from gate.config.protect import protect_with_types
from gate.decode.framing import header_values
from gate.ledger import dead_letters, queries
from gate.ledger.records import Hold
from gate.model.rules import Rules
from gate.pipeline.decoding import framing_of, writer_groups, writer_of
from gate.schemas.cache import SchemaCache, UnknownSchema
from gate.services import Services
from gate.sources.files import LINE_HEADER
from registry.errors import DriftgateError

# Reasons are counted among the first chunks only, so that a page of a huge hold stays quick.
_COUNTED_RECORDS, _COUNTED_CHUNKS = 50_000, 200
_AT_ONCE = 1000
_POSITION = re.compile(r" \(byte \d+\)|: line \d+ column \d+ \(char \d+\)")


def held_records(
    services: Services, hold: Hold, start: int = 0, limit: int | None = None
) -> Iterator[dict[str, Any]]:
    """Yield records in order of arrival. `base64` has a message's exact bytes wherever `value` differs.

    On a stream with `protect`, no protected value is shown, and so nothing of a message that does not parse.
    """
    stream = stream_of(services, hold)
    schemas, masking = SchemaCache(services.registry, stream.subject), masking_of(services, hold)
    for messages in _messages(services, hold, start, hold.records if limit is None else limit):
        partitions = set(messages["partition"].to_pylist())
        with services.ledger.reading() as connection:
            names = queries.file_names(connection, (stream.parent or stream).name, partitions)
        headers = header_values(messages, LINE_HEADER)
        lines = [None] * len(messages) if headers is None else headers.to_pylist()
        rows = messages.select(["partition", "offset", "reason", "value"]).to_pylist()
        texts = _readable_values(messages, stream.rules, schemas, masking)
        for row, line, text in zip(rows, lines, texts, strict=True):
            file, is_exact = names.get(row["partition"]), text is None or text.encode() == row["value"]
            yield row | {
                "value": text,
                "reason": shown_reason(row["reason"]) if masking else row["reason"],
                "base64": None if is_exact or masking else base64.b64encode(row["value"]).decode(),
                "file": file,
                "line": int(line) if file and line else None,
            }


def masking_of(services: Services, hold: Hold) -> Masking:
    stream = stream_of(services, hold)
    return Masking(services.snapshot(stream).state, protect_with_types(stream.settings), hold.rejection)


def json_lines(services: Services, hold: Hold) -> Iterator[str]:
    """Yield every record as a line of ASCII JSON. One with no reason of its own has the hold's."""
    for record in held_records(services, hold):
        yield json.dumps(record | {"reason": record["reason"] or hold.rejection.summary})


def place(record: dict[str, Any]) -> str:
    """Say where a record came from, as in "orders.jsonl, line 7"."""
    if record["file"] is None:
        return f"partition {record['partition']}, offset {record['offset']}"
    return f"{record['file']}, " + (
        f"line {record['line']}" if record["line"] else f"record {record['offset'] + 1}"
    )


def reason_counts(services: Services, hold: Hold) -> list[dict[str, Any]]:
    """Count the first records that have a reason of their own by that reason, the commonest first."""
    counts, masking = Counter[str](), masking_of(services, hold)
    with services.ledger.reading() as connection:
        for chunk in dead_letters.of_hold(connection, hold.id, _COUNTED_CHUNKS):
            messages = dead_letters.read(connection, [chunk.id])
            found = messages["reason"].drop_null().value_counts().to_pylist() if messages else []
            for each in found:
                reason = shown_reason(each["values"]) if masking else each["values"]
                counts[_POSITION.sub("", reason or "")] += each["counts"]
            if not found or counts.total() >= _COUNTED_RECORDS:
                break
    return [{"reason": reason, "records": count} for reason, count in counts.most_common()]


def _messages(services: Services, hold: Hold, skipped: int, wanted: int) -> Iterator[pa.Table]:
    with services.ledger.reading() as connection:
        chunks = dead_letters.of_hold(connection, hold.id, skipped + wanted)
    for chunk in chunks:
        if skipped < chunk.records and wanted > 0:
            with services.ledger.reading() as connection:
                messages = dead_letters.read(connection, [chunk.id])
            some = messages.slice(max(skipped, 0), wanted) if messages else ()
            yield from (some[at : at + _AT_ONCE] for at in range(0, len(some), _AT_ONCE))
            wanted -= len(some)
        skipped -= chunk.records


def _readable_values(
    messages: pa.Table, rules: Rules, schemas: SchemaCache, masking: Masking
) -> list[str | None]:
    """Return each message's value as JSON if it decodes, else as text with other bytes escaped."""
    texts: list[str | None] = [None] * len(messages)
    try:
        groups = list(writer_groups(messages, schemas, rules, by_branch=False))
    except DriftgateError:  # The records can be shown without the registry too.
        groups = framing_of(rules).split(messages)
    for group in groups:
        decoded: list[str | None] = [None] * len(group.rows)
        schema = None
        with suppress(UnknownSchema, DriftgateError):
            if writer := writer_of(group, schemas):
                decoded, schema = writer.decoder.to_texts(group.payloads).to_pylist(), writer.versioned.schema
        for row, payload, text in zip(group.rows.tolist(), group.payloads.to_pylist(), decoded, strict=True):
            is_raw = text is None and payload is not None
            texts[row] = payload.decode(errors="backslashreplace") if is_raw else text
            if masking:
                texts[row] = masking.masked(texts[row], schema)
    return texts
