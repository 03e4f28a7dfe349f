"""Resolves the config's `streams`, patterns included, to each stream's topic, table and rules."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from gate.config.event_types import split_of, type_settings
from gate.config.load import Config
from gate.config.protect import protect_of
from gate.config.settings import ConsumerSettings, Limits, StreamSettings
from gate.model.bare import BareSchema
from gate.model.consumer import Consumer
from gate.model.current import CurrentRules
from gate.model.event_types import SEPARATOR, suffix_of, type_stream_name
from gate.model.names import storable_name
from gate.model.rules import Caps, Rules
from gate.model.table import TableName
from registry.drift.policies import Policy, build_policies, find_policy
from registry.errors import InputError
from registry.wording import suggestion_or_list

_DEFAULT_LIMITS = Limits()


@dataclass(frozen=True)
class Stream:
    """One topic, with its table and rules. `key` is its entry in the config, which may be a pattern's.

    The stream of one event type has the split stream as its `parent`, which reads the topic for it.
    """

    name: str
    topic: str
    table: TableName
    view_schema: str
    rules: Rules
    settings: StreamSettings
    key: str
    parent: "Stream | None" = None

    @property
    def suffix(self) -> str | None:
        """For the stream of an event type, what its name adds to its parent's."""
        return self.name.removeprefix(type_stream_name(self.parent.name, "")) if self.parent else None

    @property
    def subject(self) -> str:
        return f"{self.topic}-value"

    @property
    def table_names(self) -> list[str]:
        """The names of its landing table and of any current table."""
        return [str(self.table), *([str(self.rules.current.name)] if self.rules.current else [])]


def named_streams(config: Config) -> list[Stream]:
    return [_stream(config, name, each) for name, each in config.streams.items() if not each.is_pattern]


def streams_for(config: Config, topics: Iterable[str]) -> list[Stream]:
    """Return the named streams, and a stream for each of these topics that a pattern matches."""
    matched = (_matched_stream(config, topic) for topic in sorted(topics) if not _type_named(config, topic))
    return named_streams(config) + [stream for stream in matched if stream]


def streams_named(config: Config, names: Collection[str]) -> list[Stream]:
    """Return the config's streams, and those of patterns and event types that are among `names`."""
    types = filter(None, (_type_named(config, name) for name in names))
    topics = {*names, *(each.parent.name for each in types if each.parent)}
    return [
        each
        for stream in streams_for(config, topics)
        for each in (stream, *types_among(config, stream, names))
    ]


def types_among(config: Config, stream: Stream, names: Collection[str]) -> list[Stream]:
    """Return the streams of a split stream's types that have one of these names, or that it lists."""
    if (split := stream.rules.split) is None:
        return []
    prefix = type_stream_name(stream.name, "")
    suffixes = split.listed | {name.removeprefix(prefix) for name in names if name.startswith(prefix)}
    return [type_stream(config, stream, each) for each in sorted(suffixes)]


def type_stream(config: Config, parent: Stream, suffix: str) -> Stream:
    settings = type_settings(parent.settings, suffix).model_copy(
        update={"topic": parent.topic, "format": parent.settings.format}
    )
    stream = _stream(config, type_stream_name(parent.name, suffix), settings, parent.key)
    beside = TableName(parent.table.schema, storable_name(type_stream_name(parent.table.name, suffix)))
    rules = replace(stream.rules, is_event_type=True)
    return dataclasses.replace(
        stream, table=stream.table if settings.table else beside, rules=rules, parent=parent
    )


def find_stream(config: Config, name: str) -> Stream:
    settings = config.streams.get(name)
    if settings and not settings.is_pattern:
        return _stream(config, name, settings)
    if stream := _type_named(config, name) or _matched_stream(config, name):
        return stream
    if settings:
        raise InputError(f"`{name}` is a pattern. Its streams are named after the topics that it matches.")
    raise InputError(f"The config has no stream `{name}`.{suggestion_or_list(name, config.streams, 'Known')}")


