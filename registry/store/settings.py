"""The config and mode of each subject, and each context."""

from dataclasses import dataclass
from functools import reduce

from registry.compatibility.levels import Level
from registry.store.contract_rules import check_modes
from registry.store.errors import not_permitted, subject_not_found
from registry.store.names import (
    DEFAULT_CONTEXT,
    GLOBAL_CONTEXT,
    context_name,
    context_of,
    parse_subject,
    qualified,
)
from registry.store.records import Config, Mode, Show
from registry.store.tables import Tables


@dataclass(frozen=True)
class SubjectSettings:
    """The config and mode in force for a subject. The `own_` ones are set on the subject itself."""

    subject: str
    config: Config
    mode: Mode
    own_config: Config | None
    own_mode: Mode | None

    @property
    def context(self) -> str:
        return context_of(self.subject)

    @property
    def level(self) -> Level:
        return self.config.compatibility or Level.BACKWARD

    def require_writable(self) -> None:
        if self.mode in (Mode.READONLY, Mode.READONLY_OVERRIDE):
            raise not_permitted(f"{_scope(self.subject)} is in read-only mode. Set its mode to READWRITE.")


def settings_of(tables: Tables, subject: str) -> SubjectSettings:
    stored = tables.settings(subject)
    configs = {
        scope: Config.model_validate_json(v) for (scope, name), v in stored.items() if name == "config"
    }
    modes = {scope: Mode(value) for (scope, name), value in stored.items() if name == "mode"}
    outward = subject, context_of(subject), GLOBAL_CONTEXT
    config = reduce(Config.over, (configs.get(each, Config()) for each in outward))
    mode = next((modes[each] for each in outward if each in modes), Mode.READWRITE)
    if Mode.READONLY_OVERRIDE in map(modes.get, (*outward[1:], DEFAULT_CONTEXT)):
        mode = Mode.READONLY_OVERRIDE
    return SubjectSettings(subject, config, mode, configs.get(subject), modes.get(subject))


def through_alias(tables: Tables, subject: str) -> SubjectSettings:
    """Return the settings of a subject, or of its alias's target. An alias of an alias is not followed."""
    settings = settings_of(tables, subject)
    alias = settings.own_config and settings.own_config.alias
    return settings_of(tables, parse_subject(qualified(alias, settings.context))) if alias else settings


def real_name(tables: Tables, subject: str) -> str:
    return through_alias(tables, subject).subject


def update_config(tables: Tables, subject: str, changes: Config) -> Config:
    settings = settings_of(tables, subject)
    if changes.alias:
        parse_subject(changes.alias)
    check_modes(changes.default_rule_set)
    check_modes(changes.override_rule_set)
    settings.require_writable()
    merged = changes.over(settings.own_config or Config())
    store_config(tables, subject, merged)
    return merged


def store_config(tables: Tables, subject: str, config: Config) -> None:
    tables.set(subject, "config", config.model_dump_json(by_alias=True, exclude_defaults=True))


def delete_config(tables: Tables, subject: str) -> SubjectSettings:
    """Delete a subject's own config, and return its settings as they were."""
    settings = settings_of(tables, subject)
    if settings.own_config is None and subject != DEFAULT_CONTEXT:
        raise subject_not_found(subject)
    settings.require_writable()
    tables.set(subject, "config", None)
    return settings


def set_mode(tables: Tables, subject: str, mode: Mode, *, force: bool) -> None:
    if mode is Mode.IMPORT and not force and settings_of(tables, subject).mode is not Mode.IMPORT:
        _clear_for_import(tables, subject)
    tables.set(subject, "mode", mode.value)


def delete_mode(tables: Tables, subject: str) -> Mode:
    """Delete a subject's own mode, and return the mode as it was."""
    settings = settings_of(tables, subject)
    if settings.own_mode is None and subject != DEFAULT_CONTEXT:
        raise subject_not_found(subject)
    tables.set(subject, "mode", None)
    return settings.own_mode or settings.mode


def _clear_for_import(tables: Tables, scope: str) -> None:
    is_context = scope == context_of(scope)
    subjects = tables.subjects(scope, Show.ALL) if is_context else [scope]
    if any(tables.newest(subject) for subject in subjects):
        raise not_permitted(
            f"Cannot import since found existing subjects. {_scope(scope)} has live versions: "
            "delete them, or pass force=true to import beside them."
        )
    # A version that something outside the scope refers to must stay, and so must all that it refers to.
    left = [(each, *version) for each in subjects for version in tables.ids_in(each, Show.ALL).items()]
    while free := [each for each in left if not tables.referrers(*each[:2], Show.ALL)]:
        for subject, number, id in free:
            tables.purge(subject, number, id)
        left = sorted(set(left) - set(free))


def _scope(scope: str) -> str:
    if scope == context_of(scope):
        return f"Context '{context_name(scope)}'" if scope else "The registry"
    return f"Subject '{scope}'"
