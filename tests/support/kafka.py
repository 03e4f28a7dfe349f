"""Apache Kafka on loopback, fetched through Maven, and the fixture `kafka`."""

import hashlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import pytest
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AclBinding, AclBindingFilter, AdminClient, NewTopic, OffsetSpec
from filelock import FileLock

from tests.support.ports import free_port

POM = Path(__file__).with_name("kafka-pom.xml")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "driftgate-tests"
PATIENCE = 120
SASL_USER, SASL_PASSWORD = "driftgate", "test-password"
LIMITED_USERS = [f"limited{number}" for number in range(50)]


class KafkaMissingError(Exception):
    """This machine lacks a program that is needed to run Kafka."""


class KafkaCluster:
    """What tests do to any broker."""

    def __init__(self, bootstrap):
        self.bootstrap = bootstrap

    def settings(self, **more):
        return {"bootstrap.servers": self.bootstrap, "log_level": 2, **more}

    def create_topic(self, prefix, partitions=1, config=None):
        """Returns the new topic's name, which is unique, once it can be written to."""
        return self.create_named_topic(f"{prefix}-{uuid.uuid4().hex[:10]}", partitions, config)

    def create_named_topic(self, name, partitions=1, config=None):
        self.create_named_topics([name], partitions, config)
        return name

    def create_named_topics(self, names, partitions=1, config=None):
        admin = AdminClient(self.settings())
        for answer in admin.create_topics(
            [NewTopic(each, partitions, config=config or {}) for each in names]
        ).values():
            answer.result(PATIENCE)
        wait_until(lambda: all(_is_served(admin, each, partitions) for each in names), f"{names} are ready")

    def delete_topic(self, name):
        admin = AdminClient(self.settings())
        admin.delete_topics([name])[name].result(PATIENCE)
        wait_until(lambda: name not in admin.list_topics(timeout=PATIENCE).topics, f"topic {name} is gone")

    def produce(self, topic, messages):
        """Each message is a value (bytes or None) or a dict of arguments for `Producer.produce`."""
        failures = []
        settings = {
            "enable.idempotence": True,
            "message.max.bytes": 100_000_000,  # leave the limit to the broker
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
        }
        producer = Producer(self.settings(**settings))
        producer.list_topics(topic, PATIENCE)  # or the first message waits for a periodic look-up
        for message in messages:
            arguments = {"topic": topic} | (message if isinstance(message, dict) else {"value": message})
            try:
                producer.produce(**arguments)
            except BufferError:
                producer.flush(PATIENCE)
                producer.produce(**arguments)
        if producer.flush(PATIENCE):
            raise TimeoutError(f"messages for {topic} were not delivered")
        if failures:
            raise KafkaException(failures[0])

    def read(self, topic):
        """All committed messages, by partition and offset. A topic that does not exist has none."""
        settings = {"group.id": "test-reader", "enable.auto.commit": False, "enable.partition.eof": True}
        messages = []
        with closing(Consumer(self.settings(**settings, **{"fetch.wait.max.ms": 10}))) as consumer:
            unfinished = set(consumer.list_topics(topic, PATIENCE).topics[topic].partitions)
            consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unfinished])
            while unfinished:
                message = consumer.poll(PATIENCE)
                if message is None:
                    raise TimeoutError(f"the end of {topic} was not reached")
                if not message.error():
                    messages.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())
                else:
                    raise KafkaException(message.error())
        return sorted(messages, key=lambda message: (message.partition(), message.offset()))


class LimitedUser:
    """A SASL user who may do only what `allow` has granted. `settings` is the config's `kafka`."""

    def __init__(self, broker, name):
        self.settings = broker.sasl_settings() | {"sasl.username": name}
        self._admin, self._principal = AdminClient(broker.settings()), f"User:{name}"

    def allow(self, kind, name, *operations):
        """`kind` is `topic`, `group` or `cluster`, whose name is `kafka-cluster`."""
        kind = "broker" if kind == "cluster" else kind
        for operation in operations:
            acl = (kind, name, "literal", self._principal, "*", operation, "allow")
            for answer in self._admin.create_acls([AclBinding(*acl)]).values():
                answer.result(PATIENCE)
            in_force = partial(self._admin.describe_acls, AclBindingFilter(*acl))
            wait_until(lambda in_force=in_force: in_force().result(PATIENCE), "the ACL is in force")
        return self


