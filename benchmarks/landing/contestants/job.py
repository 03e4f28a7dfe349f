"""What a contestant is asked to do, and how the Python ones read Kafka."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from confluent_kafka import Consumer, KafkaException, Message

# The fetch settings that the gate uses by default.
TUNING = {
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
    "queued.max.messages.kbytes": 32 * 1024,
    "fetch.max.bytes": 16 * 2**20,
}
PAGE = 5000
NO_DOWNLOADS = {"autoinstall_known_extensions": False}


@dataclass(frozen=True)
class Job:
    """Land `messages` of the topic. `ready_made` is an Arrow file of all that the topic has."""

    bootstrap: str
    registry: str
    topic: str
    format: str
    messages: int
    group: str
    destination: str
    ready_made: str

    @classmethod
    def given(cls) -> Self:
        return cls(**json.loads(sys.argv[1]))

    def consumer(self) -> Consumer:
        own = {"bootstrap.servers": self.bootstrap, "group.id": self.group, "enable.auto.commit": False}
        consumer = Consumer(TUNING | own | {"auto.offset.reset": "earliest"})
        consumer.subscribe([self.topic])
        return consumer

    def pages(self, consumer: Consumer) -> Iterator[list[Message]]:
        left = self.messages
        while left:
            page = consumer.consume(min(PAGE, left), 0.1)
            if error := next(filter(None, map(Message.error, page)), None):
                raise KafkaException(error)
            if page:
                left -= len(page)
                yield page
