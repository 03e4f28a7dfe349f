"""Finds the offsets at which a stream starts or resumes, and checks that the topic still has them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from gate.actions.reposition import check_log, check_topic, out_of_range, reposition_advice
from gate.commit.committer import Committer, Stopped
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.settings import GroupStart, StreamSettings
from gate.config.streams import Stream
from gate.kafka.cluster import Cluster, Topic
from gate.ledger import first_runs
from gate.ledger.database import Ledger
from registry.errors import InputError


@dataclass(frozen=True)
class TopicPosition:
    """A stream's next offset and the end offset of each partition. Both are empty if the topic is missing."""

    topic_id: str | None = None
    offsets: Mapping[int, int] = field(default_factory=dict)
    ends: Mapping[int, int] = field(default_factory=dict)
    paused: frozenset[int] = frozenset()


def locate(committer: Committer, cluster: Cluster, *, use_start: bool) -> TopicPosition:
    """Return the stream's position, or raise `Stopped` if resuming would skip or repeat messages.

    With `use_start`, a new stream first commits the offsets that its setting `start` asks for.
    """
    stream = committer.stream
    snapshot = committer.settle().snapshot
    topic = cluster.topic(stream.topic)
    if topic is None:
        return TopicPosition()

    def set_start(base: CommitBase) -> PendingCommit | None:
        positions = _start_offsets(stream, topic, cluster)
        if base.snapshot.progress.topic_id is not None:
            return None
        pending = committer.new_pending(base)
        pending.set_progress(topic_id=topic.id, positions=positions)
        return pending

    if snapshot.progress.topic_id is None and use_start:
        committer.commit(set_start)
        snapshot = committer.snapshot()
    check_topic(stream, snapshot.progress.topic_id, topic)
    firsts, ends = cluster.bounds(topic)
    positions = firsts | snapshot.progress.positions
    try:
        check_log(stream, snapshot.progress, cluster, topic)
        for partition in out_of_range(positions, firsts, ends):
            raise Stopped(
                f"Stream {stream.name} is stopped: "
                f"it must read offset {positions[partition]} of partition {partition}, "
                f"but {stream.topic} now has offsets {firsts[partition]} to {ends[partition]}. "
                f"{reposition_advice(stream)}"
            )
    except Stopped:
        if committer.settle().snapshot.head == snapshot.head:
            raise
        return locate(committer, cluster, use_start=use_start)  # Another worker has committed.
    return TopicPosition(topic.id, positions, ends, snapshot.paused)


def first_topics(ledger: Ledger, cluster: Cluster, name: str, settings: StreamSettings) -> list[str]:
    """Return the topics that the config's stream or pattern `name` matched at its first run.

    The setting `start` applies only to these. A topic that is created later is read from its beginning.
    """
    topic = settings.topic or name
    pattern = topic if settings.is_pattern else re.escape(topic) + "$"
    while True:
        with ledger.reading() as connection:
            if (recorded := first_runs.read(connection, name)) is not None:
                return recorded
        topics = [each for each in cluster.topic_names() if re.match(pattern, each)]
        with ledger.writing() as connection:
            first_runs.record(connection, name, topics)


def _start_offsets(stream: Stream, topic: Topic, cluster: Cluster) -> dict[int, int]:
    start, (firsts, ends) = stream.settings.start, cluster.bounds(topic)
    if isinstance(start, datetime):
        return ends | cluster.offsets_at(topic, start)
    if isinstance(start, GroupStart):
        committed = cluster.group_offsets(topic, start.group)
        if not committed:
            raise InputError(
                f"streams.{stream.name}.start: "
                f"the group `{start.group}` has no offsets in {topic.name}. Check its name."
            )
        return firsts | committed
    return ends
