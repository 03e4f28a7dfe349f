"""Quix Streams with its PostgreSQL sink."""

from typing import Any
from urllib.parse import urlsplit

from quixstreams import Application
from quixstreams.models import SchemaRegistryClientConfig
from quixstreams.models.serializers.avro import AvroDeserializer
from quixstreams.sinks.community.postgresql import PostgreSQLSink

from benchmarks.landing.contestants.job import TUNING, Job


def fill_coupon(order: dict[str, Any]) -> None:
    """The sink leaves out, for a whole batch, any column that is null in the batch's first row."""
    order["coupon"] = order["coupon"] or ""


def main(job: Job) -> None:
    app = Application(
        job.bootstrap,
        consumer_group=job.group,
        auto_offset_reset="earliest",
        consumer_extra_config=TUNING,
        loglevel="WARNING",
    )
    avro = AvroDeserializer(schema_registry_client_config=SchemaRegistryClientConfig(url=job.registry))
    url = urlsplit(job.destination)
    sink = PostgreSQLSink(url.hostname, url.port, url.path[1:], url.username, "", "orders", "landing")
    orders = app.dataframe(app.topic(job.topic, key_deserializer="str", value_deserializer=avro))
    left = job.messages

    def count(_: object) -> None:
        nonlocal left
        left -= 1
        if not left:
            app.stop()

    orders.update(fill_coupon).update(count).sink(sink)
    app.run()


if __name__ == "__main__":
    main(Job.given())
