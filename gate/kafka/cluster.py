"""Asks the brokers about topics, their offsets and single messages."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing, contextmanager
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from confluent_kafka import (
    OFFSET_INVALID,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from gate.config.load import Config
from gate.kafka.clients import new_admin, new_consumer
from gate.kafka.faults import explain
from gate.kafka.sampler import Sampler
from registry.errors import UnavailableError

# What brokers before Kafka 2.8, and some that only speak its protocol, give as every topic's id.
NO_TOPIC_ID = "AAAAAAAAAAAAAAAAAAAAAA"
_LONGEST_SECONDS = 10.0
_FIRST, _END = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]


class Topic(NamedTuple):
    """A Kafka topic. `id` distinguishes it from an earlier one of that name, unless it is `NO_TOPIC_ID`."""

    name: str
    id: str
    partitions: tuple[int, ...]


class TopicEnds(NamedTuple):
    """A topic and its partitions' end offsets. With no `topic` it is missing, or `error` says why not."""

    topic: Topic | None = None
    ends: Mapping[int, int] = {}
    error: UnavailableError | None = None


class Cluster:
    """Thread-safe requests. Each raises `UnavailableError` without an answer within `seconds`.

    Its clients last as long as it does, because each new one must connect, log in and fetch a token.
    """

    def __init__(self, config: Config, seconds: float = _LONGEST_SECONDS) -> None:
        self._config = config
        self._seconds = min(seconds, config.timeouts.call_seconds)
        self._last_error: list[KafkaError] = []
        self._admin = new_admin(config, partial(_keep_last, self._last_error))
        self._has_controller = False
        self._sampler = Sampler(config, self._seconds)
        isolation = str(config.kafka.get("isolation.level", "read_committed"))
        self._isolation = IsolationLevel.__members__[isolation.upper()]

    def topic_names(self) -> list[str]:
        with self._outages():
            return list(self._admin.list_topics(timeout=self._seconds).topics)

    def topic(self, name: str) -> Topic | None:
        with self._outages(name):
            return self._describe([name])[name].result()

    def bounds(self, topic: Topic) -> tuple[dict[int, int], dict[int, int]]:
        """Return each partition's first offset, and its end offset up to the first open transaction."""
        return self._offsets(topic, _FIRST), self._offsets(topic, _END)

    def survey(self, names: Collection[str]) -> dict[str, TopicEnds]:
        """Return the ends of many topics, from two requests. An error of one topic spoils no other."""
        found: dict[str, TopicEnds] = {}
        with self._outages():
            described = self._describe(names)
        for name, answer in described.items():
            try:
                with self._outages(name):
                    found[name] = TopicEnds(answer.result())
            except UnavailableError as error:
                found[name] = TopicEnds(error=error)
        topics = [each.topic for each in found.values() if each.topic]
        answers = self._list_offsets(topics, _END)
        for topic in topics:
            try:
                found[topic.name] = TopicEnds(topic, self._collect(topic, answers))
            except UnavailableError as error:
                found[topic.name] = TopicEnds(error=error)
        return found

    def offsets_at(self, topic: Topic, moment: datetime) -> dict[int, int]:
        """Return each partition's first offset at or after `moment`, omitting partitions that have none."""
        return self._offsets(topic, OffsetSpec.for_timestamp(max(0, int(moment.timestamp() * 1000))))

    def group_offsets(self, topic: Topic, group: str) -> dict[int, int]:
        with self._outages(), closing(new_consumer(self._config, group)) as consumer:
            wanted = [TopicPartition(topic.name, each) for each in topic.partitions]
            committed = consumer.committed(wanted, self._seconds)
            if error := next((each.error for each in committed if each.error), None):
                raise KafkaException(error)
            return {each.partition: each.offset for each in committed if each.offset >= 0}

    def messages_at(self, topic: Topic, offsets: Mapping[int, int]) -> dict[int, Message]:
        """Return each partition's first message at or after its offset, omitting those that have none."""
        with self._outages(topic.name):
            return self._sampler.first_messages(topic.name, offsets) if offsets else {}

    def ensure_topic(self, name: str) -> None:
        """Create the topic with the broker's defaults, if it is missing."""
        if self.topic(name) is None and self._has_controller:
            with self._outages(name):
                created = self._admin.create_topics([NewTopic(name, -1)], request_timeout=self._seconds)[name]
                if _code(created) != KafkaError.TOPIC_ALREADY_EXISTS:
                    created.result()

    def _describe(self, names: Collection[str]) -> dict[str, Future[Topic | None]]:
        """Return each topic, None if it is missing, or its error."""
        found: dict[str, Future[Topic | None]] = {name: Future() for name in names}
        if not self._has_controller:
            metadata = self._admin.list_topics(min(names), self._seconds)
            self._has_controller = metadata.controller_id in metadata.brokers
            if not self._has_controller:  # Admin requests need one, which librdkafka's mock broker lacks.
                if not str(metadata.cluster_id).startswith("mockCluster"):
                    error = KafkaError(KafkaError.NOT_CONTROLLER, "the cluster has no controller")
                    raise KafkaException(error)
                metadata = self._admin.list_topics(timeout=self._seconds)
                for name, topic in found.items():
                    mock, id_ = metadata.topics.get(name), f"{metadata.cluster_id}/{name}"
                    topic.set_result(Topic(name, id_, tuple(mock.partitions)) if mock else None)
                return found
        answers = self._admin.describe_topics(TopicCollection(list(names)), request_timeout=self._seconds)
        for name, answer in answers.items():
            if _code(answer) == KafkaError.UNKNOWN_TOPIC_OR_PART:
                found[name].set_result(None)
            elif failure := answer.exception():
                found[name].set_exception(failure)
            else:
                partitions = tuple(each.id for each in answer.result().partitions)
                found[name].set_result(Topic(name, str(answer.result().topic_id), partitions))
        return found

    def _offsets(self, topic: Topic, spec: OffsetSpec) -> dict[int, int]:
        return self._collect(topic, self._list_offsets([topic], spec))

    def _list_offsets(self, topics: Iterable[Topic], spec: OffsetSpec) -> dict[tuple[str, int], Future[Any]]:
        wanted = {TopicPartition(topic.name, each): spec for topic in topics for each in topic.partitions}
        if not wanted:
            return {}
        answers = self._admin.list_offsets(
            wanted, isolation_level=self._isolation, request_timeout=self._seconds
        )
        return {(place.topic, place.partition): answer for place, answer in answers.items()}

    def _collect(self, topic: Topic, answers: Mapping[tuple[str, int], Future[Any]]) -> dict[int, int]:
        with self._outages(topic.name):
            offsets = {each: answers[topic.name, each].result().offset for each in topic.partitions}
            if OFFSET_INVALID in offsets.values():  # The client reports no error for a request that failed.
                raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE, "a leader gave no offsets"))
        return {partition: offset for partition, offset in offsets.items() if offset >= 0}

    @contextmanager
    def _outages(self, topic: str | None = None) -> Iterator[None]:
        """Turn the client's errors into `UnavailableError`."""
        try:
            yield
        except KafkaException as raised:
            self._admin.poll(0)  # A time-out says little. The errors that led to it say why.
            error = raised.args[0]
            if error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT):
                error, topic = next(iter(self._last_error), error), None
            raise UnavailableError(explain(error, self._config, topic)) from None
        self._admin.poll(0)
        self._last_error.clear()


def _code(answer: Future[Any]) -> int | None:
    """Wait for an admin request, and return the code of its error, if any."""
    error = answer.exception()
    return int(error.args[0].code()) if isinstance(error, KafkaException) else None


def _keep_last(last_error: list[KafkaError], error: KafkaError) -> None:
    if error.code() != KafkaError._ALL_BROKERS_DOWN:
        last_error[:] = [error]
