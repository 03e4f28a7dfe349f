"""Columns that change by nature, and values that are odd, raise no alarm and no error."""

import hashlib
from itertools import pairwise

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from gate.model.value_drift import Drift
from gate.watch import constants, levels, missing_codes, recent_values, shares, side_by_side, signs
from gate.watch.history import History
from gate.watch.small_batches import StoredSample
from tests.release.test_stored_names import stored_names
from tests.support.orders import orders
from tests.support.watched import Watched

COUNT, DAY = 60_000, 2000


@pytest.fixture(scope="module")
def natural():
    """Thirty days. The first is a Friday."""
    random, row = np.random.default_rng(0), np.arange(COUNT)
    day, seconds, partition = row // DAY, 1_780_000_000 + row * 43, random.integers(6, size=COUNT)
    return pa.table(
        {
            "counter": row + 1,
            "customer_id": random.integers(1, 10**9, COUNT) // (1 + 9 * (day > 20)),
            "unix_time": seconds * 1000,
            "timestamp": pa.array(
                (seconds - random.exponential(900, COUNT).astype(int)) * 10**6, pa.timestamp("us", "UTC")
            ),
            "date": seconds.astype("M8[s]").astype("M8[D]").astype(str),
            "hour": seconds // 3600 % 24,
            "reference": np.char.mod("o-%d", row),
            "hex": np.char.mod("%08x", random.integers(0, 2**32, COUNT)),
            "sorted": np.sort(random.lognormal(3, 1, COUNT)),
            "sorted_text": np.sort(np.char.mod("%03d", random.integers(0, 200, COUNT))),
            "meter": np.cumsum(random.exponential(1, COUNT)),
            "pareto": random.pareto(1.1, COUNT),
            "cauchy": random.standard_cauchy(COUNT),
            "trend": random.lognormal(3, 0.3, COUNT) * 1.03 ** (row / DAY),
            "weekend": random.lognormal(3, 0.3, COUNT) * np.where((day + 4) % 7 >= 5, 1.3, 1),
            "balance": np.cumsum(random.normal(0, 1, COUNT)),
            "season": 10 + 12 * np.sin(row / 9000) + random.normal(0, 3, COUNT),
            "by_partition": random.lognormal(3, 0.4, COUNT) * (1 + partition),
            "region": np.array(list("abcdef"))[partition],
            "sparse": random.exponential(5, COUNT) * (random.random(COUNT) < 0.02),
            "rare_flag": random.random(COUNT) < 0.01,
            "rare_codes": np.minimum(random.zipf(2.5, COUNT), 30).astype(str),
            "_partition": partition.astype(np.int32),
            "_timestamp": pa.array(seconds * 10**6, pa.timestamp("us", "UTC")),
        }
    )


def alarms(stream, batches):
    found = []
    for batch in batches:
        stream = stream.after(batch)
        found += [(each.path, each.before, each.after, each.evidence.sentence) for each in stream.drifts]
    return found


@pytest.mark.parametrize("sizes", [[2000], [700], [90, 5000, 400, 12_000]], ids=str)
def test_natural_change_is_quiet_after_the_first_weekend(natural, sizes):
    ends = np.cumsum([0, *sizes * 100])
    batches = [natural[start:end] for start, end in pairwise(ends) if end <= COUNT]
    assert alarms(Watched.of(natural, learn_records=4 * DAY), batches) == []


def test_a_worker_that_catches_up_on_one_partition_at_a_time_is_quiet(natural):
    table = natural.select(["by_partition", "region", "pareto", "_partition", "_timestamp"])
    backlog = table[30_000:48_000].sort_by("_partition")
    parts = (table[:30_000], backlog, table[48_000:])
    batches = [part[start : start + 1500] for part in parts for start in range(0, len(part), 1500)]
    assert alarms(Watched.of(table), batches) == []


