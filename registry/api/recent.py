"""Caches the replies to reads by schema id, which every consumer makes when it starts."""

from collections.abc import Hashable

from registry import clock

MAX_AGE_SECONDS = 1.0
_MAX_BYTES = 64 * 2**20


class ReplyCache:
    """A cache of replies by what was asked for. Only the event loop may call `get` and `put`.

    An id's schema never changes, but another server may hard-delete it. So the cache is trusted for
    a second at a time, and is emptied when the store's count of hard deletes changes.
    """

    def __init__(self) -> None:
        self._replies: dict[Hashable, bytes] = {}
        self._size = self._purges = 0
        self._checked = self._invalidated = self._renewed = -MAX_AGE_SECONDS

    def invalidate(self) -> None:
        """Make the next read ask the store."""
        self._invalidated = clock.monotonic()

    def get(self, request: Hashable) -> bytes | None:
        now = clock.monotonic()
        if now - max(self._checked, self._renewed) > MAX_AGE_SECONDS / 2:
            # One reader asks the store early, so that all readers do not ask at once on expiry.
            self._renewed = now
            return None
        trusted = self._checked > max(self._invalidated, now - MAX_AGE_SECONDS)
        return self._replies.get(request) if trusted else None

    def put(self, request: Hashable, reply: bytes, purges: int, asked_at: float) -> None:
        """Cache a reply. `reply` and `purges` are from one snapshot, taken after the time `asked_at`."""
        if asked_at < self._checked and purges != self._purges:
            return
        if purges != self._purges or self._size > _MAX_BYTES:
            self._replies, self._size, self._purges = {}, 0, purges
        self._checked = max(self._checked, asked_at)
        self._size += (
            len(reply)
            + len(repr(request)) * (request not in self._replies)
            - len(self._replies.get(request, b""))
        )
        self._replies[request] = reply
