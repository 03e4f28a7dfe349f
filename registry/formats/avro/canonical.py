"""Orders and spells an Avro schema as the Java library prints it.

Java clients send their library's printing of a schema and other clients send the file, so only a common
spelling gives both the same id. Docs, defaults and attributes such as `unit` are all kept.
"""

from collections.abc import Iterable
from typing import Any

from registry.formats.avro.logical_types import PRIMITIVES
from registry.formats.avro.names import INNER, NAMED

_TYPE_ORDER = ("type", "name", "namespace", "doc", "fields", "symbols", "size", "items", "values", "default")
_FIELD_ORDER = ("name", "type", "doc", "default", "order", "aliases")
_OMITTED_DEFAULTS: tuple[tuple[str, Any], ...] = (("doc", None), ("aliases", []))


class AvroPrinter:
    def __init__(self, normalize: bool, referenced: Iterable[str]) -> None:
        self._normalize = normalize
        self._defined = set(referenced)

    def type(self, node: Any, space: str) -> Any:
        match node:
            case str() if node not in PRIMITIVES:
                return self._name(node, space)
            case list():
                return [self.type(branch, space) for branch in node]
            case {"type": kind, "name": str()} if kind in NAMED:
                return self._named(node, space)
            case {"type": str(kind)} if len(node) == 1 and kind not in (*NAMED, *INNER):
                return self.type(kind, space)
            case dict():
                key, _ = INNER.get(str(node.get("type")), (None, None))
                inner = {key: self.type(node[key], space)} if key and key in node else {}
                return self._ordered(node | inner, _TYPE_ORDER)
            case _:
                return node

    def _named(self, node: dict[str, Any], outer: str) -> dict[str, Any]:
        space, dot, name = node["name"].rpartition(".")
        if not dot:
            space = outer if node.get("namespace") is None else node["namespace"]
        if not isinstance(space, str):
            return node
        self._defined.add(f"{space}.{name}".removeprefix("."))
        node = node | {"name": name, "namespace": space}
        if space == outer and not (self._normalize and space):
            del node["namespace"]
        if isinstance(node.get("fields"), list):
            node["fields"] = [self._field(field, space) for field in node["fields"]]
        return self._ordered(node, _TYPE_ORDER, last=("aliases",))

    def _field(self, node: Any, space: str) -> Any:
        if not isinstance(node, dict) or "type" not in node:
            return node
        node = node | {"type": self.type(node["type"], space)}
        if node.get("order") == "ascending":
            del node["order"]
        return self._ordered(node, _FIELD_ORDER)

    def _name(self, name: str, space: str) -> str:
        """Spell a use of a named type: in full if normalizing, else as short as its namespace allows."""
        own, dot, short = name.rpartition(".")
        if not dot and name in self._defined and f"{space}.{name}" not in self._defined:
            return name  # It has no namespace, so this is its full name.
        own = own if dot else space
        if own == space and not (self._normalize and own) and short not in PRIMITIVES:
            return short
        return f"{own}.{short}"

    def _ordered(
        self, node: dict[str, Any], first: tuple[str, ...], last: tuple[str, ...] = ()
    ) -> dict[str, Any]:
        node = {key: value for key, value in node.items() if (key, value) not in _OMITTED_DEFAULTS}
        custom = [key for key in node if key not in first + last]
        if self._normalize:
            custom.sort()
            if isinstance(node.get("aliases"), list):
                node["aliases"] = sorted(node["aliases"], key=str)
        return {key: node[key] for key in (*first, *custom, *last) if key in node}
