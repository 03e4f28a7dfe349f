"""Hypothesis strategies for Avro schemas and their records, in the form that fastavro writes."""

import io
import itertools
import json
from datetime import UTC
from decimal import Decimal

import fastavro
from hypothesis import strategies as st

from registry.formats.source import SchemaSource


def source_of(schema):
    return SchemaSource("AVRO", json.dumps(schema))


def record(name="Row", /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def array(items):
    return {"type": "array", "items": items}


def mapping(values):
    return {"type": "map", "values": values}


def logical(base, name, **attributes):
    return {"type": base, "logicalType": name, **attributes}


def encode(schema, value):
    """A bare datum, as fastavro writes it."""
    datum = io.BytesIO()
    fastavro.schemaless_writer(datum, schema, value)
    return datum.getvalue()


def _milliseconds(moment):
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


_INSTANTS = st.datetimes().map(lambda moment: moment.replace(tzinfo=UTC, fold=0))
_PRIMITIVES = {
    "null": st.none(),
    "boolean": st.booleans(),
    "int": st.integers(-(2**31), 2**31 - 1),
    "long": st.integers(-(2**63), 2**63 - 1),
    "float": st.floats(width=32),
    "double": st.floats(),
    "bytes": st.binary(max_size=8),
    "string": st.text(max_size=8),
}
_LOGICAL = {
    "date": ("int", st.dates()),
    "time-millis": ("int", st.times().map(_milliseconds)),
    "time-micros": ("long", st.times()),
    "timestamp-millis": ("long", _INSTANTS.map(_milliseconds)),
    "timestamp-micros": ("long", _INSTANTS),
    "local-timestamp-micros": ("long", st.datetimes()),
    "uuid": ("string", st.uuids()),
}


def _kind(schema):
    return schema if isinstance(schema, str) else schema["type"]


def _branch_name(schema):
    return schema["name"] if "name" in schema else _kind(schema)


@st.composite
def schemas(draw, depth=3):
    """A record of any kinds of type, nested up to `depth` levels. It is not recursive."""
    names = (f"T{number}" for number in itertools.count())

    def type_(depth, in_union=False):
        nested = ["record", "array", "map"] + ([] if in_union else ["optional", "union"])
        match draw(
            st.sampled_from(["primitive", "logical", "decimal", "enum", "fixed", *nested * bool(depth)])
        ):
            case "primitive":
                return draw(st.sampled_from(list(_PRIMITIVES)))
            case "logical":
                name = draw(st.sampled_from(list(_LOGICAL)))
                return logical(_LOGICAL[name][0], name)
            case "decimal":
                precision = draw(st.integers(1, 38))
                stored = draw(st.sampled_from([{}, {"type": "fixed", "name": next(names), "size": 17}]))
                scale = draw(st.integers(0, precision))
                return logical("bytes", "decimal", precision=precision, scale=scale) | stored
            case "enum":
                return {
                    "type": "enum",
                    "name": next(names),
                    "symbols": list("ABC"[: draw(st.integers(1, 3))]),
                }
            case "fixed":
                return {"type": "fixed", "name": next(names), "size": draw(st.integers(1, 4))}
            case "record":
                return record_(depth - 1, 0)
            case "array":
                return array(type_(depth - 1))
            case "map":
                return mapping(type_(depth - 1))
            case kind:
                count = 1 if kind == "optional" else draw(st.integers(1, 4))
                branches = [type_(depth - 1, in_union=True) for _ in range(count)] + ["null"] * (
                    kind == "optional"
                )
                return draw(st.permutations(list({_branch_name(each): each for each in branches}.values())))

    def record_(depth, fewest):
        return record(next(names), **{f"f{at}": type_(depth) for at in range(draw(st.integers(fewest, 4)))})

    return record_(depth, 1)


def values(schema):
    """Valid values. A union's value is (branch name, value), which tells fastavro the branch."""
    if isinstance(schema, str):
        return _PRIMITIVES[schema]
    if isinstance(schema, list):
        return st.one_of([st.tuples(st.just(_branch_name(branch)), values(branch)) for branch in schema])
    if schema.get("logicalType") == "decimal":
        most = 10 ** schema["precision"] - 1
        return st.integers(-most, most).map(lambda unscaled: Decimal(f"{unscaled}E-{schema['scale']}"))
    if "logicalType" in schema:
        return _LOGICAL[schema["logicalType"]][1]
    match schema["type"]:
        case "enum":
            return st.sampled_from(schema["symbols"])
        case "fixed":
            return st.binary(min_size=schema["size"], max_size=schema["size"])
        case "record":
            return st.fixed_dictionaries({field["name"]: values(field["type"]) for field in schema["fields"]})
        case "array":
            return st.lists(values(schema["items"]), max_size=3)
        case "map":
            return st.dictionaries(st.text(max_size=3), values(schema["values"]), max_size=3)


@st.composite
def batches(draw, depth=3):
    """A schema and some of its datums."""
    schema = draw(schemas(depth))
    return schema, [encode(schema, value) for value in draw(st.lists(values(schema), min_size=1, max_size=5))]


@st.composite
def mutations(draw, datum):
    """The datum cut short, padded, doubled or with a byte changed. The result may still be valid."""
    at, junk = draw(st.integers(0, len(datum))), draw(st.binary(min_size=1, max_size=3))
    head, tail = datum[:at], datum[at:]
    return draw(
        st.sampled_from([head, tail, datum + junk, datum * 2, head + junk[:1] + tail[1:], head + junk + tail])
    )
