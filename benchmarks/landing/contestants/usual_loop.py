"""The usual loop: Confluent's deserializer, Arrow, DuckDB."""

import io
from collections.abc import Callable
from typing import Any

import msgspec
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.serialization import MessageField, SerializationContext

from benchmarks.landing.contestants.appending import land
from benchmarks.landing.contestants.job import Job
from benchmarks.landing.contestants.tables import to_table


def deserializer(job: Job) -> Callable[[bytes, SerializationContext], Any]:
    registry = SchemaRegistryClient({"url": job.registry})
    if job.format == "avro":
        from confluent_kafka.schema_registry.avro import AvroDeserializer

        return AvroDeserializer(registry)

    from confluent_kafka.schema_registry.json_schema import JSONDeserializer

    schema = registry.get_latest_version(f"{job.topic}-value").schema
    if job.format == "json-schema":
        return JSONDeserializer(schema, schema_registry_client=registry, json_decode=msgspec.json.decode)
    unframed = {"schema.id.deserializer": lambda payload, *_: io.BytesIO(payload)}
    return JSONDeserializer(schema.schema_str, conf=unframed, json_decode=msgspec.json.decode)


def main(job: Job) -> None:
    decode, context = deserializer(job), SerializationContext(job.topic, MessageField.VALUE)
    land(job, lambda page: to_table([decode(each.value(), context) for each in page], job.format))


if __name__ == "__main__":
    main(Job.given())
