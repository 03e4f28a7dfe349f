"""Checks Avro schema text, and resolves its names and references.

A fault that does not affect decoding is refused only in a new schema: other writers allow it.
"""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from registry.errors import SchemaError, located
from registry.formats.avro.logical_types import PRIMITIVES, has_invalid_logical_type
from registry.formats.json_text import parse_json
from registry.formats.limits import Budget, check_branches, fault
from registry.formats.source import SchemaSource
from registry.formats.values import (
    check_aliases,
    check_annotations,
    is_integer,
    is_names,
    readable_annotations,
    shown,
)
from registry.model import paths
from registry.model.paths import Inside
from registry.wording import suggestion

INNER = {"array": ("items", Inside.ITEMS), "map": ("values", Inside.VALUES)}
NAMED = ("record", "error", "enum", "fixed")

_SYMBOL = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_DEFAULT_TYPES: dict[str, tuple[type, ...]] = {
    "null": (type(None),),
    "boolean": (bool,),
    **dict.fromkeys(("int", "long"), (int,)),
    **dict.fromkeys(("float", "double"), (int, float)),
    **dict.fromkeys(("string", "bytes", "fixed", "enum"), (str,)),
    **dict.fromkeys(("record", "map"), (dict,)),
    "array": (list,),
}


class Resolved(NamedTuple):
    """A checked schema in which every named type appears as its full name, a key of `named`."""

    root: Any
    named: dict[str, dict[str, Any]]


def type_name(node: Any) -> str:
    """Return the primitive name, `array`, `map` or full name of a resolved type that is not a union."""
    return node if isinstance(node, str) else str(node["type"])


@lru_cache(8)
def resolve(source: SchemaSource, *, new: bool = False) -> Resolved:
    """Check a schema. If it is `new`, its own text must also keep the rules that decoding does not need.

    Callers share the result, and must not change it.
    """
    named: dict[str, dict[str, Any]] = {}
    for name, text in source.references:
        with located(f"in the reference {shown(name)}"):
            _Checker(named).check(parse_json(text), "", paths.ROOT)
    bare = source.text.strip()
    root = bare if bare in PRIMITIVES else parse_json(source.text)
    return Resolved(_Checker(named, new).check(root, "", paths.ROOT), named)


