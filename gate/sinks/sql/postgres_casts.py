"""Exact casts in PostgreSQL, by way of its unbounded `numeric`."""

from gate.sinks.sql.casts import Casts, Number, SqlCast
from registry.model.types import Decimal, Float, Integer, String, Type

_MANY_PLACES = "1." + "0" * 40


class PostgresCasts(Casts):
    dialect = "postgres"
    subquery_in_using = False

    def escaped_bytes(self, data: bytes) -> str:
        return "\\x" + data.hex()

    def fail(self, message: str, type_: Type) -> str:
        # Plain SQL cannot raise, but the error of a failed cast quotes its input.
        return self.plain(f"CAST(CAST({message} AS integer) AS text)", type_)

    def matches(self, text: str, pattern: str) -> str:
        return f"({text} ~ '{pattern}')"

    def unquoted(self, json: str) -> str:
        return f"({json} #>> '{{}}')"

    def each(self, value: str, cast: SqlCast) -> str:
        item = self.convert("items.item", cast.of_items)
        items = f"SELECT {item} FROM unnest({value}) WITH ORDINALITY AS items(item, n) ORDER BY items.n"
        return f"CASE WHEN {value} IS NOT NULL THEN {self.plain(f'ARRAY({items})', cast.new)} END"

    def text(self, value: str, type_: Float | Decimal) -> str:
        return self.plain(f"trim_scale({_numeric(value, type_)})", String())

    def number(self, value: str, cast: SqlCast, new: Number) -> str:
        product = _times(_numeric(value, cast.old), cast.factor.numerator)
        divisor = cast.factor.denominator
        if isinstance(new, Float):
            result = self.plain(product if divisor == 1 else f"{product} * {_MANY_PLACES} / {divisor}", new)
            if cast.is_approximate:
                return result
            return self.unless(f"{_times(_numeric(result, new), divisor)} <> {product}", value, cast, result)
        scale = new.scale if isinstance(new, Decimal) else 0
        # One more place than is kept, cut off and not rounded, lets CAST round just once.
        quotient = f"div({product} * 1e{scale + 1}, {divisor}) * 1e-{scale + 1}" if divisor > 1 else product
        if cast.rounds:
            wrong = f"{product} IN ('NaN', 'Infinity', '-Infinity')"
        else:
            wrong = f"mod({_times(product, 10**scale)}, {divisor}) <> 0"
        result = self.plain(quotient, new)
        if new == Integer(8):
            wrong += f" OR {result} NOT BETWEEN -128 AND 127"
        return self.unless(wrong, value, cast, result)


def _times(value: str, multiplier: int) -> str:
    return value if multiplier == 1 else f"{value} * {multiplier}"


def _numeric(value: str, type_: Type) -> str:
    """Convert to the `numeric` that `number_text` spells. A direct cast of a float keeps only 15 digits."""
    if not isinstance(type_, Float):
        return f"CAST({value} AS numeric)"
    f = value if type_.bits == 64 else f"CAST({value} AS double precision)"
    printed = f"CAST(CAST({f} AS text) AS numeric)"
    # Between 2^63 and 1e41 PostgreSQL may print more digits than it needs: 1e23 is 9.999999999999999e22.
    shorter = " ".join(
        f"WHEN CAST({digits} AS double precision) = {f} THEN {digits}"
        for digits in (f"CAST({f} AS numeric)", f"CAST(to_char({f}, '9.999999999999999EEEE') AS numeric)")
    )
    return (
        f"CASE WHEN {f} = trunc({f}) AND {f} >= -(2 ^ 63) AND {f} < 2 ^ 63 THEN CAST({f} AS bigint)"
        f" WHEN abs({f}) NOT BETWEEN 2 ^ 63 AND 1e41 THEN {printed} {shorter} ELSE {printed} END"
    )
