"""Reads the JSON records that provably fit a table's columns, without making a dict of each.

msgspec gives the proof: it decodes a record into structs that have just the columns' keys and types. The
structs are written out again, and arro3 makes Arrow of that text. Since arro3 checks almost nothing, and
misreads some escapes, it is given no other text.
"""

import io
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from arro3.io import read_json

from gate.decode.json.columns import MAX_DEPTH, JsonColumn
from gate.decode.json.long_numbers import FLOAT_DIGITS, may_round
from gate.decode.json.nesting import too_deep
from gate.decode.json.parse import UNREADABLE, count_colons
from gate.decode.json.requirements import EXACT_IN_FLOAT, Allowed, Requirements
from gate.decode.json.times import to_times
from gate.model.arrow import arrow_type
from gate.model.messages import Rows, as_mask
from registry.model import paths
from registry.model.types import FLOAT64, Boolean, Date, Integer, List, String, Time, Timestamp, Type

# To fail a record costs as much as to read it, so the reader gives up on a chunk in which most fail.
_FIRST_FAILURES = 16
_encode_lines = msgspec.json.Encoder().encode_lines


class NoProof(Exception):
    """The columns and their requirements cannot be expressed as a msgspec struct."""


class NativeColumns(NamedTuple):
    """The values of the payloads at the indexes `rows`, by path. `parsed` has those left to the caller."""

    rows: Rows
    arrays: dict[str, pa.Array]
    parsed: list[JsonColumn]


class _Object(NamedTuple):
    struct: type
    arrow: list[pa.Field]


class NativeReader:
    """Reads records into `columns`, given by path. A path whose type is None must be null or absent.

    A value that arro3 cannot read exactly, or of which more is required than a struct can check, is parsed
    to Python as usual. Raises `NoProof` if not even that will do.
    """

    def __init__(self, columns: Mapping[str, Type | None], requirements: Requirements) -> None:
        self._columns = columns
        self._parsed: dict[str, tuple[tuple[str, ...], Requirements]] = {}
        self._members: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for path in columns:
            if len(steps := paths.steps(path)) >= MAX_DEPTH or not steps:
                raise NoProof
            parent = paths.ROOT
            for key in map(str, steps):
                parent = self._members[parent].setdefault(key, paths.child(parent, key))
        self.objects = frozenset(self._members)
        if not columns or not self.objects.isdisjoint(columns):
            raise NoProof
        struct, fields = self._object(paths.ROOT, (), requirements)
        self._decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(struct)
        self._schema = pa.schema(fields)
        # A float column takes the nearest float to 17 digits. Any other needs a number to be that float.
        self._digits = FLOAT_DIGITS if self._parsed else 17

    def read(self, payloads: pa.Array) -> NativeColumns | None:
        """Read the payloads that fit the columns. Return None if the whole chunk must be parsed in Python."""
        if self._parsed and too_deep(payloads):  # The structs bound the depth of all other values.
            return None
        texts = payloads.to_pylist()
        rows, structs = self._decoded(texts)
        lines = _encode_lines(structs)
        sent = b"\n".join([*(texts if len(rows) == len(texts) else (texts[row] for row in rows)), b""])
        if lines != sent:  # Else no digit and no key can have been lost.
            unproven = may_round(payloads, self._digits)
            if b"\\" in sent:  # An escaped colon would upset the count below.
                unproven |= as_mask(pc.match_substring(payloads, "\\u003a", ignore_case=True))
            if (unproven := unproven[rows]).any():
                rows, structs = rows[~unproven], list(compress(structs, ~unproven))
                lines, sent = _encode_lines(structs), b"".join(texts[row] for row in rows)
            if count_colons(lines) != count_colons(sent):  # A key was repeated.
                return None
        if not structs:
            return None
        parsed = [
            JsonColumn(path, range(len(rows)), _values(structs, route))
            for path, (route, _) in self._parsed.items()
        ]
        if not all(self._parsed[each.path][1].are_met(each) for each in parsed):
            return None
        try:
            return NativeColumns(rows, dict(self._arrays(lines, len(rows))), parsed)
        except pa.ArrowInvalid:  # A text is no date or time.
            return None

    def _decoded(self, texts: list[bytes]) -> tuple[Rows, list[Any]]:
        structs, failed = list[Any](), list[int]()
        decoded = map(self._decoder.decode, texts)
        while len(structs) + len(failed) < len(texts):
            try:
                structs.extend(decoded)
            except UNREADABLE:
                failed.append(len(structs) + len(failed))
                if len(failed) > _FIRST_FAILURES + len(structs):
                    return np.arange(0), []
        return np.delete(np.arange(len(texts)), failed), structs

    def _arrays(self, lines: bytes, count: int) -> Iterator[tuple[str, pa.Array]]:
        if not self._schema:
            return
        batch = pa.record_batch(
            read_json(io.BytesIO(lines), self._schema, batch_size=count).read_next_batch()
        )
        pending = [(paths.ROOT, batch.schema, batch.columns)]
        while pending:
            parent, fields, arrays = pending.pop()
            for field, array in zip(fields, arrays, strict=True):
                path = self._members[parent][field.name]
                if path in self.objects:
                    pending.append((path, array.type, array.flatten()))
                elif array.null_count < count:
                    type_ = self._columns[path]
                    yield (
                        path,
                        to_times(array, type_) if isinstance(type_, Date | Time | Timestamp) else array,
                    )

    def _object(self, path: str, route: tuple[str, ...], requirements: Requirements) -> _Object:
        allowed, members = requirements.allowed, self._members[path]
        if "object" not in allowed.types or allowed.texts is not None or allowed.required - members.keys():
            raise NoProof
        names = {f"f{at}": key for at, key in enumerate(members)}
        attributes: list[Any] = []
        fields = []
        for name, key in names.items():
            inner = requirements.inner(key)
            python, arrow = self._member(members[key], (*route, name), inner)
            absent = () if key in allowed.required else (msgspec.UNSET,)
            attributes.append((name, python | None if inner.is_nullable else python, *absent))
            fields += [pa.field(key, arrow)] if arrow else []
        try:
            options = {"kw_only": True, "forbid_unknown_fields": True, "gc": False}
            return _Object(msgspec.defstruct("Record", attributes, rename=names, **options), fields)  # type: ignore[arg-type]
        except ValueError:  # msgspec takes no key with a quote, a backslash or a control character.
            raise NoProof from None

    def _member(
        self, path: str, route: tuple[str, ...], requirements: Requirements
    ) -> tuple[Any, pa.DataType | None]:
        """Return a member's type for msgspec, without null, and its type for arro3 if that reads it."""
        if path in self.objects:
            struct, fields = self._object(path, route, requirements)
            return struct, pa.struct(fields) if fields else None
        if (type_ := self._columns[path]) is None:
            if not requirements.is_nullable:
                raise NoProof
            return type(None), None
        if python := _python_type(type_, requirements):
            return python, pa.string() if isinstance(type_, Date | Time | Timestamp) else arrow_type(type_)
        self._parsed[path] = route, requirements
        return bool | int | float | str | list[Any] | dict[str, Any], None