class _Checker:
    """Checks one schema's text, and adds the types that it defines to `named`."""

    def __init__(self, named: dict[str, dict[str, Any]], new: bool = False) -> None:
        self._named = named
        self._new = new
        self._defined_here: set[str] = set()
        self._budget = Budget()

    def check(self, node: Any, namespace: str, path: str) -> Any:
        if isinstance(node, str):
            return self._known_name(node, namespace, path)
        if isinstance(node, list):
            return self._union(node, namespace, path)
        kind = node.get("type") if isinstance(node, dict) else None
        if not isinstance(kind, str):
            advice = 'Write a name in quotes, a list of types, or an object whose "type" is a name.'
            raise fault(path, f"{shown(node)} is not an Avro type. {advice}")
        if has_invalid_logical_type(node):
            node = {key: value for key, value in node.items() if key != "logicalType"}
        node = self._annotations(node, path)
        if kind in NAMED:
            return self._define(node, namespace, path)
        if kind not in INNER:
            return node | {"type": self._known_name(kind, namespace, path)}
        key, step = INNER[kind]
        if key not in node:
            raise fault(path, f"an Avro {kind} needs `{key}`.")
        with self._budget.nested(path):
            return node | {key: self.check(node[key], namespace, paths.child(path, step))}

    def _annotations(self, node: dict[str, Any], path: str) -> dict[str, Any]:
        if not self._new:
            return readable_annotations(node)
        check_annotations(node, path)
        return node

    def _aliases(self, node: dict[str, Any], path: str) -> dict[str, Any]:
        if self._new:
            check_aliases(node, path)
        return node if is_names(node.get("aliases", [])) else node | {"aliases": []}

    def _known_name(self, name: str, namespace: str, path: str) -> str:
        if name in PRIMITIVES:
            return name
        for candidate in (qualified(name, namespace), name):
            if candidate in self._named:
                return candidate
        if name in NAMED or name in INNER:
            raise fault(path, f'write this type as an object: "type": {{"type": "{name}", ...}}.')
        hint = suggestion(name, [*PRIMITIVES, *self._named])
        advice = hint or " Define it before its first use, or give it as a reference."
        raise fault(path, f"the type {shown(name)} is not known.{advice}")

    def _union(self, node: list[Any], namespace: str, path: str) -> list[Any]:
        check_branches(path, len(node))
        branches: dict[str, Any] = {}
        for branch in node:
            if isinstance(branch, list):
                raise fault(path, "a union may not hold another union. Merge the two.")
            checked = self.check(branch, namespace, path)
            if type_name(checked) in branches:
                raise fault(path, f"the union has {shown(type_name(checked))} twice. Keep one.")
            branches[type_name(checked)] = checked
        return list(branches.values())

    def _define(self, node: dict[str, Any], namespace: str, path: str) -> str:
        name = _full_name(node, namespace, path)
        if self._new and node["name"] in PRIMITIVES:
            raise _reserved_name(node["name"], path)
        node = self._aliases(node, path)
        repeated = name in self._defined_here
        if repeated and self._new:
            raise _defined_twice(name, path)
        self._defined_here.add(name)
        earlier = self._named.get(name)
        definition = {key: value for key, value in node.items() if key != "namespace"} | {"name": name}
        self._named[name] = definition
        if node["type"] == "enum":
            if not is_names(node.get("symbols")):
                raise fault(path, "an enum needs `symbols`, as a list of names.")
            if self._new:
                _check_symbols(node, path)
        elif node["type"] == "fixed":
            if not is_integer(node.get("size")) or not 0 <= node["size"] < 2**31:
                raise fault(path, f"the fixed type {shown(name)} needs a `size` in bytes.")
        else:
            definition["type"] = "record"
            with self._budget.nested(path):
                definition["fields"] = self._fields(node.get("fields"), name.rpartition(".")[0], path)
        if earlier is not None and earlier != definition:
            if repeated:
                raise _defined_twice(name, path)
            raise fault(path, f"a reference defines {shown(name)} differently. Keep one definition.")
        return name

    def _fields(self, fields: Any, namespace: str, path: str) -> list[dict[str, Any]]:
        if not isinstance(fields, list):
            raise fault(path, "a record needs `fields`, as a list.")
        checked: dict[str, dict[str, Any]] = {}
        for position, field in enumerate(fields, start=1):
            name = field.get("name") if isinstance(field, dict) else None
            if not name or not isinstance(name, str):
                raise fault(path, f"field {position} needs a `name`: {shown(field)}.")
            place = paths.child(path, name)
            self._budget.spend(characters=len(place))
            if name in checked:
                raise fault(place, "two fields have this name. Rename one.")
            if "type" not in field:
                raise fault(place, "the field needs a `type`.")
            field = self._annotations(self._aliases(field, place), place)
            type_ = self.check(field["type"], namespace, place)
            if self._new and "default" in field and not self._fits(field["default"], type_):
                hint = ' To allow null, use ["null", ...].' if field["default"] is None else ""
                raise fault(place, f"the default {shown(field['default'])} does not fit the type.{hint}")
            checked[name] = field | {"type": type_}
        return list(checked.values())

    def _fits(self, default: Any, node: Any) -> bool:
        if isinstance(node, list):
            return any(self._fits(default, branch) for branch in node)
        definition = self._named.get(type_name(node), {"type": type_name(node)})
        kind = definition["type"]
        if kind in ("float", "double") and default in ("NaN", "Infinity", "-Infinity"):
            return True
        return type(default) in _DEFAULT_TYPES[kind] and (kind != "enum" or default in definition["symbols"])


def qualified(name: str, namespace: str) -> str:
    return f"{namespace}.{name}" if namespace and "." not in name else name.removeprefix(".")


def _full_name(node: dict[str, Any], enclosing: str, path: str) -> str:
    name, namespace = node.get("name"), node.get("namespace")
    if not isinstance(name, str) or not name.rpartition(".")[2]:
        raise fault(path, f"an Avro {node['type']} needs a `name`.")
    if not isinstance(namespace, str | None):
        raise fault(path, f"`namespace` must be text, not {shown(namespace)}.")
    full_name = qualified(name, enclosing if namespace is None else namespace)
    if full_name in (*PRIMITIVES, *INNER):
        raise _reserved_name(name, path)
    return full_name


def _reserved_name(name: str, path: str) -> SchemaError:
    return fault(path, f"{shown(name)} is one of Avro's own type names. Choose another.")


def _defined_twice(name: str, path: str) -> SchemaError:
    return fault(path, f"the type {shown(name)} is defined twice. Refer to it by name here.")


def _check_symbols(node: dict[str, Any], path: str) -> None:
    seen: set[str] = set()
    for symbol in node["symbols"]:
        if symbol in seen:
            raise fault(path, f"the enum has {shown(symbol)} twice. Keep one.")
        if not _SYMBOL.fullmatch(symbol):
            raise fault(
                path, f"the symbol {shown(symbol)} must be letters, digits and _, with no digit first."
            )
        seen.add(symbol)
    if "default" in node and node["default"] not in node["symbols"]:
        raise fault(path, f"the enum's default {shown(node['default'])} is not one of its symbols.")
