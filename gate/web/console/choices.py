"""The console's form for approving a hold. Its choices are the options of `driftgate approve`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gate.decide.approval_request import ApprovalRequest, parse_request
from gate.decide.rejection import Rejection
from registry.drift.changes import Change, describe_change
from registry.drift.kinds import KINDS, Verdict
from registry.errors import InputError


class Question(NamedTuple):
    """The form's choices for one path. Its inputs are named by its index, since a path may hold any text."""

    path: str
    changes: list[str]
    offers: set[str]
    likely_name: str = ""


def questions(rejection: Rejection) -> list[Question]:
    """Return a question for each path that caused the hold and that a mapping could fix."""
    if rejection.dynamic_key_path:
        return [Question(rejection.dynamic_key_path, ["Its keys look made from data"], {"as-json"})]
    if rejection.matrix is None:
        unstorable = sorted(rejection.value_paths)
        return [
            Question(each, [f"`{each}` has values that its column cannot hold"], {"as-text"})
            for each in unstorable
        ]
    by_path: dict[str, list[Change]] = {}
    for row in rejection.matrix.rows:
        if row.effective != Verdict.NON_BREAKING and KINDS[row.change.kind].mappings:
            by_path.setdefault(row.change.path, []).append(row.change)
    return [
        Question(
            path,
            [describe_change(each) for each in changes],
            {offer for each in changes for offer in KINDS[each.kind].mappings},
            next((each.possible_rename for each in changes if each.possible_rename), ""),
        )
        for path, changes in by_path.items()
    ]


def advised(asked: Sequence[Question], options: Sequence[tuple[str, ...]]) -> dict[str, str]:
    """Fill the form with the advised options. Accepting a breaking change is left to the person."""
    values = {f"name.{at}": each.likely_name for at, each in enumerate(asked)}
    for at, question in enumerate(asked):
        for flag, argument in (option for option in options if len(option) == 2):
            if argument == question.path:
                values[f"way.{at}"] = flag.removeprefix("--")
            elif argument.startswith(f"{question.path}="):
                name = argument.removeprefix(f"{question.path}=")
                if flag == "--rename":
                    values |= {f"rename.{at}": "on", f"name.{at}": name}
                else:
                    values |= {f"way.{at}": "new-column", f"column.{at}": name}
    return values


def requested(asked: Sequence[Question], values: Mapping[str, str]) -> ApprovalRequest:
    given = defaultdict(list)
    for at, question in enumerate(asked):
        for option, argument in _options(question.path, at, values):
            given[option].append(argument)
    return parse_request(**given, accept_breaking=bool(values.get("accept-breaking")))


def _options(path: str, at: int, values: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield a path's options for `parse_request`. A rename and the same meaning go with any way to land."""

    def filled(key: str, lack: str) -> str:
        if not (text := values.get(f"{key}.{at}", "").strip()):
            raise InputError(f"Give {lack} for `{path}`.")
        return f"{path}={text}"

    if values.get(f"rename.{at}"):
        yield "rename", filled("name", "the new name")
    if values.get(f"same-meaning.{at}"):
        yield "same_meaning", path
    match values.get(f"way.{at}", ""):
        case "convert":
            factor = values.get(f"factor.{at}", "").strip()
            yield "convert", f"{path}={factor}" if factor else path
        case "new-column":
            yield "new_column", filled("column", "the name of the new column")
        case "as-json":
            yield "as_json", path
        case "as-text":
            yield "as_text", path
