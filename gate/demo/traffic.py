"""Keeps the demo's producers sending for as long as the console is up."""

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
_POLL_SECONDS = 0.1
# The test broker drops a partition's oldest messages past 5 MiB. This many are a tenth of that.
_MOST_UNREAD = 5000


@contextmanager
def live_traffic(config: Config, shop: Shop, on_ready: Callable[[], None]) -> Iterator[None]:
    """Send messages from a thread, which first waits for the gate to catch up and calls `on_ready`."""
    closing = threading.Event()
    with Services(config) as services:
        arguments = services, shop, on_ready, closing
        thread = threading.Thread(target=_produce, args=arguments, name="driftgate-shop")
        thread.start()
        try:
            yield
        finally:
            closing.set()
            thread.join()


def _produce(services: Services, shop: Shop, on_ready: Callable[[], None], closing: threading.Event) -> None:
    while _unread(services, shop):
        if closing.wait(_POLL_SECONDS):
            return
    on_ready()
    for tick in itertools.count():
        if closing.wait(_TICK_SECONDS):
            return
        if _unread(services, shop) < _MOST_UNREAD:
            load = 1 + 0.35 * math.sin(tick / 190) + 0.15 * math.sin(tick / 47)
            shop.send_orders(IN_CENTS - 1, round(8 * load))
            shop.send_orders(IN_CENTS, 1 if tick % 2 else 0)
            shop.send_views(round(25 * load))
            shop.flush()


def _unread(services: Services, shop: Shop) -> int:
    if not services.has_ledger:
        return shop.sent
    with services.ledger.reading() as connection:
        return shop.sent - sum(each.consumed for each in listings.progress(connection).values())
