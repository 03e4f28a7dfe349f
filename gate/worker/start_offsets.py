"""Where a stream is in its topic: where it starts, whether it can go on, and how a person moves it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from gate.actions.reposition import check_topic, out_of_range, reposition_advice
from gate.commit.committer import Chain, Stopped, Turn
from gate.commit.pending import Effects
from gate.config.settings import GroupStart
from gate.config.streams import Stream
from gate.kafka.cluster import Cluster, Topic
from registry.errors import InputError


@dataclass(frozen=True)
class Place:
    """`positions` and `ends` have every partition. There are none while the topic does not exist."""

    topic_id: str | None = None
    positions: Mapping[int, int] = field(default_factory=dict)
    ends: Mapping[int, int] = field(default_factory=dict)
    paused: frozenset[int] = frozenset()


def locate(chain: Chain, cluster: Cluster, *, skips: bool) -> Place:
    """Raises `Stopped` if messages would be skipped or repeated unseen. `skips` is whether `start` counts."""
    stream = chain.stream
    standing = chain.settle().standing
    topic = cluster.topic(stream.topic)
    if topic is None:
        return Place()
    if standing.progress.topic_id is None and skips:
        chain.advance(lambda turn: _begin(chain, turn, topic, _start(stream, topic, cluster)))
        standing = chain.standing()
    check_topic(stream, standing.progress.topic_id, topic)
    firsts, ends = cluster.bounds(topic)
    positions = firsts | standing.progress.positions
    for partition in out_of_range(positions, firsts, ends):
        if (latest := chain.settle().standing).head != standing.head:  # Another worker has moved it on.
            return locate(chain, cluster, skips=skips)
        raise Stopped(
            f"Stream {stream.name} is stopped: "
            f"it must read offset {latest.progress.positions[partition]} of partition {partition}, "
            f"but {stream.topic} now has offsets {firsts[partition]} to {ends[partition]}. "
            f"{reposition_advice(stream)}"
        )
    return Place(topic.id, positions, ends, standing.paused)


def _start(stream: Stream, topic: Topic, cluster: Cluster) -> dict[int, int]:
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


def _begin(chain: Chain, turn: Turn, topic: Topic, positions: dict[int, int]) -> Effects | None:
    if turn.standing.progress.topic_id is not None:
        return None
    effects = chain.begin(turn)
    effects.advance(topic_id=topic.id, positions=positions)
    return effects
