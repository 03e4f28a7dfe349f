"""Checks that a stream's `protect` does not contradict its other settings."""

from gate.config.errors import ConfigError, Keys
from gate.config.settings import StreamSettings
from gate.model.names import HEADER_PREFIX
from gate.model.protection import DROP, HASH, KEEP, Protection
from gate.model.selectors import WHOLE_KEY, with_key_prefix
from registry.model import paths


def protect_of(settings: StreamSettings) -> dict[str, str]:
    return {with_key_prefix(path): mode for path, mode in settings.protect.items()}


def protect_with_types(settings: StreamSettings) -> dict[str, str]:
    """Add what any event type protects, since a message that a split stream holds may be of that type."""
    return {
        path: mode for each in (*settings.types.values(), settings) for path, mode in protect_of(each).items()
    }


def check_protect(settings: StreamSettings, keys: Keys) -> None:
    if not (protect := protect_of(settings)):
        return
    protection, current, split = Protection.of(protect), settings.current_table, settings.split_by

    def refuse(problem: str) -> ConfigError:
        return ConfigError((*keys, "protect"), problem)

    if not settings.managed:
        raise refuse("with `managed: false` a loader writes the table, and the gate cannot protect it.")
    if paths.ROOT in protect:
        raise refuse("name the fields to protect. An empty path is the whole record.")
    for path in (each for each in protect if protect[each] == KEEP and protection.mode(each) != KEEP):
        raise refuse(f"`{path}` cannot be kept inside a field that is hashed or dropped. List the others.")
    if split and split != "record":
        named = split.field or paths.child(paths.ROOT, f"{HEADER_PREFIX}{split.header}")
        if protection.mode(named):
            raise refuse(f"`split_by` names tables after the values of `{named}`, so it cannot be protected.")
    if current is None:
        return
    for path in (*current.order_by, *filter(None, [current.deleted])):
        if protection.mode(path) in (HASH, DROP):
            raise refuse(f"`current` needs the values of `{path}`. Use `keep` for it.")
    for path in (*current.key, WHOLE_KEY):
        if protection.mode(path) == DROP:
            raise refuse(f"`current` tells rows apart by `{path}`. Use `hash` for it.")
    for path in current.key if protection.mode(WHOLE_KEY) == HASH else ():
        if protection.mode(path) != HASH:
            raise refuse(f"a tombstone's hashed `_key` would not find its row. Hash `{path}` too.")
