"""Searches a stream's table, dead letters and raw archive for the records that have an erased value."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from gate.actions.archive_reader import serials_without_rows
from gate.actions.archive_rewrite import Rewriter
from gate.actions.erasure_holds import HoldCheck
from gate.actions.erasure_matches import Matches
from gate.actions.erasure_request import Request
from gate.actions.table_rows import read_rows
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.decode.base import Decoded
from gate.ledger import dead_letters, queries, removed
from gate.ledger.dead_letters import Chunk
from gate.ledger.records import ArchivedFile
from gate.model.current import OLD_KEY
from gate.model.messages import Mask, Rows, as_mask, contiguous, numbers
from gate.model.places import PLACES, PlaceSet, is_older, milliseconds
from gate.model.shape import Column
from gate.pipeline.erased_messages import MessageSearch
from gate.runtime.progress import tracked
from gate.services import Services
from gate.transform.erased_keys import erased_keys, identity, key_values
from gate.transform.erased_values import Spellings
from gate.transform.field_values import in_column
from gate.transform.protected import Secrets
from gate.transform.without_erased import Fields
from registry.errors import InputError
from registry.model.types import Json


@dataclass
class Findings:
    """What a search has found.

    `rows`: the serial numbers and places of the messages that had landed, in the ledger's count.
    `chunks`, `files`: the serial numbers of the messages to take out of each.
    `rewritten`: the new archive files that take the place of those.
    `identities`: the keys of the changed rows, if the messages are changes.
    `keyed`: how many other rows have an erased value as their message's key.
    `unreadable`: how many other dead letters of each hold could only be searched as bytes.
    `faults`: why each archive file that could not be searched could not.
    """

    rows: pa.Table = field(default_factory=removed.COLUMNS.empty_table)
    chunks: dict[Chunk, Rows] = field(default_factory=dict)
    files: dict[ArchivedFile, Rows] = field(default_factory=dict)
    rewritten: list[ArchivedFile] = field(default_factory=list)
    identities: set[bytes] = field(default_factory=set)
    keyed: int = 0
    unreadable: Counter[int] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        held, archived = (sum(map(len, each.values())) for each in (self.chunks, self.files))
        return {"rows": len(self.rows), "dead_letters": held, "archived": archived}


class Search:
    """One pass over a stream as it is at `base`. `searched` are the archive files that it has read."""

    def __init__(
        self, services: Services, stream: Stream, base: CommitBase, secrets: Secrets, request: Request
    ) -> None:
        assert secrets.erased
        self.found = Findings()
        self.searched: list[ArchivedFile] = []
        self.base, self.erased = base, secrets.erased
        self._services, self._stream = services, stream
        self.matches = Matches(secrets.erased)
        schemas = services.router(stream).schemas
        self._messages = MessageSearch(schemas, base.state, secrets._replace(erased=self.matches))
        self.holds = HoldCheck(request, self._messages, base.state, secrets)
        self._expired_before = base.snapshot.progress.rows_expired_before
        self._unexpired = PlaceSet()
        self._keyed = [PLACES.empty_table()]

    def run(self, *, rewrites: bool) -> Spellings:
        """Fill `found`, or else return the keys of changes that must be erased too, in a new search.

        With `rewrites`, each archive file that has an erased message is written anew as soon as it is read.
        """
        in_table = self._table() if self.base.live else PLACES.empty_table()
        self._dead_letters()
        if new_keys := self._new_keys():  # The archive, which takes longest, seldom has any more.
            return new_keys
        with Rewriter(self._services.archive, self._stream.name) as rewriter:
            archived = self._archive(PlaceSet([in_table]), rewriter if rewrites else None)
            self.found.rewritten = rewriter.written()
        pa.default_memory_pool().release_unused()  # The commit needs as much again.
        rest = in_table.filter(~PlaceSet([archived]).has(in_table))
        serials, times = np.full(len(rest), removed.UNKNOWN_SERIAL), milliseconds(rest)
        unarchived = pa.table([serials, *rest.columns[:2], times], schema=removed.COLUMNS)
        self.found.rows = pa.concat_tables([archived, unarchived])
        self.found.keyed = int((~PlaceSet([archived]).has(pa.concat_tables(self._keyed))).sum())
        return self._new_keys()

    def _new_keys(self) -> Spellings:
        keys = (
            {key: dict.fromkeys(self.found.identities, False)} if (key := identity(self.base.state)) else {}
        )
        return keys if self.erased.packed(keys) else {}

    def _table(self) -> pa.Table:
        """Return the places of the rows that have an erased value themselves."""
        state, own = self.base.state, self._columns()
        wanted = {*PLACES.names, "_key", "_tombstone", OLD_KEY.name}
        wanted.update(name for each in own for name in (each.name, each.text) if name)
        columns = [each for each in self.base.live or () if each.name in wanted and each.type]
        found, key = [PLACES.empty_table()], identity(state)
        with (
            self._services.progress_bar(
                f"Searching {self._stream.table}", self.base.snapshot.progress.landed
            ) as advance,
            read_rows(self._services.sink, self._stream.table, columns) as parts,
        ):
            for rows in parts:
                advance(len(rows))
                self._unexpired.add(rows.select(PLACES.names).filter(is_older(rows, self._expired_before)))
                is_erased, tombstones = np.zeros(len(rows), bool), as_mask(rows["_tombstone"])
                for fields in self._fields(rows, own):
                    is_erased[fields.erased_rows(self.matches)] = True
                for texts in _keys(rows):
                    is_erased |= erased_keys(texts, tombstones, self.matches, state)
                self._note_keyed(rows, is_erased)
                found.append((rows := rows.filter(is_erased)).select(PLACES.names))
                if key and len(rows):
                    values = [each for fields in self._fields(rows, own) for each in fields.values(key)]
                    for texts in _keys(rows):
                        values += key_values(texts, tombstones[is_erased], key, state)
                    self.found.identities.update(text for each in values for text in each.texts.to_pylist())
        return pa.concat_tables(found)

    def _note_keyed(self, rows: pa.Table, is_erased: Mask) -> None:
        keys, is_keyed = in_column(contiguous(rows["_key"])), np.zeros(len(rows), bool)
        for each in self.erased.fields:
            is_keyed[keys.rows[self.erased.among(each, keys.texts)]] = True
        self._keyed.append(rows.select(PLACES.names).filter(is_keyed & ~is_erased))

    def _columns(self) -> list[Column]:
        state = self.base.state
        named = {path for each in (*self.erased.fields, identity(state) or ()) for path in each}
        return [each for each in state.shape.columns if state.is_about(each.path, named)]

    def _fields(self, rows: pa.Table, columns: list[Column]) -> list[Fields]:
        """Return the rows' fields: their own columns, and the text of values that those could not hold."""
        state, present = self.base.state, set(rows.column_names)
        own = {each.path: contiguous(rows[each.name]) for each in columns if each.name in present}
        texts = {each.path: contiguous(rows[each.text]) for each in columns if each.text in present}
        as_json = {each.path for each in columns if isinstance(each.type, Json)}
        schemas = [each.schema for each in (state.contract, state.newest) if each]
        return [
            Fields(Decoded(some), json_paths, schemas, state.renames)
            for some, json_paths in ((own, as_json), (texts, texts.keys()), (texts, ()))
        ]

    def _dead_letters(self) -> None:
        with self._services.ledger.reading() as connection:
            chunks = dead_letters.between(
                connection, self._stream.name, 0, self.base.snapshot.progress.consumed
            )
        for chunk in tracked(self._services.progress_bar, "Searching the dead letters", chunks):
            with self._services.ledger.reading() as connection:
                messages = dead_letters.read(connection, [chunk.id])
            if not messages:
                continue
            before, is_erased = self._messages.unreadable, self._messages.find(messages)
            self.found.unreadable[chunk.hold] += self._messages.unreadable - before
            if len(erased := messages.filter(is_erased)):
                self.found.chunks[chunk] = numbers(erased, "serial")
                self.found.identities |= self._messages.identities(erased)
            if len(kept := messages.filter(~is_erased)):
                self.holds.add(chunk.hold, kept)

    def _archive(self, in_table: PlaceSet, rewriter: Rewriter | None) -> pa.Table:
        """Return the serials and places of the erased messages that count as rows."""
        archive, name, landed = self._services.archive, self._stream.name, [removed.COLUMNS.empty_table()]
        with self._services.ledger.reading() as connection:
            files = queries.archived(connection, name)
        if files and archive is None:
            self.found.faults.append(
                "The raw archive has files of this stream, but the config has `raw: false`."
            )
        self.searched = files
        for file in tracked(
            self._services.progress_bar, "Searching the raw archive", files if archive else []
        ):
            assert archive
            try:
                messages = archive.read(file.name)
            except InputError as error:
                self.found.faults.append(str(error))
                continue
            if not (is_erased := self._messages.find(messages) | in_table.has(messages)).any():
                continue
            if rewriter:
                rewriter.rewrite(file, messages.filter(~is_erased))
            erased = messages.filter(is_erased)
            self.found.files[file] = serials = numbers(erased, "serial")
            self.found.identities |= self._messages.identities(erased)
            with self._services.ledger.reading() as connection:
                has_row = ~np.isin(
                    serials, serials_without_rows(connection, name, file.first_serial, file.end)
                )
            has_row &= ~is_older(erased, self._expired_before) | self._unexpired.has(erased)
            landed.append(erased.select(removed.COLUMNS.names).filter(has_row))
        return pa.concat_tables(landed)


def _keys(rows: pa.Table) -> list[pa.Array]:
    return [contiguous(rows[name]) for name in ("_key", OLD_KEY.name) if name in rows.column_names]
