import pytest

from gate.model.health import Health, Report, State, health_of

NOW = 1000


def report(state, *, since=1, beat=995, expires=1025, superseded=False):
    return Report("w", Health(State(state), f"why {state}", since), frozenset(), beat, expires, superseded)


@pytest.mark.parametrize(
    ("reports", "state", "since"),
    [
        pytest.param([], "no_worker", None, id="never run"),
        pytest.param([report("idle"), report("landing", since=2)], "landing", 2, id="one of two lands"),
        pytest.param([report("landing"), report("failing", since=2)], "failing", 2, id="one of two fails"),
        pytest.param(
            [report("failing", since=3), report("failing", since=2)], "failing", 2, id="the earlier"
        ),
        pytest.param([report("failing"), report("stopped", since=2)], "stopped", 2, id="a stop comes first"),
        pytest.param([report("stopped", expires=NOW), report("idle")], "idle", 1, id="a dead worker's word"),
        pytest.param([report("landing", beat=960, expires=990)], "no_worker", 960, id="no heartbeat"),
        pytest.param([report("failing", expires=995)], "no_worker", 995, id="ended while failing"),
        pytest.param([report("stopped", expires=995)], "stopped", 1, id="a stop outlasts its worker"),
        pytest.param([report("stopped", expires=995, superseded=True)], "no_worker", 995, id="until mended"),
    ],
)
def test_reports_add_up_to_one_state(reports, state, since):
    found = health_of(reports, NOW)
    assert (found.state, found.since) == (state, since)


def test_a_stream_that_its_loader_writes_needs_no_worker():
    assert health_of([], NOW, managed=False).state == "idle"
