"""Writes files of the raw archive anew without their erased messages, and deletes the old ones."""

from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from gate.archive import Archive
from gate.commit.pending import PendingCommit
from gate.ledger import archive_files, queries, removed
from gate.ledger.records import ArchivedFile, Removal
from gate.model.messages import numbers
from gate.services import Services


class Rewriter:
    """Writes one file at a time in a thread of its own, while the caller reads the next."""

    def __init__(self, archive: Archive | None, stream: str) -> None:
        self._archive, self._stream = archive, stream
        self._thread = ThreadPoolExecutor(1)
        self._begun: list[Future[ArchivedFile]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()

    def rewrite(self, file: ArchivedFile, kept: pa.Table) -> None:
        if self._begun:
            self._begun[-1].result()
        self._begun.append(self._thread.submit(self._write, file, kept))

    def written(self) -> list[ArchivedFile]:
        """Wait for the new files. Each is an orphan until a commit names it."""
        return [each.result() for each in self._begun]

    def _write(self, file: ArchivedFile, kept: pa.Table) -> ArchivedFile:
        assert self._archive
        new = self._archive.write(self._stream, kept)
        return replace(file, name=new.name, size=new.size)


def take_out_erased(services: Services, pending: PendingCommit) -> None:
    """Have a commit replace the files with the messages that it has found to be erased ones.

    An erasure misses a record whose field has another name. That shows once the rename is approved.
    """
    erased = [removed.unpack(each.content) for each in pending.removed if each.cause == Removal.ERASED]
    if not (erased and (archive := services.archive)):
        return
    serials = numbers(pa.concat_tables(erased), "serial")
    with services.ledger.reading() as connection:
        files = queries.archived(connection, pending.stream, int(serials.min()))
    with Rewriter(archive, pending.stream) as rewriter:
        for file in (each for each in files if ((each.first_serial <= serials) & (serials < each.end)).any()):
            messages = archive.read(file.name)
            rewriter.rewrite(file, messages.filter(~np.isin(numbers(messages, "serial"), serials)))
            pending.retired.append(file.name)
        pending.archived += rewriter.written()


def delete_files(services: Services, names: Collection[str]) -> None:
    """Delete files that no commit needs at once, without the time that a retired one is usually given."""
    if names and (archive := services.archive):
        for name in names:
            archive.delete(name)
        with services.ledger.writing() as connection:
            archive_files.forget_named(connection, names)
