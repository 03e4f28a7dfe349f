"""Sends each line of standard input to the topic in the first argument, on the broker in $KAFKA."""

import argparse
import os
import sys

from confluent_kafka import Producer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("topic")
topic, broker = parser.parse_args().topic, os.environ["KAFKA"]
failures = []
producer = Producer({"bootstrap.servers": broker, "message.timeout.ms": 10_000})
for line in filter(None, map(str.strip, sys.stdin)):
    producer.produce(topic, line, on_delivery=lambda error, _: error and failures.append(error))
producer.flush()
if failures:
    sys.exit(f"Not sent: {failures[0].str()}. Is there a broker at {broker} with the topic {topic}?")
