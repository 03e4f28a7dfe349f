"""The replies to recent reads by id, which every consumer makes when it starts."""

import time

MAX_AGE_SECONDS = 1.0
_MAX_BYTES = 32 * 2**20


class RecentReplies:
    """An id's schema never changes, but another server may delete it for good: hence the short life.

    Replies go into the dictionary that `current` gave before they were read, so one that was read before a
    `clear` is never served after it.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._replies: dict[int, bytes] = {}
        self._expiry = time.monotonic() + MAX_AGE_SECONDS
        self._size = 0

    def current(self) -> dict[int, bytes]:
        if time.monotonic() > self._expiry or self._size > _MAX_BYTES:
            self.clear()
        return self._replies

    def keep(self, replies: dict[int, bytes], id: int, reply: bytes) -> None:
        replies[id] = reply
        self._size += len(reply)
