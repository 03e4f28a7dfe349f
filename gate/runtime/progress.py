"""The interface through which a long action reports its progress. The command line draws it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol, TypeVar

T = TypeVar("T")
Advance = Callable[[int], None]


class ProgressBar(Protocol):
    def __call__(self, step: str, total: int | None = None) -> AbstractContextManager[Advance]:
        """Show a step while the context lasts. Its value is called with each further amount that is done."""


def unseen(step: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Report no progress. This is the default, where there is no terminal."""
    return nullcontext(lambda _amount: None)


def tracked(progress_bar: ProgressBar, step: str, items: Collection[T]) -> Iterator[T]:
    """Yield the items, and count each as done when the next is asked for."""
    with progress_bar(step, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
