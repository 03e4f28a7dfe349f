"""Lists what an applied config changes in a stream's rules, with each setting's old and new value."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from gate.model.consumer import Consumer
from gate.model.rules import Rules
from registry.drift.kinds import Kind
from registry.drift.policies import Policy
from registry.model.schema import digest
from registry.wording import listed, shortened

_EVERY_FIELD, _NO_FIELD = "every field", "the number of rows"


class Edit(NamedTuple):
    """One setting, by its key in the config. A value is None where the setting is absent."""

    setting: str
    before: str | None
    after: str | None

    @property
    def phrase(self) -> str:
        before, after = shortened(self.before or ""), shortened(self.after or "")
        if self.before is None:
            return f"`{self.setting}` is new ({after})"
        if self.after is None:
            return f"`{self.setting}` is gone (it was {before})"
        return f"`{self.setting}` changes from {before} to {after}"


class ReadsEdit(Edit):
    """An edit of what a dbt model reads. The `setting` is `consumers.MODEL.reads`."""

    @property
    def phrase(self) -> str:
        model = self.setting.removeprefix("consumers.").removesuffix(".reads")
        before, after = (each.split(", ") if each else [] for each in (self.before, self.after))
        verbs = ("starts", _lacking(after, before)), ("stops", _lacking(before, after))
        done = (f"{verb} reading {listed(fields)}" for verb, fields in verbs if fields)
        kind, _, name = model.rpartition(":")
        return f"the {kind or 'model'} {name} {' and '.join(done)}"


def _lacking(fields: list[str], others: list[str]) -> list[str]:
    return [
        each if each in (_EVERY_FIELD, _NO_FIELD) else f"`{each}`" for each in fields if each not in others
    ]


def rule_edits(old: Rules, new: Rules) -> list[Edit]:
    edits = [*_differences(_settings(old), _settings(new)), *_verdict_edits(old.policy, new.policy)]
    before, after = ({each.name: each for each in rules.consumers} for rules in (old, new))
    for name in sorted(before.keys() | after.keys()):
        edits += _consumer_edits(f"consumers.{name}", before.get(name), after.get(name))
    return list(dict.fromkeys(edits))


def _consumer_edits(key: str, was: Consumer | None, now: Consumer | None) -> Iterator[Edit]:
    if was and now:
        for edit in _differences(_consumer_settings(was), _consumer_settings(now), f"{key}."):
            yield ReadsEdit(*edit) if was.dbt and now.dbt and edit.setting == f"{key}.reads" else edit
        yield from _verdict_edits(was.policy, now.policy)
    elif any(each and each.dbt for each in (was, now)):
        yield ReadsEdit(f"{key}.reads", *(_reads(each) if each else None for each in (was, now)))
    else:
        yield Edit(key, _described(was), _described(now))


def _differences(
    old: Mapping[str, str | None], new: Mapping[str, str | None], prefix: str = ""
) -> Iterator[Edit]:
    return (Edit(prefix + key, old[key], new[key]) for key in old if old[key] != new[key])


def _verdict_edits(old: Policy, new: Policy) -> Iterable[Edit]:
    """Return the edits of a policy that has kept its name."""
    before, after = ({kind.value: each.verdict(kind).value for kind in Kind} for each in (old, new))
    return _differences(before, after, f"policies.{new.name}.") if old.name == new.name else ()


def _settings(rules: Rules) -> dict[str, str | None]:
    current = rules.current
    return {
        "policy": rules.policy.name,
        "limits.new_columns_per_batch": str(rules.caps.per_batch),
        "limits.new_columns_per_day": str(rules.caps.per_day),
        "limits.columns": str(rules.caps.total),
        "json_columns": _joined(sorted(rules.json_paths)),
        "as_text": _joined(sorted(rules.text_paths)),
        "on_hold": "pause" if rules.pause_on_hold else "continue",
        "enforce_constraints": str(rules.enforce_constraints).lower(),
        "format": rules.format,
        "format.bare": digest(rules.bare[-1].source)[:12] if rules.bare and rules.bare[-1].source else None,
        "envelope": rules.envelope,
        "current": str(current.name) if current else None,
        "current.key": _joined(current.key if current else ()),
        "current.order_by": _joined(current.order_by if current else ()),
        "current.deleted": current.deleted if current else None,
        "split_by": str(rules.split) if rules.split else None,
        "limits.types": str(rules.split.most_types) if rules.split else None,
        "types": _joined(sorted(rules.split.listed if rules.split else ())),
        "protect": _joined(f"{path}: {mode}" for path, mode in sorted(rules.protect.items())),
        "consumers_from": rules.consumers_from,
        "key_format": rules.key_format,
        "key_columns": str(rules.key_columns).lower(),
        "header_columns": _joined(rules.header_columns),
        "partition_by": None if rules.partition_by is None else _joined(rules.partition_by) or "nothing",
        "partition_column": rules.partition_column,
    }


def _consumer_settings(consumer: Consumer) -> dict[str, str | None]:
    return {
        "policy": consumer.policy.name,
        "reads": _reads(consumer),
        "source": "dbt" if consumer.dbt else None,
        "owner": consumer.owner,
        "blocking": str(consumer.blocking).lower(),
        "null_as": _joined(f"{path}: {value!r}" for path, value in sorted(consumer.null_as.items())),
    }


def _reads(consumer: Consumer) -> str:
    # A model's field may be spelled otherwise once it has landed, which is no edit.
    reads = sorted(map(str.lower, consumer.reads)) if consumer.dbt else consumer.reads
    return _EVERY_FIELD if consumer.reads_everything else _joined(reads) or _NO_FIELD


def _described(consumer: Consumer | None) -> str | None:
    if consumer is None:
        return None
    return "; ".join(f"{key} {value}" for key, value in _consumer_settings(consumer).items() if value)


def _joined(values: Iterable[str]) -> str | None:
    return ", ".join(values) or None
