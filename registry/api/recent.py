"""The replies to reads by id, which every consumer makes when it starts."""

from registry import clock

MAX_AGE_SECONDS = 1.0
_MAX_BYTES = 64 * 2**20


class RecentReplies:
    """An id's schema never changes, but another server may delete it for good.

    So the replies are trusted for a moment at a time, and dropped when the store's count of purges moves.
    Only the event loop may call `get` and `keep`.
    """

    def __init__(self) -> None:
        self._replies: dict[int, bytes] = {}
        self._size = self._purges = 0
        self._checked = self._doubted = self._renewed = -MAX_AGE_SECONDS

    def doubt(self) -> None:
        """Makes the next read ask the store."""
        self._doubted = clock.monotonic()

    def get(self, id: int) -> bytes | None:
        now = clock.monotonic()
        if now - max(self._checked, self._renewed) > MAX_AGE_SECONDS / 2:
            # One reader asks the store early, so that the others need not all ask when the trust ends.
            self._renewed = now
            return None
        trusted = self._checked > max(self._doubted, now - MAX_AGE_SECONDS)
        return self._replies.get(id) if trusted else None

    def keep(self, id: int, reply: bytes, purges: int, asked_at: float) -> None:
        """`reply` and `purges` are from one snapshot, taken after the monotonic time `asked_at`."""
        if asked_at < self._checked and purges != self._purges:
            return
        if purges != self._purges or self._size > _MAX_BYTES:
            self._replies, self._size, self._purges = {}, 0, purges
        self._checked = max(self._checked, asked_at)
        self._size += len(reply) - len(self._replies.get(id, b""))
        self._replies[id] = reply
