"""The usual loop for Protobuf: Confluent's deserializer, Arrow, DuckDB.

With the argument `registry` the deserializer looks up each writer schema. Without, it trusts its own class.
"""

import base64
import sys
from decimal import Decimal
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory

from benchmarks.landing.contestants.appending import land
from benchmarks.landing.contestants.job import Job
from benchmarks.landing.contestants.tables import to_table


def main(job: Job, *, with_registry: bool) -> None:
    registry = SchemaRegistryClient({"url": job.registry})
    serialized = registry.get_latest_version(f"{job.topic}-value", "serialized").schema.schema_str
    file = descriptor_pool.Default().AddSerializedFile(base64.b64decode(serialized))
    statuses = [each.name for each in file.enum_types_by_name["Status"].values]
    order_type = message_factory.GetMessageClass(file.message_types_by_name["Order"])
    decode = ProtobufDeserializer(order_type, None, registry if with_registry else None)
    context = SerializationContext(job.topic, MessageField.VALUE)

    def row(order: Any) -> dict[str, Any]:
        amount, ship = order.amount, order.ship
        return {
            "order_id": order.order_id,
            "customer": order.customer,
            "email": order.email,
            "status": statuses[order.status],
            "amount": Decimal(int.from_bytes(amount.value, signed=True)).scaleb(-amount.scale),
            "currency": order.currency,
            "quantity": order.quantity,
            "weight": order.weight,
            "gift": order.gift,
            "coupon": order.coupon if order.HasField("coupon") else None,
            "placed_at": order.placed_at.ToMilliseconds(),
            "ship": {"city": ship.city, "zip": ship.zip},
            "tags": list(order.tags),
        }

    land(job, lambda page: to_table([row(decode(each.value(), context)) for each in page], "avro"))


if __name__ == "__main__":
    main(Job.given(), with_registry="registry" in sys.argv[2:])
