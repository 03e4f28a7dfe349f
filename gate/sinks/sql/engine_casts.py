"""Exact casts in the engines that read Iceberg tables. JSON and times of day are text there."""

import datetime
from dataclasses import dataclass, replace
from fractions import Fraction

from gate.model.columns import MAX_DECIMAL_DIGITS, STORED_SECOND_DIGITS
from gate.model.widening import as_decimal
from gate.sinks.sql.casts import Casts, Number, SqlCast
from gate.sinks.sql.duckdb_casts import split_factor
from gate.sinks.sql.quoting import literal
from gate.sinks.sql.types import write_type
from registry.model.types import (
    FLOAT32,
    FLOAT64,
    Binary,
    Decimal,
    Float,
    Integer,
    Json,
    List,
    String,
    Time,
    Timestamp,
    Type,
)

_GUARD_PLACES = 8  # Kept beyond the result's, so that a value is not rounded twice.
_LOCAL, _ZONED = Timestamp(6, zoned=False), Timestamp(6, zoned=True)


@dataclass(frozen=True)
class _Syntax:
    fail: str
    matches: str
    unquoted: str
    each: str
    array: str
    rounded: str  # A timestamp, half up to `step` microseconds, which is `digits` places.
    time_text: str  # A timestamp's time of day, as HH:MM:SS.ffffff.


_SYNTAX = {
    "spark": _Syntax(
        fail="raise_error({})",
        matches="({} RLIKE '{}')",
        unquoted="get_json_object({}, '$')",
        each="transform({}, item -> {})",
        array="array({})",
        rounded="{0} + INTERVAL '0.000001' SECOND"
        " * ({half} - (CAST(date_format({0}, 'SSSSSS') AS INT) + {half}) % {step})",
        time_text="date_format({}, 'HH:mm:ss.SSSSSS')",
    ),
    "trino": _Syntax(
        fail="fail({})",
        matches="regexp_like({}, '{}')",
        unquoted="coalesce(json_extract_scalar({0}, '$'), {0})",
        each="transform({}, item -> {})",
        array="ARRAY[{}]",
        rounded="CAST({0} AS TIMESTAMP({digits}){zone})",
        time_text="CAST(CAST({} AS TIME(6)) AS VARCHAR)",
    ),
    "snowflake": _Syntax(
        fail="TO_VARCHAR(TO_NUMBER({}))",  # It has no function that fails, but this error quotes the text.
        matches="REGEXP_LIKE({}, '{}')",
        unquoted="CAST(PARSE_JSON({}) AS VARCHAR)",
        each="TRANSFORM({}, item -> {})",
        array="ARRAY_CONSTRUCT({})",
        rounded="DATEADD(microsecond, {half} - (DATE_PART(nanosecond, {0}) / 1000 + {half}) % {step}, {0})",
        time_text="TO_CHAR({}, 'HH24:MI:SS.FF6')",
    ),
}

_TRINO_TYPES: dict[Type, str] = {
    FLOAT32: "REAL",
    Binary(): "VARBINARY",
    _LOCAL: "TIMESTAMP(6)",
    _ZONED: "TIMESTAMP(6) WITH TIME ZONE",
}


