"""Tunes the C library's allocator for a worker."""

import ctypes
import os
import platform

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Have glibc keep one heap for all threads and for Arrow, unless the environment says otherwise.

    Each job has a new thread, so otherwise many heaps come to keep a batch's worth of memory each.
    Call this before Arrow is imported.
    """
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
