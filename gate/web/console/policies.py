"""The page that shows the policies as a grid."""

from collections import Counter
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from gate.model.rules import Rules
from gate.web.console.pages import Name, Opened, or_not_found, page
from gate.web.console.reading import Cached
from registry.drift.kinds import ChangeClass, Kind
from registry.drift.policies import Policy, build_policies

router = APIRouter()


class PolicyColumn(NamedTuple):
    name: str
    note: str
    policy: Policy


@router.get("/policies")
def policies(request: Request, services: Opened, stream: Name = "") -> Response:
    cached: Cached = request.app.state.cached
    configured = build_policies(services.config.policies)
    if stream:
        with or_not_found():
            found = services.stream(stream)
        rules = cached.rules([found])[found.name]
        columns = [PolicyColumn("table", rules.policy.name, rules.policy)]
        for each in rules.consumers:
            note = each.policy.name if each.blocking else f"{each.policy.name} \N{MIDDLE DOT} told only"
            columns.append(PolicyColumn(each.name, note, each.policy))
    else:
        columns = _all_policies(configured, list(cached.rules(cached.streams()).values()))
    classes = {each: [kind for kind in Kind if kind.change_class == each] for each in ChangeClass}
    return page(request, "policies.html", stream=stream, columns=columns, classes=classes)


def _all_policies(configured: dict[str, Policy], all_rules: list[Rules]) -> list[PolicyColumn]:
    """Return the policies that streams have applied, and the config's unused ones.

    A name has two columns while only some of its streams have had an edit applied.
    """
    used = (each for rules in all_rules for each in (rules.policy, *(c.policy for c in rules.consumers)))
    uses = Counter(each.upgraded(configured.get(each.name, each)) for each in used)
    columns = []
    for name in dict.fromkeys([*configured, *(each.name for each in uses)]):
        in_use = [PolicyColumn(name, f"{n:,} in use", each) for each, n in uses.items() if each.name == name]
        columns += in_use or [PolicyColumn(name, "unused", configured[name])]
    return columns
