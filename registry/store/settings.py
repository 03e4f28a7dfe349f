"""The config and mode of each subject, and of the registry as a whole."""

from dataclasses import dataclass

from registry.compatibility.levels import Level
from registry.store.errors import not_permitted, subject_not_found
from registry.store.names import GLOBAL, parse_subject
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
    config = configs.get(subject, Config()).over(configs.get(GLOBAL, Config()))
    mode = modes.get(GLOBAL, Mode.READWRITE)
    if mode is not Mode.READONLY_OVERRIDE:
        mode = modes.get(subject, mode)
    return SubjectSettings(subject, config, mode, configs.get(subject), modes.get(subject))


def through_alias(tables: Tables, subject: str) -> SubjectSettings:
    """Return the settings of a subject, or of its alias's target. An alias of an alias is not followed."""
    settings = settings_of(tables, subject)
    alias = settings.own_config and settings.own_config.alias
    return settings_of(tables, parse_subject(alias)) if alias else settings


def real_name(tables: Tables, subject: str) -> str:
    return through_alias(tables, subject).subject


def update_config(tables: Tables, subject: str, changes: Config) -> Config:
    settings = settings_of(tables, subject)
    if changes.alias:
        parse_subject(changes.alias)
    settings.require_writable()
    merged = changes.over(settings.own_config or Config())
    store_config(tables, subject, merged)
    return merged


def store_config(tables: Tables, subject: str, config: Config) -> None:
    tables.set(subject, "config", config.model_dump_json(by_alias=True, exclude_defaults=True))


def delete_config(tables: Tables, subject: str) -> SubjectSettings:
    """Delete a subject's own config, and return its settings as they were."""
    settings = settings_of(tables, subject)
    if settings.own_config is None and subject != GLOBAL:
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
    if settings.own_mode is None and subject != GLOBAL:
        raise subject_not_found(subject)
    tables.set(subject, "mode", None)
    return settings.own_mode or settings.mode


def _clear_for_import(tables: Tables, scope: str) -> None:
    subjects = tables.subjects("", Show.ALL) if scope == GLOBAL else [scope]
    if any(tables.newest(subject) for subject in subjects):
        raise not_permitted(
            f"Cannot import since found existing subjects. {_scope(scope)} has live versions: "
            "delete them, or pass force=true to import beside them."
        )
    for subject in subjects:
        for number, id in tables.ids_in(subject, Show.ALL).items():
            if scope == GLOBAL or not tables.referrers(subject, number, Show.ALL):
                tables.purge(subject, number, id)


def _scope(subject: str) -> str:
    return "The registry" if subject == GLOBAL else f"Subject '{subject}'"
