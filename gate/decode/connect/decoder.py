"""Decodes the payloads of one Kafka Connect schema, into the same columns as their Avro form would give."""

import base64
import decimal
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Annotated, Any, Literal, Optional

import msgspec
import numpy as np
import pyarrow as pa

from gate.decode.avro.decoder import AvroDecoder
from gate.decode.avro.plan import VARINTS, PlanNode, RawColumns
from gate.decode.json.parse import UNREADABLE
from registry.formats.source import SchemaSource
from registry.model.schema import Schema
from registry.model.types import Binary, Decimal

_LONG = msgspec.Meta(ge=-(2**63), le=2**63 - 1)
_NOT_FINITE = Literal["NaN", "Infinity", "-Infinity"]
_FLOAT = Annotated[float, msgspec.Meta(ge=-3.4028235e38, le=3.4028235e38)] | _NOT_FINITE
_EXACT = decimal.Context(prec=2000, traps=[decimal.Inexact, decimal.InvalidOperation, decimal.Overflow])


class _Unscaled(bytes):
    """A decimal's digits. Connect writes them in base64, or with `decimal.format=NUMERIC` as a number."""

    scale: int


class ConnectDecoder(AvroDecoder):
    """The `Decoder` for Connect's JSON. Its `source` is the schema's translation to Avro."""

    chunk_size: int | None = 20_000

    def __init__(self, source: SchemaSource, schema: Schema | None = None) -> None:
        super().__init__(source, schema)
        parser = msgspec.json.Decoder(
            _python_type(self._root), dec_hook=_unscaled, float_hook=decimal.Decimal
        )
        self._parse_json = parser.decode

    def _split(self, payloads: pa.Array, rejected: dict[int, str]) -> RawColumns:
        values = []
        for row, payload in enumerate(payloads.to_pylist()):
            try:
                values.append(self._parse_json(payload))
            except UNREADABLE as error:
                rejected[row] = str(error)
        return _to_columns(self._root, values)


def _python_type(node: PlanNode) -> Any:
    """Return the type against which msgspec checks a value. A struct's fields are named by their places."""
    match node.encoding:
        case "union":
            return Optional[_python_type(node.inner[1])]  # noqa: UP045
        case "record":
            fields: list[Any] = [
                (f"f{at}", _python_type(inner), *([None] if inner.encoding == "union" else []))
                for at, inner in enumerate(node.inner)
            ]
            names = {f"f{at}": inner.name for at, inner in enumerate(node.inner)}
            is_pair = node.is_pair
            return msgspec.defstruct(
                "Struct",
                fields,
                rename=names,
                kw_only=not is_pair,
                array_like=is_pair,
                forbid_unknown_fields=True,
                gc=False,
            )
        case "array":
            return list[_python_type(node.inner[0])]  # type: ignore[misc]
        case "map":
            return dict[str, _python_type(node.inner[0].inner[1])]  # type: ignore[misc]
        case "bytes" if not isinstance(node.type, Binary):
            scale = node.type.scale if isinstance(node.type, Decimal) else node.scale
            return type("Decimal", (_Unscaled,), {"scale": scale})
    return {
        "boolean": bool,
        "string": str,
        "bytes": bytes,
        "float": _FLOAT,
        "double": float | _NOT_FINITE,
    }.get(node.encoding, Annotated[int, _LONG])


def _unscaled(type_: type[_Unscaled], value: Any) -> _Unscaled:
    if type(value) is str:
        return type_(base64.b64decode(value, validate=True))
    if type(value) not in (int, decimal.Decimal):
        raise ValueError("Expected a decimal")
    try:
        digits = int(_EXACT.quantize(_EXACT.scaleb(value, type_.scale), 1))
    except decimal.DecimalException:
        raise ValueError(f"Expected a decimal with the scale {type_.scale}") from None
    return type_(digits.to_bytes(digits.bit_length() // 8 + 1, signed=True))


def _to_columns(node: PlanNode, values: Sequence[Any]) -> RawColumns:
    """Split checked values by column, as the Avro reader would have."""
    length = len(values)
    match node.encoding:
        case "union":
            present = [each for each in values if each is not None] if None in values else values
            index = np.ones(length, np.int64)
            if len(present) < length:
                index = np.array([each is not None for each in values], np.int64)
            inner = (RawColumns(length - len(present)), _to_columns(node.inner[1], present))
            return RawColumns(length, inner=inner, index=index)
        case "record":
            columns = (list(map(attrgetter(f"f{at}"), values)) for at in range(len(node.inner)))
            return RawColumns(length, inner=tuple(map(_to_columns, node.inner, columns)))
        case "array" | "map":
            offsets, item = np.cumsum([0, *map(len, values)], dtype=np.int64), node.inner[0]
            items = list(chain.from_iterable(values))
            if node.encoding == "array":
                return RawColumns(length, inner=(_to_columns(item, items),), index=offsets)
            both = items, list(chain.from_iterable(map(dict.values, values)))
            entries = RawColumns(len(items), inner=tuple(map(_to_columns, item.inner, both)))
            return RawColumns(length, inner=(entries,), index=offsets)
        case "float" | "double":
            return RawColumns(length, pa.array(np.array(values, "f4" if node.encoding == "float" else "f8")))
        case "boolean":
            return RawColumns(length, pa.array([b"\1" if each else b"\0" for each in values], pa.binary()))
    return RawColumns(length, pa.array(values, pa.int64() if node.encoding in VARINTS else pa.binary()))
