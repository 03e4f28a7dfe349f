"""Evolving, partly unsafe and partly corrupt traffic, and a note of what each message must become."""

import json
import random
import threading
import uuid
from decimal import Decimal
from typing import NamedTuple

from confluent_kafka import Producer

from tests.chaos.parcels import Parcels
from tests.support.project import decimal, field, optional, record

PARTITIONS = 4
MOST_VERSIONS = 25
MOST_KEYS = 60


class Sent(NamedTuple):
    """`row` has its values if it lands, or is None if it must not. If `may_wait`, a cap may hold it."""

    value: bytes | None
    row: dict | None
    may_wait: bool = False


def order_schema(added=0, unit="USD"):
    amount = field("long" if unit == "USD cents" else decimal(12, 2), unit=unit)
    extra = {f"extra_{chr(97 + n)}": optional("long") for n in range(added)}
    return record(id="long", amount=amount, quantity="long" if added > 2 else "int", **extra)


class Traffic(threading.Thread):
    """`sent` has each acknowledged message by stream, partition and offset."""

    def __init__(self, project, topics, seed, per_tick):
        super().__init__(daemon=True)
        self.sent = {}
        self.undelivered = 0
        self.evolution = 0
        self._project = project
        self._topics = topics
        self._per_tick = per_tick
        self._ends = {}
        self._unseen = []
        self._random = random.Random(seed)
        self._done = threading.Event()
        self._producer = Producer(project.kafka.settings(**{"enable.idempotence": True, "log_level": 0}))
        self._versions = [
            {unit: project.register(order_schema(added, unit)) for unit in ("USD", "USD cents", "EUR")}
            for added in range(MOST_VERSIONS)
        ]
        self._parcels = Parcels(project, topics["parcels"])

    def run(self):
        number = 0
        while not self._done.wait(0.05):
            for _ in range(self._per_tick):
                number += 1
                self._send("s", self._order(number))
                self._send("views", self._view(number))
                self._send("events", self._event(number))
                self._send("parcels", Sent(*self._parcels.message(number, self.evolution, self._random)))
            self._producer.poll(0)

    def ends(self):
        """The offset after the last acknowledged message, by stream and partition."""
        return dict(self._ends)

    def send_unseen_schema(self):
        """Sends an order whose schema differs only in its id, so that a worker must ask the registry."""
        self._unseen.append(self._project.register(order_schema() | {"doc": uuid.uuid4().hex}))

    def finish(self):
        self._done.set()
        self.join()
        self.undelivered += self._producer.flush(120)

    def _order(self, number):
        if self._unseen:
            row = {"id": number, "amount": Decimal(1), "quantity": 1}
            return Sent(self._unseen.pop()(row), row)
        choice = self._random
        added = choice.randint(max(0, self.evolution - 2), self.evolution) % MOST_VERSIONS
        unit = choice.choices(["USD", "USD cents", "EUR"], [80, 15, 5])[0]
        cents = choice.randrange(10**7)
        row = {"id": number, "amount": Decimal(cents) / 100, "quantity": 2**40 if added > 2 else 1}
        row |= {f"extra_{chr(97 + n)}": number + n for n in range(added)}
        value = self._versions[added][unit](row | ({"amount": cents} if unit == "USD cents" else {}))
        fate = choice.random()
        if fate < 0.03:
            return Sent(value[:-1], None)
        return Sent(None, {}) if fate < 0.05 else Sent(value, None if unit == "EUR" else row)

    def _view(self, number):
        fate, row = self._random.random(), {"id": number}
        if fate < 0.03:
            return Sent(b'{"id": %d' % number, None)
        if fate < 0.2:
            row["k" + "x" * self._random.randint(0, min(2 * self.evolution, MOST_KEYS))] = number
        return Sent(json.dumps(row).encode(), row, may_wait=len(row) > 1)

    def _event(self, number):
        """The types `a` and `b` are in the config. Any other is past the cap until it is approved."""
        fate = self._random.random()
        if fate < 0.04:
            return Sent(None, {}) if fate < 0.02 else Sent(b'{"kind": "a", "id": %d' % number, None)
        kind = self._random.choices(["a", "b", f"late{self.evolution // 12}", None], [50, 40, 5, 5])[0]
        row = {"id": number} | ({"kind": kind, f"of_{kind}": number} if kind else {})
        return Sent(json.dumps(row).encode(), row, may_wait=kind not in ("a", "b", None))

    def _send(self, stream, message):
        def note(error, delivered):
            if error:
                self.undelivered += 1
            else:
                self.sent[stream, delivered.partition(), delivered.offset()] = message
                self._ends[stream, delivered.partition()] = delivered.offset() + 1

        self._producer.produce(
            self._topics[stream],
            message.value,
            partition=self._random.randrange(PARTITIONS),
            on_delivery=note,
        )
