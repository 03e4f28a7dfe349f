import threading
from unittest import mock

import pytest

from gate.config.settings import BatchSettings
from gate.worker.start_offsets import TopicPosition
from gate.worker.stream_monitor import GroupView, StreamMonitor
from gate.worker.stream_task import JobKind, StreamTask
from gate.worker.waits import Waits


@pytest.mark.parametrize("flush", [False, True])
def test_a_stream_that_always_has_a_batch_opens_a_partition_that_it_is_given(clock, flush):
    position = TopicPosition("id", {0: 0, 1: 0}, {0: 9, 1: 9})
    jobs = mock.Mock(locate=lambda: position, land=lambda batch, _: TopicPosition("id", {1: 0} | batch.ends))
    task = StreamTask(mock.Mock(topic="t"), lambda _: jobs, mock.Mock(), BatchSettings(), Waits(20))

    def run(kind):
        task.start(kind)
        task.job.result()
        task.collect()
        task.resume()
        task.buffer.advance(0, task.buffer.cursors[0] + 1)
        clock.advance(2)
        return kind

    task.assign(0)
    run(JobKind.LOCATE)
    run(JobKind.LAND)
    task.assign(1)
    kinds = [run(task.due(flush=flush, until_idle=False)) for _ in range(2)]
    assert (kinds, task.partitions.unpaused) == ([JobKind.LOCATE, JobKind.LAND], {0, 1})


def test_a_stream_whose_jobs_all_hang_says_that_it_has_stopped_trying(clock):
    release, advised = threading.Event(), []
    jobs = mock.Mock(locate=release.wait)
    task = StreamTask(mock.Mock(topic="t"), lambda _: jobs, mock.Mock(), BatchSettings(), Waits(20))
    for _ in range(3):
        task.start(task.due(flush=False, until_idle=False))
        last = task.job
        clock.advance(50)
        task.collect()
        advised.append("Restart the worker" in str(task.fault))
        clock.advance(10)
    is_due = task.due(flush=False, until_idle=False)
    release.set()
    last.result()
    assert (advised, is_due) == ([False, False, True], None)
    assert task.due(flush=False, until_idle=False) is JobKind.LOCATE


@pytest.mark.parametrize(("gets_its_turn", "stalled"), [(False, set()), (True, {0})])
def test_kafka_is_blamed_for_silence_only_once_the_partition_is_being_read(clock, gets_its_turn, stalled):
    jobs = mock.Mock(locate=lambda: TopicPosition("id", {0: 0}, {0: 9}))
    stream = mock.Mock(topic="t", settings=mock.Mock(lag_seconds=300))
    task = StreamTask(stream, lambda _: jobs, mock.Mock(), BatchSettings(), Waits(20))
    monitor = StreamMonitor(task, Waits(20))

    def locate():
        task.start(JobKind.LOCATE)
        task.job.result()
        task.collect()

    locate()
    task.assign(0)
    if gets_its_turn:
        locate()
    for _ in range(3):
        task.resume()
        monitor.review(GroupView(has_joined=True, fault=None, is_drained=True), [])
        clock.advance(30)
    assert task.backlog.stalled == stalled
