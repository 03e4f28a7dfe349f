"""The problems that stop a reader's schema from reading a writer's data, and their messages."""

from dataclasses import dataclass, replace
from enum import Enum

from registry.model import paths
from registry.model.paths import Inside

_LENIENT = "set compatibilityPolicy to LENIENT"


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
