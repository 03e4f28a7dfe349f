"""confluent-kafka's own clients and serializers, sync and async, against a listening server."""

import asyncio
import inspect
import json
import uuid

import confluent_kafka.schema_registry as sr
import pytest
from confluent_kafka.schema_registry import avro, json_schema
from confluent_kafka.schema_registry.common import schema_registry_client as types
from confluent_kafka.serialization import MessageField, SerializationContext

from gate.web.server import serving
from tests.support.registries import config_in, order

# These never reach a server.
LOCAL_METHODS = {"config", "close", "aclose", "new_client", "clear_caches", "clear_latest_caches"}
JSON_ORDER = {"title": "Order", "type": "object", "properties": {"amount": {"type": "integer"}}}
SERDES = {
    ("AVRO", "sync"): (avro.AvroSerializer, avro.AvroDeserializer),
    ("AVRO", "async"): (avro.AsyncAvroSerializer, avro.AsyncAvroDeserializer),
    ("JSON", "sync"): (json_schema.JSONSerializer, json_schema.JSONDeserializer),
    ("JSON", "async"): (json_schema.AsyncJSONSerializer, json_schema.AsyncJSONDeserializer),
}


class Driver:
    """Lets one test drive either flavour: what is awaitable is awaited."""

    def __init__(self, flavour, url, runner):
        self.flavour, self.called, self._runner = flavour, set(), runner
        kind = sr.SchemaRegistryClient if flavour == "sync" else sr.AsyncSchemaRegistryClient
        self.client = kind({"url": url, "max.retries": 0})

    def wait(self, result):
        async def awaited():
            return await result

        return self._runner.run(awaited()) if inspect.isawaitable(result) else result

    def __getattr__(self, method):
        """The client's method, with its caches emptied so that the server is asked."""
        self.called.add(method)
        self.wait(self.client.clear_caches())
        return lambda *args, **kwargs: self.wait(getattr(self.client, method)(*args, **kwargs))

    def serdes(self, schema, **conf):
        """A serializer and a deserializer, as plain functions that share no cached schema."""
        writer, reader = SERDES[schema.schema_type, self.flavour]
        write = self.wait(writer(schema_registry_client=self.client, schema_str=schema, conf=conf))
        read = self.wait(reader(schema_registry_client=self.client, schema_str=None))

        def deserialize(*args):
            self.wait(self.client.clear_caches())
            return self.wait(read(*args))

        return lambda *args: self.wait(write(*args)), deserialize


@pytest.fixture(scope="module")
def shared_url(tmp_path_factory):
    with serving(config_in(tmp_path_factory.mktemp("registry"))) as url:
        yield url


@pytest.fixture(params=["sync", "async"])
def connect(request):
    drivers = []

    def connect(url):
        drivers.append(Driver(request.param, url, runner))
        return drivers[-1]

    with asyncio.Runner() as runner:
        yield connect
        for each in drivers:
            each.wait(each.client.close() if each.flavour == "sync" else each.client.aclose())


@pytest.fixture
def registry(connect, shared_url):
    return connect(shared_url)


@pytest.fixture
def topic():
    return f"orders-{uuid.uuid4()}"


def schema_of(document, schema_type="AVRO", **members):
    return sr.Schema(json.dumps(document), schema_type, **members)


def context(topic, field=MessageField.VALUE):
    return SerializationContext(topic, field, [])


def error_of(method, *args):
    with pytest.raises(sr.SchemaRegistryError) as caught:
        method(*args)
    return caught.value.http_status_code, caught.value.error_code


def test_each_method_of_the_client(connect, tmp_path):
    with serving(config_in(tmp_path)) as url:
        registry = connect(url)
        for part in (versions, metadata_and_references, settings, deletes, associations):
            part(registry)
    methods = {name for name in vars(type(registry.client)) if not name.startswith("_")}
    assert methods - LOCAL_METHODS == registry.called