class EngineCasts(Casts):
    not_tombstone = "NOT coalesce({}, false)"

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect
        self._syntax = _SYNTAX[dialect]

    def type_name(self, type_: Type) -> str:
        match type_:
            case List(item):
                return ("ARRAY<{}>" if self.dialect == "spark" else "ARRAY({})").format(
                    self.type_name(item.type)
                )
            case Time() | Json() | String():
                type_ = String()
            case Binary():
                type_ = Binary()
            case Timestamp(_, zoned):
                type_ = Timestamp(6, zoned)
        if self.dialect == "trino":
            return _TRINO_TYPES.get(type_) or write_type("duckdb", type_)
        return (
            "TIMESTAMP_LTZ(6)"
            if (self.dialect, type_) == ("snowflake", _ZONED)
            else write_type(self.dialect, type_)
        )

    def constant(self, text: str, type_: Type) -> str:
        if isinstance(type_, Binary):
            return f"X'{text.encode().hex()}'"
        if isinstance(type_, Time):
            text = datetime.time.fromisoformat(text).isoformat("microseconds")
        if isinstance(type_, Timestamp):
            text = datetime.datetime.fromisoformat(text).isoformat(" ")
        return super().constant(text, type_)

    def array(self, items: str) -> str:
        return self._syntax.array.format(items)

    def fail(self, message: str, type_: Type) -> str:
        return self.plain(self._syntax.fail.format(message), type_)

    def matches(self, text: str, pattern: str) -> str:
        return self._syntax.matches.format(text, pattern)

    def unquoted(self, json: str) -> str:
        return self._syntax.unquoted.format(json)

    def each(self, value: str, cast: SqlCast) -> str:
        return self._syntax.each.format(value, self.convert("item", cast.of_items))

    def text(self, value: str, type_: Float | Decimal) -> str:
        return self.plain(value, String())

    def convert(self, value: str, cast: SqlCast) -> str:
        if isinstance(cast.new, Time):
            return self._time(value, cast, cast.new.digits)
        return super().convert(value, cast)

    def coarser(self, value: str, cast: SqlCast, digits: int) -> str:
        step = 10 ** (STORED_SECOND_DIGITS - digits)
        zone = " WITH TIME ZONE" if isinstance(cast.new, Timestamp) and cast.new.zoned else ""
        rounded = self._syntax.rounded.format(value, half=step // 2, step=step, digits=digits, zone=zone)
        return rounded if cast.rounds else self.unless(f"{rounded} <> {value}", value, cast, value)

    def number(self, value: str, cast: SqlCast, new: Number) -> str:
        if isinstance(new, Float) and isinstance(cast.old, Float | String):
            return self._float(value, cast, new)
        if isinstance(new, Integer) and isinstance(cast.old, Float) and cast.factor == 1 and not cast.rounds:
            whole = self._checked(value, value, cast, new)  # A decimal would keep only the shortest digits.
            return self.unless(f"{value} <> {whole} OR {value} >= {2**63}E0", value, cast, whole)
        # The engines round a product that needs more than 38 digits, so the operands leave room for it.
        multiplier, divisor, power = split_factor(cast.factor)
        factor = _decimal_literal(multiplier * (-1 if cast.factor < 0 else 1), power)
        room = 0 if cast.factor == 1 else len(str(multiplier)) + abs(power) + 2 * len(str(divisor)) + 1
        source, type_ = self._as_decimal(value, cast, new, room)
        product = source if cast.factor == 1 else f"{source} * {factor}"
        scale = new.scale if isinstance(new, Decimal) else 0
        if isinstance(new, Float):
            result = self.plain(f"{self.plain(product, FLOAT64)} / {divisor}", new)
            back = self.plain(
                result, Decimal(MAX_DECIMAL_DIGITS - room, max(0, type_.scale - power) + (divisor > 1) * 6)
            )
        else:
            quotient = product if divisor == 1 else f"{product} / {divisor}"
            result = self._checked(f"round({quotient}, {scale})", value, cast, new)
            back = result if divisor == 1 else self.plain(result, Decimal(MAX_DECIMAL_DIGITS - room, scale))
        wrong = f"{back} <> {product}" if divisor == 1 else f"{back} * {divisor} <> {product}"
        return result if cast.rounds else self.unless(wrong, value, cast, result)

    def _as_decimal(self, value: str, cast: SqlCast, new: Number, room: int) -> tuple[str, Decimal]:
        """Return the value as a decimal that leaves `room` digits unused, and that decimal's type."""
        most = MAX_DECIMAL_DIGITS - room
        if isinstance(cast.old, Integer | Decimal):
            type_ = as_decimal(cast.old)
            if type_.precision <= most:
                return self.plain(value, type_), type_
            type_ = Decimal(max(most, type_.scale), type_.scale)
            return self._checked(value, value, cast, type_), type_
        places = (new.scale if isinstance(new, Decimal) else 0) + len(str(int(abs(cast.factor))))
        places += _GUARD_PLACES if cast.rounds else 0
        type_ = Decimal(most, min(places, most))
        exact = self._checked(value, value, cast, type_)
        if isinstance(cast.old, Float):
            wrong = f"{self.plain(exact, cast.old)} <> {value}"
        else:
            wrong = self.matches(value, f"^.*[.][0-9]{{{type_.scale}}}[0-9]*[1-9].*$")
        return exact if cast.rounds else self.unless(wrong, value, replace(cast, new=type_), exact), type_

    def _float(self, value: str, cast: SqlCast, new: Float) -> str:
        double = self.plain(value, FLOAT64)
        if cast.factor != Fraction(1):
            return self.plain(f"{double} * {cast.factor.numerator}E0 / {cast.factor.denominator}E0", new)
        result = self.plain(value, new)
        return result if cast.rounds else self.unless(f"{result} <> {double}", value, cast, result)

    def _checked(self, number: str, value: str, cast: SqlCast, new: Type) -> str:
        """Cast a number, and fail if it is out of range. Spark's own CAST does so only in ANSI mode."""
        if self.dialect != "spark":
            return self.plain(number, new)
        failure = self.unless(f"{value} IS NOT NULL", value, cast, "NULL")
        return f"coalesce(try_cast({number} AS {self.type_name(new)}), {self.plain(failure, new)})"

    def _time(self, value: str, cast: SqlCast, digits: int) -> str:
        text = self.plain(value, String())
        if digits >= STORED_SECOND_DIGITS and isinstance(cast.old, String):
            return value
        if digits < STORED_SECOND_DIGITS:  # The day's last moment must not wrap round to its first.
            last = literal(self.dialect, f"23:59:59.{'9' * digits:0<6}")
            text = f"CASE WHEN {text} > {last} THEN {last} ELSE {text} END"
        moment = self.plain(f"'1970-01-01 ' || {text}", _LOCAL)
        if digits < STORED_SECOND_DIGITS:
            moment = self.coarser(moment, replace(cast, new=_LOCAL), digits)
        return self._syntax.time_text.format(moment)


def _decimal_literal(digits: int, power: int) -> str:
    text = f"{abs(digits) * 10 ** max(0, power):0{1 - min(0, power)}}"
    return "-" * (digits < 0) + (f"{text[:power]}.{text[power:]}" if power < 0 else text)
