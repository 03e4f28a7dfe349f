"""Gives a stream's router the key for its hashes and its erased values, as its state requires."""

import pyarrow as pa

from gate.commit.committer import Stopped
from gate.config.streams import Stream
from gate.decide.state import Erasures, StreamState
from gate.ledger import erasures
from gate.ledger.database import Ledger
from gate.model.protection import HASH
from gate.transform.erased_values import ErasedValues
from gate.transform.hashing import Hasher, key_check, protect_keys
from gate.transform.protected import Secrets


class StreamSecrets:
    """Called with a state, it returns that state's `Secrets`. The erased values are read once."""

    def __init__(self, stream: Stream, key: bytes | None, ledger: Ledger) -> None:
        self._stream, self._parent = stream.name, (stream.parent or stream).name
        self._key = key
        self._ledger = ledger
        self._known: tuple[Erasures, ErasedValues] | None = None

    def __call__(self, state: StreamState) -> Secrets:
        return Secrets(self.key_for(state), self._erased(state.erasures) if state.erasures else None)

    def key_for(self, state: StreamState) -> bytes:
        """Return the key. Raises `Stopped` if it is not the one that the stream's hashes were made with."""
        if not state.protection.hashed:
            return b""
        stopped = f"Stream {self._stream} is stopped: it hashes fields, and "
        if not self._key:
            raise Stopped(f"{stopped}the config has no `protect_key`. Add `protect_key: ${{DRIFTGATE_KEY}}`.")
        if state.key_check not in (None, key_check(self._key)):
            raise Stopped(
                f"{stopped}`protect_key` is not the key that its hashes were made with, so new rows would "
                "not join with old ones. Restore that key. To hash every row with the new one, run "
                f"`driftgate rebuild {self._stream} --afresh`."
            )
        return self._key

    def _erased(self, wanted: Erasures) -> ErasedValues:
        if self._known is None or self._known[0] != wanted:
            with self._ledger.reading() as connection:
                stored = erasures.read(connection, self._parent, wanted.inherited)
                stored += erasures.read(connection, self._stream, wanted.count)
            self._known = wanted, ErasedValues(wanted.salt, ((each.paths, each.content) for each in stored))
        return self._known[1]


def without_secrets(_state: StreamState) -> Secrets:
    """Stand in for `StreamSecrets` where no row is stored. The hashes are then of no use."""
    return Secrets()


def hasher_of(state: StreamState, secrets: Secrets, *, once: bool = False) -> Hasher:
    current = state.rules.current
    return Hasher(secrets.key, current.placeholder if current else None, once)


def protected_keys(texts: pa.Array, state: StreamState, hasher: Hasher) -> pa.Array:
    """Return values of `_key` as they land. One that stands for `current.key` is hashed as that field is."""
    if not state.protection.changes_values:
        return texts
    current = state.rules.current
    stands_for = current.key[0] if current and len(current.key) == 1 else None
    is_hashed = stands_for is not None and state.protection.mode(stands_for) == HASH
    return protect_keys(texts, state.protection.of_key, hasher, identify=bool(current), bare=is_hashed)
