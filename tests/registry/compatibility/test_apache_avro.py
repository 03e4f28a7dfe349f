"""Verdicts on generated pairs, against the checker in Apache's `avro` package."""

import copy
import itertools
import json
import random
from collections import Counter

import avro.schema
import pytest
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType

from registry.compatibility.check import problems
from registry.formats.source import SchemaSource

pytestmark = pytest.mark.slow

PAIRS = 8000
PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"]
DEFAULTS = {"null": None, "boolean": False, "bytes": "", "string": "", "array": [], "map": {}}
DEFAULTS |= dict.fromkeys(["int", "long", "float", "double"], 0)


def kind_of(schema):
    return "union" if isinstance(schema, list) else schema if isinstance(schema, str) else schema["type"]


class Generator:
    """Makes a schema, and an edited copy. A record may hold itself or one that encloses it, as `@depth`."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = itertools.count()

    def pair(self):
        schema = self.record(3)
        edited = self.edit(copy.deepcopy(schema), self.random.choice([0.05, 0.15, 0.3]))
        return [json.dumps(self.finish(each, [])) for each in (schema, edited)]

    def name(self):
        return f"{self.random.choice(['', 'a.', 'a.b.'])}T{next(self.numbers)}"

    def record(self, depth):
        fields = [self.field(depth) for _ in range(self.random.randint(1, 3))]
        return {"type": "record", "name": f"n.T{next(self.numbers)}", "fields": fields}

    def field(self, depth):
        defaulted = self.random.random() < 0.5
        return {"name": f"f{next(self.numbers)}", "type": self.type(depth - 1), "default": defaulted}

    def type(self, depth):
        nested = ["record", "array", "map", "union", "union", "recursion"] if depth > 0 else []
        match self.random.choice(["primitive", "primitive", "enum", "fixed", *nested]):
            case "primitive":
                return self.random.choice(PRIMITIVES)
            case "enum":
                symbols = self.random.sample("ABCD", self.random.randint(1, 3))
                default = self.random.choice([{}, {"default": symbols[0]}])
                return {"type": "enum", "name": self.name(), "symbols": symbols, **default}
            case "fixed":
                return {"type": "fixed", "name": self.name(), "size": self.random.randint(1, 2)}
            case "record":
                return self.record(depth)
            case "array":
                return {"type": "array", "items": self.type(depth - 1)}
            case "map":
                return {"type": "map", "values": self.type(depth - 1)}
            case "union":
                return [self.type(depth - 1) for _ in range(self.random.randint(1, 3))]
            case "recursion":
                return ["null", f"@{self.random.randrange(3)}"]

    def edit(self, schema, rate, top=True):
        def sometimes():
            return self.random.random() < rate

        def inner(each):
            return self.edit(each, rate, top=False)

        if not top and sometimes():
            return self.random.choice([self.type(1), [self.type(0), schema], *PRIMITIVES[2:]])
        if isinstance(schema, str):
            return schema
        if isinstance(schema, list):
            return [inner(branch) for branch in schema if not sometimes()] or schema[0]
        if "name" in schema and sometimes():
            old = schema["name"]
            moved, renamed = {"name": f"z.{old.rpartition('.')[2]}"}, {"name": f"z.T{next(self.numbers)}"}
            # Apache's Python checker does not put an alias into its type's namespace, so it is given in full.
            schema |= self.random.choice([moved, renamed, *[renamed | {"aliases": [old]}] * ("." in old)])
        for key in {"items", "values"} & schema.keys():
            schema[key] = inner(schema[key])
        if "size" in schema and sometimes():
            schema["size"] += 1
        if "symbols" in schema and sometimes():
            schema["symbols"] = [schema["symbols"][0], *self.random.sample("XY", self.random.randint(0, 1))]
        if "fields" in schema:
            schema["fields"] = [field for field in schema["fields"] if not sometimes()]
            for field in schema["fields"]:
                field["type"] = inner(field["type"])
                if sometimes():
                    field |= {"name": f"f{next(self.numbers)}", "aliases": [field["name"]]}
            schema["fields"] += [self.field(2)] if sometimes() else []
        return schema

    def finish(self, schema, enclosing):
        """Makes it valid: flat unions of distinct branches, names for recursions, and defaults that fit."""
        if isinstance(schema, str):
            return enclosing[int(schema[1:]) % len(enclosing)] if schema.startswith("@") else schema
        if isinstance(schema, list):
            finished = [self.finish(branch, enclosing) for branch in schema]
            flat = [each for one in finished for each in (one if isinstance(one, list) else [one])]
            named = {each if isinstance(each, str) else each.get("name", each["type"]): each for each in flat}
            return list(named.values())
        if schema["type"] != "record":
            return schema | {
                key: self.finish(schema[key], enclosing) for key in {"items", "values"} & {*schema}
            }
        fields = []
        for field in schema["fields"]:
            type_ = self.finish(field["type"], [*enclosing, schema["name"]])
            first = kind_of(type_[0] if isinstance(type_, list) else type_)
            default = {"default": DEFAULTS[first]} if field["default"] and first in DEFAULTS else {}
            fields.append(
                {"name": field["name"], "type": type_, "aliases": field.get("aliases", []), **default}
            )
        return schema | {"fields": fields}


def test_verdicts_agree_in_both_directions():
    verdicts, rules = Counter(), set()
    for seed in range(PAIRS // 2):
        texts = Generator(seed).pair()
        parsed = {text: avro.schema.parse(text) for text in texts}
        for reader, writer in (texts, texts[::-1]):
            theirs = ReaderWriterCompatibilityChecker().get_compatibility(parsed[reader], parsed[writer])
            ours = problems(SchemaSource("AVRO", reader), SchemaSource("AVRO", writer))
            assert (not ours) == (theirs.compatibility is SchemaCompatibilityType.compatible), (
                reader,
                writer,
            )
            verdicts["same" if reader == writer else not ours] += 1
            rules |= {problem.rule for problem in ours}
    # The pairs must be worth comparing: many of each verdict, and each of the six ways to fail.
    assert min(verdicts[True], verdicts[False]) > 1000, verdicts
    assert len(rules) == 6
