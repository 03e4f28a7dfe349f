"""The demo's producers: a shop's orders in four versions, its parcels, its page views and its users."""

import json
import random
from datetime import timedelta
from decimal import Decimal
from typing import Any

from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from gate.demo.changes import user_changes
from registry import clock

_DOLLARS = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
_FIELDS: dict[str, dict[str, Any]] = {
    "order_id": {"type": "long"},
    "placed_at": {"type": {"type": "long", "logicalType": "timestamp-millis"}},
    "amount": {"type": _DOLLARS, "unit": "USD", "meaning": "Gross order total"},
    "quantity": {"type": "int"},
}
_COUPON = {"coupon": {"type": ["null", "string"], "default": None}}
_WIDER = {"quantity": {"type": "long"}}
_CENTS = {"amount": _FIELDS["amount"] | {"unit": "USD cents"}}
_EDITS: dict[int, dict[str, Any]] = {1: {}, 2: _COUPON, 3: _COUPON | _WIDER, 4: _COUPON | _WIDER | _CENTS}
IN_CENTS = 4
_POUNDS_PER_KILOGRAM = 2.20462


def order_schema(version: int) -> str:
    fields = [{"name": name, **field} for name, field in (_FIELDS | _EDITS[version]).items()]
    return json.dumps({"type": "record", "name": "Order", "fields": fields}, indent=2)


class Shop:
    def __init__(self, bootstrap: str, registry_url: str) -> None:
        self._producer = Producer({"bootstrap.servers": bootstrap, "log_level": 0})
        registry = SchemaRegistryClient({"url": registry_url})
        self._serializers = {each: AvroSerializer(registry, order_schema(each)) for each in _EDITS}
        self._random = random.Random(1)
        self._orders = 0
        self.sent = 0

    def send_orders(self, version: int, count: int) -> None:
        for _ in range(count):
            self._send("orders", self._order(version))

    def send_corrupt_order(self) -> None:
        self._send("orders", self._order(1)[:-3])

    def send_views(self, count: int, *, keyed_by_visitor: bool = False) -> None:
        for _ in range(count):
            page = self._random.choice(["/", "/cart"])
            view: dict[str, Any] = {"page": page, "ms": self._random.randint(40, 900)}
            if keyed_by_visitor:
                view["seen_by"] = {f"visitor_{self._random.randrange(10**6)}": 1}
            self._send("views", json.dumps(view).encode())

    def send_parcels(self, count: int, *, in_pounds: bool = False) -> None:
        for _ in range(count):
            weight = self._random.uniform(4, 6) * (_POUNDS_PER_KILOGRAM if in_pounds else 1)
            parcel = {"carrier": self._random.choice(["post", "courier"]), "weight": round(weight, 2)}
            self._send("parcels", json.dumps(parcel).encode())

    def send_user_changes(self) -> None:
        for key, value in user_changes():
            self._send("users", value, key)

    def flush(self) -> None:
        self._producer.flush()

    def _order(self, version: int) -> bytes:
        self._orders += 1
        cents = Decimal(self._random.randint(500, 20_000))
        order = {
            "order_id": self._orders,
            "placed_at": clock.now() - timedelta(seconds=self._random.random()),
            "amount": cents if version == IN_CENTS else cents / 100,
            "quantity": self._random.randint(1, 5),
            "coupon": self._random.choice([None, "SPRING", "WELCOME"]),
        }
        return self._serializers[version](order, SerializationContext("orders", MessageField.VALUE)) or b""

    def _send(self, topic: str, value: bytes, key: bytes | None = None) -> None:
        # One partition keeps the messages in order.
        self._producer.produce(topic, value, key, partition=0)
        self.sent += 1
