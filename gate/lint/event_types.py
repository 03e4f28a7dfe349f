"""Finds the records of a contract that the gate gives to a split stream's event types (pure)."""

from pathlib import Path

from gate.config.streams import Stream
from gate.schemas.contract import is_split_by_record, record_of_type
from registry.files import detect_source, split_message
from registry.formats.base import find_format
from registry.formats.protobuf.format import PROTOBUF
from registry.formats.read import records_in
from registry.formats.source import SchemaSource


def records_by_name(text: str, stream: Stream) -> dict[str, SchemaSource]:
    """Return an event type's own record, or for a split stream each message of a Protobuf file.

    Return none if the contract counts as a whole.
    """
    source = detect_source(text)
    if source is None or len(records := records_in(source)) < 2:
        return {}
    if own := record_of_type(source, stream):
        records = [own]
    elif is_split_by_record(stream) and source.schema_type == PROTOBUF:
        records = records_in(source, outermost=True)
    else:
        return {}
    return _by_name(records)


def namesakes(earlier_text: str, records: dict[str, SchemaSource]) -> list[tuple[SchemaSource, SchemaSource]]:
    """Pair each record with the one of its name in an earlier contract, if that has one."""
    source = detect_source(earlier_text) if records else None
    earlier = _by_name(records_in(source)) if source else {}
    return [(earlier[name], each) for name, each in records.items() if name in earlier]


def with_message(file: Path, record: SchemaSource) -> Path:
    return Path(f"{split_message(file)[0]}#{record.message}") if record.message else file


def _by_name(records: list[SchemaSource]) -> dict[str, SchemaSource]:
    return {find_format(each.schema_type).record_name(each) or "": each for each in records}