def versions(registry):
    first, second, broken = schema_of(order()), schema_of(order("tax")), schema_of(order(type="string"))
    assert registry.register_schema("a/b", first) == 1
    full = registry.register_schema_full_response("a/b", second, normalize_schemas=True)
    assert (full.schema_id, full.version) == (2, 2)
    assert json.loads(registry.get_schema(1, "a/b").schema_str) == order()
    assert json.loads(registry.get_schema_by_guid(full.guid).schema_str) == order("tax")
    assert registry.lookup_schema("a/b", first).version == 1
    assert registry.get_latest_version("a/b").schema_id == 2
    assert registry.get_version("a/b", 1).schema_id == 1
    assert registry.get_versions("a/b") == [1, 2]
    assert registry.get_subjects(subject_prefix="a/") == registry.get_subjects_by_schema_id(2) == ["a/b"]
    assert [(each.subject, each.version) for each in registry.get_schema_versions(2)] == [("a/b", 2)]
    assert sorted(registry.get_schema_types()) == ["AVRO", "JSON", "PROTOBUF"]
    assert registry.get_contexts() == ["."]
    assert registry.test_compatibility("a/b", second, 1) is True
    assert registry.test_compatibility("a/b", broken, verbose=True) is False
    assert registry.test_compatibility_all_versions("a/b", broken) is False
    assert error_of(registry.register_schema, "a/b", broken) == (409, 409)
    assert error_of(registry.get_schema, 99) == (404, 40403)


def metadata_and_references(registry):
    properties = {"owned by": "sales & 100%"}
    metadata = types.Metadata(
        types.MetadataTags({"**.amount": ["PII"]}), types.MetadataProperties(properties), ["owned by"]
    )
    rule = types.Rule(
        *("positive", "Why", types.RuleKind.CONDITION, types.RuleMode.WRITE, "CEL", ["PII"]),
        *(types.RuleParams({"a": "b"}), "message.amount > 0", "NONE", "ERROR", True),
    )
    sent = schema_of(
        {"type": "array", "items": "Order"},
        references=[sr.SchemaReference("Order", "a/b", 1)],
        metadata=metadata,
        rule_set=types.RuleSet(None, [rule]),
    )
    assert registry.register_schema("batch", sent) == 3
    stored = registry.get_latest_with_metadata("batch", properties).schema
    assert (stored.metadata, stored.references) == (metadata, sent.references)
    assert stored.rule_set.domain_rules == [rule]
    assert registry.get_referenced_by("a/b", 1) == [3]


def settings(registry):
    assert registry.set_compatibility(level="full") == {"compatibility": "FULL"}
    registry.set_compatibility("a/b", "none")
    assert (registry.get_compatibility(), registry.get_compatibility("a/b")) == ("FULL", "NONE")
    registry.set_config("a/b", types.ServerConfig(compatibility_group="major"))
    assert registry.get_config("a/b").compatibility_group == "major"
    assert registry.delete_config("a/b").compatibility_level == types.ConfigCompatibilityLevel.NONE
    assert registry.update_mode("a/b", "IMPORT", force=True) == registry.get_mode("a/b") == "IMPORT"
    assert registry.delete_mode("a/b") == "IMPORT"
    assert registry.update_global_mode("READONLY") == registry.get_global_mode() == "READONLY"
    registry.update_global_mode("READWRITE")


def deletes(registry):
    assert registry.delete_version("a/b", 2) == 2
    assert registry.get_versions("a/b", deleted_only=True) == [2]
    assert registry.delete_version("a/b", 2, permanent=True) == 2
    assert registry.delete_subject("batch") == [1]
    assert registry.get_subjects(deleted_only=True) == ["batch"]
    assert registry.delete_subject("batch", permanent=True) == [1]
    assert registry.get_subjects(deleted=True) == ["a/b"]


