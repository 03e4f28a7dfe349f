"""Where a stream is in its topic: where it starts, whether it can go on, and how a person moves it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from gate.actions.actor import Actor
from gate.chain import Chain, Stopped, Turn
from gate.decide import wording
from gate.effects import Effects
from gate.events import EventKind, judged
from gate.kafka.cluster import Cluster, Topic
from gate.ledger.records import Progress
from gate.settings import GroupStart
from gate.streams import Stream
from registry.drift.policies import Status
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
    for partition in _out_of_range(positions, firsts, ends):
        if (latest := chain.settle().standing).head != standing.head:  # Another worker has moved it on.
            return locate(chain, cluster, skips=skips)
        raise Stopped(
            f"Stream {stream.name} is stopped: "
            f"it must read offset {latest.progress.positions[partition]} of partition {partition}, "
            f"but {stream.topic} now has offsets {firsts[partition]} to {ends[partition]}. {_way_on(stream)}"
        )
    return Place(topic.id, positions, ends, standing.paused)


def check_topic(stream: Stream, known_id: str | None, topic: Topic) -> None:
    if known_id not in (None, topic.id):
        raise Stopped(
            f"Stream {stream.name} is stopped: "
            f"{stream.topic} is not the topic that it has been reading. It was "
            f"deleted and made again, or the config names another. {_way_on(stream)}"
        )


def lag(stream: Stream, progress: Progress, cluster: Cluster) -> int | None:
    topic = cluster.topic(stream.topic)
    if topic is None or progress.topic_id not in (None, topic.id):
        return None
    firsts, ends = cluster.bounds(topic)
    positions = firsts | progress.positions
    return sum(max(0, end - positions[partition]) for partition, end in ends.items())


def reposition(chain: Chain, cluster: Cluster, actor: Actor, *, latest: bool = False) -> str:
    """Moves the partitions that cannot go on to their first offsets, or their ends, and logs what
    that skips.
    """
    stream = chain.stream

    def prepare(turn: Turn) -> Effects:
        progress, topic = turn.standing.progress, cluster.topic(stream.topic)
        if topic is None:
            raise InputError(f"The topic {stream.topic} does not exist. Make it first.")
        firsts, ends = cluster.bounds(topic)
        targets = ends if latest else firsts
        if new_topic := progress.topic_id not in (None, topic.id):
            positions, moves = (
                targets,
                [f"to the {'end' if latest else 'start'} of the new topic {topic.name}"],
            )
        else:
            lost = _out_of_range(progress.positions, firsts, ends)
            positions = progress.positions | {each: targets[each] for each in lost}
            moves = [
                f"partition {each} from offset {progress.positions[each]} to {targets[each]}" for each in lost
            ]
        if not moves:
            raise InputError(f"Stream {stream.name} can go on from where it is, so there is nothing to move.")
        effects = chain.begin(turn)
        effects.advance(topic_id=topic.id, positions=positions)
        summary = f"{actor.by} moved {stream.name}: {wording.listed(moves)}."
        details = {
            "status": Status.REVIEW,
            "before": progress.positions,
            "after": positions,
            "new_topic": new_topic,
        } | actor.details
        effects.events.append(judged(EventKind.REPOSITIONED, None, summary, **details))
        return effects

    effects = chain.advance(prepare)
    return effects.events[-1].summary if effects else ""


def _way_on(stream: Stream) -> str:
    return f'To accept that and go on, run `driftgate reposition {stream.name} --reason "..."`.'


def _out_of_range(
    positions: Mapping[int, int], firsts: Mapping[int, int], ends: Mapping[int, int]
) -> list[int]:
    return [each for each in ends if each in positions and not firsts[each] <= positions[each] <= ends[each]]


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
