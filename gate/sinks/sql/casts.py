"""SQL that converts a value to another type exactly, or fails. Widenings and views both use it."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar, TypeAlias

from gate.model.columns import STORED_SECOND_DIGITS
from gate.sinks.sql.quoting import literal
from gate.sinks.sql.types import write_type
from registry.model.types import (
    Binary,
    Boolean,
    Decimal,
    Float,
    Integer,
    Json,
    List,
    Scalar,
    String,
    Time,
    Timestamp,
    Type,
    describe,
)
from registry.wording import with_article

Number: TypeAlias = Integer | Float | Decimal

# "007" is not a number: it would not read back as it was written.
NUMBER_PATTERN = "^(-?(0|[1-9][0-9]*)([.][0-9]+)?|NaN|-?Infinity)$"
# These words distinguish the message of a failed cast from a database's own errors.
INEXACT = "has a value that is not exactly"


def inexact(column: str, type_: Type) -> str:
    """Return the message of a failed cast, which the value will follow."""
    return f"{column} {INEXACT} {with_article(describe(type_))}: "


@dataclass(frozen=True)
class SqlCast:
    """A change of type. `column` is for the error message."""

    column: str
    old: Type
    new: Type
    rounds: bool = False
    factor: Fraction = Fraction(1)

    @property
    def of_items(self) -> "SqlCast":
        if isinstance(self.old, List) and isinstance(self.new, List):
            return dataclasses.replace(self, old=self.old.item.type, new=self.new.item.type)
        return self

    @property
    def is_plain(self) -> bool:
        """Tell whether SQL's own CAST is exact for every value, and spells it as `number_text` does."""
        if self.factor != 1:
            return False
        match self.of_items.old, self.of_items.new:
            case (Integer(old), Integer(new)) | (Float(old), Float(new)):
                return new >= old
            case Integer(bits), Decimal() as wide:
                return wide.integer_digits >= len(str(2 ** (bits - 1)))
            case Integer(bits), Float(64):
                return bits <= 32
            case Decimal() as narrow, Decimal() as wide:
                return wide.scale >= narrow.scale and wide.integer_digits >= narrow.integer_digits
            case (Boolean() | Integer() | String(), String(None)) | (Binary(), Binary(None)):
                return True
            case (Time(old), Time(new)) | (Timestamp(old), Timestamp(new)):
                return new >= min(old, STORED_SECOND_DIGITS)
            case Json(), target:
                return not isinstance(target, Scalar | List)
            case source, target:
                return source == target

    @property
    def is_approximate(self) -> bool:
        """Tell whether the cast may round. Scaling a float into a float always takes the nearest one."""
        both_floats = isinstance(self.old, Float) and isinstance(self.new, Float)
        return self.rounds or (both_floats and self.factor != 1)


class Casts(ABC):
    """The casts of one dialect. Arguments and results are SQL expressions, and null stays null."""

    dialect: str
    not_tombstone: ClassVar[str] = "{} IS NOT TRUE"
    subquery_in_using: ClassVar[bool] = True  # whether ALTER COLUMN ... USING may have a subquery

    def type_name(self, type_: Type) -> str:
        return write_type(self.dialect, type_)

    def constant(self, text: str, type_: Type) -> str:
        text = self.escaped_bytes(text.encode()) if isinstance(type_, Binary) else text
        return self.plain(literal(self.dialect, text), type_)

    def array(self, items: str) -> str:
        return f"ARRAY[{items}]"

    def escaped_bytes(self, data: bytes) -> str:
        return "".join(f"\\x{byte:02x}" for byte in data)

    @abstractmethod
    def fail(self, message: str, type_: Type) -> str:
        """Return an expression of `type_` that fails the statement with `message`."""

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str: ...

    @abstractmethod
    def unquoted(self, json: str) -> str:
        """Return the text of a JSON string. Any other JSON value is its own text."""

    @abstractmethod
    def each(self, value: str, cast: SqlCast) -> str:
        """Apply the cast to every item of a list."""

    @abstractmethod
    def text(self, value: str, type_: Float | Decimal) -> str:
        """Spell a number as `number_text` does."""

    @abstractmethod
    def number(self, value: str, cast: SqlCast, new: Number) -> str:
        """Convert a number, or text that matches NUMBER_PATTERN, and multiply it by the cast's factor."""

    def convert(self, value: str, cast: SqlCast) -> str:
        if cast.is_plain:
            same = self.type_name(cast.old) == self.type_name(cast.new)
            return value if same else self.plain(value, cast.new)
        match cast.old, cast.new:
            case List(), List():
                return self.each(value, cast)
            case Integer(), Float() if cast.factor == 1 and not cast.rounds:
                floats = self.plain(value, cast.new)
                return self.unless(f"CAST({floats} AS bigint) <> {value}", value, cast, floats)
            case Integer() | Float() | Decimal(), Integer() | Float() | Decimal() as new:
                return self.number(value, cast, new)
            case String(), Integer() | Float() | Decimal() as new:
                wrong = f"NOT {self.matches(value, NUMBER_PATTERN)}"
                return self.unless(wrong, value, cast, self.number(value, cast, new))
            case String(), Boolean():
                return self.unless(f"{value} NOT IN ('true', 'false')", value, cast, f"{value} = 'true'")
            case Json(), Integer() | Float() | Decimal() | Boolean():
                return self.convert(self.plain(value, String()), dataclasses.replace(cast, old=String()))
            case Json(), String(None):
                return self.unquoted(value)
            case Float() | Decimal() as old, String(None) if cast.factor == 1:
                return self.text(value, old)
            case _, String(int(limit)) | Binary(int(limit)):
                unbounded = self.convert(value, dataclasses.replace(cast, new=type(cast.new)()))
                length = "length" if isinstance(cast.new, String) else "octet_length"
                return self.unless(f"{length}({unbounded}) > {limit}", value, cast, unbounded)
            case (Time(), Time(digits)) | (Timestamp(), Timestamp(digits)):
                return self.coarser(value, cast, digits)
            case _:
                return self.unless(f"{value} IS NOT NULL", value, cast, self.plain("NULL", cast.new))

    def plain(self, value: str, type_: Type) -> str:
        return f"CAST({value} AS {self.type_name(type_)})"

    def unless(self, wrong: str, value: str, cast: SqlCast, result: str) -> str:
        message = literal(self.dialect, inexact(cast.column, cast.new))
        failure = self.fail(f"{message} || {self.plain(value, String())}", cast.new)
        return f"CASE WHEN {wrong} THEN {failure} ELSE {result} END"

    def coarser(self, value: str, cast: SqlCast, digits: int) -> str:
        step = 10 ** (STORED_SECOND_DIGITS - digits)
        surplus = f"CAST(extract(microseconds FROM {value}) AS integer) % {step}"
        if not cast.rounds:
            return self.unless(f"{surplus} <> 0", value, cast, value)
        up = f"{surplus} >= {step // 2}"
        if isinstance(cast.new, Time):  # The day's last moment must not wrap round to its first.
            up += f" AND {value} < TIME '23:59:59.{1_000_000 - step:06}'"
        return f"{value} + INTERVAL '1 microsecond' * (CASE WHEN {up} THEN {step} ELSE 0 END - {surplus})"
