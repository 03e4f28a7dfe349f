"""Creates Kafka clients from the config's properties, and fixes those that the gate's guarantees need."""

import logging
import re
from collections.abc import Callable
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from gate.config.load import Config
from gate.kafka.msk import with_iam
from registry.errors import InputError, UnavailableError
from registry.text import redacted

T = TypeVar("T")

log = logging.getLogger("driftgate")

_STRATEGY = "partition.assignment.strategy"
_SECRET = re.compile(r"password|secret|key\.pem|jaas")
_EVERY_CLIENT = {"bootstrap.servers": "localhost:9092", "client.id": "driftgate", "log_level": 0}
_CONSUMER = {
    "isolation.level": "read_committed",
    "fetch.queue.backoff.ms": 10,  # The default, a second, leaves the consumer idle two thirds of the time.
    "fetch.wait.max.ms": 100,
    "queued.max.messages.kbytes": 32 * 1024,
    "fetch.max.bytes": 16 * 2**20,
    "check.crcs": True,
    # An added partition waits for the next refresh, as does a topic that joins the subscription while no
    # connection is usable.
    "topic.metadata.refresh.interval.ms": 5000,
}
# Under the newer `consumer` protocol the broker sets these.
_CLASSIC_GROUP = {
    # Workers' subscriptions differ at times, and `cooperative-sticky` can then abort the process.
    _STRATEGY: "roundrobin",
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
}
# The ledger keeps the offsets. An offset that the broker no longer has must be an error, not a silent jump.
_FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "enable.partition.eof": True,
}
_SAMPLING = {"max.partition.fetch.bytes": 64 * 1024, "queued.min.messages": 1, "fetch.wait.max.ms": 10}
_PRODUCER = {
    "enable.idempotence": True,
    "queue.buffering.max.kbytes": 64 * 1024,
}


def new_consumer(config: Config, group: str | None = None) -> Consumer:
    return _consumer(config, {"group.id": group} if group else {})


def new_sampling_consumer(config: Config) -> Consumer:
    """Return a consumer that fetches little ahead, for reading single messages."""
    return _consumer(config, _SAMPLING)


def new_producer(config: Config) -> Producer:
    delivery = {"delivery.timeout.ms": int(max(1, config.timeouts.call_seconds) * 1000)}
    own = _PRODUCER | delivery | _timeouts(config)
    return _client(Producer, own | config.kafka | {"delivery.report.only.error": True})


def new_admin(config: Config, on_error: Callable[[KafkaError], None]) -> AdminClient:
    own = {"allow.auto.create.topics": False} | _timeouts(config)
    return _client(AdminClient, own | config.kafka | {"error_cb": on_error})


def is_cooperative(config: Config) -> bool:
    """Return whether a rebalance moves single partitions. An eager one first revokes them all."""
    return not _is_classic(config) or "cooperative" in str(config.kafka.get(_STRATEGY))


def _is_classic(config: Config) -> bool:
    return config.kafka.get("group.protocol", "classic") == "classic"


def _consumer(config: Config, chosen: dict[str, Any]) -> Consumer:
    classic = _CLASSIC_GROUP if _is_classic(config) else {}
    defaults = {"group.id": config.names.group, **_CONSUMER, **classic, **_timeouts(config)}
    return _client(Consumer, defaults | config.kafka | chosen | _FIXED | {"error_cb": _report})


def _timeouts(config: Config) -> dict[str, Any]:
    """Return the properties that make a client drop a silent connection, and soon open another."""
    milliseconds = int(min(max(2, config.timeouts.call_seconds), 300) * 1000)
    return {
        "socket.timeout.ms": milliseconds,
        "socket.connection.setup.timeout.ms": milliseconds,
        "reconnect.backoff.max.ms": milliseconds // 4,
    }


def _client(kind: Callable[[dict[str, Any]], T], properties: dict[str, Any]) -> T:
    try:
        return kind(with_iam(_EVERY_CLIENT | properties))
    except (KafkaException, ValueError, TypeError) as error:
        cause = error.args[0].str() if isinstance(error, KafkaException) else str(error)
        secrets = [str(value) for key, value in properties.items() if value and _SECRET.search(key)]
        cause = redacted(cause, secrets).rstrip(".")
        if (
            isinstance(error, KafkaException)
            and error.args[0].code() == KafkaError.SASL_AUTHENTICATION_FAILED
        ):
            raise UnavailableError(f"Kafka is unavailable: {cause}. Check the token's provider.") from None
        raise InputError(f"kafka: {cause}. These keys are librdkafka's properties.") from None


def _report(error: KafkaError) -> None:
    if error.code() != KafkaError._TRANSPORT:  # Each broker that is down says so again and again.
        log.warning("Kafka: %s", error.str())
