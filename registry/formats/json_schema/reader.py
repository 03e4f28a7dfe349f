"""Reads JSON Schema, drafts 4 to 2020-12.

A field's *parts* are the subschemas that apply to it together, through `$ref` and `allOf`.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from registry.formats.connect import as_encoded, plain
from registry.formats.json_schema.allowed import allowed_types, allowed_values, json_type_of, merged_scalars
from registry.formats.json_schema.connect_types import with_connect_type
from registry.formats.json_schema.expansion import expanded_size
from registry.formats.json_schema.keywords import UNJUDGED, constraints_of, stated
from registry.formats.json_schema.refs import Document, Subschema
from registry.formats.limits import Budget, check_branches
from registry.formats.source import SchemaSource
from registry.formats.values import annotated, canonical_json
from registry.model import paths, types
from registry.model.paths import Inside
from registry.model.schema import Schema
from registry.model.types import Field, Type

_PLAIN: dict[str, Type] = {"boolean": types.Boolean(), "integer": types.INT64, "number": types.FLOAT64}
_FORMATS: dict[str, Type] = {'"date-time"': types.Timestamp(6, zoned=True), '"date"': types.Date()}
_STRUCTURE = ("properties", "additionalProperties", "items")

_Choice = tuple[Subschema, str]
_Identity = frozenset[int]


def read_json_schema(source: SchemaSource) -> Schema:
    budget = Budget()
    document = Document(source, budget)
    if "$ref" in source.text:  # A few lines can stand for billions of fields. Say so before reading any.
        Budget().spend(expanded_size(document))
    return Schema(_JsonSchemaReader(document, budget).field([document.root], paths.ROOT))


class _JsonSchemaReader:
    def __init__(self, document: Document, budget: Budget) -> None:
        self._document = document
        self._budget = budget
        self._records: list[_Identity] = []
        self._collections: set[tuple[int, Inside, _Identity]] = set()

    def field(self, nodes: Iterable[Subschema], path: str) -> Field:
        """Return a nameless field for the values that satisfy all of `nodes`."""
        parts = [part for node in nodes for part in self._document.conjuncts(node, path)]
        return self._annotated(self._either(parts, _choices(parts), path), parts, path)

    def _annotated(self, field: Field, parts: list[Subschema], path: str) -> Field:
        """Give a field its parts' annotations, of which the outermost win, and count it in the budget."""
        for schema in (part.schema for part in reversed(parts)):
            if "default" in schema:
                field = replace(field, default=canonical_json(schema["default"]))
            if aliases := schema.get("aliases") or schema.get("x-aliases"):
                field = replace(field, aliases=tuple(aliases))
            field = annotated(field, schema, path)
        return self._budget.count(path, field)

    def _either(self, parts: list[Subschema], choices: list[_Choice], path: str) -> Field:
        """Read `anyOf` or `oneOf` as a union if it is one, and otherwise as an unjudged keyword."""
        if not choices:
            return self._typed(parts, path)
        owner, keyword = choices[0]
        if len(choices) > 1 or any("properties" in part.schema for part in parts):
            return _with_unjudged(self._typed(parts, path), self._texts(choices, path))
        check_branches(path, len(owner.schema[keyword]))
        options = []
        with self._budget.nested(path):
            for schema in owner.schema[keyword]:
                own = self._document.conjuncts(self._document.inner(owner, schema, path), path)
                options.append(self._annotated(self._either(parts + own, _choices(own), path), own, path))
        branches = [branch for option in options for branch in _branches(option)]
        if len(branches) > 1:  # A JSON value does not say which branch it is of.
            branches = list(map(plain, branches))
        nullable = any(option.nullable for option in options)
        if merged := merged_scalars(branches):
            field, exact = merged
            field = replace(field, nullable=nullable)
            return field if exact else _with_unjudged(field, self._texts(choices, path))
        field = _one_of(branches, nullable, path)
        overlap = len({json_type_of(branch.type).replace("integer", "number") for branch in branches})
        exclusive = keyword == "oneOf" and overlap < len(branches)
        return _with_unjudged(field, [(keyword, "true")] if exclusive else [])

    def _typed(self, parts: list[Subschema], path: str) -> Field:
        schemas = [part.schema for part in parts]
        values = allowed_values(schemas)
        self._budget.spend(steps=len(parts) - 1, characters=sum(map(len, values or ())))
        names = allowed_types(schemas, values)
        if names is None:
            groups = list(UNJUDGED)
            asked = [constraints_of(schemas, name) for name in ("number", "string", "array", "object")]
            constraints = tuple(sorted(item for found in asked for item in found.items()))
            field = Field("", types.Json(), nullable=True, constraints=constraints)
            loose = [(part, "required") for part in parts if "required" in part.schema]
            field = _with_unjudged(field, self._texts(loose, path))
        else:
            groups = ["any"]
            branches = [self._branch(parts, name, path) for name in names if name != "null"]
            if values is not None:
                branches = [_with_enum(branch, values) for branch in branches]
            field = _one_of(branches, "null" in names, path)
            field = field if values else with_connect_type(field, schemas)
        return _with_unjudged(field, self._unjudged(parts, groups, path))

    def _branch(self, parts: list[Subschema], name: str, path: str) -> Field:
        constraints = constraints_of([part.schema for part in parts], name)
        unjudged = self._unjudged(parts, [name], path)
        type_: Type
        if name == "object":
            type_ = self._object(parts, path, constraints, unjudged)
        elif name == "array":
            type_ = self._array(parts, path, unjudged)
        elif name != "string":
            type_ = _PLAIN[name]
        elif constraints.get("format") in _FORMATS:
            type_ = _FORMATS[constraints.pop("format")]
        else:
            type_ = types.String(int(constraints.pop("maxLength")) if "maxLength" in constraints else None)
        rules = tuple(sorted(constraints.items()))
        return Field("", type_, constraints=rules, unjudged=tuple(sorted(unjudged)))

    def _array(self, parts: list[Subschema], path: str, unjudged: list[tuple[str, str]]) -> Type:
        listed = [part for part in parts if "items" in part.schema]
        if any("prefixItems" in part.schema or isinstance(part.schema.get("items"), list) for part in parts):
            unjudged += self._texts([(part, "items") for part in listed], path)
            listed = []
        return self._collection(listed, "items", Inside.ITEMS, path)

    def _collection(self, parts: list[Subschema], keyword: str, step: Inside, parent: str) -> Type:
        key = (len(self._records), step, _identity(parts))
        if parts and key in self._collections:
            return types.Json()  # Recursion cannot express a collection that directly contains itself.
        path = paths.child(parent, step)
        self._collections.add(key)
        with self._budget.nested(path):
            nodes = [self._document.inner(part, part.schema[keyword], path) for part in parts]
            inner = self.field(nodes, path)
        self._collections.discard(key)
        return types.List(inner) if step is Inside.ITEMS else types.Map(inner)

    def _object(
        self, parts: list[Subschema], path: str, constraints: dict[str, str], unjudged: list[tuple[str, str]]
    ) -> Type:
        schemas = [part.schema for part in parts]
        names = dict.fromkeys(name for listed in stated(schemas, "properties") for name in listed)
        required = {name for listed in stated(schemas, "required") for name in listed}
        self._budget.spend(steps=0, characters=len(required) + len(names) * len(parts))
        if unlisted := sorted(required - names.keys()):
            constraints["required"] = canonical_json(unlisted)
        patterned = any(stated(schemas, "patternProperties"))
        closed = False in stated(schemas, "additionalProperties")
        if closed:
            constraints["additionalProperties"] = "false"
        typed_rest = [
            part for part in parts if part.schema.get("additionalProperties", True) not in (True, False, {})
        ]
        if typed_rest and not (names or patterned or closed):
            return self._collection(typed_rest, "additionalProperties", Inside.VALUES, path)
        unjudged += self._texts([(part, "additionalProperties") for part in typed_rest], path)
        identity = _identity(parts)
        if names and identity in self._records:
            return types.Recursion(len(self._records) - self._records.index(identity))
        self._records.append(identity)
        with self._budget.nested(path):
            fields = [self._member(parts, name, name in required, path) for name in names]
        self._records.pop()
        return types.Record(tuple(fields), open=patterned or not closed)

    def _member(self, parts: list[Subschema], name: str, required: bool, parent: str) -> Field:
        path = paths.child(parent, name)
        nodes = []
        for part in parts:
            if name in part.schema.get("properties", ()):
                nodes.append(self._document.inner(part, part.schema["properties"][name], path))
            elif "additionalProperties" in part.schema and "patternProperties" not in part.schema:
                nodes.append(self._document.inner(part, part.schema["additionalProperties"], path))
        return replace(self.field(nodes, path), name=name, required=required)

    def _unjudged(self, parts: list[Subschema], groups: list[str], path: str) -> list[tuple[str, str]]:
        keywords = [keyword for group in groups for keyword in UNJUDGED.get(group, ())]
        return self._texts([(part, key) for part in parts for key in keywords if key in part.schema], path)

    def _texts(self, places: list[_Choice], path: str) -> list[tuple[str, str]]:
        return [(key, canonical_json(self._document.written_out(part, key, path))) for part, key in places]


