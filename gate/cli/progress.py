"""Draws a long command's progress on stderr."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from gate.runtime.printable import printable
from gate.runtime.progress import Advance


@contextmanager
def progress_bar(step: str, total: int | None = None) -> Iterator[Advance]:
    """Show a bar until the step ends, and then remove it."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield partial(bar.advance, bar.add_task(escape(printable(step)), total=total))
