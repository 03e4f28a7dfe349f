"""The commit protocol, with a failure at each of its steps and with workers that overtake each other."""

import json
from contextlib import nullcontext
from unittest import mock

import pytest

from gate.archive import Archive
from gate.ledger import entries
from gate.ledger.database import Ledger
from registry.errors import UnavailableError
from tests.support.project import batch_of

BATCH = [{"n": 2, "new": 1}, {"n": [3]}, {"n": 4}]


class Killed(BaseException):
    pass


def encoded(values):
    return [json.dumps(each).encode() for each in values]


def dying(owner, name, *, after, error=Killed):
    original = getattr(owner, name)

    def die(*arguments):
        if after:
            original(*arguments)
        raise error

    return mock.patch.object(owner, name, die)


def assert_exactly_once(project):
    assert project.column("n") == [1, 2, 4]
    assert project.held() == [("schema", 1)]
    assert project.kinds() == ["created", "evolved", "held"]
    assert project.ask("log", "--verify")["intact"]


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("step", ["archive", "stage", "commit", "settle"])
def test_a_death_at_any_step_neither_loses_nor_repeats(project_on, sink, step, after):
    project_on.feed({"n": 1})
    owner, name = {"archive": (Archive, "write"), "commit": (type(sink), "commit")}.get(step, (entries, step))
    with dying(owner, name, after=after), pytest.raises(Killed):
        project_on.feed(*BATCH, start=1)
    project_on.feed(*BATCH, start=1)
    assert_exactly_once(project_on)


def test_a_config_edit_after_an_unsettled_write_does_not_judge_it_again(project_on, sink):
    project_on.feed({"n": 1})
    with dying(type(sink), "commit", after=True), pytest.raises(Killed):
        project_on.feed({"n": 2, "new": 1}, start=1)
    project_on.configure({"policy": "frozen"}).feed({"n": 2, "new": 1}, {"n": 3}, start=1)
    assert (project_on.column("n"), project_on.holds()) == ([1, 2, 3], [])


@pytest.mark.parametrize("written", [False, True])
def test_an_unknown_outcome_is_found_out(project_on, sink, written):
    project_on.feed({"n": 1})
    with project_on.services() as services:
        pipeline = services.pipeline(services.stream("s"))
        with (
            dying(type(sink), "commit", after=written, error=UnavailableError),
            pytest.raises(UnavailableError),
        ):
            pipeline.land(batch_of(encoded(BATCH), 1))
        pipeline.land(batch_of(encoded(BATCH), 1))
    assert_exactly_once(project_on)


def test_a_worker_that_was_overtaken_is_fenced(project_on, monkeypatch):
    monkeypatch.setattr(Ledger, "locked", lambda *_: nullcontext(False))
    project_on.feed({"n": 1})
    with project_on.services() as slow:
        commit = slow.sink.commit

        def commit_late(what):
            slow.sink.commit = commit
            project_on.feed(*BATCH[:2], start=1)
            return commit(what)

        slow.sink.commit = commit_late
        slow.pipeline(slow.stream("s")).land(batch_of(encoded(BATCH), 1))
    assert_exactly_once(project_on)


def test_two_workers_that_each_add_fields_keep_every_value(project_on):
    with project_on.services() as first, project_on.services() as second:
        pipelines = [each.pipeline(each.stream("s")) for each in (first, second)]
        for turn in range(40):
            for partition, pipeline in enumerate(pipelines):
                pipeline.land(batch_of(encoded([{chr(97 + partition) * (turn + 1): turn}]), turn, partition))
    assert [
        {name: value for name, value in row.items() if value is not None} for row in project_on.rows()
    ] == [{letter * (turn + 1): turn} for letter in "ab" for turn in range(40)]


def test_a_batch_beyond_a_gap_is_not_committed(project):
    project.feed({"n": 1})
    project.feed({"n": 3}, start=2)
    project.feed({"n": 1}, {"n": 2}, {"n": 3}, start=0)
    assert project.column("n") == [1, 2, 3]


def test_a_long_outage_does_not_fill_the_archive(project):
    project.feed({"n": 1})
    with project.services() as services:
        pipeline = services.pipeline(services.stream("s"))
        for _ in range(5):
            with (
                dying(type(services.sink), "commit", after=False, error=UnavailableError),
                pytest.raises(UnavailableError),
            ):
                pipeline.land(batch_of(encoded(BATCH), 1))
        assert len(services.archive.list("s")) == 2