def associations(registry):
    assert registry.get_associations_by_resource_name("orders", "-", "topic", ["value"]) == []
    request = types.AssociationCreateOrUpdateRequest(resource_name="orders")
    assert error_of(registry.create_association, request) == (422, 42212)
    assert error_of(registry.delete_associations, "orders") == (422, 42212)


# The client's Avro deserializer refuses messages of under six bytes, even those framed by a header.
LARGE = {"amount": 2**35}
PAYLOADS = [
    pytest.param(schema_of(order(type="long")), bytes.fromhex("808080808002"), id="Avro"),
    pytest.param(schema_of(JSON_ORDER, "JSON"), b'{"amount":34359738368}', id="JSON"),
]


@pytest.mark.parametrize(("schema", "payload"), PAYLOADS)
def test_prefix_framing(registry, topic, schema, payload):
    serialize, deserialize = registry.serdes(schema)
    message = serialize(LARGE, context(topic))
    id = registry.get_latest_version(f"{topic}-value").schema_id
    assert (message[:5], message[5:].replace(b" ", b"")) == (b"\0" + id.to_bytes(4, "big"), payload)
    assert deserialize(message, context(topic)) == LARGE


@pytest.mark.parametrize(("schema", "payload"), PAYLOADS)
@pytest.mark.parametrize("field", ["key", "value"])
def test_header_framing(registry, topic, schema, payload, field):
    serialize, deserialize = registry.serdes(
        schema, **{"schema.id.serializer": sr.header_schema_id_serializer}
    )
    framed = context(topic, MessageField(field))
    message = serialize(LARGE, framed)
    guid = uuid.UUID(registry.get_latest_version(f"{topic}-{field}").guid)
    assert framed.headers == [(f"__{field}_schema_id", b"\x01" + guid.bytes)]
    assert message.replace(b" ", b"") == payload
    assert deserialize(message, framed) == LARGE


@pytest.mark.parametrize("latest", [False, True], ids=["by look-up", "by latest version"])
def test_a_serializer_that_may_not_register(registry, topic, latest):
    id = registry.register_schema(f"{topic}-value", schema_of(order()))
    conf = {"auto.register.schemas": False, "use.latest.version": latest}
    serialize, _ = registry.serdes(schema_of(order()), **conf)
    assert serialize({"amount": 7}, context(topic)) == b"\0" + id.to_bytes(4, "big") + b"\x0e"


@pytest.mark.parametrize(
    ("schema_type", "name", "inner", "outer"),
    [
        (
            "AVRO",
            "Order",
            order(),
            {"type": "record", "name": "Box", "fields": [{"name": "in", "type": "Order"}]},
        ),
        ("JSON", "order.json", JSON_ORDER, {"title": "Box", "properties": {"in": {"$ref": "order.json"}}}),
    ],
)
def test_serializers_follow_references(registry, topic, schema_type, name, inner, outer):
    registry.register_schema(topic, schema_of(inner, schema_type))
    schema = schema_of(outer, schema_type, references=[sr.SchemaReference(name, topic, 1)])
    serialize, deserialize = registry.serdes(schema)
    box = {"in": {"amount": 7}}
    assert deserialize(serialize(box, context(topic)), context(topic)) == box


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("schema_type", ["AVRO", "JSON"])
def test_schemas_that_differ_only_in_a_unit_are_different(registry, topic, schema_type, normalize):
    ids = []
    for unit in ("USD", "USD cents"):
        as_json = JSON_ORDER | {"properties": {"amount": {"type": "integer", "unit": unit}}}
        schema = schema_of(order(unit=unit) if schema_type == "AVRO" else as_json, schema_type)
        serialize, _ = registry.serdes(schema, **{"normalize.schemas": normalize})
        ids.append(int.from_bytes(serialize({"amount": 7}, context(topic))[1:5], "big"))
        assert f'"unit":"{unit}"' in registry.get_schema(ids[-1]).schema_str
    assert ids[0] != ids[1]
    assert [registry.get_version(f"{topic}-value", number).schema_id for number in (1, 2)] == ids
