"""The remediation plan: how to present newer data in the form of the contract."""

from collections.abc import Mapping, Sequence
from typing import Any

from registry.drift.changes import Change
from registry.drift.kinds import KINDS, Kind, Verdict
from registry.drift.policies import Policy
from registry.model.schema import Schema, digest, fields_by_path
from registry.model.types import Type, Value, describe


class CastBack(Value, frozen=True):
    """A cast back to the contract's type. If it `rounds`, it drops decimal places; any other loss fails."""

    path: str
    type: Type
    rounds: bool


class Coalesce(Value, frozen=True):
    """A replacement of a field's nulls by `value`. The nulls stay if `value` is None."""

    path: str
    value: Any = None


class Plan(Value, frozen=True):
    contract_version: str
    projections: tuple[str, ...] = ()
    casts: tuple[CastBack, ...] = ()
    coalesce: tuple[Coalesce, ...] = ()

    @property
    def fingerprint(self) -> str:
        """Return the SHA-256 of the plan's canonical JSON, without the `fingerprint` key."""
        return digest(self._content())

    def to_json(self) -> dict[str, Any]:
        return self._content() | {"fingerprint": self.fingerprint}

    def _content(self) -> dict[str, Any]:
        cast_to = {cast.path: {"type": describe(cast.type), "rounds": cast.rounds} for cast in self.casts}
        return {
            "contract_version": self.contract_version,
            "projections": list(self.projections),
            "casts": [cast.path for cast in self.casts],
            "coalesce": [step.path for step in self.coalesce],
            "cast_to": cast_to,
            "null_as": {step.path: step.value for step in self.coalesce},
        }


def remediation_plan(
    contract: Schema,
    changes: Sequence[Change],
    null_as: Mapping[str, Any] | None = None,
    policy: Policy | None = None,
) -> Plan:
    """Plan how to undo `changes` in a view. A wider range is cast back unless `policy` accepts it."""
    fields, null_as = fields_by_path(contract), null_as or {}

    def paths_of(*kinds: Kind) -> set[str]:
        return {change.path for change in changes if change.kind in kinds}

    wider = [kind for kind, info in KINDS.items() if info.widens_range]
    refused = [kind for kind in wider if policy is None or policy.verdict(kind) != Verdict.NON_BREAKING]
    rounded = paths_of(Kind.SCALE_WIDENED)
    cast = (rounded | paths_of(*refused)) & fields.keys()
    # A key that is left out lands as null too, which matters to a consumer that asked for a stand-in.
    nullable = paths_of(Kind.NONNULLABLE_TO_NULLABLE) | (paths_of(Kind.REQUIRED_TO_OPTIONAL) & null_as.keys())
    return Plan(
        contract.label,
        projections=tuple(sorted(paths_of(Kind.ADDED_FIELD))),
        casts=tuple(CastBack(path, fields[path].type, rounds=path in rounded) for path in sorted(cast)),
        coalesce=tuple(Coalesce(path, null_as.get(path)) for path in sorted(nullable)),
    )
