"""The smallest backend that works: `toy:///FOLDER` keeps each table in one pickle."""

from pathlib import Path

from gate.sinks.backend import Backend

_PREFIX = "toy:///"


def _parse(address, folder):
    is_mine = isinstance(address, str) and address.startswith(_PREFIX)
    return folder / address.removeprefix(_PREFIX) if is_mine else None


BACKEND = Backend(
    name="toy",
    dialect="spark",
    default_schema="landing",
    parse=_parse,
    parse_url=lambda url: _parse(url, Path.cwd()),
    example="toy:///FOLDER",
    url_examples=("toy:///FOLDER",),
    sink="tests.support.toy_sink.sink:ToySink",
    inspector="tests.support.toy_sink.inspection:ToyInspector",
    smallest_integer_bits=32,
)
