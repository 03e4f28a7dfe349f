"""The fixture `live`: a project whose stream `s` reads a topic of its own on Apache Kafka."""

import json
import uuid
from contextlib import contextmanager

import pytest

from gate.actions.status import healths, known_streams
from tests.support.kafka import PATIENCE, wait_until
from tests.support.project import Project


class LiveProject(Project):
    def __init__(self, folder, kafka, partitions=1, topic_config=None, **settings):
        self.kafka = kafka
        self.topic = kafka.create_topic("s", partitions, topic_config)
        self.group, self.changes = f"group-{uuid.uuid4().hex}", f"changes-{uuid.uuid4().hex}"
        brisk = {
            "bootstrap.servers": kafka.bootstrap,
            "session.timeout.ms": 3000,
            "heartbeat.interval.ms": 300,
        }
        defaults = {
            "kafka": brisk,
            "names": {"group": self.group, "changes": self.changes},
            "batch": {"seconds": 0.1},
        }
        super().__init__(folder, **defaults | settings)

    def configure(self, stream=None, /, **settings):
        if stream is not None or "streams" not in self.settings | settings:
            stream = {"topic": self.topic} | (stream or {})
        return super().configure(stream, **settings)

    def register(self, schema, subject=None, **options):
        return super().register(schema, subject or f"{self.topic}-value", **options)

    def send(self, *values, partition=0, topic=None):
        """Dicts are plain JSON."""
        values = (json.dumps(each).encode() if isinstance(each, dict) else each for each in values)
        self.kafka.produce(topic or self.topic, ({"value": each, "partition": partition} for each in values))

    def run(self):
        return self.cli("run", "--until-idle")

    def drain(self):
        result = self.run()
        assert result.status == 0, result

    @contextmanager
    def worker(self, *options):
        """A `driftgate run` process, which must exit 0 on SIGTERM unless the test has ended it."""
        process = self.start("run", *options)
        try:
            yield process
            if process.poll() is None:
                process.terminate()
                assert process.wait(PATIENCE) == 0, self.output
        finally:
            process.kill()
            process.wait()

    def wait_for(self, consumed, stream="s"):
        with self.services() as services:
            committer = services.committer(services.stream(stream))
            wait_until(lambda: committer.snapshot().progress.consumed >= consumed, f"{consumed} are consumed")

    def wait_for_states(self, **expected):
        """Waits until the ledger has these streams in these states, and returns all streams' health."""
        found = {}

        def reached():
            found.update(healths(services, streams))
            return all(found[name].state == state for name, state in expected.items())

        with self.services() as services:
            streams = known_streams(services)
            try:
                wait_until(reached, f"the states are {expected}")
            except TimeoutError as error:
                error.add_note(f"They are { {name: found[name] for name in expected} }")
                raise
        return found

    def add_topics(self, prefix, count):
        """Makes topics, and returns the settings of a stream for each, named `prefix` and a number."""
        streams = {
            f"{prefix}{number}": {"topic": f"{self.topic}-{prefix}{number}"} for number in range(count)
        }
        self.kafka.create_named_topics([each["topic"] for each in streams.values()])
        return streams

    def send_to_each(self, streams, value):
        topics = [each["topic"] for each in streams.values()]
        self.kafka.produce(topics[0], [{"topic": topic, "value": value} for topic in topics])


@pytest.fixture
def live(tmp_path, kafka):
    return LiveProject(tmp_path, kafka)
