from datetime import UTC, datetime

import pytest

from gate.config.load import load_config
from gate.kafka.cluster import Cluster
from registry.errors import UnavailableError
from tests.support.proxy import Proxy


@pytest.mark.parametrize(
    ("ask", "answer"),
    [
        pytest.param(Cluster.bounds, ({0: 0}, {0: 1}), id="bounds"),
        pytest.param(
            lambda *given: Cluster.offsets_at(*given, datetime(2020, 1, 1, tzinfo=UTC)), {0: 0}, id="time"
        ),
    ],
)
def test_offsets_that_a_leader_does_not_give_are_an_outage_and_not_an_empty_log(live, ask, answer):
    kafka = live.kafka
    live.configure(kafka={"bootstrap.servers": kafka.proxy_address}).send({"n": 1})
    ports = (int(each.rpartition(":")[2]) for each in (kafka.behind_proxy, kafka.proxy_address))
    with Proxy(*ports) as proxy:
        cluster = Cluster(load_config(live.config))
        topic = cluster.topic(live.topic)
        assert ask(cluster, topic) == answer
        proxy.pause()
        cluster._seconds = 0.3
        with pytest.raises(UnavailableError):
            ask(cluster, topic)