def _python_type(type_: Type, requirements: Requirements) -> Any:
    """Return the type of the values that are allowed and that a column takes as they are, if there is one."""
    allowed = requirements.allowed
    if isinstance(type_, String | Date | Time | Timestamp) and "string" in allowed.types:
        if allowed.texts is None:
            return Annotated[str, msgspec.Meta(**allowed.lengths)] if allowed.lengths else str
        return Literal[allowed.texts] if allowed.texts and not allowed.lengths else None
    if allowed.texts is not None:
        return None
    match type_:
        case Boolean() if "boolean" in allowed.types:
            return bool
        case Integer(bits) if allowed.types & {"integer", "number"}:
            return _integer(allowed, 2 ** (bits - 1))
        case _ if type_ == FLOAT64 and "number" in allowed.types and not _has_two_of_a_side(allowed):
            return _integer(allowed, EXACT_IN_FLOAT) | Annotated[float, msgspec.Meta(**allowed.bounds)]
        case List(item) if "array" in allowed.types and not isinstance(item.type, Date | Time | Timestamp):
            inner = requirements.inner(None)
            if python := _python_type(item.type, inner):
                return list[python | None if inner.is_nullable else python]  # type: ignore[misc]
    return None


def _has_two_of_a_side(allowed: Allowed) -> bool:
    return allowed.bounds.keys() >= {"ge", "gt"} or allowed.bounds.keys() >= {"le", "lt"}


def _integer(allowed: Allowed, limit: int) -> Any:
    bound = allowed.bounds.get
    least = max(-limit, math.ceil(bound("ge", -limit)), math.floor(bound("gt", -limit - 1)) + 1)
    most = min(limit - 1, math.floor(bound("le", limit)), math.ceil(bound("lt", limit)) - 1)
    return Annotated[int, msgspec.Meta(ge=least, le=most)]


def _values(structs: Sequence[Any], route: Sequence[str]) -> list[Any]:
    for name in route:
        structs = [getattr(each, name, None) for each in structs]
    return [None if each is msgspec.UNSET else each for each in structs]