def test_partitions_that_are_regions_may_have_their_own_weather_and_towns():
    def regions(number):
        random = np.random.default_rng(number)
        partition = random.integers(4, size=2000)
        weather = random.normal(0, 0.2) + random.normal(0, 0.05, 4)[partition]
        sales = random.lognormal(3 + partition / 2 + weather, 0.5).round(2)
        town = partition * 3 + random.choice(3, 2000, p=random.dirichlet([30] * 3))
        return pa.table({"sales": sales, "town": town.astype(str), "_partition": partition})

    assert alarms(Watched.of(regions(0), learn_records=8000), map(regions, range(60))) == []


def test_whole_numbers_that_move_with_the_season_are_no_factor():
    def counts(number):
        random = np.random.default_rng(number)
        season = np.exp(0.3 * np.sin(number * 2))
        sizes = {"few": random.poisson(8 * season, 600), "fives": 5 * random.poisson(10 * season, 600)}
        sizes["minutes"] = random.lognormal(3 * season**0.3, 0.8, 600).round()
        return pa.table(sizes | {"_partition": random.integers(4, size=600)})

    assert alarms(Watched.of(counts(0), learn_records=5000), map(counts, range(60))) == []


def test_a_new_schema_with_the_same_values_is_quiet():
    random = np.random.default_rng(0)
    ids = (np.int32(1) + number // 4 + (random.random(2000) < number % 4 / 4) for number in range(48))
    batches = [orders(number, _schema_id=each.astype(np.int32)) for number, each in enumerate(ids)]
    assert alarms(Watched.of(batches[0]), batches) == []


VALUES = {
    pa.float64(): st.floats() | st.sampled_from([0, 1, -1, 1e-320]),
    pa.int64(): st.integers(-(2**63), 2**63 - 1) | st.integers(-3, 3),
    pa.timestamp("us"): st.integers(-(2**62), 2**62),
    pa.string(): st.text(max_size=50) | st.sampled_from(["2026-01-01T10:00:00Z", "2026-13-45 99:99", "\0"]),
    pa.list_(pa.float32()): st.lists(st.none() | st.floats(width=32), max_size=3),
}


@settings(max_examples=25, deadline=None, derandomize=True, phases=[Phase.generate])
@given(st.data(), st.sampled_from(["notify", "hold"]))
def test_no_value_breaks_the_checks_or_what_they_store(data, mode):
    random, stream = np.random.default_rng(0), None
    for size in (1000, *data.draw(st.lists(st.sampled_from([1, 30, 250]), min_size=3, max_size=5))):
        columns = {}
        for number, type_ in enumerate([*VALUES, pa.float64()]):
            some = pa.array(data.draw(st.lists(st.none() | VALUES[type_], min_size=1, max_size=6)), type_)
            columns[f"c{number}"] = some.take(random.integers(len(some), size=size))
        table = pa.table(columns | {"_partition": random.integers(2, size=size)})
        stream = (stream or Watched.of(table, scale=mode, sign=mode, constant=mode, pattern=mode)).after(
            table
        )
        assert (
            msgspec.json.decode(msgspec.json.encode(stream.drifts), type=tuple[Drift, ...]) == stream.drifts
        )
        stored = stream.history.encoded()
        assert msgspec.msgpack.decode(stored, type=History).encoded() == stored


def test_the_stored_layout_is_the_pinned_one():
    """A history is read by position. To do more than add a last field, rename the ledger's part."""
    layouts = (
        levels.LEVEL,
        side_by_side.DIFFERENCE,
        shares.SHARE,
        signs.SIGN,
        constants.MODE,
        missing_codes.CODE,
        recent_values.RECENT,
    )
    names = [
        each for each in stored_names({"history": History, "sample": StoredSample}) if "(by position)" in each
    ]
    assert (
        hashlib.sha256(repr([*(each.descr for each in layouts), *names]).encode()).hexdigest()[:12]
        == "c99075e2b1b4"
    )
