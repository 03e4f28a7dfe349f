"""Keeps the demo's shop selling, for as long as the console is up."""

import itertools
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gate.config.load import Config
from gate.demo.producers import IN_CENTS, Shop
from gate.ledger import listings
from gate.services import Services

_TICK_SECONDS = 0.5
_LOOK_SECONDS = 0.1
# The test broker drops a partition's oldest messages past 5 MiB. This many are a tenth of that.
_MOST_UNREAD = 5000


@contextmanager
def trading(config: Config, shop: Shop, on_open: Callable[[], None]) -> Iterator[None]:
    """Calls `on_open` once the gate has read all that was sent before, and then sends more."""
    closing = threading.Event()
    with Services(config) as services:
        thread = threading.Thread(
            target=_trade, args=(services, shop, on_open, closing), name="driftgate-shop"
        )
        thread.start()
        try:
            yield
        finally:
            closing.set()
            thread.join()


def _trade(services: Services, shop: Shop, on_open: Callable[[], None], closing: threading.Event) -> None:
    while _unread(services, shop):
        if closing.wait(_LOOK_SECONDS):
            return
    on_open()
    for tick in itertools.count():
        if closing.wait(_TICK_SECONDS):
            return
        if _unread(services, shop) < _MOST_UNREAD:
            bustle = 1 + 0.35 * math.sin(tick / 190) + 0.15 * math.sin(tick / 47)
            shop.send_orders(IN_CENTS - 1, round(8 * bustle))
            shop.send_orders(IN_CENTS, 1 if tick % 2 else 0)
            shop.send_views(round(25 * bustle))
            shop.flush()


def _unread(services: Services, shop: Shop) -> int:
    if not services.has_ledger:
        return shop.sent
    with services.ledger.reading() as connection:
        return shop.sent - sum(each.consumed for each in listings.progress(connection).values())
