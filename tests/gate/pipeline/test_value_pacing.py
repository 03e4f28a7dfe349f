"""In a steady flow the watch judges small batches together, and stores what it learns less often."""

import json
import time
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import pytest

from gate.ledger import entries
from gate.pipeline.value_memory import ValueMemory
from registry import clock
from tests.gate.pipeline.test_value_checks import HOLDING, found, landed, orders, taught
from tests.support.project import Project, batch_of


@pytest.fixture
def project(tmp_path, quick_broker):
    """With a broker of its own, since `status` asks for the lag."""
    return Project(tmp_path, kafka=quick_broker)


@contextmanager
def steady(project, monkeypatch, **stream):
    """Yields a function that lands a batch some seconds later, in a worker that has just landed ten.

    No rows stand for one broken message.
    """
    now = SimpleNamespace(seconds=0, time=time.time, monotonic=lambda: now.seconds)
    monkeypatch.setattr(clock, "source", now)
    with taught(project, **stream).services() as services:
        pipeline = services.pipeline(services.stream("s"))

        def land(rows, after=1):
            now.seconds += after
            start = pipeline.committer.settle().snapshot.progress.positions[0]
            pipeline.land(batch_of([json.dumps(each).encode() for each in rows] or [b"{"], start, 0))

        for _ in range(10):
            land(orders())
        yield land


@pytest.mark.parametrize(("count", "more"), [(2000, 0), (1999, 1), (100, 1), (50, 3)])
def test_small_batches_are_judged_in_pairs_or_once_they_fill_a_window(project, monkeypatch, count, more):
    with steady(project, monkeypatch) as land:
        land(orders(count=count, state="lost"))
        for _ in range(more):
            assert found(project) == []
            land(orders(count=count))
    assert found(project) == [("state", "new_code")]


@pytest.mark.parametrize("waits", [[4, 4, 1], [6]], ids=["time", "pause"])
def test_rows_wait_for_ten_seconds_or_until_a_pause_at_most(project, monkeypatch, waits):
    with steady(project, monkeypatch) as land, project.services() as services:
        land(orders(count=1))
        for wait in waits:
            assert ValueMemory(services.ledger, "s").window == {}
            land(orders(count=1), wait)
        assert ValueMemory(services.ledger, "s").window["amount"].records == 1 + len(waits)


def test_a_check_that_holds_does_not_wait_for_a_steady_flow(project, monkeypatch):
    with steady(project, monkeypatch, checks=HOLDING) as land:
        land(orders(100))
    assert landed(project) == 11 * 200


def test_rows_that_wait_are_dropped_when_another_commits_as_that_may_be_an_erasure(project, monkeypatch):
    with steady(project, monkeypatch) as land:
        land(orders(state="ann@example.com"))
        project.feed(*orders())
        land(orders(state="lost"))
    [event] = project.events("value_drift")
    assert [each["after"] for each in event["changes"]] == ['"lost"']


@pytest.mark.parametrize("between", [[], orders(gift=True)], ids=["a dead letter", "a new column"])
def test_rows_that_wait_outlast_the_workers_own_commits(project, monkeypatch, between):
    with steady(project, monkeypatch) as land:
        land(orders(state="lost"))
        land(between)
        land(orders())
    assert found(project) == [("state", "new_code")]


def test_a_column_that_is_widened_while_rows_wait_is_watched_on(project, monkeypatch):
    with steady(project, monkeypatch) as land:
        land(orders(boxes=1))
        land(orders(boxes=1.5, state="lost"))
        land(orders(boxes=1.5))
    assert found(project) == [("state", "new_code")]


def unsaved(project):
    """Returns by how many landed records the ledger's profiles are behind, and its history."""
    with project.services() as services:
        memory = ValueMemory(services.ledger, "s")
        count = services.committer(services.stream("s")).snapshot().progress.landed
        return count - memory.profiles["amount"].records, count - memory.earlier()[0].records


@pytest.mark.parametrize(
    ("count", "waits"), [(2000, [4, 4, 2]), (2000, [1, 6]), (9000, [0, 0])], ids=["time", "pause", "records"]
)
def test_what_was_learned_is_stored_after_ten_seconds_a_pause_or_20000_records(
    project, monkeypatch, count, waits
):
    with steady(project, monkeypatch) as land:
        land(orders(count=count))
        for number, wait in enumerate(waits, 1):
            assert unsaved(project) == (number * count, number * count)
            land(orders(count=count), wait)
        assert unsaved(project) == (0, 0)


def test_a_drift_is_stored_at_once_with_all_that_was_learned_before(project, monkeypatch):
    with steady(project, monkeypatch) as land:
        land(orders(count=2000))
        land(orders(100, count=2000))
        assert unsaved(project) == (0, 0)
    project.feed(*orders(100))
    assert found(project) == [("amount", "magnitude")]


def test_a_batch_that_fills_no_window_stores_what_was_learned_before(project, monkeypatch):
    with steady(project, monkeypatch) as land:
        land(orders(count=2000))
        land(orders(count=7))
        assert unsaved(project) == (7, 7)


def test_a_batch_whose_commit_fails_is_learned_from_once(project, monkeypatch):
    with steady(project, monkeypatch) as land:
        full = OSError("No space left")
        with mock.patch.object(entries, "stage", side_effect=full), pytest.raises(OSError, match="No space"):
            land(orders(count=2000))
        land(orders(count=2000))
        assert unsaved(project) == (0, 0)


@pytest.mark.parametrize("dead_letters", [0, 1])
def test_what_was_not_stored_does_not_bring_an_erased_value_back(project, monkeypatch, dead_letters):
    with steady(project, monkeypatch) as land:
        land([*orders(count=1999), *orders(count=1, user="ann")])
        assert unsaved(project) == (2000, 2000)
        project.ask("erase", "s", "--where", "user=ann", "--reason", "Asked")
        for _ in range(dead_letters):
            land([])
        land(orders(count=2000, user="bob"), 6)
    with project.services() as services:
        assert ValueMemory(services.ledger, "s").profiles["user"].code_set.known == ("bob",)
