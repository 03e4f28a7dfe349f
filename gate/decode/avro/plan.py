"""A writer schema as a tree that says both how each value is encoded and what it means."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np

from gate.decode.buffers import Integers
from registry.formats.avro.logical_types import connect_digits
from registry.formats.avro.names import resolve, type_name
from registry.formats.avro.reader import read_avro
from registry.formats.connect import PAIR, is_number_as_text
from registry.formats.source import SchemaSource
from registry.model import paths
from registry.model.paths import Inside
from registry.model.schema import Schema
from registry.model.types import Decimal, Field, List, Map, Null, Record, Recursion, String, Type, Union

Encoding: TypeAlias = Literal[
    "null", "boolean", "int", "long", "float", "double", "bytes", "string",
    "fixed", "enum", "record", "array", "map", "union", "recursion",
]  # fmt: skip

_WIDTHS = {"boolean": 1, "float": 4, "double": 8}
VARINTS = ("int", "long", "enum")
SIZED = ("bytes", "string")
COLLECTIONS = ("array", "map")


@dataclass(eq=False)
class PlanNode:
    """One node of a writer schema.

    `inner` holds a record's fields, a union's branches, an array's item or a map's (key, value) entry.
    A Connect decimal `as_text` has a `scale`, unless it is a record that carries its own.
    A record `is_pair` if it is an entry of a Connect map, which Connect's JSON writes as a list.
    """

    encoding: Encoding
    type: Type
    path: str
    name: str = ""
    inner: list["PlanNode"] = field(default_factory=list)
    size: int = 0
    symbols: tuple[str, ...] = ()
    target: "PlanNode | None" = None
    as_text: bool = False
    scale: int = 0
    is_pair: bool = False

    @cached_property
    def zero_width(self) -> bool:
        """Whether a value takes no bytes, so that a message's length puts no bound on their number."""
        if self.encoding == "record":
            return all(inner.zero_width for inner in self.inner)
        return self.encoding == "null" or (self.encoding == "fixed" and self.size == 0)

    @cached_property
    def text_size(self) -> int:
        """The approximate length of a value as JSON, not counting its items, its branch or its own text."""
        if self.encoding == "record":
            return 2 + sum(len(inner.name) + 4 + inner.text_size for inner in self.inner)
        return 0 if self.encoding == "union" else max([8, *map(len, self.symbols)])


@dataclass(frozen=True)
class RawColumns:
    """Many values of one node, split by column, neither checked nor interpreted.

    `values` is an Arrow array for a scalar, and a list of parsed values for a recursion. `index` is a
    collection's offsets or a union's branch numbers. Each branch holds only the values that chose it.
    """

    length: int
    values: Any = None
    inner: tuple["RawColumns", ...] = ()
    index: Integers = field(default_factory=lambda: np.zeros(0, np.int64))


@lru_cache(16)
def plan(source: SchemaSource, schema: Schema | None = None) -> PlanNode:
    """Build the tree for a writer schema, with each node's encoding and its type in the model's `schema`."""
    root, named = resolve(source)
    return _Planner(named).node(root, (schema or read_avro(source)).root, paths.ROOT)


class _Planner:
    def __init__(self, named: dict[str, dict[str, Any]]) -> None:
        self._named = named
        self._enclosing: list[PlanNode] = []

    def node(self, schema: Any, model: Field, path: str) -> PlanNode:
        if isinstance(schema, list):
            return PlanNode("union", model.type, path, model.name, self._branches(schema, model, path))
        definition = self._named.get(type_name(schema), {"type": type_name(schema)})
        size = definition["size"] if definition["type"] == "fixed" else _WIDTHS.get(definition["type"], 0)
        node = PlanNode(definition["type"], model.type, path, model.name, size=size)
        node.as_text, node.is_pair = is_number_as_text(model), PAIR in definition
        if node.as_text and node.encoding != "record":
            digits = connect_digits(definition if node.encoding == "fixed" else schema)
            node.scale = (
                model.encoded.scale if isinstance(model.encoded, Decimal) else digits[1] if digits else 0
            )
        match model.encoded if node.as_text else model.type:
            case Recursion(levels):
                node.encoding, node.target = "recursion", self._enclosing[-levels]
            case Record(fields):
                self._enclosing.append(node)
                for declared, inner in zip(definition["fields"], fields, strict=True):
                    node.inner.append(self.node(declared["type"], inner, paths.child(path, inner.name)))
                self._enclosing.pop()
            case List(item):
                node.inner = [self.node(schema["items"], item, paths.child(path, Inside.ITEMS))]
            case Map(value):
                values = self.node(schema["values"], value, paths.child(path, Inside.VALUES))
                node.inner = [
                    PlanNode("record", Record(()), path, inner=[PlanNode("string", String(), path), values])
                ]
            case _ if node.encoding == "enum":
                node.symbols = tuple(definition["symbols"])
        return node

    def _branches(self, members: list[Any], model: Field, path: str) -> list[PlanNode]:
        # The model leaves out the null branch, and has no union where one branch remains.
        others = iter(model.type.branches if isinstance(model.type, Union) else [model])
        null = Field("", Null())
        return [
            self.node(each, null if type_name(each) == "null" else next(others), path) for each in members
        ]
