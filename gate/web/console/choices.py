"""The console's form for approving a hold. It offers the command line's mappings, filled with its advice."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, takewhile
from typing import NamedTuple

from gate.decide.advice import Options
from gate.decide.approval_request import WHOLE_RECORD, ApprovalRequest, parse_request, split_mapping
from gate.decide.rejection import OBSERVED_JSON, Rejection
from registry.drift.changes import describe_change
from registry.drift.kinds import KINDS, Verdict
from registry.errors import InputError
from registry.model import paths

# The ways to land any field, for one that the form does not ask about.
WAYS = {
    "convert": "Convert it, by the factor given or else by its units",
    "new-column": "Land it in a new column with the name given",
    "rename": "Keep its column for the field with the name given",
    "same-meaning": "Only the wording of its meaning changed",
    "as-json": "Land it as one JSON column",
    "as-text": "Land as text what its column cannot hold",
}
_OF_A_QUESTION = re.compile(r"(rename|name|same-meaning|way|factor|column)\.([0-9]{1,9})")
_OF_THE_FORM = re.compile(r"other(-way|-name)?\.[0-9]{1,9}|accept-breaking")


class Question(NamedTuple):
    """The form's choices for one path. Its inputs are named by its index, since a path may hold any text."""

    path: str
    changes: list[str]
    offers: set[str]
    likely_name: str = ""


def questions(rejection: Rejection) -> list[Question]:
    """Return a question for each path that caused the hold and that a mapping could fix."""
    if objects := rejection.dynamic_objects:
        return [_about(each, "has keys that look made from data", "as-json") for each in objects]
    if rejection.caps:
        return [_about(each, "would get new columns", "as-json") for each in sorted(rejection.objects)]
    if rejection.matrix is None:
        unstorable = sorted(rejection.value_paths)
        return [_about(each, "has values that its column cannot hold", "as-text") for each in unstorable]
    found: dict[str, Question] = {}
    for change in (row.change for row in rejection.matrix.rows if row.effective != Verdict.NON_BREAKING):
        if offers := set(KINDS[change.kind].mappings):
            offers |= {"convert", "same-meaning"} if "rename" in offers else set()
            offers |= {"as-text"} if "as-json" in offers and rejection.label == OBSERVED_JSON else set()
            was = found.get(change.path, Question(change.path, [], set()))
            name = was.likely_name or change.possible_rename or ""
            found[change.path] = Question(
                change.path, [*was.changes, describe_change(change)], was.offers | offers, name
            )
    return list(found.values())


def advised(asked: Sequence[Question], options: Options) -> dict[str, str]:
    """Fill the form with the advised options. Accepting a breaking change is left to the person."""
    values = {f"name.{at}": each.likely_name for at, each in enumerate(asked)}
    places, others = {each.path: at for at, each in enumerate(asked)}, count()
    for flag, argument in (option for option in options if len(option) == 2):
        way = flag.removeprefix("--")
        has_value = way in ("rename", "new-column") or (way == "convert" and paths.equals_signs(argument))
        path, name = split_mapping(argument, flag) if has_value else (argument, "")
        path = paths.canonical(path) if way == "convert" else path
        if (at := places.get(path)) is None or way not in asked[at].offers:
            other = next(others)
            values |= {f"other.{other}": path, f"other-way.{other}": way, f"other-name.{other}": name}
        elif way == "rename":
            values |= {f"rename.{at}": "on", f"name.{at}": name}
        else:
            box = "factor" if way == "convert" else "column"
            values |= {f"way.{at}": way} | ({f"{box}.{at}": name} if name else {})
    return values


def kept(asked: Sequence[Question], values: Mapping[str, str]) -> dict[str, str]:
    """Return a form's choices, numbered as the questions are now. Later records may have added some."""
    places = {each.path: at for at, each in enumerate(asked)}
    found = {key: value for key, value in values.items() if _OF_THE_FORM.fullmatch(key)}
    for key, value in values.items():
        if parts := _OF_A_QUESTION.fullmatch(key):
            path = values.get(f"path.{parts[2]}")
            found[key if path not in places else f"{parts[1]}.{places[path]}"] = value
    return found | {f"path.{at}": path for path, at in places.items()}


def others_filled(values: Mapping[str, str]) -> int:
    """Count the form's rows for other fields, up to the last one that names a field."""
    rows = takewhile(lambda at: f"other.{at}" in values, count())
    return max((at + 1 for at in rows if values[f"other.{at}"].strip()), default=0)


def requested(asked: Sequence[Question], values: Mapping[str, str]) -> ApprovalRequest:
    given = defaultdict(list)
    for path, way, name in (*_answers(asked, values), *_others(values)):
        if way in ("rename", "new-column") and not name:
            raise InputError(
                f"Give the {'new name' if way == 'rename' else 'name of the new column'} for `{path}`."
            )
        if way in WAYS:
            given[way.replace("-", "_")].append(_option_value(path, way, name))
    return parse_request(**given, accept_breaking=bool(values.get("accept-breaking")))


def _option_value(path: str, way: str, name: str) -> str:
    if way not in ("rename", "new-column", "convert"):
        return path
    name = paths.in_option(name) if way == "rename" else name
    return paths.in_option(path) + (f"={name}" if name else "")


def _about(path: str, what: str, offer: str) -> Question:
    return Question(path or WHOLE_RECORD, [f"{f'`{path}`' if path else 'The top level'} {what}"], {offer})


def _answers(asked: Sequence[Question], values: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Yield each chosen path, way and name or factor. A rename and the same meaning go with any other way."""
    for at, question in enumerate(asked):
        way = values.get(f"way.{at}", "")
        if values.get(f"rename.{at}"):
            yield question.path, "rename", values.get(f"name.{at}", "").strip()
        if values.get(f"same-meaning.{at}"):
            yield question.path, "same-meaning", ""
        yield question.path, way, values.get(f"{'factor' if way == 'convert' else 'column'}.{at}", "").strip()


def _others(values: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    for at in range(others_filled(values)):
        path, way, name = (
            values.get(f"{key}.{at}", "").strip() for key in ("other", "other-way", "other-name")
        )
        if path:
            yield path, way, name
