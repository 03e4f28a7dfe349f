"""The settings of one event type of a split stream: the stream's own, with its entry in `types` on top."""

from typing import Any

from gate.config.errors import ConfigError, Keys
from gate.config.settings import StreamSettings
from gate.model.event_types import Split, suffix_of

# These are about reading the topic, which is done once for all types.
_OF_THE_TOPIC = (
    "topic",
    "start",
    "split_by",
    "types",
    "managed",
    "format",
    "envelope",
    "on_hold",
    "lag_seconds",
)
_NOT_INHERITED = {"split_by", "types", "table", "renamed_from"}


def split_of(settings: StreamSettings) -> Split | None:
    by, listed = settings.split_by, frozenset(map(suffix_of, settings.types))
    if by is None or by == "record":
        return Split(by, None, settings.limits.types, listed) if by else None
    return Split("field" if by.field else "header", by.field or by.header, settings.limits.types, listed)


def own_settings(settings: StreamSettings, suffix: str) -> StreamSettings:
    """Return a type's entry in `types`, or an empty one."""
    listed = (each for name, each in settings.types.items() if suffix_of(name) == suffix)
    return next(listed, StreamSettings())


def type_settings(settings: StreamSettings, suffix: str) -> StreamSettings:
    """Return the settings in force for a type. Its own `consumers` replace the stream's."""
    own = own_settings(settings, suffix).model_dump(exclude_unset=True)
    inherited = settings.model_dump(exclude_unset=True, exclude=_NOT_INHERITED | (own.keys() & {"consumers"}))
    return StreamSettings.model_validate(merged(inherited, own))


def merged(base: Any, override: Any) -> Any:
    """Return settings with others on top. Sections merge key by key, and an empty one changes nothing."""
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {key: merged(base.get(key), value) for key, value in override.items()}
    return base if override is None and isinstance(base, dict) else override


def check_split(settings: StreamSettings, keys: Keys) -> None:
    if settings.types and not settings.split_by:
        raise ConfigError((*keys, "types"), "it needs `split_by`, which says how to tell a message's type.")
    if settings.split_by and settings.on_hold == "pause":
        problem = "`pause` cannot go with `split_by`, where one type's hold would stop all. Use `continue`."
        raise ConfigError((*keys, "on_hold"), problem)
    names: dict[str, str] = {}
    for name, own in settings.types.items():
        if settings.split_by == "record" and "." in name:
            problem = f"a type is named without its namespace. Write `{name.rpartition('.')[2]}`."
            raise ConfigError((*keys, "types", name), problem)
        if (first := names.setdefault(suffix_of(name), name)) != name:
            raise ConfigError((*keys, "types", name), f"it is the same type as `{first}`. Keep one of them.")
        shared = [(key,) for key in _OF_THE_TOPIC if key in own.model_fields_set]
        for inner in shared + [("limits", "types")] * ("types" in own.limits.model_fields_set):
            raise ConfigError((*keys, "types", name, *inner), "all types share it. Set it on the stream.")
