"""Works out a stream's state in this worker, from its task, its topic and the consumer group."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gate.model.health import Health, Report, State
from gate.worker.scheduler import is_waiting
from gate.worker.stream_task import StreamTask, is_outage
from gate.worker.waits import Waits
from registry import clock, wording
from registry.errors import DriftgateError, InputError, UnavailableError

log = logging.getLogger("driftgate")


class GroupView(NamedTuple):
    """The consumer in its group. `is_drained`: a recent poll has emptied its queue of messages."""

    has_joined: bool
    fault: str | None
    is_drained: bool


class Finding(NamedTuple):
    """A stream's state, and the partitions read here. `is_proven`: it has landed, or has nothing to land."""

    health: Health
    partitions: frozenset[int]
    is_proven: bool


class StreamMonitor:
    """`finding` is None until the stream's first job has ended. Any thread may read it."""

    def __init__(self, task: StreamTask, waits: Waits) -> None:
        self.finding: Finding | None = None
        self._task = task
        self._waits = waits

    def review(self, group: GroupView, others: Sequence[Report]) -> None:
        """Update `finding`. `others` are the current reports of the stream's other workers."""
        task = self._task
        self._watch_for_stalls(group, others)
        if task.fault and task.position and self._has_nothing_to_land(group):
            task.recover()
        if (found := self._state(group)) is None:
            return
        state, reason = found
        before = self.finding and self.finding.health
        since = before.since if before and before.state is state else clock.time()
        if state is State.FAILING and not task.fault and (not before or before.state is not state):
            log.warning("%s: %s", task.stream.name, reason, extra={"stream": task.stream.name})
        is_proven = state in (State.IDLE, State.PAUSED) or (not state.is_stuck and self._has_just_landed)
        self.finding = Finding(Health(state, reason, since), frozenset(task.partitions.assigned), is_proven)

    @property
    def _has_just_landed(self) -> bool:
        return clock.monotonic() - self._task.landed_at < self._waits.heartbeat

    def _has_nothing_to_land(self, group: GroupView) -> bool:
        task = self._task
        behind, knows_its_share = task.backlog.behind(task.offsets), group.has_joined and task.wants_topic
        return not (behind & task.partitions.assigned if knows_its_share else behind)

    def _watch_for_stalls(self, group: GroupView, others: Sequence[Report]) -> None:
        task = self._task
        if task.position is None:
            return
        assigned, unpaused = task.partitions.assigned, task.partitions.unpaused
        elsewhere = {each for report in others for each in report.partitions} - assigned
        reached = {
            partition: task.buffer.cursors.get(partition, offset)
            for partition, offset in task.offsets.items()
            if partition not in elsewhere
        }
        held_back = task.buffer.cursors.keys() - unpaused if task.job or task.buffer.since else set()
        if task.is_locating:
            held_back = assigned - unpaused
        is_occupied = not group.is_drained or is_waiting(task, self._waits.stall / 2)
        busy = assigned if is_occupied else held_back
        task.backlog.watch(reached, busy, clock.monotonic(), self._waits.stall)

    def _state(self, group: GroupView) -> tuple[State, str | None] | None:
        task, stream = self._task, self._task.stream
        if fault := task.fault or task.topic_fault:
            return State.FAILING if is_outage(fault) else State.STOPPED, describe(fault)
        if task.position is None:
            return None
        if not stream.settings.managed:
            return State.IDLE, None
        if task.position.topic_id is None:
            return State.NO_TOPIC, f"The topic {stream.topic} does not exist."
        if group.fault:
            return State.FAILING, group.fault
        if task.current_fault:
            return State.FAILING, f"Its current table is behind. {describe(task.current_fault)}"
        if task.backlog.stalled:
            return State.FAILING, self._stall_reason(group)
        if task.position.paused:
            paused = wording.partitions(task.position.paused)
            return State.PAUSED, f"A hold has paused {paused}. See `driftgate holds`."
        if self._seconds_behind() > (limit := stream.settings.lag_seconds):
            return State.LAGGING, f"Messages have waited for more than {limit:g} seconds (`lag_seconds`)."
        is_landing = self._has_just_landed or task.buffer.since or task.backlog.behind(task.offsets)
        return State.LANDING if is_landing else State.IDLE, None

    def _seconds_behind(self) -> float:
        """Return the age of the backlog. Once there is one, a message's timestamp may show it is older."""
        task = self._task
        seconds = task.backlog.seconds(task.offsets, clock.monotonic())
        if seconds > self._waits.heartbeat and (timestamp := task.oldest_timestamp):
            return max(seconds, clock.time() - timestamp)
        return seconds

    def _stall_reason(self, group: GroupView) -> str:
        task = self._task
        if task.backlog.stalled & task.partitions.assigned:
            cause = "Kafka sends none of them. Check the brokers"
        elif group.has_joined:
            cause = "no worker reads them. Check that no other program uses the consumer group"
        else:
            cause = "the worker could not join its consumer group. Check the brokers and the group's members"
        stalled = wording.partitions(task.backlog.stalled)
        return f"Messages wait in {stalled} of {task.stream.topic}, and {cause}."


def describe(error: BaseException) -> str:
    """Return an error as a reason. An unexpected one's text may hold anything, so only the log has it."""
    if isinstance(error, DriftgateError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error}. Check the disk's free space and permissions."
    return f"An unexpected {type(error).__name__} was raised. The worker's log has the details."


def failure(healths: Mapping[str, Health]) -> DriftgateError:
    """Return the error that ends a run in which these streams could not land, with a line for each reason."""
    by_reason = defaultdict(list)
    for name, health in sorted(healths.items(), key=lambda each: each[1].state is not State.STOPPED):
        by_reason[health.reason or ""].append(name)
    lines = [
        reason if reason.startswith("Stream ") else f"{wording.listed(names)} could not land: {reason}"
        for reason, names in by_reason.items()
    ]
    has_stopped = any(each.state is State.STOPPED for each in healths.values())
    return (InputError if has_stopped else UnavailableError)("\n".join(lines))
