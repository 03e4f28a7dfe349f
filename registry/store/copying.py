"""Copies another registry's versions into this one, keeping their ids, numbers and GUIDs."""

from collections import Counter
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from registry.errors import InputError, SchemaError
from registry.formats.read import read_source
from registry.store.names import DEFAULT_CONTEXT, context_of, parse_scope, parse_subject, qualified
from registry.store.proposal import Proposal, propose
from registry.store.records import Config, Mode, Submission
from registry.store.registration import import_version
from registry.store.registry import Registry
from registry.store.settings import settings_of, store_config


class RemoteVersion(Submission):
    """A version as another registry shows it."""

    subject: str
    deleted: bool = False


@dataclass
class RemoteSnapshot:
    """Another registry's content. Each context's `last_ids` count deleted schemas too."""

    versions: list[RemoteVersion] = field(default_factory=list)
    configs: dict[str, Config] = field(default_factory=dict)
    last_ids: dict[str, int] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)


@dataclass
class CopyResult:
    """The result of a copy. `warnings` name the copied versions that the gate cannot read."""

    copied: int = 0
    unchanged: int = 0
    skipped: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def copy_into(registry: Registry, snapshot: RemoteSnapshot) -> CopyResult:
    """Copy a snapshot. Each version has its own transaction, so a second run finishes an interrupted one."""
    outcome = CopyResult(skipped=list(snapshot.left_out))
    with registry.writing() as tables:
        settings_of(tables, DEFAULT_CONTEXT).require_writable()
        # Messages carry the ids of skipped and deleted schemas too, so no new schema may get one.
        last_ids = Counter(snapshot.last_ids)
        for each in snapshot.versions:
            last_ids |= Counter({context_of(each.subject): each.id})
        for context, id in last_ids.items():
            tables.use_ids_up_to(id, context)
        for scope, config in snapshot.configs.items():
            store_config(tables, parse_scope(scope), config)
    for original in _dependencies_first(snapshot.versions):
        name = f"{original.subject} v{original.version}"
        try:
            copied = _copy(registry, original)
        except InputError as error:
            outcome.skipped.append(f"{name}: {error}")
            continue
        if copied is None:
            outcome.unchanged += 1
            continue
        outcome.copied += 1
        try:
            read_source(copied.source)
        except SchemaError as error:
            outcome.warnings.append(f"{name}: {error}")
    return outcome


def _copy(registry: Registry, original: RemoteVersion) -> Proposal | None:
    """Copy one version. Return None if this registry already has it, with the same id and state."""
    subject = parse_subject(original.subject)
    with registry.writing() as tables:
        settings = settings_of(tables, subject)
        proposal = propose(tables, replace(settings, mode=Mode.IMPORT), original, normalize=False)
        wanted = (original.version, original.id, original.deleted)
        if any((each.number, each.schema.id, each.deleted) == wanted for each in proposal.matches):
            return None
        settings.require_writable()
        import_version(tables, proposal)
        tables.mark(subject, original.version, deleted=original.deleted)
    return proposal


def _dependencies_first(versions: list[RemoteVersion]) -> list[RemoteVersion]:
    by_place = {(each.subject, each.version): each for each in versions}
    needs = {
        place: [
            (qualified(to.subject, context_of(each.subject)).removeprefix(":.:"), to.version)
            for to in each.references
        ]
        for place, each in by_place.items()
    }
    try:
        return [by_place[place] for place in TopologicalSorter(needs).static_order() if place in by_place]
    except CycleError as error:
        raise InputError(f"These versions refer to one another: {error.args[1]}. Delete one there.") from None
