"""Parses the options of `driftgate approve`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from registry.errors import InputError
from registry.model import paths

WHOLE_RECORD = "."  # How `--as-json` names the top level, whose own path is empty.

_FACTOR = re.compile(
    r"(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][+-]?\d{1,2})?|\d{1,40}/0*[1-9]\d{0,39}", re.ASCII
)


class Refused(InputError):
    """An approval cannot be given as it was asked for. It says what to do with options, and on a page."""

    def __init__(self, problem: str, with_options: str = "", on_a_page: str | None = None) -> None:
        super().__init__(f"{problem} {with_options}".rstrip())
        self.for_page = f"{problem} {with_options if on_a_page is None else on_a_page}".rstrip()


@dataclass(frozen=True)
class ApprovalRequest:
    """The mappings that a person asks for, by path. A `convert` factor of None comes from the units."""

    rename: dict[str, str] = field(default_factory=dict)
    convert: dict[str, Fraction | None] = field(default_factory=dict)
    new_column: dict[str, str] = field(default_factory=dict)
    same_meaning: Sequence[str] = ()
    as_json: Sequence[str] = ()
    accept_breaking: bool = False
    as_text: Sequence[str] = ()

    @property
    def has_mappings(self) -> bool:
        """Whether it asks for a mapping of a field. `as_text`, which is about single values, is none."""
        return any((self.rename, self.convert, self.new_column, self.same_meaning, self.as_json))


def parse_request(
    rename: Iterable[str] = (),
    convert: Iterable[str] = (),
    new_column: Iterable[str] = (),
    same_meaning: Iterable[str] = (),
    as_json: Iterable[str] = (),
    accept_breaking: bool = False,
    as_text: Iterable[str] = (),
) -> ApprovalRequest:
    return ApprovalRequest(
        {
            old: paths.canonical(new)
            for old, new in (split_mapping(each, "--rename OLD=NEW") for each in rename)
        },
        dict(map(_conversion, convert)),
        dict(split_mapping(each, "--new-column PATH=NAME") for each in new_column),
        [paths.canonical(each) for each in same_meaning],
        [paths.ROOT if each == WHOLE_RECORD else paths.canonical(each) for each in as_json],
        accept_breaking,
        [paths.canonical(each) for each in as_text],
    )


def split_mapping(text: str, usage: str) -> tuple[str, str]:
    """Split PATH=VALUE at the last `=` that is outside quotes."""
    at = max(paths.equals_signs(text), default=0)
    path, value = text[:at], text[at + 1 :]
    if not path or not value:
        raise Refused(
            f"`{text}` is not a mapping.", f"Write {usage}.", "Fill in both the field and the name."
        )
    return paths.canonical(path), value


def _conversion(text: str) -> tuple[str, Fraction | None]:
    """Parse PATH or PATH=FACTOR. An `=` inside a quoted name, as in `"a=b"`, belongs to the path."""
    if not paths.equals_signs(text):
        return paths.canonical(text), None
    path, factor = split_mapping(text, "--convert PATH or --convert PATH=FACTOR")
    if not _FACTOR.fullmatch(factor) or not Fraction(factor):
        raise InputError(f"`{factor}` is not a factor. Write a number above zero, such as 0.01 or 1/60.")
    return path, Fraction(factor)
