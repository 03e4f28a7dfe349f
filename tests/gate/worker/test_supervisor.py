from types import SimpleNamespace

from gate.config.settings import BatchSettings
from gate.ledger import states
from gate.worker.start_offsets import TopicPosition
from gate.worker.stream_monitor import GroupView
from gate.worker.stream_task import StreamTask
from gate.worker.supervisor import Supervisor
from gate.worker.waits import Waits

JOINED = GroupView(has_joined=True, fault=None, is_drained=True)


def idle_task(stream, supervisor):
    task = StreamTask(stream, lambda _: None, SimpleNamespace(), BatchSettings(), Waits(20))
    task.position = TopicPosition("id", {0: 0}, {0: 0})
    supervisor.watch(task)
    return task


def test_a_loop_that_has_ended_is_not_stuck_however_long_maintenance_goes_on(project, clock):
    with project.services() as services:
        supervisor = Supervisor(services, Waits(20))
        idle_task(services.stream("s"), supervisor)
        with supervisor:
            supervisor.review(JOINED)
            clock.advance(41)
            assert list(supervisor.stuck_streams()) == ["s"]
            supervisor.review(JOINED)
        clock.advance(100)
        supervisor.heartbeat.beat(is_last=True)
        assert not supervisor.is_stuck
    assert project.events("stopped") == []


def test_between_heartbeats_only_a_report_that_has_changed_is_written(project, clock):
    def after(seconds):
        clock.advance(seconds)
        supervisor.review(JOINED)
        if is_due := supervisor.heartbeat.is_due:
            supervisor.heartbeat.beat()
        reports = services.read_ledger(states.read, {})
        return is_due, *(round(clock.time() - reports[name][0].heartbeat_at) for name in "ab")

    clock.freeze()
    with project.configure(streams={"a": {}, "b": {}}).services() as services:
        supervisor = Supervisor(services, Waits(20))
        task, _ = (idle_task(services.stream(name), supervisor) for name in "ab")
        assert [after(0), after(1)] == [(True, 0, 0), (False, 1, 1)]
        task.position = TopicPosition()
        assert [after(1), after(3.1)] == [(True, 0, 2), (True, 0, 0)]
