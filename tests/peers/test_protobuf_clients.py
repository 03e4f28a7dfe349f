"""Protobuf clients in Python and JavaScript, unchanged, on Apache Kafka and against the registry."""

import json
import os
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest
from confluent_kafka import schema_registry
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from gate.config.load import load_config
from gate.web.server import serving
from tests.support.kafka import PATIENCE
from tests.support.protobuf import descriptors, in_base64, message_class, meta, proto3

NODE_MODULES = Path(__file__).parents[2] / ".bench/node/node_modules"
PARTS = proto3("message Box { string label = 1; }")


@pytest.fixture
def url(live):
    with serving(load_config(live.config)) as url:
        yield url


def test_confluents_python_serializer_and_deserializer(live, url):
    text = proto3(f"""
        import "parts.proto";
        message Key {{ int64 id = 1; }}
        message Batch {{
          map<string, int32> totals = 1;
          message Order {{
            Box box = 1;
            confluent.type.Decimal price = 2 {meta(precision=9, scale=2, unit="USD")};
            google.protobuf.Duration took = 3;
          }}
        }}
    """)
    key_type, order_type = (
        message_class(text, f"shop.{each}", parts=PARTS) for each in ("Key", "Batch.Order")
    )
    order = order_type(box={"label": "a"}, price={"value": b"\x7d", "scale": 2}, took={"seconds": 3})
    settings = [
        {},
        {"schema.id.serializer": schema_registry.header_schema_id_serializer},
        {"auto.register.schemas": False},
        {"auto.register.schemas": False, "use.latest.version": True},
        {"normalize.schemas": True, "skip.known.types": False},
    ]

    def client():
        return schema_registry.SchemaRegistryClient({"url": url, "timeout": PATIENCE})

    def contexts(headers):
        return [
            SerializationContext(live.topic, each, headers) for each in (MessageField.KEY, MessageField.VALUE)
        ]

    for number, conf in enumerate(settings):
        of_key, of_value = contexts(headers := [])
        key = ProtobufSerializer(key_type, client(), conf)(key_type(id=number), of_key)
        # With the latest version, the client finds only messages at the top level.
        value = ProtobufSerializer(order_type, client(), conf | {"use.latest.version": False})(
            order, of_value
        )
        live.kafka.produce(live.topic, [{"key": key, "value": value, "headers": headers}])

    read = []
    for message in live.kafka.read(live.topic):
        of_key, of_value = contexts(message.headers())
        key = ProtobufDeserializer(key_type, None, client())(message.key(), of_key)
        read.append((key.id, ProtobufDeserializer(order_type, None, client())(message.value(), of_value)))
    assert read == [(number, order) for number in range(len(settings))]

    live.configure(registry={"url": url}).drain()
    assert live.rows() == [{"box__label": "a", "price": Decimal("1.25"), "took": 3}] * len(settings)
    assert live.column("_key") == [f'{{"id":{number}}}' for number in range(len(settings))]


def test_javascript_clients_that_register_text(live, url):
    order = proto3(
        'import "parts.proto"; message Order { int32 id = 1; Box box = 2; map<string, int32> counts = 3; }'
    )
    compiled = in_base64(FileDescriptorSet(file=descriptors(order, parts=PARTS)))
    given = {"broker": live.kafka.bootstrap, "registry": url, "topic": live.topic}
    given |= {"parts": PARTS, "order": order, "compiled": compiled}
    command = ["node", Path(__file__).with_name("protobuf_clients.js"), json.dumps(given)]
    variables = {"PATH": os.environ["PATH"], "NODE_PATH": str(NODE_MODULES)}
    output = subprocess.run(
        command, env=variables, stdout=subprocess.PIPE, check=True, timeout=PATIENCE
    ).stdout

    first, second = (
        {"id": 1, "box": {"label": "kafkajs"}, "counts": {"a": 2}},
        {"id": 2, "box": {"label": "confluent"}},
    )
    assert json.loads(output) == {"ids": [2, 2], "read": [first, second, second]}
    live.drain()
    assert live.rows() == [
        {"id": 1, "box__label": "kafkajs", "counts": '{"a":2}'},
        {"id": 2, "box__label": "confluent", "counts": "{}"},
    ]
