"""Words Kafka's errors, each with its fix."""

from confluent_kafka import KafkaError

from gate.config.load import Config

_CHECK_CONFIG = "Check the config's `kafka`."


def explain(error: KafkaError, config: Config, topic: str | None = None) -> str:
    """Return what went wrong and what to do next. `topic` is the one that the request was about."""
    cause, group = error.str().rstrip("."), config.names.group
    group = str(config.kafka.get("group.id", group))
    match error.code():
        case KafkaError.GROUP_AUTHORIZATION_FAILED:
            return (
                f"Kafka has not authorized the gate to join the group `{group}`. Add an ACL that allows Read "
                "on that group, or set `names.group` to one that it may use."
            )
        case KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return (
                f"Kafka has not authorized the gate to use the topic {topic or 'that it asked for'}. Add an "
                "ACL that allows Read on a stream's topic, or Write and Create on one that the gate fills."
            )
        case KafkaError.CLUSTER_AUTHORIZATION_FAILED:
            return f"Kafka refused the gate: {cause}. Add an ACL that allows IdempotentWrite on the cluster."
        case KafkaError.INCONSISTENT_GROUP_PROTOCOL:
            return (
                f"The group `{group}` has a member with another assignment strategy or protocol. Give all "
                "workers the same release and `partition.assignment.strategy`, or set `names.group` to a "
                "group that no other program uses."
            )
        case KafkaError.TOPIC_EXCEPTION if "collide" in cause:
            return (
                f"Kafka cannot create the topic {topic}, because its name clashes with another's: {cause}. "
                "To Kafka, `.` and `_` in a name are the same. Choose another `names.dead_letters` or "
                "`names.changes`."
            )
        case KafkaError._AUTHENTICATION | KafkaError.SASL_AUTHENTICATION_FAILED:
            return f"Kafka is unavailable: {cause}. Check the credentials in the config's `kafka`."
    if topic:
        return f"Kafka is unavailable for {topic}: {cause}. {_CHECK_CONFIG}"
    return f"Kafka is unavailable: {cause}. {_CHECK_CONFIG}"
