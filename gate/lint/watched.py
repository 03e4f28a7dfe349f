"""Lint rules for the entries of `live.tables`, which loading the config does not check in full."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from gate.audit.watched import table_parts
from gate.config.load import has_variable
from gate.config.settings import ConsumerSettings, WatchedTable
from gate.config.streams import rules_of
from gate.lint.rules import Fault, LintRule
from gate.model.consumer import spelling
from gate.model.rules import Rules
from gate.sinks.open import find_warehouse
from registry.drift.policies import Policy, find_policy
from registry.errors import InputError
from registry.model.schema import Schema, fields_by_path


def watched_faults(entry: WatchedTable, policies: Mapping[str, Policy]) -> Iterator[Fault]:
    policy = partial(find_policy, policies=policies)
    checks: list[tuple[LintRule, tuple[str, ...], object, Callable[[str], object]]] = [
        (LintRule.INVALID_CONFIG, ("db",), entry.db, find_warehouse),
        (LintRule.INVALID_CONFIG, ("table",), entry.table, table_parts),
        (LintRule.INVALID_POLICY, ("policy",), entry.policy, policy),
    ]
    for name, each in entry.consumers.items():
        if each:
            checks.append((LintRule.INVALID_POLICY, ("consumers", name, "policy"), each.policy, policy))
    for rule, setting, value, read in checks:
        if isinstance(value, str) and not has_variable(value):
            try:
                read(value)
            except InputError as error:
                yield Fault(rule, f"watched table `{entry.table}`: {error}", setting=setting)


def watched_rules(entry: WatchedTable, policies: Mapping[str, Policy]) -> Rules:
    """Return the rules of a valid entry. A policy that needs a variable gives way to the default."""

    def usable(settings: WatchedTable | ConsumerSettings) -> str:
        default: str = type(settings).model_fields["policy"].default
        return default if has_variable(settings.policy) else settings.policy

    consumers = {
        name: each and each.model_copy(update={"policy": usable(each)})
        for name, each in entry.consumers.items()
    }
    return rules_of(policies, usable(entry), consumers)


def in_contracts_spelling(rules: Rules, *contracts: Schema) -> Rules:
    """Respell each of the `reads` as the contracts do. For a table, `amount` is also the field `Amount`."""
    spelled: dict[str, dict[str, None]] = {}
    for path in (path for contract in contracts for path in fields_by_path(contract)):
        spelled.setdefault(spelling(path), {})[path] = None

    def respelled(reads: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(path for read in reads for path in spelled.get(spelling(read), [read]))

    return replace(rules, consumers=tuple(replace(c, reads=respelled(c.reads)) for c in rules.consumers))


def unchecked_reads(entry: WatchedTable) -> Iterator[Fault]:
    """Yield a notice for each consumer whose `reads` cannot be checked, as the table has no contract."""
    for name, each in entry.consumers.items():
        if each and each.reads and entry.contract is None:
            message = f"the `reads` of consumer `{name}` were not checked: `{entry.table}` has no contract"
            step = "run `driftgate monitor`, which checks them against the table"
            yield Fault(LintRule.UNCHECKED_READS, message, step, setting=("consumers", name, "reads"))
