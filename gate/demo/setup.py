"""Sets up the demo in a folder: a broker, a config and a registry server."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import Producer

from gate.config.load import Config, load_config
from gate.demo.producers import Shop, order_schema
from gate.web.server import serving

_TOPICS = ("orders", "parcels", "users", "views")
_CONFIG = """\
kafka:
  bootstrap.servers: {bootstrap}
  group.protocol: consumer
streams:
  orders:
    contract: orders.avsc
    consumers:
      finance: {{policy: strict, reads: [order_id, amount], owner: finance-data}}
      warehouse: {{policy: landing, reads: [order_id, quantity]}}
  parcels: {{}}
  users: {{envelope: debezium}}
  views: {{}}
"""


@contextmanager
def demo_environment(folder: Path, port: int = 0) -> Iterator[tuple[Config, Shop, str]]:
    """Start a mock broker and a server, and yield the config, the producers and the server's URL."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    broker = next(iter(host.list_topics(timeout=10).brokers.values()))
    bootstrap = f"{broker.host}:{broker.port}"
    (folder / "orders.avsc").write_text(order_schema(1))
    (folder / "driftgate.yml").write_text(_CONFIG.format(bootstrap=bootstrap))
    config = load_config(folder / "driftgate.yml")
    # The test broker makes a topic when a producer asks for it, and in no other way.
    for topic in (*_TOPICS, *(f"{each}.dlq" for each in _TOPICS), config.names.changes):
        host.list_topics(topic, timeout=10)
    with serving(config, port) as url:
        yield config, Shop(bootstrap, url), url
