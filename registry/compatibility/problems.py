"""The problems that stop a reader's schema from reading a writer's data, and their messages."""

from dataclasses import dataclass, replace
from enum import Enum

from registry.model import paths
from registry.model.paths import Inside

_LENIENT = "set compatibilityPolicy to LENIENT"
_NEW_NUMBER = "Keep the type, or add a field with a new number"


def _both(remedy: str) -> tuple[str, str]:
    return remedy, remedy


class Reason(Enum):
    """A kind of problem: its description, then its remedy if the new schema reads, and if it writes."""

    READER_FIELD_MISSING_DEFAULT_VALUE = (
        "is not in {writer}, and has no default in {reader}",
        "Give it a default",
        "Keep the field, or first register a version in which it has a default",
    )
    TYPE_MISMATCH = (
        "is {written} in {writer}, which {read} in {reader} cannot read",
        "Keep or widen the type, or add a field under a new name",
        "Keep the type, or add a field under a new name",
    )
    NAME_MISMATCH = (
        "is named {written} in {writer} and {read} in {reader}",
        "Keep the old name, or list it in `aliases`",
        "Keep the old name",
    )
    FIXED_SIZE_MISMATCH = (
        "has {written} bytes in {writer} and {read} in {reader}",
        "Keep the size, or add a field under a new name",
        "Keep the size, or add a field under a new name",
    )
    MISSING_ENUM_SYMBOLS = (
        "may be {written} in {writer}, but not in {reader}",
        "Keep those symbols, or give the enum a `default`",
        "First register a version in which the enum has a `default`",
    )
    MISSING_UNION_BRANCH = (
        "may be {written} in {writer}, which no alternative in {reader} reads",
        "Keep that alternative",
        "Leave that alternative out, or add a field under a new name",
    )
    ENUM_NARROWED = (
        "may be {written} in {writer}, but not in {reader}",
        "Keep allowing that",
        "Keep to the earlier values",
    )
    CONSTRAINT_TIGHTENED = (
        "has {written} in {writer}, but {read} in {reader}",
        "Keep the earlier constraint, or loosen it",
        "Keep the earlier constraint, or tighten it",
    )
    REQUIRED_WITHOUT_DEFAULT = (
        "may be missing in {writer}, but is required with no default in {reader}",
        "Give it a default, or do not require it",
        "Keep it, and keep it required",
    )
    PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL = (
        "is listed only in {reader}, and could hold anything in {writer}, whose object is open",
        f"To add optional properties to an open object, {_LENIENT}",
        f"Keep the property, or {_LENIENT}",
    )
    PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL = (
        "is listed only in {writer}, and not allowed by {reader}, whose object is closed",
        f"Keep the property, or {_LENIENT}",
        f"Leave the property out, or {_LENIENT}",
    )
    ADDITIONAL_PROPERTIES_REMOVED = (
        "allows unlisted properties in {writer}, but not in {reader}",
        f"Keep the object open, or {_LENIENT}",
        f"Keep `additionalProperties: false`, or {_LENIENT}",
    )
    COMBINED_TYPE_CHANGED = (
        "is {written} in {writer} and {read} in {reader}",
        "Keep the keyword, or use anyOf",
        "Keep the keyword",
    )
    PACKAGE_CHANGED = (
        "has the package {written} in {writer} and {read} in {reader}",
        *_both("Keep the package"),
    )
    MESSAGE_REMOVED = (
        "is a message in {writer}, but not in {reader}",
        "Keep the message, even if no field uses it",
        "Define the message in a file of its own, and import that",
    )
    FIELD_KIND_CHANGED = ("is {written} in {writer}, but {read} in {reader}", *_both(_NEW_NUMBER))
    FIELD_SCALAR_KIND_CHANGED = (
        "is {written} in {writer}, and {read} in {reader} is encoded differently",
        *_both(_NEW_NUMBER),
    )
    FIELD_NAMED_TYPE_CHANGED = (
        "is the message {written} in {writer}, but {read} in {reader}",
        *_both(_NEW_NUMBER),
    )
    FIELD_NUMERIC_LABEL_CHANGED = (
        "is {written} in {writer}, but {read} in {reader}",
        *_both("Keep the label, or add a field with a new number"),
    )
    REQUIRED_FIELD_ADDED = ("is required in {reader}, and not in {writer}", "Make it optional", "Keep it")
    REQUIRED_FIELD_REMOVED = ("is required in {writer}, and not in {reader}", "Keep it", "Make it optional")
    ONEOF_FIELD_REMOVED = (
        "is in the oneof {written} in {writer}, but not in {reader}",
        "Keep it there",
        "Add it outside the oneof",
    )
    MULTIPLE_FIELDS_MOVED_TO_ONEOF = (
        "lets only one of {written} be set in {reader}, but {writer} may set them together",
        "Move at most one field into a oneof",
        "Keep them in the oneof",
    )
    FIELD_MOVED_TO_EXISTING_ONEOF = (
        "has {written} in {reader}, which {writer} may set together with its other fields",
        "Leave the field outside, or give it a new oneof",
        "Keep it in the oneof",
    )


@dataclass(frozen=True)
class Problem:
    rule: Reason
    written: str = ""
    read: str = ""
    steps: tuple[str | Inside, ...] = ()

    def under(self, step: str | Inside) -> "Problem":
        return replace(self, steps=(step, *self.steps))

    @property
    def path(self) -> str:
        return paths.join(self.steps)

    def describe(self, earlier: int, *, new_reads: bool) -> str:
        what, if_new_reads, if_new_writes = self.rule.value
        new, old = "the new schema", f"version {earlier}"
        reader, writer = (new, old) if new_reads else (old, new)
        place = f"`{self.path}`" if self.steps else "The top level"
        what = what.format(reader=reader, writer=writer, read=self.read, written=self.written)
        return f"{place} {what}. {if_new_reads if new_reads else if_new_writes}. [{self.rule.name}]"
