"""Lists a config's streams and watched tables, and finds each in an earlier version of the config (pure)."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from gate.audit.watched import table_parts
from gate.config.consistency import with_types
from gate.config.errors import Keys
from gate.config.load import Config
from gate.config.settings import StreamSettings, WatchedTable
from gate.config.streams import Stream, find_stream
from registry.errors import InputError


class ConfigEntry(NamedTuple):
    """A stream, or an entry of `live.tables`. `keys` lead to it in the config.

    `table` is the database's address, the schema and the name.
    """

    name: str
    keys: Keys
    settings: StreamSettings | WatchedTable
    table: tuple[str, str, str]
    topic: str | None = None

    @property
    def stream(self) -> str | None:
        return self.name if isinstance(self.settings, StreamSettings) else None


def entries_of(config: Config) -> Iterator[ConfigEntry]:
    for name, keys, settings in with_types(config):
        # A type's entry that has no contract of its own would be checked against another record's.
        if name in config.streams or as_stream(config, str(keys[1])).settings.types[str(keys[-1])].contract:
            table = as_stream(config, name).table
            topic = (settings.topic or name) if name in config.streams else name
            yield ConfigEntry(name, keys, settings, ("", table.schema, table.name), topic)
    for at, watched in enumerate(config.live.tables):
        parts = "", watched.table
        with suppress(InputError):  # `watched_faults` reports it.
            parts = table_parts(watched.table)
        database = "" if watched.db in (None, config.landing) else watched.model_dump_json(include={"db"})
        yield ConfigEntry(watched.table, ("live", "tables", at), watched, (database, *parts))


def as_stream(config: Config, name: str) -> Stream:
    """Return the stream of an entry. Without its topic, a pattern is a stream like any other."""
    own = [name] if name in config.streams else [each for each in config.streams if name.startswith(each)]
    streams = {each: config.streams[each].model_copy(update={"topic": None}) for each in own}
    return find_stream(config.model_copy(update={"streams": streams}), name)


def predecessors(earlier: Config, present: Config) -> dict[Keys, ConfigEntry]:
    """Map each present entry's keys to the earlier entry that shares most of its table, name and topic.

    An earlier entry has one successor, so a second stream on a topic is new.
    """
    were = list(entries_of(earlier))
    pairs = ((_shared(old, new), new.keys, old) for new in entries_of(present) for old in were)
    found: dict[Keys, ConfigEntry] = {}
    taken: set[Keys] = set()
    related = (pair for pair in pairs if any(pair[0]))
    for _, keys, old in sorted(related, key=lambda pair: (sum(pair[0]), pair[0]), reverse=True):
        if keys not in found and old.keys not in taken:
            found[keys] = old
            taken.add(old.keys)
    return found


def _shared(old: ConfigEntry, new: ConfigEntry) -> tuple[bool, bool, bool]:
    are_streams = bool(old.stream and new.stream)
    return (
        old.table == new.table,
        are_streams and old.name == new.name,
        are_streams and old.topic == new.topic,
    )
