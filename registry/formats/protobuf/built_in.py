"""The files that a schema may import without a reference: Google's well-known types, and Confluent's."""

from functools import cache
from importlib import import_module

from registry.formats.protobuf.confluent_files import CONFLUENT_FILES
from registry.formats.protobuf.from_descriptor import built_in_file
from registry.formats.protobuf.parser import parse
from registry.formats.protobuf.syntax import File

_GOOGLE = {
    "protobuf": "any api descriptor duration empty field_mask source_context struct timestamp type wrappers",
    "type": "calendar_period color date datetime dayofweek decimal expr fraction interval latlng "
    "localized_text money month phone_number postal_address quaternion timeofday",
}
_MODULES = {
    f"google/{folder}/{name}.proto": f"google.{folder}.{name}_pb2"
    for folder, names in _GOOGLE.items()
    for name in names.split()
}


def is_built_in(name: str) -> bool:
    return name in _MODULES or name in CONFLUENT_FILES


def built_in(name: str) -> File | None:
    return _load(name) if is_built_in(name) else None


@cache
def _load(name: str) -> File:
    if name in CONFLUENT_FILES:
        return parse(CONFLUENT_FILES[name])
    return built_in_file(import_module(_MODULES[name]).DESCRIPTOR.serialized_pb)
