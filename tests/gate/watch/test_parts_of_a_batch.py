"""Faults that begin or end inside a batch."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from tests.gate.watch.test_faults import FAULTS, KNOWN, NET, found, names, taught, times, where
from tests.support.orders import orders

POUNDS = FAULTS["pounds"][0]


@pytest.fixture(scope="module")
def stream():
    return taught()


def between(start, end, changes):
    return where(lambda c: (c["id"] % 2000 >= start) & (c["id"] % 2000 < end), changes)


def after(stream, *batches):
    """Returns the drifts of some batches, each given by its changes."""
    drifts = []
    for number, changes in enumerate(batches, KNOWN):
        stream = stream.after(orders(number, **changes))
        drifts += stream.drifts
    return drifts


@pytest.mark.parametrize("start", [100, 500, 1000, 1800])
@pytest.mark.parametrize(("changes", "check", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_that_begins_inside_a_batch_has_the_same_cause(stream, changes, check, cause, start):
    stream = stream.after(orders(KNOWN, **between(start, 2000, changes)))
    drifts = [*stream.drifts, *found(stream, first=KNOWN + 1, **changes)]
    assert names(drifts) == [(path, check) for path in changes]
    assert [cause in each.cause for each in drifts] == [True] * len(changes), drifts


def test_the_offsets_of_a_fault_that_begins_inside_a_batch_are_not_too_late(stream):
    batch = orders(KNOWN, **between(500, 2000, times("weight", 1.3)))
    [drift] = stream.after(batch).drifts
    assert drift.evidence.factor == pytest.approx(1.3, rel=0.04)
    assert sorted(drift.evidence.offsets) == [0, 1, 2, 3]
    assert max(drift.evidence.offsets.values()) <= KNOWN * 2000 + 500


def test_a_value_that_takes_over_early_in_a_batch_is_not_learned_as_usual():
    def gifts(number, first=2000):
        usual = np.random.default_rng(number + 500).choice(["paper", "none"], 2000, p=[0.3, 0.7])
        return (
            orders(number)
            .select(["_partition", "_offset", "_timestamp"])
            .append_column("wrapping", pa.array(np.where(np.arange(2000) >= first, "none", usual)))
        )

    stream = taught(gifts).after(gifts(KNOWN, 300))
    drifts = [*stream.drifts, *found(stream, make=lambda number: gifts(number, 0), first=KNOWN + 1)]
    assert ("wrapping", "constant") in names(drifts)


def test_a_default_that_breaks_a_sum_late_in_a_batch_is_named_as_a_default(stream):
    batch = orders(KNOWN, **between(1700, 2000, times("tax", 0)))
    assert names(stream.after(batch).drifts) == [("tax", "constant")]


def discounted(number, **changes):
    """Only dear orders get a rebate, so the records in which it matters are not like the rest."""
    random = np.random.default_rng(1000 + number)
    size = random.lognormal(0, 1.2, 2000)
    rebate = {"rebate": lambda c: (size * (c["price"] > 25)).round(2)}
    return orders(number, **rebate, listed=lambda c: (c["price"] + rebate["rebate"](c)).round(2), **changes)


@pytest.mark.parametrize("start", [0, 200, 1000, 1700, 1990])
def test_a_small_part_of_a_sum_is_blamed_for_its_own_factor(start):
    def spoiled(number, first=0):
        batch = discounted(number)
        rebate = (batch["rebate"].to_numpy() * np.where(np.arange(2000) >= first, 0.84, 1)).round(2)
        return batch.set_column(batch.column_names.index("rebate"), "rebate", pa.array(rebate))

    stream = taught(discounted).after(spoiled(KNOWN, start))
    drifts = [*stream.drifts, *found(stream, make=spoiled, first=KNOWN + 1)]
    assert [each.path for each in drifts] == ["rebate"]


def test_a_fault_that_ends_where_another_begins_is_reported_too(stream):
    early = between(0, 1000, NET)
    late = between(1000, 2000, times("weight", 2.2))
    assert names(stream.after(orders(KNOWN, **early, **late)).drifts) == [
        ("total", "relation"),
        ("weight", "scale"),
    ]


@pytest.mark.parametrize(("start", "end"), [(0, 1000), (0, 1600), (200, 1400)])
@pytest.mark.parametrize("fault", ["pounds", "refunds", "net"])
def test_a_fault_that_ends_in_the_batch_where_it_began_has_the_same_cause(stream, fault, start, end):
    changes, check, cause = FAULTS[fault]
    [drift] = after(stream, between(start, end, changes), {}, {}, {})
    assert (drift.path, drift.check, cause in drift.cause) == (*changes, check, True), drift


@pytest.mark.parametrize(("first", "second"), [("refunds", "pounds"), ("net", "pounds"), ("pounds", "net")])
def test_two_faults_that_begin_in_one_batch_each_have_their_cause(stream, first, second):
    early, late = FAULTS[first], FAULTS[second]
    drifts = after(stream, between(400, 2000, early[0]) | between(1300, 2000, late[0]), early[0] | late[0])
    causes = {each.path: each.cause for each in drifts}
    assert len(drifts) == 2
    assert [cause in causes[next(iter(changes))] for changes, _, cause in (early, late)] == [True, True]


@pytest.mark.parametrize("end", [100, 300, 600, 1500])
def test_a_fault_that_is_mended_inside_a_batch_is_no_news_again(stream, end):
    assert names(after(stream, *[POUNDS] * 4, between(0, end, POUNDS), *[{}] * 4)) == [("weight", "scale")]


@pytest.mark.parametrize("tenths", [2, 3])
def test_nor_is_one_that_is_mended_in_one_producer_after_another(stream, tenths):
    some = where(lambda c: c["id"] % 10 < tenths, POUNDS)
    assert names(after(stream, *[POUNDS] * 4, *[some] * 4, *[{}] * 4)) == [("weight", "scale")]


def test_a_step_down_after_a_mended_step_up_is_news(stream):
    drifts = after(stream, *[POUNDS] * 4, *[{}] * 12, *[times("weight", 0.7)] * 3)
    assert [each.evidence.factor for each in drifts] == pytest.approx([2.2, 0.7], rel=0.05)


@pytest.mark.parametrize(("start", "end"), [(1000, 2000), (0, 1000)])
def test_the_part_of_a_file_without_the_fault_is_no_gap_in_its_times(start, end):
    def file(number, **changes):
        times = ((np.arange(2000) + number * 2000) * 18 + 1_780_000_000).astype("M8[s]").astype(str)
        table = orders(number, _partition=np.full(2000, -1 - number, np.int32), **changes)
        return table.select(["weight", "_partition", "_offset"]).append_column("at", pa.array(times))

    stream = taught(file).after(file(KNOWN, **between(start, end, times("weight", 3))))
    later = found(stream, make=file, first=KNOWN + 1, **times("weight", 3 if end == 2000 else 1))
    assert names([*stream.drifts, *later]) == [("weight", "scale")]


@pytest.mark.parametrize(("start", "end"), [(0, 0), (0, 100), (0, 700), (1900, 2000), (1400, 2000)])
@pytest.mark.parametrize("fault", ["pounds", "local time", "net", "default", "case"])
def test_a_batch_joins_an_open_hold_if_its_start_or_its_end_has_the_drift(fault, start, end):
    changes, check, _ = FAULTS[fault]
    stream = taught(batches=4, **{check: "hold"})
    held = stream.after(orders(KNOWN, **changes)).drifts
    assert len(held) == 1
    stream = replace(stream, watch=replace(stream.watch, open_drifts=held))
    assert after(stream, between(start, end, changes)) == list(held if end else ())
