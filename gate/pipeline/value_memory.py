"""Reads what the value watch remembers of a stream from the ledger, and adds its changes to a commit."""

import zlib
from collections.abc import Sequence

import msgspec

from gate.commit.pending import PendingCommit
from gate.ledger import value_profiles
from gate.ledger.database import Ledger
from gate.watch.evaluate import Profiles, Window
from gate.watch.history import History
from gate.watch.small_batches import StoredSample
from registry import clock

# Each small batch adds a part for its sample, so that a commit writes only its own.
_PROFILES, _WINDOW, _HISTORY, _SAMPLE = "profiles", "window", "history", "sample."
_decode_profiles = msgspec.msgpack.Decoder(Profiles).decode
_decode_window = msgspec.msgpack.Decoder(Window).decode
_decode_history = msgspec.msgpack.Decoder(History).decode
_decode_sample = msgspec.msgpack.Decoder(StoredSample).decode


class ValueMemory:
    """What the watch has learned about a stream, read from the ledger.

    Unless `whole` is set, the history is read only when it is asked for. `read_at` is the monotonic time of
    the read, and `unsaved` counts the records learned from since then.
    """

    def __init__(self, ledger: Ledger, stream: str, *, whole: bool = True) -> None:
        self._ledger, self._stream, self._is_whole = ledger, stream, whole
        self.read_at, self.unsaved = clock.monotonic(), 0
        with ledger.reading() as connection:
            self._parts = value_profiles.read(connection, stream, None if whole else (_PROFILES, _WINDOW))
        self.profiles = _decode_profiles(self._unpacked(_PROFILES))
        self.window = _decode_window(self._unpacked(_WINDOW))

    def earlier(self) -> tuple[History, Sequence[StoredSample]]:
        """Return the history, and the samples that wait for their window to fill."""
        if not self._is_whole:
            with self._ledger.reading() as connection:
                self._parts, self._is_whole = value_profiles.read(connection, self._stream), True
        # The history is mostly floats, which would not get much smaller.
        history = _decode_history(self._parts[_HISTORY]) if _HISTORY in self._parts else History()
        return history, [_decode_sample(self._unpacked(name)) for name in self._samples]

    def keep(self, profiles: Profiles, history: History, records: int) -> None:
        """Update the profiles and the history in memory only. A later `store` adds them to a commit."""
        self.profiles, self._parts[_HISTORY] = profiles, history.encoded()
        self.unsaved += records

    def store(
        self,
        pending: PendingCommit,
        profiles: Profiles | None = None,
        window: Window | None = None,
        history: History | None = None,
    ) -> None:
        """Add the given parts to the commit, with anything that `keep` has left unsaved."""
        if self.unsaved:
            profiles = self.profiles if profiles is None else profiles
            pending.value_profiles[_HISTORY] = self._parts[_HISTORY]
        parts = {_PROFILES: profiles, _WINDOW: window}
        pending.value_profiles |= {name: _packed(part) for name, part in parts.items() if part is not None}
        if history:
            pending.value_profiles[_HISTORY] = history.encoded()

    def add_sample(self, pending: PendingCommit, sample: StoredSample, after: int) -> None:
        """Keep the sample of a batch that comes `after` so many records of its window."""
        pending.value_profiles[f"{_SAMPLE}{after:09}"] = _packed(sample)

    def drop_samples(self, pending: PendingCommit) -> None:
        assert self._is_whole
        pending.value_profiles |= dict.fromkeys(self._samples, b"")

    @property
    def _samples(self) -> list[str]:
        return sorted(name for name in self._parts if name.startswith(_SAMPLE))

    def _unpacked(self, name: str) -> bytes:
        return zlib.decompress(self._parts[name]) if name in self._parts else msgspec.msgpack.encode({})


def _packed(part: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(part), 1)
