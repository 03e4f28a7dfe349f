"""Checks that a stream can go on in its topic, and moves its offsets when it cannot."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from gate.actions.actor import Actor
from gate.changelog.events import EventKind, judged
from gate.commit.committer import Committer, Stopped
from gate.commit.pending import PendingCommit
from gate.commit.plan import CommitBase
from gate.config.streams import Stream
from gate.decide.declaration import with_offsets_ended
from gate.kafka.cluster import NO_TOPIC_ID, Cluster, Topic
from gate.kafka.continuity import divergence
from gate.ledger.records import Progress
from gate.model.messages import Bookmark
from registry import wording
from registry.drift.policies import Status
from registry.errors import InputError


def check_topic(stream: Stream, known_id: str | None, topic: Topic) -> None:
    if known_id in (None, topic.id):
        return
    keep = f'`driftgate reposition {stream.name} --keep-offsets --reason "..."`'
    if NO_TOPIC_ID in (known_id, topic.id):
        raise Stopped(
            f"Stream {stream.name} is stopped: the brokers have "
            f"{'begun' if known_id == NO_TOPIC_ID else 'ceased'} to give {stream.topic} an id, so it may be "
            f"another topic. If it is the same, run {keep}. If not, run it without that option."
        )
    raise Stopped(
        f"Stream {stream.name} is stopped: "
        f"{stream.topic} is not the topic that it has been reading. It was "
        f"deleted and made again, or the config names another. {reposition_advice(stream)} "
        f"If it is a copy with the same offsets, as after a failover, run {keep}."
    )


def check_log(stream: Stream, progress: Progress, cluster: Cluster, topic: Topic) -> None:
    """Raise `Stopped` if the topic no longer has the messages that the stream read last."""
    changed = divergence(cluster, topic, progress.bookmarks)
    if changed.is_new_topic:
        raise Stopped(
            f"Stream {stream.name} is stopped: {stream.topic} no longer has the messages that it has read, "
            f"and the brokers give topics no ids. It was deleted and made again, or truncated. "
            f"{reposition_advice(stream)}"
        )
    if changed.offsets:
        cuts = [
            f"partition {each} at offset {offset}, and the stream is at offset {progress.positions[each]}"
            for each, offset in sorted(changed.offsets.items())
        ]
        raise Stopped(
            f"Stream {stream.name} is stopped: the log of {stream.topic} was truncated, as by an unclean "
            f"leader election: {'; '.join(cuts)}. Going on would skip what is written between them. "
            f"{reposition_advice(stream)}"
        )


def reposition(
    committer: Committer, cluster: Cluster, actor: Actor, *, latest: bool = False, keep_offsets: bool = False
) -> str:
    """Move the partitions that cannot go on to the nearest offsets that skip nothing, and log that.

    With `latest` they go to their ends. With `keep_offsets` they stay, and the topic is accepted as it is.
    """
    stream = committer.stream
    if stream.parent:
        raise InputError(
            f"{stream.name} is an event type. Reposition {stream.parent.name}, which reads its topic."
        )
    if latest and keep_offsets:
        raise InputError("--latest moves the offsets and --keep-offsets keeps them. Give one of the two.")

    def prepare(base: CommitBase) -> PendingCommit:
        progress, topic = base.snapshot.progress, cluster.topic(stream.topic)
        if topic is None:
            raise InputError(f"The topic {stream.topic} does not exist. Make it first.")
        firsts, ends = cluster.bounds(topic)
        other_id = progress.topic_id not in (None, topic.id)
        changed = divergence(cluster, topic, {} if other_id else progress.bookmarks)
        new_topic, before = other_id or changed.is_new_topic, progress.positions
        marks: dict[int, Bookmark]
        if keep_offsets:
            _require_offsets(topic, before, firsts, ends)
            positions, marks = before, {}
            moves = [f"to the topic {topic.name} as it is now, at the same offsets"]
            moves, new_topic = moves if new_topic or changed.offsets else [], False
        elif new_topic:
            positions, marks = ends if latest else firsts, {}
            moves = [f"to the {'end' if latest else 'start'} of the new topic {topic.name}"]
        else:
            gone = out_of_range(before, firsts, ends)
            targets = {each: min(max(before[each], firsts[each]), ends[each]) for each in gone}
            targets |= changed.offsets
            positions = before | ({each: ends[each] for each in targets} if latest else targets)
            marks = {each: mark for each, mark in progress.bookmarks.items() if each not in targets}
            moves = [f"partition {each} from offset {before[each]} to {positions[each]}" for each in targets]
        if not moves:
            raise InputError(f"Stream {stream.name} can go on from where it is, so there is nothing to move.")
        pending = committer.new_pending(base)
        pending.set_progress(topic.id, positions, marks)
        if new_topic:
            pending.state = with_offsets_ended(base.state, progress.consumed)
        moved = [
            each
            for each in {*before, *positions}
            if new_topic or positions[each] < before.get(each, 0) or each in changed.offsets
        ]
        pending.progress = replace(
            pending.progress, moves=dict(Counter(progress.moves) + Counter([] if keep_offsets else moved))
        )
        summary = f"{actor.by} moved {stream.name}: {wording.listed(moves)}."
        details = {"before": before, "after": positions, "new_topic": new_topic} | actor.details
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


def _require_offsets(
    topic: Topic, positions: Mapping[int, int], firsts: Mapping[int, int], ends: Mapping[int, int]
) -> None:
    for each in sorted({*out_of_range(positions, firsts, ends), *positions.keys() - ends.keys()}):
        has = f"offsets {firsts[each]} to {ends[each]}" if each in ends else "no such partition"
        raise InputError(
            f"The offsets cannot be kept: the stream is at offset {positions[each]} of partition {each}, and "
            f"{topic.name} has {has}. If it is a copy, let it catch up. Otherwise leave out --keep-offsets."
        )
