"""The decoder of each schema format, by the format's name in the registry, and of Connect's JSON."""

from collections.abc import Callable

from gate.decode.avro.decoder import AvroDecoder
from gate.decode.base import Decoder
from gate.decode.connect.decoder import ConnectDecoder
from gate.decode.connect.framing import CONNECT
from gate.decode.json.decoder import JsonDecoder
from registry.formats.source import SchemaSource


def _protobuf(source: SchemaSource) -> Decoder:
    from gate.decode.protobuf.decoder import ProtobufDecoder  # It needs the extra.

    return ProtobufDecoder(source)


DECODERS: dict[str, Callable[[SchemaSource], Decoder]] = {
    "AVRO": AvroDecoder,
    "JSON": JsonDecoder,
    "PROTOBUF": _protobuf,
    CONNECT: ConnectDecoder,
}
PLAIN_JSON: Decoder = JsonDecoder()
