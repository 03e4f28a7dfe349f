"""Says what keeps streams from landing, worst first, with the reason and the next step. No I/O."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from gate.model.health import State
from gate.web.console.summaries import StreamSummary
from registry.wording import counted, listed

KAFKA_DOWN = "kafka_down"

# Worst first: what is said of one stream and of several, and what to do if the reason names no command.
_WORDS: dict[str, tuple[str, str, str]] = {
    State.STOPPED: ("cannot land", "cannot land", "`driftgate doctor` looks for the cause."),
    State.FAILING: (
        "cannot land",
        "cannot land",
        "The gate keeps trying. `driftgate doctor` looks for the cause.",
    ),
    KAFKA_DOWN: ("cannot reach Kafka", "cannot reach Kafka", "`driftgate doctor` tries it again."),
    State.NO_WORKER: ("has no worker", "have no worker", ""),
    State.NO_TOPIC: (
        "has no topic",
        "have no topic",
        "Create it or correct `topic`, then run `driftgate doctor`.",
    ),
    State.PAUSED: ("is paused", "are paused", ""),
    State.LAGGING: ("is lagging", "are lagging", "Another `driftgate run` would share the partitions."),
}
_RANKS = {state: rank for rank, state in enumerate(_WORDS)}


class Problem(NamedTuple):
    """Streams that are in one state for one reason. The one with the largest lag is first."""

    state: str
    reason: str
    streams: list[StreamSummary]

    @property
    def next_step(self) -> str:
        return "" if "`driftgate " in self.reason else _WORDS[self.state][2]

    @property
    def behind(self) -> int:
        return sum(each.behind for each in self.streams)

    @property
    def oldest(self) -> datetime | None:
        return min((each.lag.oldest for each in self.streams if each.lag and each.lag.oldest), default=None)


def problems(streams: Sequence[StreamSummary], kafka_error: str | None) -> list[Problem]:
    """Return the problems, worst first. What no worker is there to report of Kafka, the console adds."""
    groups: dict[tuple[str, str], list[StreamSummary]] = defaultdict(list)
    served = [each for each in sorted(streams, key=worst_first) if each.stream.settings.managed]
    served = [each for each in served if not each.is_fed_by_files]
    for each in served:
        state = each.health.state
        if state is State.NO_TOPIC or (state is State.NO_WORKER and each.lag and not each.lag.topic):
            groups[State.NO_TOPIC, ""].append(each)
        if state in _WORDS and state is not State.NO_TOPIC:
            groups[state, each.health.reason or ""].append(each)
    if kafka_error and served and all(each.health.state is State.NO_WORKER for each in served):
        groups[KAFKA_DOWN, kafka_error] = [each for each in served if not each.lag] or served
    found = [
        Problem(state, _missing(members) if state is State.NO_TOPIC else reason, members)
        for (state, reason), members in groups.items()
    ]
    return sorted(found, key=lambda each: _RANKS[each.state])


def worst_first(summary: StreamSummary) -> tuple[int, bool, int, str]:
    rank = len(_RANKS) if summary.is_fed_by_files else _RANKS.get(summary.health.state, len(_RANKS))
    return rank, not summary.holds, -summary.behind if rank < len(_RANKS) else 0, summary.stream.name


def headline(found: Sequence[Problem], holds: int) -> str:
    """Return the worst problem and the number of open holds, in one sentence."""
    waiting = f"{counted(holds, 'hold')} {'is' if holds == 1 else 'are'} waiting"
    if not found:
        return waiting if holds else "Nothing is held"
    words = _WORDS[found[0].state][:2]
    count = sum(len(each.streams) for each in found if _WORDS[each.state][:2] == words)
    worst = f"{counted(count, 'stream')} {words[count > 1]}"
    return f"{worst}, and {waiting}" if holds else worst


def _missing(streams: Sequence[StreamSummary]) -> str:
    topics = listed([f"`{each.stream.topic}`" for each in streams])
    return f"The topics {topics} do not exist." if streams[1:] else f"The topic {topics} does not exist."
