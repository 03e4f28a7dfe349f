"""The decoder of each schema format, by the format's name in the registry, and of Connect's JSON."""

from collections.abc import Callable

from gate.decode.avro.decoder import AvroDecoder
from gate.decode.base import Decoder
from gate.decode.connect.decoder import ConnectDecoder
from gate.decode.connect.framing import CONNECT
from gate.decode.json.decoder import JsonDecoder
from registry.formats.source import SchemaSource

DECODERS: dict[str, Callable[[SchemaSource], Decoder]] = {
    "AVRO": AvroDecoder,
    "JSON": JsonDecoder,
    CONNECT: ConnectDecoder,
}
PLAIN_JSON: Decoder = JsonDecoder()
