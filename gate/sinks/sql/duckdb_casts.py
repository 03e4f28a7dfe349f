"""Exact casts in DuckDB. Its own decimal division and casts are inexact, so these work on digits as text."""

from fractions import Fraction

from gate.sinks.sql.casts import Casts, Number, SqlCast
from gate.sinks.sql.types import write_type
from registry.model.types import Decimal, Float, Integer, String, Type

_HUGEINT_DIGITS = 38
_SPECIAL = "('NaN', 'Infinity', '-Infinity')"


class DuckDBCasts(Casts):
    dialect = "duckdb"

    def fail(self, message: str, type_: Type) -> str:
        return f"error({message})"

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, '{pattern}')"

    def unquoted(self, json: str) -> str:
        return f"json_extract_string({json}, '$')"

    def each(self, value: str, cast: SqlCast) -> str:
        return f"list_transform({value}, lambda item: {self.convert('item', cast.of_items)})"

    def text(self, value: str, type_: Float | Decimal) -> str:
        if isinstance(type_, Decimal):
            return _trim_zeros(f"CAST({value} AS VARCHAR)")
        digits = "replace(ltrim(split_part(s, 'e', 1), '-'), '.', '')"
        shifted = _shift("f < 0", digits, f"CAST(split_part(s, 'e', 2) AS INTEGER) + 1 - length({digits})")
        shortest = _let("s", "CAST(f AS VARCHAR)", f"CASE WHEN contains(s, 'e') THEN {shifted} ELSE s END")
        return _let(
            "f",
            f"CAST({value} AS DOUBLE)",
            "CASE WHEN isnan(f) THEN 'NaN' WHEN isinf(f) AND f < 0 THEN '-Infinity'"
            " WHEN isinf(f) THEN 'Infinity'"
            " WHEN f = trunc(f) AND f >= -pow(2, 63) AND f < pow(2, 63)"
            f" THEN CAST(CAST(f AS BIGINT) AS VARCHAR) ELSE {shortest} END",
        )

    def number(self, value: str, cast: SqlCast, new: Number) -> str:
        if cast.factor == 1 and isinstance(cast.old, Integer | Decimal) and not isinstance(new, Float):
            return self._rescale(value, cast, new)
        source = self._digits(value, cast.old)
        parsed = self._parse("t", cast, new)
        if cast.factor == 1:
            return _let("t", source, parsed)
        return _let("t", _let("n", source, self._multiply("n", cast)), parsed)

    def _digits(self, value: str, type_: Type) -> str:
        if isinstance(type_, Float | Decimal):
            return self.text(value, type_)
        return _trim_zeros(value) if isinstance(type_, String) else f"CAST({value} AS VARCHAR)"

    def _rescale(self, value: str, cast: SqlCast, new: Integer | Decimal) -> str:
        """Cast between exact numbers. DuckDB's CAST fails on overflow, but rounds half away from zero."""
        scale = new.scale if isinstance(new, Decimal) else 0
        if cast.rounds or not isinstance(cast.old, Decimal) or cast.old.scale <= scale:
            return self.plain(value, new)
        surplus = f"right(CAST({value} AS VARCHAR), {cast.old.scale - scale})"
        return self.unless(f"rtrim({surplus}, '0') <> ''", value, cast, self.plain(value, new))

    def _parse(self, text: str, cast: SqlCast, new: Number) -> str:
        if isinstance(new, Float):
            parsed = f"TRY_CAST({text} AS {write_type(self.dialect, new)})"
            if cast.is_approximate:
                wrong = f"{text} NOT IN {_SPECIAL} AND isfinite({parsed}) IS NOT TRUE"
            else:
                wrong = f"{self.text(parsed, new)} IS DISTINCT FROM {text}"
            return self.unless(wrong, text, cast, parsed)
        scale = new.scale if isinstance(new, Decimal) else 0
        wrong = f"{text} IN {_SPECIAL}"
        if not cast.rounds:
            wrong += f" OR length(split_part({text}, '.', 2)) > {scale}"
        return self.unless(wrong, text, cast, self.plain(text, new))

    def _multiply(self, text: str, cast: SqlCast) -> str:
        """Multiply by the factor, as text. A power of ten only moves the point, so it cannot overflow."""
        multiplier, divisor, power = split_factor(cast.factor)
        bare = f"replace(ltrim({text}, '-'), '.', '')"
        zeros = f"length({bare}) - length(rtrim({bare}, '0'))"
        exponent = f"{power} + {zeros} - length(split_part({text}, '.', 2))"
        negative = f"starts_with({text}, '-') <> {cast.factor < 0}"
        product = f"CAST(rtrim({bare}, '0') AS HUGEINT) * {multiplier}"
        if divisor == 1 or not cast.is_approximate:
            result = _shift(negative, f"CAST(p // {divisor} AS VARCHAR)", exponent)
            result = self.unless(f"p % {divisor} <> 0", text, cast, result)
        else:
            padded = f"CAST(rpad(CAST(p AS VARCHAR), {_HUGEINT_DIGITS}, '0') AS HUGEINT)"
            exponent += f" - {_HUGEINT_DIGITS} + length(CAST(p AS VARCHAR))"
            result = _shift(negative, f"CAST({padded} // {divisor} AS VARCHAR)", exponent)
        unchanged = f"{text} = '0' OR {text} IN {_SPECIAL}"
        return f"CASE WHEN {unchanged} THEN {text} ELSE {_let('p', product, result)} END"


def _let(name: str, value: str, body: str) -> str:
    """Evaluate `value` once, and call it `name` in `body`."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


def _trim_zeros(text: str) -> str:
    """Drop trailing zeros, and put back the leading one that DuckDB leaves out of `.5`."""
    trimmed = f"regexp_replace({text}, '[.]0*$|([.][0-9]*[1-9])0+$', '\\1')"
    return f"regexp_replace(regexp_replace({trimmed}, '^-?0?$', '0'), '^(-?)[.]', '\\10.')"


def _shift(negative: str, digits: str, exponent: str) -> str:
    """Write out the digits times ten to the exponent, in plain notation."""
    padded = "repeat('0', greatest(0, 1 - x.e - length(x.d))) || x.d"
    fraction = _let("z", padded, "rtrim(rtrim(left(z, x.e) || '.' || right(z, -x.e), '0'), '.')")
    body = f"CASE WHEN x.e >= 0 THEN x.d || repeat('0', x.e) ELSE {fraction} END"
    sign = f"CASE WHEN {negative} THEN '-' ELSE '' END"  # DuckDB 1 cannot read a stored view that has `if`.
    return f"{sign} || " + _let("x", f"{{'d': {digits}, 'e': {exponent}}}", body)


def split_factor(factor: Fraction) -> tuple[int, int, int]:
    """Write the factor's size as multiplier / divisor * 10 ** power, with a divisor coprime to ten."""
    size, power = abs(factor), 0
    while size.denominator % 2 == 0 or size.denominator % 5 == 0:
        size, power = size * 10, power - 1
    while size and size.numerator % 10 == 0:
        size, power = size / 10, power + 1
    return size.numerator, size.denominator, power