def dead_letter_topic(config: Config, topic: str) -> str:
    return config.names.dead_letters.replace("{topic}", topic)


def rules_of(
    policies: Mapping[str, Policy],
    policy: str,
    consumers: Mapping[str, ConsumerSettings | None],
    limits: Limits = _DEFAULT_LIMITS,
) -> Rules:
    """Build the rules of a stream or a watched table. A consumer without settings takes the defaults."""
    readers = []
    for name, given in consumers.items():
        each = given or ConsumerSettings()
        own_policy = find_policy(each.policy, policies)
        readers.append(Consumer(name, own_policy, tuple(each.reads), each.owner, each.blocking, each.null_as))
    caps = Caps(limits.new_columns_per_batch, limits.new_columns_per_day, limits.columns)
    return Rules(find_policy(policy, policies), caps, tuple(readers))


def is_type_name(config: Config, name: str) -> bool:
    return _type_named(config, name) is not None


def _type_named(config: Config, name: str) -> Stream | None:
    """Return the event type's stream with this name, if it starts with the name of a split stream."""
    for separator in re.finditer(f"(?={SEPARATOR}(.+))", name):
        prefix, suffix = name[: separator.start()], separator[1]
        settings = config.streams.get(prefix)
        parent = (
            _stream(config, prefix, settings)
            if settings and not settings.is_pattern
            else _matched_stream(config, prefix)
        )
        if parent and parent.rules.split and suffix == suffix_of(suffix):
            return type_stream(config, parent, suffix)
    return None


def _matched_stream(config: Config, topic: str) -> Stream | None:
    """Return the stream that a pattern makes of a topic. Internal topics and the gate's own never match."""
    dead_letters = re.escape(config.names.dead_letters).replace(re.escape("{topic}"), ".+")
    is_internal = topic == "_schemas" or topic.startswith(("__", "_confluent-"))
    if topic == config.names.changes or is_internal or re.fullmatch(dead_letters, topic):
        return None
    named = {name: each for name, each in config.streams.items() if not each.is_pattern}
    if any(topic in (name, each.topic) for name, each in named.items()):
        return None
    for key, settings in config.streams.items():
        if settings.is_pattern and re.match(settings.topic or "", topic):
            return _stream(config, topic, settings.model_copy(update={"topic": topic}), key)
    return None


def _stream(config: Config, name: str, settings: StreamSettings, key: str | None = None) -> Stream:
    rules = rules_of(build_policies(config.policies), settings.policy, settings.consumers, settings.limits)
    json_paths = frozenset(settings.json_columns)
    schema, _, table = settings.table.rpartition(".") if settings.table else ("", "", name)
    return Stream(
        name=name,
        topic=settings.topic or name,
        table=TableName(schema or config.names.landing, storable_name(table)),
        view_schema=config.names.published,
        rules=replace(
            rules,
            json_paths=json_paths,
            text_paths=frozenset(settings.as_text),
            pause_on_hold=settings.on_hold == "pause",
            enforce_constraints=settings.enforce_constraints,
            key_format=settings.key_format,
            partition_by=None if settings.partition_by is None else tuple(settings.partition_by),
            partition_column=settings.partition_column,
            format=settings.format if isinstance(settings.format, str) else "bare",
            bare=() if isinstance(settings.format, str) else (BareSchema(settings.format.source),),
            envelope=settings.envelope,
            current=_current(settings, TableName(config.names.current, storable_name(name))),
            consumers_from="dbt" if config.consumers_from else None,
            split=split_of(settings),
            protect=protect_of(settings),
            key_columns=settings.key_columns,
            header_columns=tuple(dict.fromkeys(settings.header_columns)),
        ),
        settings=settings,
        key=key or name,
    )


def _current(settings: StreamSettings, name: TableName) -> CurrentRules | None:
    if (given := settings.current_table) is None:
        return None
    return CurrentRules(name, tuple(given.key), tuple(given.order_by), given.deleted, given.placeholder)
