"""Runs librdkafka's in-memory test broker for two hours, and prints its address."""

import argparse
import time

from confluent_kafka import Producer

argparse.ArgumentParser(description=__doc__).parse_args()
host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
for topic in ("orders", "orders.dlq", "driftgate.changes"):
    [broker] = host.list_topics(topic, timeout=10).brokers.values()  # Asking for a topic makes it.
print(f"{broker.host}:{broker.port}", flush=True)
time.sleep(2 * 60 * 60)
