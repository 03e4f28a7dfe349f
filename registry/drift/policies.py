"""Policies, which give each kind of change a verdict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from types import MappingProxyType

from registry.drift.kinds import KINDS, POLICY_COLUMNS, Kind, Verdict
from registry.errors import InputError
from registry.wording import shortened, suggestion_or_list

# The one way in which a policy judges. Reports state it, and a policy may.
DIRECTION = "candidate_producer_to_baseline_consumer"
_OTHER_KEYS = ("extends", "direction")


class Status(StrEnum):
    """The overall result of a comparison, from best to worst."""

    UNCHANGED = auto()
    NON_BREAKING = auto()
    REVIEW = auto()
    BREAKING = auto()

    @property
    def passes(self) -> bool:
        return self in (Status.UNCHANGED, Status.NON_BREAKING)


@dataclass(frozen=True)
class Policy:
    name: str
    verdicts: Mapping[Kind, Verdict] = field(hash=False)

    def verdict(self, kind: Kind) -> Verdict:
        return self.verdicts.get(kind, Verdict.BREAKING)

    def upgraded(self, current: "Policy") -> "Policy":
        """Return this stored policy with `current`'s verdicts for the kinds that later releases added.

        The result equals `current` unless a person has edited the policy. A policy that extends no
        built-in one inherits no verdicts, so an upgrade leaves it as it is.
        """
        if not self.verdicts.keys() >= _FIRST_RELEASE:
            return self
        added = {kind: verdict for kind, verdict in current.verdicts.items() if KINDS[kind].verdicts}
        return Policy(self.name, added | dict(self.verdicts))


# Policies are stored, so a kind that is always breaking is left out of them, as the first release left it.
_ROWS = {kind: info.verdicts for kind, info in KINDS.items() if info.verdicts}
_FIRST_RELEASE = _ROWS.keys() & list(Kind)[: list(Kind).index(Kind.OLDER_VERSION) + 1]

_BY_COLUMN = {
    name: Policy(name, {kind: row[column] for kind, row in _ROWS.items()})
    for column, name in enumerate(POLICY_COLUMNS)
}
BUILT_IN: Mapping[str, Policy] = MappingProxyType(_BY_COLUMN | {"frozen": Policy("frozen", {})})


def build_policies(custom: Mapping[str, Mapping[str, str]]) -> dict[str, Policy]:
    """Return the built-in policies and the custom ones, which may extend each other in any order."""
    for name, settings in custom.items():
        if name in BUILT_IN:
            raise InputError(f"policy `{name}` is built in. Give yours another name, with `extends: {name}`.")
        if not isinstance(settings, Mapping):
            raise InputError(f"policy `{name}` must map kinds to verdicts, such as `renamed: review`.")
    return dict(BUILT_IN) | {name: Policy(name, _inherited(name, custom)) for name in custom}


def _inherited(name: str, custom: Mapping[str, Mapping[str, str]]) -> dict[Kind, Verdict]:
    verdicts: dict[Kind, Verdict] = {}
    chain = [name]
    while name in custom:
        verdicts = _own_verdicts(name, custom[name]) | verdicts
        if custom[name].get("extends") is None:
            return verdicts
        parent = str(custom[name]["extends"])
        if parent in chain:
            raise InputError(f"policies extend each other in a circle: {' -> '.join([*chain, parent])}.")
        if parent not in custom and parent not in BUILT_IN:
            advice = suggestion_or_list(parent, [*BUILT_IN, *custom])
            raise InputError(f"policy `{name}` extends `{parent}`, which is not a policy.{advice}")
        chain.append(name := parent)
    return dict(BUILT_IN[name].verdicts) | verdicts


def _own_verdicts(name: str, settings: Mapping[str, str]) -> dict[Kind, Verdict]:
    verdicts = {}
    for kind, verdict in settings.items():
        if kind == "direction" and verdict != DIRECTION:
            advice = "To judge the other way, swap the two schemas."
            raise InputError(f"policy `{name}`: the only `direction` is {DIRECTION}. {advice}")
        if kind in _OTHER_KEYS:
            continue
        if kind not in list(Kind):
            advice = suggestion_or_list(str(kind), [*_OTHER_KEYS, *Kind])
            raise InputError(f"policy `{name}`: `{kind}` is not a kind of change.{advice}")
        if verdict not in list(Verdict):
            advice = f"Use one of: {', '.join(Verdict)}."
            raise InputError(f"policy `{name}`: `{verdict}` is not a verdict for `{kind}`. {advice}")
        verdicts[Kind(kind)] = Verdict(verdict)
    return verdicts


def find_policy(name: str, policies: Mapping[str, Policy] = BUILT_IN) -> Policy:
    if name not in policies:
        raise InputError(f"there is no policy `{shortened(name)}`.{suggestion_or_list(name, policies)}")
    return policies[name]


def status_of(verdicts: Iterable[Verdict], complete: bool = True) -> Status:
    """Return the worst verdict as a status. A comparison that covered only part of a schema never passes."""
    return worst([*map(Status, verdicts), Status.UNCHANGED if complete else Status.REVIEW])


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=list(Status).index, default=Status.UNCHANGED)
