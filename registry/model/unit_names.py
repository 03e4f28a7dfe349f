"""The units that are known, each as an exact multiple of base units.

Spellings that people use for two things (`bps`, `mb`, `ton`, `pound`, `gallon`, `$`) are left out on purpose.
"""

from fractions import Fraction
from typing import NamedTuple


class Measure(NamedTuple):
    """A unit, as `scale` times a product of base units that are each raised to a power.

    `cancelled` has the bases that divide out, such as the kilogram of `g/kg`.
    """

    scale: Fraction
    bases: tuple[tuple[str, int], ...] = ()
    cancelled: frozenset[str] = frozenset()


# Symbols are case-sensitive (`MB` is not `Mb`). Names are not, and are listed with their plurals.
SYMBOLS: dict[str, Measure] = {}
NAMES: dict[str, Measure] = {}

_PREFIXES = {
    "n": ("nano", "1e-9"),
    "u": ("micro", "1e-6"),
    "μ": ("micro", "1e-6"),
    "m": ("milli", "1e-3"),
    "c": ("centi", "1e-2"),
    "d": ("deci", "1e-1"),
    "h": ("hecto", "1e2"),
    "k": ("kilo", "1e3"),
    "K": ("kilo", "1e3"),
    "M": ("mega", "1e6"),
    "G": ("giga", "1e9"),
    "T": ("tera", "1e12"),
    "P": ("peta", "1e15"),
    "Ki": ("kibi", str(2**10)),
    "Mi": ("mebi", str(2**20)),
    "Gi": ("gibi", str(2**30)),
    "Ti": ("tebi", str(2**40)),
    "Pi": ("pebi", str(2**50)),
}


def _define(symbols: str, names: str, scale: str | int = 1, prefixes: str = "", **bases: int) -> None:
    """Add a unit. A name in capitals is an abbreviation, and has no plural: `pens` are not PEN."""
    singulars = [name for name in names.split(", ") if name]
    spellings = [name.lower() for name in singulars] + [f"{name}s" for name in singulars if name.islower()]
    variants = [("", "", "1"), *((prefix, *_PREFIXES[prefix]) for prefix in prefixes.split())]
    for symbol_prefix, name_prefix, factor in variants:
        measure = Measure(Fraction(scale) * Fraction(factor), tuple(sorted(bases.items())))
        for symbol in symbols.split():
            _add(SYMBOLS, symbol_prefix + symbol, measure)
        for name in spellings:
            _add(NAMES, name_prefix + name, measure)


def _add(table: dict[str, Measure], spelling: str, measure: Measure) -> None:
    if table.setdefault(spelling, measure) != measure:
        raise ValueError(f"two units are spelled {spelling}")


_define("s sec secs", "second, sec", prefixes="n u μ m", second=1)
_define("", "millis", "1e-3", second=1)
_define("", "micros", "1e-6", second=1)
_define("", "nanos", "1e-9", second=1)
_define("", "minute, min", 60, second=1)
_define("h", "hour, hr", 3600, second=1)
_define("d", "day", 86_400, second=1)
_define("", "week, wk", 604_800, second=1)
_define("mo", "month", month=1)
_define("", "year, yr", 12, month=1)
_define("Hz", "hertz", prefixes="k M G", second=-1)

_define("m", "metre, meter", prefixes="n u μ m c k", metre=1)
_define("in", "inch, inches", "0.0254", metre=1)
_define("ft", "foot, feet", "0.3048", metre=1)
_define("yd", "yard", "0.9144", metre=1)
_define("mi", "mile", "1609.344", metre=1)
_define("nmi", "nautical mile", 1852, metre=1)
_define("ha", "hectare", 10_000, metre=2)
_define("", "acre", "4046.8564224", metre=2)
_define("L l \N{SCRIPT SMALL L}", "litre, liter", "1e-3", prefixes="u μ m c d", metre=3)
_define("", "KPH, KMH", "1000/3600", metre=1, second=-1)
_define("", "MPH", "1609344/3600000", metre=1, second=-1)
_define("kn", "knot", "1852/3600", metre=1, second=-1)

_define("g", "gram", "1e-3", prefixes="n u μ m k", kilogram=1)
_define("t", "tonne, metric ton", 1000, kilogram=1)
_define("", "lb", "0.45359237", kilogram=1)
_define("oz", "ounce", "0.028349523125", kilogram=1)
_define("mol", "mole", prefixes="u μ m", mole=1)