class KafkaBroker(KafkaCluster):
    """One KRaft node. It keeps its data and ports over `stop` and `start`; leaving `with` deletes them.

    Only a `limited_user` needs ACLs. Clients that come through a proxy from `proxy_address` to `behind_proxy`
    stay on it, since that listener advertises the proxy.
    """

    def __init__(self, heap="512m"):
        self._java = [
            "java",
            f"-Xmx{heap}",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-cp",
            _classpath(),
        ]
        self._folder = Path(tempfile.mkdtemp(prefix="driftgate-kafka-"))
        self._process = None
        self._unused = list(LIMITED_USERS)
        addresses = (f"127.0.0.1:{free_port()}" for _ in range(5))
        plain, self.sasl_bootstrap, self._controller, self.proxy_address, self.behind_proxy = addresses
        super().__init__(plain)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop(kill=True)
        shutil.rmtree(self._folder)

    def sasl_settings(self):
        return {
            "bootstrap.servers": self.sasl_bootstrap,
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "PLAIN",
            "sasl.username": SASL_USER,
            "sasl.password": SASL_PASSWORD,
        }

    def limited_user(self):
        return LimitedUser(self, self._unused.pop())

    @contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def start(self):
        properties = self._folder / "server.properties"
        if not properties.exists():
            properties.write_text("".join(f"{key}={value}\n" for key, value in self._properties().items()))
            cluster = uuid.uuid4().hex[:21] + "A"  # 16 bytes in base64
            _run(*self._java, "kafka.tools.StorageTool", "format", "-t", cluster, "-c", properties)
        with (self._folder / "broker.log").open("ab") as log:
            self._process = subprocess.Popen([*self._java, "kafka.Kafka", properties], stdout=log, stderr=log)
        wait_until(self._answers, "Kafka answers")

    def stop(self, kill=False):
        if self._process:
            self._process.kill() if kill else self._process.terminate()
            self._process.wait(PATIENCE)
            self._process = None

    def log_of(self, topic, partition):
        """The file of a partition's first segment. Cutting it while the broker is down loses messages."""
        return self._folder / "data" / f"{topic}-{partition}" / f"{0:020}.log"

    def restart(self):
        self.stop()
        self.start()

    def _answers(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"Kafka stopped:\n{(self._folder / 'broker.log').read_text()[-4000:]}")
        try:
            return bool(AdminClient(self.settings(log_level=0)).list_topics(timeout=1).brokers)
        except KafkaException:
            return False

    def _properties(self):
        clients = f"PLAINTEXT://{self.bootstrap},SASL_PLAINTEXT://{self.sasl_bootstrap}"
        users = " ".join(f'user_{each}="{SASL_PASSWORD}"' for each in (SASL_USER, *LIMITED_USERS))
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self._controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{clients},PROXIED://{self.behind_proxy},CONTROLLER://{self._controller}",
            "advertised.listeners": f"{clients},PROXIED://{self.proxy_address}",
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,PROXIED:PLAINTEXT,CONTROLLER:PLAINTEXT"
            ),
            "sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER",
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
                f"org.apache.kafka.common.security.plain.PlainLoginModule required {users};"
            ),
            # This takes any unsigned JWT, and its `sub` is the user.
            "listener.name.sasl_plaintext.oauthbearer.sasl.jaas.config": (
                "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
                f'unsecuredLoginStringClaim_sub="{SASL_USER}";'
            ),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:ANONYMOUS;User:{SASL_USER}",
            "log.dirs": (self._folder / "data").as_posix(),
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.backoff.ms": 500,
            "log.cleaner.dedupe.buffer.size": 8 * 1024 * 1024,
        }


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.05)


def _is_served(admin, topic, partitions):
    wanted = {TopicPartition(topic, number): OffsetSpec.latest() for number in range(partitions)}
    try:
        return all(answer.result() for answer in admin.list_offsets(wanted, request_timeout=2).values())
    except KafkaException:
        return False


def _classpath():
    _require("java", "Java 17 or later")
    CACHE.mkdir(parents=True, exist_ok=True)
    cached = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}.classpath"
    with FileLock(cached.with_suffix(".lock")):
        if not cached.exists() or not all(
            Path(jar).is_file() for jar in cached.read_text().split(os.pathsep)
        ):
            _require("mvn", "Maven")
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
            _run("mvn", "--batch-mode", "--quiet", "--file", POM, goal, f"-Dmdep.outputFile={cached}")
        return cached.read_text()


def _require(program, name):
    if not shutil.which(program):
        raise KafkaMissingError(f"Kafka needs {name}: install it, or name a broker in DRIFTGATE_TEST_KAFKA")


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


def _broker_or_skip():
    try:
        return KafkaBroker()
    except KafkaMissingError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def kafka():
    """A broker that all tests share. It does not create topics by itself."""
    if bootstrap := os.environ.get("DRIFTGATE_TEST_KAFKA"):
        yield KafkaCluster(bootstrap)
    else:
        with _broker_or_skip() as broker:
            yield broker


@pytest.fixture
def own_kafka():
    """A broker for one test, which may stop and restart it."""
    with _broker_or_skip() as broker:
        yield broker
