"""Checks the form of an object or a property, and gives its parts their types."""

from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import UNSET, Meta, Struct

from registry.formats.limits import fault
from registry.formats.odcs.document import Node
from registry.formats.values import shown
from registry.model.types import Retired
from registry.wording import suggestion

EXTENSION = "driftgate"
_T = TypeVar("_T")

# Keys that say nothing of which values there may be.
_DOCS = frozenset(
    {"id", "description", "businessName", "synonyms", "authoritativeDefinitions", "examples", "context"}
    | {"partitioned", "partitionKeyPosition", "criticalDataElement", "encryptedName"}
    | {"transformSourceObjects", "transformLogic", "transformDescription", "dataGranularityDescription"}
)


class Extension(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The custom property `driftgate`, which has what a schema may say and the standard cannot."""

    required: bool | None = None
    nullable: bool | None = None
    default: Any = UNSET
    aliases: tuple[str, ...] = ()
    enum: list[Any] | None = None
    constraints: dict[str, Any] = {}
    open: bool = False
    retired: tuple[Retired, ...] = ()
    unjudged: list[tuple[str, Any]] = []
    odcs: list[tuple[str, Any]] = []
    branches: Annotated[list[Node], Meta(min_length=2)] | None = None
    recursion: Annotated[int, Meta(ge=1)] | None = None
    encoded: Node | None = None
    number: Annotated[int, Meta(ge=1, lt=2**29)] | None = None
    encoding: str | None = None
    root: Node | None = None  # On an object, for a schema that is no record.
    partial: bool = False


class CustomProperty(Struct):
    property: str
    value: Any = None


class MapTypes(Struct):
    key: Node
    value: Node


class Element(Struct, rename="camel"):
    """The keys of an object or a property that are read."""

    name: str | int = ""
    physical_name: str | int = ""
    logical_type: str = ""
    physical_type: str = ""
    logical_type_options: Node = {}
    required: bool | None = None
    primary_key: bool = False
    primary_key_position: int = -1
    unique: bool = False
    deprecated: bool = False
    semantic_type: str = ""
    classification: str | int = ""
    tags: list[Any] = []
    enum: list[Any] | None = None
    properties: list[Node] | None = None
    items: Node | None = None
    map: MapTypes | None = None
    quality: list[Node] = []
    relationships: list[Node] = []
    custom_properties: list[CustomProperty] = []

    @property
    def custom(self) -> Node:
        """The custom properties, by their names in lower case."""
        return {each.property.strip().lower(): each.value for each in self.custom_properties}


_KNOWN = frozenset(Element.__struct_encode_fields__) | _DOCS


def name_of(node: Node) -> str:
    """Return the name that a property has in the data."""
    return str(next((node[key] for key in ("physicalName", "name") if node.get(key) is not None), ""))


def parse_element(node: Node, path: str) -> Element:
    """Return a node's known keys. The standard's own examples write null for a key that they leave out."""
    for key in unknown_keys(node):
        if key in ("unit", "meaning"):
            raise fault(
                path, f"ODCS has no key `{key}`. Put {{property: {key}, value: ...}} in `customProperties`."
            )
        if advice := suggestion(key, _KNOWN, cutoff=0.8):  # A misspelt key would switch a check off.
            raise fault(path, f"the key {shown(key)} is not known.{advice}")
    element = _converted({key: value for key, value in node.items() if value is not None}, Element, path)
    for name in ("unit", "meaning"):
        stated = [each for each in element.custom_properties if each.property.strip().lower() == name]
        if any(each.value != stated[0].value for each in stated):
            raise fault(path, f"`customProperties` has more than one {name}. Keep one.")
    return element


def parse_extension(element: Element, path: str) -> Extension:
    return _converted(element.custom.get(EXTENSION, {}), Extension, path, EXTENSION)


def unknown_keys(node: Node) -> list[str]:
    return [key for key in node if key not in _KNOWN and not key.startswith("x-")]


def _converted(value: Any, type_: type[_T], path: str, inside: str = "") -> _T:
    try:
        return msgspec.convert(value, type_)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        where = f"{inside}{place.rstrip('`')}".lstrip(".")
        raise fault(path, f"`{where}` is not as ODCS has it: {cause[0].lower()}{cause[1:]}.") from None
