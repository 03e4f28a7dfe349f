"""The kinds of change. Their names appear in policies, reports and the change log, so they are permanent."""

from enum import StrEnum, auto


class ChangeClass(StrEnum):
    ADDITIVE = auto()
    WIDENING = auto()
    SEMANTIC = auto()
    AMBIGUOUS = auto()
    DESTRUCTIVE = auto()


class Kind(StrEnum):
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

    @property
    def change_class(self) -> ChangeClass:
        return _CLASS_OF[self]


_KINDS_OF = {
    ChangeClass.ADDITIVE: (
        Kind.ADDED_FIELD,
        Kind.OPTIONAL_TO_REQUIRED,
        Kind.NULLABLE_TO_NONNULLABLE,
        Kind.ANNOTATION_ADDED,
        Kind.CONSTRAINT_TIGHTENED,
        Kind.OLDER_VERSION,
    ),
    ChangeClass.WIDENING: (
        Kind.TYPE_WIDENED,
        Kind.PRECISION_WIDENED,
        Kind.SCALE_WIDENED,
        Kind.INTEGER_TO_FRACTIONAL,
        Kind.WIDENED_TO_STRING,
        Kind.REQUIRED_TO_OPTIONAL,
        Kind.NONNULLABLE_TO_NULLABLE,
        Kind.CONSTRAINT_LOOSENED,
    ),
    ChangeClass.SEMANTIC: (
        Kind.TIMEZONE_CHANGED,
        Kind.ENUM_VALUES_ADDED,
        Kind.ENUM_VALUES_REMOVED,
        Kind.UNIT_CHANGED,
        Kind.MEANING_CHANGED,
        Kind.DEFAULT_CHANGED,
    ),
    ChangeClass.AMBIGUOUS: (Kind.RENAMED, Kind.ANNOTATION_REMOVED),
    ChangeClass.DESTRUCTIVE: (
        Kind.REMOVED_OPTIONAL,
        Kind.REMOVED_REQUIRED,
        Kind.TYPE_NARROWED,
        Kind.SCALE_NARROWED,
        Kind.TYPE_CHANGED,
    ),
}
_CLASS_OF = {kind: change_class for change_class, kinds in _KINDS_OF.items() for kind in kinds}
