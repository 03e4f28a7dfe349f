"""The text under which a schema is stored: compact, and for Avro in the order that Java prints it.

Java clients send their library's printing of a schema and other clients send the file, so only a common
spelling gives both the same id. Docs, defaults and attributes such as `unit` are all kept.
"""

from decimal import Decimal
from typing import Any

import msgspec

from registry.errors import SchemaError
from registry.formats.source import SchemaType

# Decimals keep every digit of a bound or a default.
_DECODER = msgspec.json.Decoder(float_hook=Decimal)
_ENCODER = msgspec.json.Encoder(decimal_format="number")
_SORTING_ENCODER = msgspec.json.Encoder(decimal_format="number", order="sorted")

_PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
_NAMED = ("record", "error", "enum", "fixed")
_TYPE_ORDER = ("type", "name", "namespace", "doc", "fields", "symbols", "size", "items", "values", "default")
_FIELD_ORDER = ("name", "type", "doc", "default", "order", "aliases")


def canonical_text(schema_type: SchemaType, text: str, *, normalize: bool) -> str:
    """Whether the schema is valid is not checked here: what is not understood is kept as it is."""
    try:
        document = _DECODER.decode(text)
        if schema_type == "AVRO":
            return _ENCODER.encode(_type(document, "", normalize)).decode()
        return (_SORTING_ENCODER if normalize else _ENCODER).encode(document).decode()
    except (msgspec.DecodeError, UnicodeError, ArithmeticError) as error:
        raise SchemaError(f"It is not JSON: {error}.") from None
    except RecursionError:
        raise SchemaError("It is nested too deeply to be read. Flatten it.") from None


def _type(node: Any, space: str, normalize: bool) -> Any:
    match node:
        case str() if node not in _PRIMITIVES:
            return _name(node, space, normalize)
        case list():
            return [_type(branch, space, normalize) for branch in node]
        case {"type": kind, "name": str()} if kind in _NAMED:
            return _named(node, space, normalize)
        case {"type": str(kind)} if len(node) == 1 and kind not in (*_NAMED, "array", "map"):
            return _type(kind, space, normalize)
        case dict():
            inner = {key: _type(node[key], space, normalize) for key in ("items", "values") if key in node}
            return _ordered(node | inner, _TYPE_ORDER, (), normalize)
        case _:
            return node


def _named(node: dict[str, Any], outer: str, normalize: bool) -> dict[str, Any]:
    space, dot, name = node["name"].rpartition(".")
    if not dot:
        space = outer if node.get("namespace") is None else node["namespace"]
    if not isinstance(space, str):
        return node
    node = node | {"name": name, "namespace": space}
    if space == outer and not (normalize and space):
        del node["namespace"]
    if isinstance(node.get("fields"), list):
        node["fields"] = [_field(field, space, normalize) for field in node["fields"]]
    return _ordered(node, _TYPE_ORDER, ("aliases",), normalize)


def _field(node: Any, space: str, normalize: bool) -> Any:
    if not isinstance(node, dict) or "type" not in node:
        return node
    node = node | {"type": _type(node["type"], space, normalize)}
    if node.get("order") == "ascending":
        del node["order"]
    return _ordered(node, _FIELD_ORDER, (), normalize)


def _name(name: str, space: str, normalize: bool) -> str:
    """A use of a named type: in full if normalized, else as short as its place allows."""
    own, dot, short = name.rpartition(".")
    own = own if dot else space
    if own == space and not (normalize and own) and short not in _PRIMITIVES:
        return short
    return f"{own}.{short}"


def _ordered(
    node: dict[str, Any], first: tuple[str, ...], last: tuple[str, ...], normalize: bool
) -> dict[str, Any]:
    node = {key: value for key, value in node.items() if (key, value) not in (("doc", None), ("aliases", []))}
    custom = [key for key in node if key not in first + last]
    if normalize:
        custom.sort()
        if isinstance(node.get("aliases"), list):
            node["aliases"] = sorted(node["aliases"], key=str)
    return {key: node[key] for key in (*first, *custom, *last) if key in node}
