"""The rules for Protobuf's fields, which a message names by number, and which have an encoding."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from registry.drift.changes import Change
from registry.drift.kinds import Kind
from registry.drift.type_changes import type_changes
from registry.model import paths
from registry.model.schema import Schema, fields_by_path, rewrite
from registry.model.types import Field, List, Map, Record, Retired, describe

# The second of each pair reads every value of the first.
_WIDENINGS = {("int32", "int64"), ("sint32", "sint64"), ("uint32", "uint64"), ("uint32", "int64")}


def encoding_change(old: Field, new: Field) -> Kind | None:
    """Return the kind of change between two encodings. They may differ where the types do not."""
    if old.encoding is None or new.encoding is None or old.encoding == new.encoding:
        return None
    if (old.encoding, new.encoding) in _WIDENINGS:
        return Kind.TYPE_WIDENED
    return Kind.TYPE_NARROWED if (new.encoding, old.encoding) in _WIDENINGS else Kind.TYPE_CHANGED


def type_name(field: Field) -> str:
    if isinstance(field.type, List):
        return f"repeated {type_name(field.type.item)}"
    return field.encoding or describe(field.type)


def may_be_renamed(old: Field, new: Field) -> bool:
    """Tell whether two fields with one number can be one field. With another type, the number is reused."""
    kinds = [recoded] if (recoded := encoding_change(old, new)) else type_changes(old.type, new.type)
    match old.type, new.type:
        case (List(first), List(second)) | (Map(first), Map(second)) if not kinds:
            return may_be_renamed(first, second)
    return Kind.TYPE_CHANGED not in kinds


def number_changes(old: Record, new: Record, paired: Mapping[str, Field], parent: str) -> Iterator[Change]:
    """Yield the fields that have another number now, and the numbers that have another field."""
    holders = {field.number: field for field in old.fields if field.number}
    kept = {field.name for field in paired.values()}
    for number, field in holders.items():
        if (successor := paired.get(field.name)) and successor.number not in (None, number):
            yield Change(paths.child(parent, field.name), Kind.RENUMBERED, str(number), str(successor.number))
    for field in new.fields:
        now = f"{type_name(field)} {field.name} = {field.number}"
        if (holder := holders.get(field.number or 0)) and paired.get(holder.name) is not field:
            before = f"{type_name(holder)} {holder.name} = {holder.number}"
            yield Change(paths.child(parent, holder.name), Kind.NUMBER_REUSED, before, now)
        elif (
            field.name not in kept and (retired := _retired(old, field.number)) and retired.name != field.name
        ):
            before = f"{retired.name} = {field.number}" if retired.name else f"reserved {field.number}"
            yield Change(paths.child(parent, field.name), Kind.NUMBER_REUSED, before, now)


def with_retired_numbers(schema: Schema, earlier: Schema) -> Schema:
    """Return a schema that remembers the numbers of an earlier one that it neither uses nor reserves."""
    known = fields_by_path(earlier)

    def remembering(path: str, field: Field) -> Field:
        old, new = known[path].type if path in known else None, field.type
        if not (isinstance(old, Record) and isinstance(new, Record)):
            return field
        used = sorted(each.number for each in new.fields if each.number)
        past = [
            *old.retired,
            *(Retired(each.number, each.number, each.name) for each in old.fields if each.number),
        ]
        gone = [
            each
            for each in past
            if bisect_right(used, each.last) == bisect_right(used, each.first - 1)
            if not (_retired(new, each.first) or _retired(new, each.last))
        ]
        retired = tuple(sorted((*new.retired, *gone), key=lambda each: each.first))
        return replace(field, type=replace(new, retired=retired)) if gone else field

    is_numbered = isinstance(root := schema.root.type, Record) and any(each.number for each in root.fields)
    return rewrite(schema, remembering) if is_numbered else schema


def _retired(record: Record, number: int | None) -> Retired | None:
    after = bisect_right(record.retired, number, key=lambda each: each.first) if number else 0
    return (
        record.retired[after - 1] if after and number and number <= record.retired[after - 1].last else None
    )
