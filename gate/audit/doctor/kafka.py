"""Tries Kafka's login, the consumer group, and the topics that the gate reads and fills."""

from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from gate.audit.doctor.findings import Trial, faults_of
from gate.config.load import Config
from gate.config.settings import GroupStart
from gate.config.streams import Stream, dead_letter_topic, streams_for
from gate.kafka.clients import new_admin
from gate.kafka.cluster import Cluster
from gate.model.fault import Fault
from gate.runtime.retry import retrying
from registry.errors import UnavailableError

_DENIED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)


def kafka(config: Config) -> Iterator[Trial]:
    if not config.kafka:
        fix = "Set bootstrap.servers under `kafka`, unless you only ingest files."
        yield "connection", [Fault("The config names no broker, so none was tried.", fix, is_warning=True)]
        return
    broker = _Broker(config)
    yield "connection", []
    streams = [each for each in streams_for(config, broker.topics) if each.settings.managed]
    for key, settings in config.streams.items():
        if settings.is_pattern and settings.managed and all(each.key != key for each in streams):
            fix = "Check the pattern, and that an ACL allows Read on its topics."
            yield (
                f"pattern {key}",
                [Fault("It matches no topic that the gate can see.", fix, is_warning=True)],
            )
    group = str(config.kafka.get("group.id", config.names.group))
    # A new cluster has no coordinator for a moment.
    yield f"group {group}", retrying(partial(broker.group_faults, group))
    for stream in streams:
        yield f"topic {stream.topic}", broker.source_faults(stream)
    for topic in dict.fromkeys(
        [config.names.changes, *(dead_letter_topic(config, s.topic) for s in streams)]
    ):
        yield f"topic {topic}", broker.target_faults(topic)


class _Broker:
    """Asks the broker which operations it would allow. One that does not say is taken to allow all."""

    def __init__(self, config: Config) -> None:
        self._seconds = config.timeouts.call_seconds
        self._cluster = Cluster(config, self._seconds)
        self.topics = set(self._cluster.topic_names())
        self._admin = new_admin(config, lambda _: None)
        metadata = self._admin.list_topics(timeout=self._seconds)
        self._takes_admin_requests = metadata.controller_id in metadata.brokers

    def group_faults(self, group: str) -> list[Fault]:
        if not self._takes_admin_requests:
            return []
        answers = self._admin.describe_consumer_groups(
            [group], include_authorized_operations=True, request_timeout=self._seconds
        )
        return _lacking(answers[group], AclOperation.READ, f"the group {group}")

    def source_faults(self, stream: Stream) -> list[Fault]:
        if faults := self._lacking_on_topic(stream.topic, AclOperation.READ):
            return faults
        topic = self._cluster.topic(stream.topic) if stream.topic in self.topics else None
        if topic is None:
            return [Fault("The topic does not exist.", f"Create it, or correct streams.{stream.key}.topic.")]
        # Offsets come from the partitions' leaders, whose advertised addresses may be out of reach.
        faults = faults_of(partial(self._cluster.bounds, topic))
        start = stream.settings.start
        if isinstance(start, GroupStart) and faults_of(
            partial(self._cluster.group_offsets, topic, start.group)
        ):
            fix = f"Add an ACL that allows Describe on the group {start.group}."
            faults.append(Fault("The gate cannot read the offsets that `start` names.", fix))
        return faults

    def target_faults(self, name: str) -> list[Fault]:
        faults = self._lacking_on_topic(name, AclOperation.WRITE)
        if name in self.topics or not self._takes_admin_requests:
            return faults
        trial = self._admin.create_topics(
            [NewTopic(name, -1)], validate_only=True, request_timeout=self._seconds
        )
        error = _error(trial[name])
        if error and error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
            problem = f"The topic is missing, and the gate cannot create it: {error.str().rstrip('.')}."
            fix = f"Create it, or add an ACL that allows Create on the topic {name}."
            if error.code() not in _DENIED:
                fix = "Create it, or choose another `names.changes` or `names.dead_letters`."
            faults.append(Fault(problem, fix))
        return faults

    def _lacking_on_topic(self, name: str, operation: AclOperation) -> list[Fault]:
        if not self._takes_admin_requests:
            return []
        answers = self._admin.describe_topics(
            TopicCollection([name]), include_authorized_operations=True, request_timeout=self._seconds
        )
        return _lacking(answers[name], operation, f"the topic {name}")


def _lacking(description: Future[Any], operation: AclOperation, resource: str) -> list[Fault]:
    """Return the fault, if any, that keeps the gate from an operation. The resource need not exist."""
    error = _error(description)
    if error and error.code() in (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.GROUP_ID_NOT_FOUND):
        return []
    if error and error.code() not in _DENIED:
        raise UnavailableError(f"Kafka cannot describe {resource}: {error.str()}. Check the brokers.")
    allowed = [] if error else description.result().authorized_operations
    if allowed is None or operation in allowed:
        return []
    name = operation.name.capitalize()
    return [
        Fault(
            f"The gate is not authorized to {name} {resource}.",
            f"Add an ACL that allows {name} on {resource}.",
        )
    ]


def _error(answer: Future[Any]) -> KafkaError | None:
    try:
        answer.result()
    except KafkaException as raised:
        error: KafkaError = raised.args[0]
        return error
    return None
