"""Differences between two schemas. They are facts: a policy gives the verdicts."""

from registry.drift.kinds import KINDS, Kind
from registry.model.types import Value
from registry.wording import shortened

COMPLETENESS = "completeness"


class Change(Value, frozen=True):
    """One difference between two schemas. `before` and `after` are the same text on any host.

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


def describe_change(change: Change) -> str:
    """Return a short phrase, such as "`amount` changes unit from USD to USD cents"."""
    before, after = shortened(change.before or ""), shortened(change.after or "")
    phrase = KINDS[change.kind].phrase.format(before=before, after=after)
    hint = f" (renamed to `{change.possible_rename}`?)" if change.possible_rename else ""
    return f"{_subject(change.path)} {phrase}{hint}"


def describe_unjudged(unjudged: Unjudged) -> str:
    if unjudged.keyword == COMPLETENESS:
        return "a schema is partial, so the fields that it leaves out were not compared"
    return f"{_subject(unjudged.path)} differs in `{unjudged.keyword}`, which cannot be judged"


def _subject(path: str) -> str:
    return f"`{path}`" if path else "the top level"
