"""The test broker can do what other tests rely on."""

import pytest
from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient


def test_messages_are_read_back_by_partition_and_offset(kafka):
    topic = kafka.create_topic("round-trip", partitions=3)
    kafka.produce(topic, [{"value": b"b", "partition": 2}, {"key": b"k", "partition": 0}])
    found = [(message.partition(), message.key(), message.value()) for message in kafka.read(topic)]
    assert found == [(0, b"k", None), (2, None, b"b")]
    kafka.delete_topic(topic)
    assert kafka.read(topic) == []


def test_a_refused_message_fails_the_test_that_sent_it(kafka):
    topic = kafka.create_topic("small", config={"max.message.bytes": "1000"})
    with pytest.raises(KafkaException, match="MSG_SIZE_TOO_LARGE"):
        kafka.produce(topic, [bytes(2000)])


def test_aborted_transactions_are_not_read(kafka):
    topic = kafka.create_topic("transactions")
    producer = Producer(kafka.settings(**{"transactional.id": topic}))
    producer.init_transactions(60)
    for value, end in [(b"kept", producer.commit_transaction), (b"undone", producer.abort_transaction)]:
        producer.begin_transaction()
        producer.produce(topic, value)
        producer.flush(60)
        end(60)
    assert [message.value() for message in kafka.read(topic)] == [b"kept"]


def test_a_restarted_broker_keeps_its_data_and_takes_a_password(own_kafka):
    topic = own_kafka.create_topic("lasting")
    own_kafka.produce(topic, [b"one"])
    own_kafka.restart()
    assert [message.value() for message in own_kafka.read(topic)] == [b"one"]
    assert topic in AdminClient(own_kafka.sasl_settings()).list_topics(timeout=60).topics


def test_a_limited_user_sees_only_what_is_allowed(kafka):
    topic, user = kafka.create_topic("acl"), kafka.limited_user()
    admin = AdminClient(user.settings)
    assert topic not in admin.list_topics(timeout=60).topics
    user.allow("topic", topic, "DESCRIBE")
    assert list(admin.list_topics(timeout=60).topics) == [topic]