_define("N", "newton", prefixes="k", kilogram=1, metre=1, second=-2)
_define("Pa", "pascal", prefixes="h k M", kilogram=1, metre=-1, second=-2)
_define("bar", "bar", 100_000, prefixes="m", kilogram=1, metre=-1, second=-2)
_define("", "PSI", "44482216152605/6451600000", kilogram=1, metre=-1, second=-2)
_define("J", "joule", prefixes="k M G", kilogram=1, metre=2, second=-2)
_define("Wh", "watt hour, watt-hour", 3600, prefixes="k M G T", kilogram=1, metre=2, second=-2)
_define("kcal", "kilocalorie", 4184, kilogram=1, metre=2, second=-2)
_define("W", "watt", prefixes="m k M G", kilogram=1, metre=2, second=-3)
_define("A", "ampere, amp", prefixes="u μ m k", ampere=1)
_define("Ah", "ampere hour", 3600, prefixes="m", ampere=1, second=1)
_define("V", "volt", prefixes="u μ m k", kilogram=1, metre=2, second=-3, ampere=-1)

_define("B", "byte", 8, prefixes="k K M G T P Ki Mi Gi Ti Pi", bit=1)
_define("bit", "bit", prefixes="k K M G T", bit=1)
for _prefix, _power in {"k": 3, "K": 3, "M": 6, "G": 9, "T": 12}.items():
    _define(f"{_prefix}bps", "", f"1e{_power}", bit=1, second=-1)
    _define(f"{_prefix}Bps", "", f"8e{_power}", bit=1, second=-1)

# No factor leads from one of these to another, so each is a base of its own.
_define("K", "kelvin", kelvin=1)
_define("°C degC", "celsius, degree celsius, degrees celsius, deg c", celsius=1)
_define("°F degF", "fahrenheit, degree fahrenheit, degrees fahrenheit, deg f", fahrenheit=1)
_define("° deg", "degree", degree=1)
_define("rad", "radian", radian=1)
_define("dB", "decibel", decibel=1)
_define("dBm", "", decibel_milliwatt=1)
_define("lx", "lux", lux=1)

_define("", "ratio, fraction, dimensionless, unitless, none")
_define("%", "percent, pct, percentage", "1e-2")
_define("‰", "permille", "1e-3")
_define("bp", "basis point", "1e-4")
_define("", "PPM", "1e-6")
_define("", "thousand", 1000)
_define("", "million", 10**6)
_define("", "billion", 10**9)

_define("px", "pixel", pixel=1)
_define("", "count, each, item, piece, unit", count=1)
_define("", "BPM", "1/60", beat=1, second=-1)
_define("", "rpm", "1/60", revolution=1, second=-1)
_COUNTED = (
    "share lot contract order request event message record row user session "
    "click impression view step beat revolution token point core seat person"
)
for _thing in _COUNTED.split():
    _define("", _thing, 1, "", **{_thing: 1})

# ISO 4217 codes, by the decimal places of their minor unit.
_CURRENCIES = {
    0: "CLP ISK JPY KRW PYG RWF UGX VND XAF XOF XPF",
    2: "AED ARS AUD BDT BGN BRL CAD CHF CNY COP CRC CZK DKK DOP EGP ETB EUR GBP GEL GHS HKD HUF IDR ILS "
    "INR KES KZT LKR MAD MXN MYR NGN NOK NZD PEN PHP PKR PLN QAR RON RSD RUB SAR SEK SGD THB TRY TWD TZS "
    "UAH USD UYU ZAR",
    3: "BHD IQD JOD KWD LYD OMR TND",
}
for _places, _codes in _CURRENCIES.items():
    for _code in _codes.split():
        _name = _code.lower()
        # In mixed case, GBP is other units: `GBp` is pence, and `Gbp` a billion base pairs.
        _define(f"{_code} {_name}", "" if _code == "GBP" else _code, 1, "", **{_code: 1})
        _define("", f"{_name} minor unit, {_name} minor", f"1e-{_places}", "", **{_code: 1})
        _define("", f"{_name} micro", "1e-6", "", **{_code: 1})
        if _places == 2:
            _define("", f"{_name} cent, cent {_name}, cents {_name}", "1e-2", "", **{_code: 1})
_define("", "us dollar", USD=1)
_define("", "us cent", "1e-2", USD=1)
_define("€", "euro", EUR=1)
_define("", "euro cent", "1e-2", EUR=1)
_define("GBp GBX", "gbp pence", "1e-2", GBP=1)
_define("ZAc", "", "1e-2", ZAR=1)
# Many countries have these, so they convert to each other but to no currency code.
_define("", "dollar", dollar=1)
_define("", "cent", "1e-2", dollar=1)
