"""Finds the contract that each stream and watched table had at a git commit."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from gate.config.errors import Keys
from gate.config.load import Config, parse_without_secrets
from gate.config.settings import SubjectVersion
from gate.lint.entries import predecessors
from gate.lint.revision import Revision
from registry.documents import document_from_bytes
from registry.errors import InputError

Contracts: TypeAlias = dict[Keys, str | SubjectVersion | None]


def earlier_contracts(file: Path, config: Config, revision: Revision) -> Contracts | None:
    """Return each entry's contract setting at the revision, or None if that config cannot be read.

    A config that is new at its path may have been moved. Then it is the deleted one that shares most entries.
    """
    try:
        if (data := revision.read(file)) is not None:
            return _contracts(data, file.resolve(), config)
        return max(_of_deleted(config, revision), key=len, default={})
    except InputError:
        return None


def _of_deleted(config: Config, revision: Revision) -> Iterator[Contracts]:
    for file in revision.deleted("*.yml", "*.yaml", "*.json"):
        with suppress(InputError):  # Most are no configs.
            yield _contracts(revision.read(file) or b"", file, config)


def _contracts(data: bytes, file: Path, config: Config) -> Contracts:
    earlier = parse_without_secrets(document_from_bytes(data, file.name), file.parent)
    return {keys: entry.settings.contract for keys, entry in predecessors(earlier, config).items()}
