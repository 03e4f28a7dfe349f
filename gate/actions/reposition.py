"""Checks that a stream can go on in its topic, and moves its offsets when it cannot."""

from collections.abc import Mapping

from gate.actions.actor import Actor
from gate.changelog.events import EventKind, judged
from gate.commit.committer import Committer, Stopped
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.kafka.cluster import Cluster, Topic
from registry import wording
from registry.drift.policies import Status
from registry.errors import InputError


def check_topic(stream: Stream, known_id: str | None, topic: Topic) -> None:
    if known_id not in (None, topic.id):
        raise Stopped(
            f"Stream {stream.name} is stopped: "
            f"{stream.topic} is not the topic that it has been reading. It was "
            f"deleted and made again, or the config names another. {reposition_advice(stream)}"
        )


def reposition(committer: Committer, cluster: Cluster, actor: Actor, *, latest: bool = False) -> str:
    """Move the partitions whose offsets are gone to their first offsets or their ends, and log that."""
    stream = committer.stream

    def prepare(base: CommitBase) -> PendingCommit:
        progress, topic = base.snapshot.progress, cluster.topic(stream.topic)
        if topic is None:
            raise InputError(f"The topic {stream.topic} does not exist. Make it first.")
        firsts, ends = cluster.bounds(topic)
        targets = ends if latest else firsts
        if new_topic := progress.topic_id not in (None, topic.id):
            positions = targets
            moves = [f"to the {'end' if latest else 'start'} of the new topic {topic.name}"]
        else:
            lost = out_of_range(progress.positions, firsts, ends)
            positions = progress.positions | {each: targets[each] for each in lost}
            moves = [
                f"partition {each} from offset {progress.positions[each]} to {targets[each]}" for each in lost
            ]
        if not moves:
            raise InputError(f"Stream {stream.name} can go on from where it is, so there is nothing to move.")
        pending = committer.new_pending(base)
        pending.set_progress(topic_id=topic.id, positions=positions)
        summary = f"{actor.by} moved {stream.name}: {wording.listed(moves)}."
        details = {"before": progress.positions, "after": positions, "new_topic": new_topic} | actor.details
        pending.events.append(judged(EventKind.REPOSITIONED, None, summary, status=Status.REVIEW, **details))
        return pending

    pending = committer.commit(prepare)
    return pending.events[-1].summary if pending else ""


def reposition_advice(stream: Stream) -> str:
    return f'To accept that and go on, run `driftgate reposition {stream.name} --reason "..."`.'


def out_of_range(
    positions: Mapping[int, int], firsts: Mapping[int, int], ends: Mapping[int, int]
) -> list[int]:
    return [each for each in ends if each in positions and not firsts[each] <= positions[each] <= ends[each]]
