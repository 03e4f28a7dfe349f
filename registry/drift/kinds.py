"""The kinds of change. Their names appear in policies, reports and the change log, so they are permanent."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import partial


class Verdict(StrEnum):
    NON_BREAKING = auto()
    REVIEW = auto()
    BREAKING = auto()


class ChangeClass(StrEnum):
    ADDITIVE = auto()
    WIDENING = auto()
    SEMANTIC = auto()
    AMBIGUOUS = auto()
    DESTRUCTIVE = auto()


class Kind(StrEnum):
    """A kind of change. A new kind goes at the end, and needs a row in `KINDS`."""

    ADDED_FIELD = auto()
    REMOVED_OPTIONAL = auto()
    REMOVED_REQUIRED = auto()
    RENAMED = auto()
    TYPE_WIDENED = auto()
    PRECISION_WIDENED = auto()
    SCALE_WIDENED = auto()
    INTEGER_TO_FRACTIONAL = auto()
    WIDENED_TO_STRING = auto()
    TYPE_NARROWED = auto()
    SCALE_NARROWED = auto()
    TIMEZONE_CHANGED = auto()
    TYPE_CHANGED = auto()
    OPTIONAL_TO_REQUIRED = auto()
    REQUIRED_TO_OPTIONAL = auto()
    NONNULLABLE_TO_NULLABLE = auto()
    NULLABLE_TO_NONNULLABLE = auto()
    ENUM_VALUES_ADDED = auto()
    ENUM_VALUES_REMOVED = auto()
    UNIT_CHANGED = auto()
    MEANING_CHANGED = auto()
    ANNOTATION_ADDED = auto()
    ANNOTATION_REMOVED = auto()
    DEFAULT_CHANGED = auto()
    CONSTRAINT_LOOSENED = auto()
    CONSTRAINT_TIGHTENED = auto()
    OLDER_VERSION = auto()
    RENUMBERED = auto()
    NUMBER_REUSED = auto()

    @property
    def change_class(self) -> ChangeClass:
        return KINDS[self].change_class


@dataclass(frozen=True)
class KindInfo:
    """What reports, policies and the console need to know about one kind of change."""

    change_class: ChangeClass
    phrase: str  # follows the field's name in a report, and may use {before} and {after}
    verdicts: tuple[Verdict, Verdict, Verdict] | None = None  # in `POLICY_COLUMNS`; None if always breaking
    producer_advice: str | None = None  # what to do instead, if the change is refused
    mappings: tuple[str, ...] = ()  # the options of `driftgate approve` that can land the change
    excused_if_older: bool = False  # a version may show this change only because it is the older one
    widens_range: bool = False  # new values may not fit the contract's type, so a view may cast them back
    overwrites_annotation: bool = False  # adopting the change would lose a unit or a meaning


POLICY_COLUMNS = ("landing", "strict", "reconciliation")

_OK, _REVIEW, _BREAKING = Verdict.NON_BREAKING, Verdict.REVIEW, Verdict.BREAKING
_RETYPED = ("convert", "new-column", "as-json")
_NEW_FIELD = "keep this field as it was, and add the new form as a new field"
_DEPRECATE = "keep the field, marked deprecated, until nobody reads it"

_destructive = partial(KindInfo, ChangeClass.DESTRUCTIVE)
_removal = partial(_destructive, producer_advice=_DEPRECATE, mappings=("rename",), excused_if_older=True)
_narrowing = partial(
    _destructive, producer_advice="keep the wider type", mappings=_RETYPED, excused_if_older=True
)
_wider_range = partial(KindInfo, ChangeClass.WIDENING, mappings=_RETYPED, widens_range=True)

KINDS: Mapping[Kind, KindInfo] = {
    Kind.ADDED_FIELD: KindInfo(ChangeClass.ADDITIVE, "is added as {after}", (_OK, _OK, _OK)),
    Kind.REMOVED_OPTIONAL: _removal("is removed", (_REVIEW, _REVIEW, _BREAKING)),
    Kind.REMOVED_REQUIRED: _removal("is removed, though it was required"),
    Kind.RENAMED: KindInfo(
        ChangeClass.AMBIGUOUS,
        "is renamed to `{after}`",
        (_REVIEW, _BREAKING, _BREAKING),
        producer_advice="send both names until the consumers have moved",
        mappings=("rename",),
    ),
    Kind.TYPE_WIDENED: _wider_range("widens from {before} to {after}", (_OK, _BREAKING, _BREAKING)),
    Kind.PRECISION_WIDENED: _wider_range("widens from {before} to {after}", (_OK, _BREAKING, _OK)),
    Kind.SCALE_WIDENED: KindInfo(
        ChangeClass.WIDENING,
        "gains decimal places, from {before} to {after}",
        (_OK, _BREAKING, _OK),
        mappings=_RETYPED,
    ),
    Kind.INTEGER_TO_FRACTIONAL: _wider_range(
        "gains fractions, from {before} to {after}", (_OK, _BREAKING, _BREAKING)
    ),
    Kind.WIDENED_TO_STRING: _wider_range("turns from {before} into {after}", (_OK, _BREAKING, _BREAKING)),
    Kind.TYPE_NARROWED: _narrowing("narrows from {before} to {after}"),
    Kind.SCALE_NARROWED: _narrowing("loses decimal places, from {before} to {after}"),
    Kind.TIMEZONE_CHANGED: KindInfo(
        ChangeClass.SEMANTIC,
        "changes time zone handling, from {before} to {after}",
        producer_advice=_NEW_FIELD,
        mappings=("new-column",),
    ),
    Kind.TYPE_CHANGED: _destructive(
        "changes type from {before} to {after}", producer_advice=_NEW_FIELD, mappings=_RETYPED
    ),
    Kind.OPTIONAL_TO_REQUIRED: KindInfo(ChangeClass.ADDITIVE, "becomes required", (_OK, _OK, _OK)),
    Kind.REQUIRED_TO_OPTIONAL: KindInfo(ChangeClass.WIDENING, "becomes optional", (_OK, _BREAKING, _OK)),
    Kind.NONNULLABLE_TO_NULLABLE: KindInfo(ChangeClass.WIDENING, "becomes nullable", (_OK, _BREAKING, _OK)),
    Kind.NULLABLE_TO_NONNULLABLE: KindInfo(ChangeClass.ADDITIVE, "is no longer nullable", (_OK, _OK, _OK)),
    Kind.ENUM_VALUES_ADDED: KindInfo(ChangeClass.SEMANTIC, "may now be {after}", (_OK, _BREAKING, _REVIEW)),
    Kind.ENUM_VALUES_REMOVED: KindInfo(
        ChangeClass.SEMANTIC, "can no longer be {before}", (_OK, _REVIEW, _REVIEW), excused_if_older=True
    ),
    Kind.UNIT_CHANGED: KindInfo(
        ChangeClass.SEMANTIC,
        "changes unit from {before} to {after}",
        producer_advice=_NEW_FIELD,
        mappings=("convert", "new-column"),
        overwrites_annotation=True,
    ),
    Kind.MEANING_CHANGED: KindInfo(
        ChangeClass.SEMANTIC,
        'changes meaning from "{before}" to "{after}"',
        producer_advice=f"if only the wording changed, restore it; else {_NEW_FIELD}",
        mappings=("same-meaning", "new-column"),
        overwrites_annotation=True,
    ),
    Kind.ANNOTATION_ADDED: KindInfo(ChangeClass.ADDITIVE, "is now marked {after}", (_OK, _OK, _OK)),
    Kind.ANNOTATION_REMOVED: KindInfo(
        ChangeClass.AMBIGUOUS,
        "is no longer marked {before}",
        (_REVIEW, _REVIEW, _REVIEW),
        producer_advice="state it again, or say what it has become",
        excused_if_older=True,
        overwrites_annotation=True,
    ),
    Kind.DEFAULT_CHANGED: KindInfo(
        ChangeClass.SEMANTIC, "changes default from {before} to {after}", (_OK, _REVIEW, _REVIEW)
    ),
    Kind.CONSTRAINT_LOOSENED: KindInfo(
        ChangeClass.WIDENING, "loosens from {before} to {after}", (_OK, _REVIEW, _REVIEW)
    ),
    Kind.CONSTRAINT_TIGHTENED: KindInfo(
        ChangeClass.ADDITIVE, "tightens from {before} to {after}", (_OK, _OK, _OK)
    ),
    Kind.OLDER_VERSION: KindInfo(ChangeClass.ADDITIVE, "is as an older version had it", (_OK, _OK, _REVIEW)),
    Kind.RENUMBERED: _destructive(
        "changes its number from {before} to {after}",
        producer_advice="keep its number",
        excused_if_older=True,
    ),
    Kind.NUMBER_REUSED: _destructive(
        "reuses a number: {before} is now {after}",
        producer_advice="give the new field a number that was never used, and reserve the old one",
        excused_if_older=True,
    ),
}
