"""Loads the contract that a stream's config declares."""

from gate.config.streams import Stream
from gate.decide.state import Known
from gate.schemas.cache import known_from
from gate.schemas.source import Directory
from registry.errors import InputError
from registry.files import load_schema


def load_contract(stream: Stream, directory: Directory) -> Known | None:
    declared = stream.settings.contract
    if declared is None:
        return None
    if isinstance(declared, str):
        return Known(load_schema(declared))
    source = directory.version(declared.subject, declared.version)
    if source is None:
        raise InputError(
            f"streams.{stream.name}.contract: the registry has no version {declared.version} of "
            f"`{declared.subject}`. Register it, or name another."
        )
    return known_from(source, f"{declared.subject} v{declared.version}", {declared.subject: declared.version})