def _choices(parts: list[Subschema]) -> list[_Choice]:
    return [(part, keyword) for part in parts for keyword in ("anyOf", "oneOf") if keyword in part.schema]


def _identity(parts: list[Subschema]) -> _Identity:
    return frozenset(id(part.schema) for part in parts if any(key in part.schema for key in _STRUCTURE))


def _with_unjudged(field: Field, more: list[tuple[str, str]]) -> Field:
    return replace(field, unjudged=tuple(sorted({*field.unjudged, *more}))) if more else field


def _with_enum(field: Field, values: dict[str, str]) -> Field:
    name = json_type_of(field.type)
    fitting = ("integer", "number") if name == "number" else (name,)
    return replace(field, enum=frozenset(text for text, kind in values.items() if kind in fitting))


def _branches(option: Field) -> list[Field]:
    """Return an option's non-null alternatives. An inner union's branches inherit its annotations."""
    if isinstance(option.type, types.Null):
        return []
    if not isinstance(option.type, types.Union):
        return [replace(option, nullable=False)]
    return [
        replace(
            _with_unjudged(branch, list(option.unjudged)),
            unit=branch.unit or option.unit,
            meaning=branch.meaning or option.meaning,
        )
        for branch in option.type.branches
    ]


def _one_of(branches: list[Field], nullable: bool, path: str) -> Field:
    if not branches:
        return Field("", types.Null(), nullable=nullable)
    if len(branches) == 1:
        return replace(branches[0], name="", nullable=nullable)
    check_branches(path, len(branches))
    encoded = (as_encoded(Schema(branch)).root for branch in branches)
    named = tuple(replace(branch, name=json_type_of(branch.type)) for branch in encoded)
    return Field("", types.Union(named), nullable=nullable)
