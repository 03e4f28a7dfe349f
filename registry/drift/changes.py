"""Differences between two schemas. They are facts: a policy gives the verdicts."""

from registry.drift.kinds import Kind
from registry.model.types import Value
from registry.wording import shortened

COMPLETENESS = "completeness"


class Change(Value, frozen=True):
    """One difference. `before` and `after` are the same text on any host.

    `after` is specific enough to approve: losing one enum value, or one rule, reads unlike losing another.
    A renamed field is reported at its old path, as are the changes inside it; `after` is its new path.
    """

    path: str
    kind: Kind
    before: str | None
    after: str | None
    possible_rename: str | None = None


class Unjudged(Value, frozen=True):
    """A keyword that differs in a way that the diff cannot judge. `after` is None if it is gone."""

    path: str
    keyword: str
    after: str | None


class Comparison(Value, frozen=True):
    changes: tuple[Change, ...] = ()
    unjudged: tuple[Unjudged, ...] = ()

    @property
    def complete(self) -> bool:
        return not self.unjudged


_PHRASES = {
    Kind.ADDED_FIELD: "is added as {after}",
    Kind.REMOVED_OPTIONAL: "is removed",
    Kind.REMOVED_REQUIRED: "is removed, though it was required",
    Kind.RENAMED: "is renamed to `{after}`",
    Kind.TYPE_WIDENED: "widens from {before} to {after}",
    Kind.PRECISION_WIDENED: "widens from {before} to {after}",
    Kind.SCALE_WIDENED: "gains decimal places, from {before} to {after}",
    Kind.INTEGER_TO_FRACTIONAL: "gains fractions, from {before} to {after}",
    Kind.WIDENED_TO_STRING: "turns from {before} into {after}",
    Kind.TYPE_NARROWED: "narrows from {before} to {after}",
    Kind.SCALE_NARROWED: "loses decimal places, from {before} to {after}",
    Kind.TIMEZONE_CHANGED: "changes time zone handling, from {before} to {after}",
    Kind.TYPE_CHANGED: "changes type from {before} to {after}",
    Kind.OPTIONAL_TO_REQUIRED: "becomes required",
    Kind.REQUIRED_TO_OPTIONAL: "becomes optional",
    Kind.NONNULLABLE_TO_NULLABLE: "becomes nullable",
    Kind.NULLABLE_TO_NONNULLABLE: "is no longer nullable",
    Kind.ENUM_VALUES_ADDED: "may now be {after}",
    Kind.ENUM_VALUES_REMOVED: "can no longer be {before}",
    Kind.UNIT_CHANGED: "changes unit from {before} to {after}",
    Kind.MEANING_CHANGED: 'changes meaning from "{before}" to "{after}"',
    Kind.ANNOTATION_ADDED: "is now marked {after}",
    Kind.ANNOTATION_REMOVED: "is no longer marked {before}",
    Kind.DEFAULT_CHANGED: "changes default from {before} to {after}",
    Kind.CONSTRAINT_LOOSENED: "loosens from {before} to {after}",
    Kind.CONSTRAINT_TIGHTENED: "tightens from {before} to {after}",
    Kind.OLDER_VERSION: "is as an older version had it",
}


def describe_change(change: Change) -> str:
    """A short phrase, such as "`amount` changes unit from USD to USD cents"."""
    before, after = shortened(change.before or ""), shortened(change.after or "")
    phrase = _PHRASES[change.kind].format(before=before, after=after)
    hint = f" (renamed to `{change.possible_rename}`?)" if change.possible_rename else ""
    return f"{_subject(change.path)} {phrase}{hint}"


def describe_unjudged(unjudged: Unjudged) -> str:
    if unjudged.keyword == COMPLETENESS:
        return "a schema is partial, so the fields that it leaves out were not compared"
    return f"{_subject(unjudged.path)} differs in `{unjudged.keyword}`, which cannot be judged"


def _subject(path: str) -> str:
    return f"`{path}`" if path else "the top level"
