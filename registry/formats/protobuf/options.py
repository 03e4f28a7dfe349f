"""Parses options, and looks up their values."""

from collections.abc import Iterable

from registry.formats.protobuf.syntax import Option, OptionValue, Word
from registry.formats.protobuf.tokens import MAX_NESTING, Tokens, is_number

_CLOSING = {"{": "}", "<": ">"}


def parse_option(tokens: Tokens) -> Option:
    name: list[str] = []
    while not name or tokens.accept("."):
        if len(name) >= MAX_NESTING:
            raise tokens.fault(f"an option's name has more than {MAX_NESTING} parts. Shorten it.")
        if tokens.accept("("):
            name.append(f"({tokens.dotted_name()})")
            tokens.expect(")")
        else:
            name.append(tokens.name())
    tokens.expect("=")
    return Option(tuple(name), _value(tokens))


def parse_bracketed(tokens: Tokens) -> list[Option]:
    """Parse the options in brackets after a field or a constant, if it has any."""
    if not tokens.accept("["):
        return []
    options = [parse_option(tokens)]
    while tokens.accept(","):
        options.append(parse_option(tokens))
    tokens.expect("]")
    return options


def value_of(options: Iterable[Option], *names: str) -> OptionValue | None:
    """Return the value of the option with one of these names. Parts of it that are set apart are merged."""
    return merged([as_whole(each) for each in options if each.name[0] in names])


def as_whole(option: Option) -> OptionValue:
    """Return the value that an option gives to the first part of its name."""
    value = option.value
    for part in reversed(option.name[1:]):
        value = {f"[{part[1:-1].removeprefix('.')}]" if part.startswith("(") else part: value}
    return value


def merged(values: list[OptionValue]) -> OptionValue | None:
    """Merge the values of one option. Members that several of them set become lists."""
    members = [each for each in values if isinstance(each, dict)]
    if len(values) < 2 or len(members) < len(values):
        return values[-1] if values else None
    return _members(pair for each in members for pair in each.items())


def as_list(value: OptionValue | None) -> list[OptionValue]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _members(pairs: Iterable[tuple[str, OptionValue]]) -> dict[str, OptionValue]:
    given: dict[str, list[OptionValue]] = {}
    for key, value in pairs:
        given.setdefault(key, []).append(value)
    return {
        key: values[0] if len(values) == 1 else [item for each in values for item in as_list(each)]
        for key, values in given.items()
    }


def _value(tokens: Tokens) -> OptionValue:
    if tokens.at_string:
        return tokens.string()
    if tokens.next in _CLOSING:
        return _aggregate(tokens)
    if tokens.accept("["):
        items: list[OptionValue] = []
        with tokens.nested():
            while not tokens.accept("]"):
                items.append(_value(tokens))
                if tokens.next != "]":
                    tokens.expect(",")
        return items
    sign = tokens.take().strip("+") if tokens.next in ("-", "+") else ""
    if tokens.at_name:
        return Word(sign + tokens.dotted_name())
    if not is_number(tokens.next):
        raise tokens.unexpected("an option's value")
    return Word(sign + tokens.take())


def _aggregate(tokens: Tokens) -> dict[str, OptionValue]:
    closing, pairs = _CLOSING[tokens.take()], []
    with tokens.nested():
        while not tokens.accept(closing):
            key = _key(tokens)
            if not tokens.accept(":") and tokens.next not in (*_CLOSING, "["):
                raise tokens.unexpected("`:`")
            pairs.append((key, _value(tokens)))
            if tokens.next in (",", ";"):
                tokens.take()
    return _members(pairs)


def _key(tokens: Tokens) -> str:
    if not tokens.accept("["):
        return tokens.name()
    name = tokens.dotted_name() + (f"/{tokens.dotted_name()}" if tokens.accept("/") else "")
    tokens.expect("]")
    return f"[{name}]"
