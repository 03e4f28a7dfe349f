"""What each check on a column's profile finds, and what it lets pass."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gate.model.semantics import Semantics
from gate.model.value_drift import ValueCheck
from tests.support import watched

HOUR, DAY = 3600, 86_400
ONLY_ON_PROFILES = {each.value: "off" for each in ValueCheck if not each.reads_profile}


class Watched:
    """A stream of one column."""

    def __init__(self, first, path="x", unit=None, **checks):
        first = pa.array(first)
        self.type, self.path = first.type, path
        table = pa.table({path: first})
        self.stream = watched.Watched.of(table, {path: Semantics(unit)}, **ONLY_ON_PROFILES | checks)
        assert self.feed(first) == []

    @property
    def watch(self):
        return self.stream.watch

    def feed(self, values, after=1, tombstones=0):
        values = pa.concat_arrays([pa.array(values, self.type), pa.nulls(tombstones, self.type)])
        rows = pa.table({self.path: values, "_tombstone": np.arange(len(values)) >= len(values) - tombstones})
        self.stream = self.stream.after(rows, self.watch.now + after)
        return list(self.stream.drifts)

    def checks(self, *arguments, **options):
        return [each.check for each in self.feed(*arguments, **options)]


@pytest.fixture
def prices():
    """Around 20, with `share` of them multiplied."""
    random = np.random.default_rng(1)

    def make(factor=1, share=1.0, count=1000):
        return random.lognormal(3, 0.6, count) * np.where(random.random(count) < share, factor, 1)

    return make


def with_nulls(share, count=1000):
    return [None if n < share * count else 1.0 for n in range(count)]


@pytest.mark.parametrize("share", [1, 0.3, 0.05])
@pytest.mark.parametrize(
    ("factor", "after", "cause"),
    [
        (60, "about 1,200", "60 times smaller"),
        (100, "about 2,000", "100 times smaller"),
        (1000, "about 20,000", "1,000 times smaller"),
        (1609.344, "about 32,000", "miles to metres"),
        (0.01, "about 0.2", "100 times larger"),
        (1e6, "about 20,000,000", "1,000,000 times smaller"),
    ],
)
def test_a_change_of_unit_is_measured(prices, factor, after, cause, share):
    [drift] = Watched(prices(count=2000)).feed(prices(factor, share))
    assert (drift.check, drift.before, drift.after) == ("magnitude", "about 20", after)
    assert cause in drift.cause
    assert drift.share == pytest.approx(share, rel=0.4)


@pytest.mark.parametrize(
    ("unit", "factor", "cause"),
    [
        ("USD", 100, "USD cents instead of USD"),
        ("min", 60, "seconds instead of min"),
        ("ms", 0.001, "seconds instead of ms"),
    ],
)
def test_the_columns_unit_names_the_cause(prices, unit, factor, cause):
    assert [each.cause for each in Watched(prices(), unit=unit).feed(prices(factor))] == [cause]


def test_decimals_and_negative_numbers_are_watched(prices):
    def refunds(values):
        return pa.array([-Decimal(f"{each:.2f}") for each in values], pa.decimal128(12, 2))

    assert Watched(refunds(prices())).checks(refunds(prices(100))) == ["magnitude"]


@pytest.mark.parametrize(
    ("factor", "share"),
    [
        pytest.param(1, 1, id="as before"),
        pytest.param(8, 1, id="a busy day"),
        pytest.param(1000, 0.003, id="a few outliers"),
        pytest.param(0, 0.5, id="zeros"),
        pytest.param(np.inf, 0.5, id="infinities"),
        pytest.param(np.nan, 1, id="NaN"),
    ],
)
def test_other_changes_of_size_pass(prices, factor, share):
    assert Watched(prices()).feed(prices(factor, share)) == []


def test_thresholds_can_be_tuned(prices):
    assert Watched(prices(), min_factor=5).checks(prices(8)) == ["magnitude"]
    assert Watched(prices(), min_share=0.5).feed(prices(100, 0.2)) == []
    assert Watched(with_nulls(0), min_null_rise=0.5).feed(with_nulls(0.4)) == []


def test_it_learns_before_it_speaks(prices):
    assert Watched(prices(count=999)).feed(prices(100)) == []
    assert Watched(prices(count=1000)).checks(prices(100)) == ["magnitude"]


def test_counters_and_clocks_are_not_units():
    assert Watched(np.arange(1, 1001)).feed(np.arange(1001, 250_000)) == []
    assert Watched([59] * 1000).feed([1] * 1000) == []
    assert Watched(np.arange(1000, 2000)).checks(np.arange(2000, 3000) * 100) == ["magnitude"]


def test_a_rollout_does_not_teach_its_own_fault(prices):
    sizes, nulls = Watched(prices()), Watched(with_nulls(0))
    shares = [0.002, 0.005, *[0.01] * 20, *np.arange(0.02, 0.12, 0.01)]
    assert [check for share in shares for check in sizes.checks(prices(100, share))] == ["magnitude"]
    assert [check for share in shares for check in nulls.checks(with_nulls(share))] == ["null_rate"]


def test_producers_that_take_turns_are_all_sampled(prices):
    values = prices(count=4 * 1024)
    values[1::4] *= 100
    assert [each.share for each in Watched(prices()).feed(values)] == [pytest.approx(0.25, abs=0.06)]


def test_a_jump_is_told_once_until_it_has_been_gone_for_a_day(prices):
    stream = Watched(prices())
    steps = [(100, 1), (100, 1), (1, HOUR), (100, 1), (1, DAY), (100, 1), (1e6, 1)]
    assert [len(stream.feed(prices(factor), after)) for factor, after in steps] == [1, 0, 0, 0, 0, 1, 1]


def test_a_jump_that_lasts_for_a_week_is_the_new_level(prices):
    stream = Watched(prices())
    assert [len(stream.feed(prices(100), DAY)) for _ in range(9)] == [1, *[0] * 8]
    assert [(each.before, each.after) for each in stream.feed(prices())] == [("about 2,000", "about 20")]


def test_small_batches_add_up(prices):
    stream = Watched(prices())
    assert [len(stream.feed(prices(100, count=5))) for _ in range(80)] == [*[0] * 39, 1, *[0] * 40]


def test_a_timestamp_in_seconds_lands_in_1970():
    now, zero = datetime(2026, 3, 1, tzinfo=UTC), datetime(1970, 1, 1, tzinfo=UTC)
    wrong = zero + timedelta(milliseconds=now.timestamp())
    [drift] = Watched([now] * 1000).feed([now] * 800 + [wrong] * 200)
    assert (drift.check, drift.after, drift.share) == ("epoch", "dates around 1970", 0.2)
    assert "1,000 times coarser" in drift.cause


def test_an_integer_that_is_a_unix_time_is_known_as_one():
    seconds = np.arange(1_770_000_000, 1_770_001_000)
    [drift] = Watched(seconds).feed(seconds * 1000)
    assert (drift.check, drift.cause) == ("epoch", "Unix time in milliseconds instead of seconds")


def test_a_new_code_is_told_once():
    stream = Watched(["paid", "sent"] * 500)
    [drift] = stream.feed(["paid"] * 999 + ["PAID"])
    assert (drift.before, drift.after) == ('"paid" and "sent"', '"PAID"')
    assert drift.cause == 'another spelling of "paid"'
    assert stream.feed(["PAID"] * 1000) == []


@pytest.mark.parametrize(
    ("path", "usual", "new", "expected"),
    [
        pytest.param("x", [f"c{n}" for n in range(32)], "new", ["new_code"], id="32 codes"),
        pytest.param("x", [f"c{n}" for n in range(33)], "new", [], id="33 are too many"),
        pytest.param("x", ["2026-03-01"], "2026-03-02", [], id="dates"),
        pytest.param("x", ["word " * 20], "other", [], id="long text"),
        pytest.param("http.status", [200, 404], 503, ["new_code"], id="an integer named as a code"),
        pytest.param("quantity", [1, 2], 3, [], id="a count"),
    ],
)
def test_which_columns_have_codes(path, usual, new, expected):
    assert Watched(usual * 1000, path).checks([*usual * 200, *[new] * 200]) == expected


def test_a_null_burst_is_told_once_and_again_if_it_gets_much_worse():
    stream = Watched(with_nulls(0.02))
    [drift] = stream.feed(with_nulls(0.3))
    assert (drift.check, drift.before, drift.after) == ("null_rate", "2% null", "30% null")
    assert [len(stream.feed(with_nulls(share))) for share in (0.3, 0.35, 0.02, 0.3, 1, 1)] == [
        0,
        0,
        0,
        0,
        1,
        0,
    ]


def test_in_a_column_that_has_had_bursts_only_one_that_lasts_is_news():
    stream = Watched(with_nulls(0.02))
    shares = (0.02, 0.1, 0.02, 0.3, 0.02, 0.3, 0.3, 0.3)
    assert [len(stream.feed(with_nulls(share), DAY)) for share in shares] == [*[0] * 7, 1]


def test_tombstones_are_not_nulls(prices):
    stream = Watched(prices())
    assert stream.feed(prices(), tombstones=5000) == stream.feed([], tombstones=5000) == []


def test_what_is_remembered_stays_small_whatever_the_text():
    stream = Watched(["a"] * 1000)
    for batch in range(20):
        stream.feed([f"{batch} {n} {'x' * 10_000}" for n in range(5)])
    assert len(repr((stream.watch.profiles, stream.watch.window))) < 4000


@settings(max_examples=60)
@given(st.data(), st.sampled_from([pa.float64(), pa.int64(), pa.timestamp("us", "UTC")]))
def test_no_value_breaks_the_watch_or_is_told_twice_in_a_row(data, type_):
    values = st.none() | (st.floats() if type_ == pa.float64() else st.integers(-(2**63), 2**63 - 1))
    batches = st.lists(values, min_size=1, max_size=3).map(lambda some: pa.array(some * 200, type_))
    stream = Watched(data.draw(batches), learn_records=1)
    for batch in data.draw(st.lists(batches, max_size=3)):
        reported = stream.feed(batch)
        assert not reported or stream.feed(batch) == []
