"""The campaign's short form. `make chaos` runs the long one."""

import re

import pytest

from tests.chaos.campaign import Campaign
from tests.chaos.victim import UNFENCED

FAULTS = {
    "duckdb": [
        ("kill at a step", "after commit"),
        ("operate", "approve"),
        ("full disk",),
        ("silence a service", "registry"),
        ("kill at a step", "before commit"),
    ],
    "postgres": [
        ("kill at a step", "after commit"),
        ("operate", "approve"),
        ("restart the database",),
        ("freeze a service", "warehouse"),
        ("operate", "rebuild"),
        ("freeze at a step", "before commit"),
    ],
    "iceberg": [
        ("kill at a step", "after commit"),
        ("operate", "erase"),
        ("restart the registry",),
        ("operate", "approve types"),
        ("black hole", "broker"),
        ("freeze at a step", "before commit"),
        ("operate", "rebuild"),
    ],
}


@pytest.mark.parametrize("kind", FAULTS)
def test_every_message_ends_in_exactly_one_place(kind, kafka, postgres):
    postgres.start()
    with Campaign(kind, kafka, postgres, seed=1) as campaign:
        for fault in FAULTS[kind]:
            campaign.apply(*fault)
            campaign.traffic.evolution += 1
        assert campaign.verdict() == {}, campaign.log.read_text()


def test_the_checker_fails_without_the_head_check(kafka, postgres):
    postgres.start()
    with Campaign("postgres", kafka, postgres, seed=1, environment={UNFENCED: "1"}) as campaign:
        campaign.apply("kill at a step", "after archive")
        campaign.apply("freeze until overtaken", "before commit")
        assert campaign.verdict()["repeated"] > 0, campaign.log.read_text()


def test_the_liveness_checks_fail_for_a_worker_without_deadlines(kafka, postgres, capsys):
    with Campaign("duckdb", kafka, postgres, seed=1, call_seconds=3600) as campaign:
        campaign.liveness.seconds = 1
        campaign.apply("silence a service", "registry")
        assert {"the state of s did not say why", "s did not land after a fault"} <= {
            *campaign.liveness.found
        }
    assert re.search(r"did not land after a fault.*\n.* silence a service registry", capsys.readouterr().out)
