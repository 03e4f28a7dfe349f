"""Compiles `.proto` text with protoc, so that tests have descriptors and classes that owe nothing to ours."""

import base64
import sys
import tempfile
import uuid
from functools import cache
from importlib.resources import files
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.type import date_pb2
from grpc_tools import protoc

from gate.config.load import load_config
from registry.formats.protobuf.confluent_files import CONFLUENT_FILES
from registry.formats.source import SchemaSource
from registry.store import Registry
from registry.store.records import Config, Submission
from registry.store.settings import update_config

MAIN = "main.proto"
_INCLUDES = (files("grpc_tools") / "_proto", Path(date_pb2.__file__).parents[2])
_IMPORTS = {
    "google.protobuf.Timestamp": "google/protobuf/timestamp.proto",
    "google.protobuf.Duration": "google/protobuf/duration.proto",
    "google.protobuf.Struct": "google/protobuf/struct.proto",
    "google.protobuf.Empty": "google/protobuf/empty.proto",
    "Value ": "google/protobuf/wrappers.proto",
    "confluent.type.Decimal": "confluent/type/decimal.proto",
    "confluent.field_meta": "confluent/meta.proto",
}


def proto3(definitions, package="shop"):
    """Return a file with these definitions, and the built-in imports that they need."""
    imports = "".join(f'import "{file}";\n' for word, file in _IMPORTS.items() if word in definitions)
    return f'syntax = "proto3";\n{f"package {package};" if package else ""}\n{imports}{definitions}\n'


def order(fields, others=""):
    return proto3(f"message Order {{ {fields} }}\n{others}")


def meta(**params):
    pairs = ", ".join(f'{{key: "{key}", value: "{value}"}}' for key, value in params.items())
    return f"[(confluent.field_meta) = {{params: [{pairs}]}}]"


def source(text, message=None, **imports):
    references = tuple((f"{name}.proto", each) for name, each in imports.items())
    return SchemaSource("PROTOBUF", text, references, message)


@cache
def descriptors(text, **imports):
    """Return the file's descriptor, after those of all that it imports. None if protoc refuses it."""
    with tempfile.TemporaryDirectory() as folder:
        texts = CONFLUENT_FILES | {f"{name}.proto": each for name, each in imports.items()} | {MAIN: text}
        for name, each in texts.items():
            (file := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(each)
        out = Path(folder, "out")
        options = [*(f"-I{each}" for each in (folder, *_INCLUDES)), "--include_imports", f"-o{out}"]
        if protoc.main([sys.executable, *options, MAIN]):
            return None
        return list(descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes()).file)


def in_base64(described):
    return base64.b64encode(described.SerializeToString()).decode()


def pool_of(described):
    pool = descriptor_pool.DescriptorPool()
    for each in described:
        pool.AddSerializedFile(each.SerializeToString())
    return pool


@cache
def message_class(text, name="shop.Order", **imports):
    pool = pool_of(descriptors(text, **imports))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def framed(schema_id, message, indexes=b"\0"):
    payload = message if isinstance(message, bytes) else message.SerializeToString()
    return schema_id.to_bytes(5) + indexes + payload


class Registered:
    """A file in a project's registry. Calling it with fields makes a framed message of its first type."""

    def __init__(self, project, text, subject="s-value", **body):
        with Registry.open(load_config(project.config).registry.store) as registry:
            with registry.writing() as tables:
                update_config(tables, subject, Config(compatibility="NONE"))
            submission = Submission.model_validate({"schema": text, "schemaType": "PROTOBUF"} | body)
            schema = registry.register(subject, submission).schema
        self.text, self.id, self.guid = text, schema.id, uuid.UUID(schema.guid).bytes

    def bare(self, name="Order", /, **fields):
        return message_class(self.text, f"shop.{name}")(**fields).SerializeToString()

    def __call__(self, name="Order", indexes=b"\0", /, **fields):
        return framed(self.id, self.bare(name, **fields), indexes)
