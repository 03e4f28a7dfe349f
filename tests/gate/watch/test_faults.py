"""What the checks on samples find in made-up orders, and how they word it."""

import json
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa
import pytest

from gate.model.current import PLACEHOLDER, CurrentRules
from gate.model.rules import Caps, Rules
from gate.model.semantics import Semantics
from gate.model.table import TableName
from gate.watch import summaries
from gate.watch.history import History
from tests.support.orders import orders
from tests.support.watched import RULES, Watched

DAY = 86_400
KNOWN = 12


def taught(make=orders, batches=KNOWN, **options):
    stream = Watched.of(make(0), **options)
    for number in range(batches):
        stream = stream.after(make(number))
        assert stream.drifts == ()
    return stream


@pytest.fixture(scope="module")
def stream():
    return taught()


def found(stream, batches=3, make=orders, first=KNOWN, **changes):
    drifts = []
    for number in range(first, first + batches):
        stream = stream.after(make(number, **changes))
        drifts += stream.drifts
    return drifts


def names(drifts):
    return sorted((each.path, each.check) for each in drifts)


def times(name, factor):
    return {name: lambda columns: (columns[name] * factor).round(2)}


def where(is_changed, changes):
    """Limits changes to some records."""
    return {
        name: lambda columns, name=name, each=each: np.where(
            is_changed(columns), each(columns), columns[name]
        )
        for name, each in changes.items()
    }


NET = {"total": lambda c: (c["total"] - c["tax"]).round(2)}
FAULTS = {
    "pounds": (times("weight", 2.204623), "scale", "× 2.2, which is pounds instead of kilograms"),
    "celsius": (
        {"temperature": lambda c: ((c["temperature"] - 32) / 1.8).round(1)},
        "scale",
        "°C instead of °F",
    ),
    "local time": (
        {"created": lambda c: c["created"] - 5 * 3600},
        "scale",
        "a local time at UTC-5 sent as UTC",
    ),
    "refunds": (times("refund", -1), "sign", "the opposite sign convention"),
    "net": (NET, "relation", "× 0.84, which is `total` without `tax`"),
    "swap": (
        {"lat": lambda c: c["lon"], "lon": lambda c: c["lat"]},
        "relation",
        "`lat` and `lon` are swapped",
    ),
    "default": (times("fee", 0), "constant", "a default that fills a lost field"),
    "merged": (
        {"state": lambda c: np.char.replace(c["state"], "void", "paid")},
        "missing_code",
        'into "paid"',
    ),
    "dates": (
        {"day": lambda c: [f"{d[5:7]}/{d[8:]}/{d[:4]}" for d in c["day"]]},
        "pattern",
        "format of date",
    ),
    "case": ({"customer": lambda c: np.char.upper(c["customer"])}, "pattern", "a change of case"),
    "dollars": ({"label": lambda c: np.char.add("$", c["label"])}, "pattern", "formatted for people"),
}


@pytest.mark.parametrize(("changes", "check", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_one_event_that_names_its_columns_and_cause(stream, changes, check, cause):
    drifts = found(stream, 6, **changes)
    assert names(drifts) == [(path, check) for path in changes]
    assert [cause in each.cause for each in drifts] == [True] * len(changes), drifts
    assert len(summaries.by_cause(drifts)) == 1
    assert all(each.evidence.segments and each.evidence.source is None for each in drifts)


def test_a_sum_that_is_off_by_a_few_cents_is_not_blamed_on_a_factor(stream):
    [drift] = found(stream, 6, total=lambda c: (c["total"] * 1.0004 + 0.05).round(2))
    assert (drift.path, drift.cause) == ("total", "another formula or meaning")


def test_all_the_faults_at_once_are_an_event_each(stream):
    drifts = found(
        stream, **{path: each for changes, _, _ in FAULTS.values() for path, each in changes.items()}
    )
    groups = sorted([each.path for each in group] for group in summaries.by_cause(drifts))
    assert groups == sorted(list(changes) for changes, _, _ in FAULTS.values())


@pytest.mark.parametrize("fault", [each for each in FAULTS if each != "merged"])
def test_a_fault_in_one_partition_names_it(stream, fault):
    changes, check, _ = FAULTS[fault]
    drifts = found(stream, 5, **where(lambda c: c["_partition"] == 3, changes))
    assert names(drifts) == [(path, check) for path in changes]
    assert {each.evidence.source.words for each in drifts} == {"only in partition 3"}
    assert drifts[0].evidence.source.share == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(
    "changes", [times("weight", 1.19), NET, FAULTS["merged"][0]], ids=["scale", "net", "merged"]
)
def test_a_rolling_deploy_is_one_event_that_names_the_schema(stream, changes):
    drifts = []
    for number, share in enumerate((0.3, 0.3, 0.5, 0.8, 1, 1, 1, 1), KNOWN):
        is_new = np.random.default_rng(99).random(2000) < share
        stream = stream.after(
            orders(number, _schema_id=np.int32(1) + is_new, **where(lambda _, rows=is_new: rows, changes))
        )
        drifts += stream.drifts
    [drift] = drifts
    assert (drift.path, drift.evidence.source.words) == (*changes, "since orders-value v2")
    assert drift.evidence.source.share == pytest.approx(0.3, abs=0.03)
    assert [each.label for each in drift.evidence.segments] == ["orders-value v1", "orders-value v2"]


def test_a_schema_that_takes_over_at_once_is_named_too(stream):
    [drift] = found(stream, _schema_id=np.full(2000, 7, np.int32), **times("weight", 1.19))
    assert (drift.evidence.source.words, drift.evidence.source.share) == ("since orders-value v7", 1)


def test_side_by_side_a_shift_shows_through_the_season():
    def seasonal(number, factor=1):
        season = np.random.default_rng([1, number]).lognormal(0, 0.5)
        return orders(
            number,
            weight=lambda c: (
                c["weight"] * season * np.where(c["_partition"] < 2, factor, 1) * (1 + c["_partition"])
            ),
        )

    [drift] = found(taught(seasonal, learn_records=16_000), make=seasonal, factor=1.19)
    assert drift.evidence.source.words in ("only in partitions 0 and 1", "only in partitions 2 and 3")
    assert abs(drift.evidence.step) == pytest.approx(np.log(1.19), rel=0.3)


@pytest.mark.parametrize("factor", [1.1, 1 / 1.1, 1.61, 12])
def test_a_factor_is_measured(stream, factor):
    [drift] = found(stream, **times("fee", factor))
    assert drift.evidence.factor == pytest.approx(factor, rel=0.04)


def test_columns_that_move_together_are_one_event(stream):
    drifts = found(
        stream,
        **times("price", 1.3),
        **times("tax", 1.3),
        total=lambda c: (c["quantity"] * (c["price"] * 1.3).round(2) + (c["tax"] * 1.3).round(2)).round(2),
    )
    assert [[each.path for each in group] for group in summaries.by_cause(drifts)] == [
        ["price", "tax", "total"]
    ]


@pytest.mark.parametrize("path", ["price", "tax", "total"])
@pytest.mark.parametrize("share", [1, 0.3])
def test_a_broken_equation_names_the_column_that_moved(stream, path, share):
    [drift] = found(stream, **where(lambda c: c["id"] % 10 < 10 * share, times(path, 1.25)))
    assert (drift.path, drift.check, drift.evidence.factor) == (path, "relation", 1.25)
    assert drift.evidence.sentence.startswith("`total` = `quantity` × `price` + `tax` always held")


def test_a_few_records_that_break_an_equation_are_no_news(stream):
    assert found(stream, **where(lambda c: c["id"] % 500 == 0, NET)) == []


def test_two_changes_of_unit_are_two_events(stream):
    drifts = found(stream, **times("weight", 2.204623), **times("temperature", 2.54))
    assert [len(each) for each in summaries.by_cause(drifts)] == [1, 1]


def test_a_broken_order_is_found(stream):
    [drift] = found(stream, shipped=lambda c: c["shipped"] - 2500)
    assert (drift.path, drift.check, drift.before) == ("shipped", "relation", "`created` ≤ `shipped`")


def test_the_stated_unit_names_the_cause():
    [drift] = found(taught(semantics={"fee": Semantics("km")}), **times("fee", 0.621371))
    assert drift.cause == "× 0.621, which is mi instead of km"


def test_a_day_first_date_is_another_form(stream):
    [drift] = found(stream, day=lambda c: [f"{d[8:]}-{d[5:7]}-{d[:4]}" for d in c["day"]])
    assert (drift.before, drift.after) == ('the form "9999-99-99"', 'the form "99-99-9999"')


def test_a_text_that_takes_over_is_quoted_only_if_it_is_no_persons(stream):
    afters = [found(stream, customer=[text] * 2000)[0].after for text in ("unknown", "ann@example.com")]
    assert afters == ['always "unknown"', "always one value"]


def test_a_value_that_stands_out_shows_a_factor_in_a_wild_column():
    def sight(number, factor=1):
        random = np.random.default_rng(number)
        is_foggy = random.random(1000) < [0.05, 0.5, 0.2][number % 3]
        return pa.table({"x": factor * np.where(is_foggy, random.random(1000), 10.0)})

    [drift] = found(taught(sight, learn_records=5000), make=sight, factor=1.1)
    assert drift.evidence.factor == 1.1


def test_prices_that_repeat_show_a_factor_in_one_partition_where_their_mean_cannot():
    prices = np.random.default_rng(0).lognormal(2, 2, 30).round(2)

    def sales(number, factor=1):
        random = np.random.default_rng(number)
        price, partition = random.choice(prices, 2000), random.integers(4, size=2000)
        price = np.where(partition == 2, price * factor, price).round(2)
        return pa.table({"price": price, "_partition": partition})

    [drift] = found(taught(sales), make=sales, factor=1.19)
    assert (drift.evidence.source.ids, drift.evidence.factor) == ((2,), pytest.approx(1.19, abs=0.01))


def delays(random):
    """Whole minutes with a long tail, and good and bad days."""
    return (random.lognormal(1.5 + random.normal(0, 0.3), 1.3, 1500)).round(), 0


def coupons(random):
    return random.choice([0.25, 0.5, 1, 1.5, 2, 5, 10], 1500) * (random.random(1500) < 0.015), 2


def repeating(make, where=None, factor=1.19):
    """Makes batches whose `x` has the factor in partition 2, in a new schema, or in all records."""

    def batch(number, is_faulty=False):
        random = np.random.default_rng(number)
        (values, places), partition = make(random), random.integers(4, size=1500)
        schema = 1 + (random.random(1500) < 0.5) * (is_faulty and where == "schema")
        moved = {"partition": partition == 2, "schema": schema == 2, None: True}[where] & is_faulty
        values = np.where(moved, values * factor, values).round(places)
        return pa.table({"x": values, "_partition": partition, "_schema_id": schema.astype(np.int32)})

    return batch


@pytest.mark.parametrize("where", ["partition", "schema", None])
@pytest.mark.parametrize("make", [delays, coupons])
def test_whole_numbers_and_rare_amounts_show_a_factor_by_their_values(make, where):
    batch = repeating(make, where)
    [drift] = found(taught(batch, learn_records=15_000), make=batch, is_faulty=True)
    source = drift.evidence.source
    assert (source and (source.by, source.ids)) == (where and (where, (2,)))
    assert drift.evidence.factor == pytest.approx(1.19, abs=0.02)


def test_a_partition_that_has_always_had_its_own_tax_is_no_news():
    batch = repeating(coupons, "partition")
    taught(lambda number: batch(number, is_faulty=True), 40, learn_records=9000)


def test_remembered_values_go_when_a_column_is_forgotten_or_protected():
    history = taught(repeating(coupons), 3).history
    assert history.recent.keys == ("x",)
    assert history.without_values("x".__eq__).recent.data == history.without("x".__eq__).recent.data == b""


def test_a_history_from_before_values_were_remembered_carries_on():
    batch = repeating(coupons)
    stream = taught(batch)
    levels = stream.history.levels
    older = msgspec.msgpack.encode(msgspec.msgpack.decode(stream.history.encoded())[:-2])
    stream = replace(stream, history=msgspec.msgpack.decode(older, type=History))
    assert (stream.history.levels, stream.history.recent.keys) == (levels, ())
    assert found(stream, make=batch) == []


@pytest.mark.parametrize("is_file", [True, False], ids=["a file", "a backfill through Kafka"])
def test_a_local_time_shows_in_old_records_too(is_file):
    def old(number, hours=0):
        table = orders(
            number,
            _partition=np.full(2000, -1 - number if is_file else 0, np.int32),
            _timestamp=np.full(2000, 1_790_000_000 + number),
            created=lambda c: c["created"] + hours * 3600,
        )
        stamps = table["created"].cast(pa.timestamp("s")).cast(pa.string())
        return table.select(["_partition", "_timestamp"]).append_column("created", stamps)

    [drift] = found(taught(old), make=old, hours=2)
    assert (drift.check, drift.after) == ("scale", "2 hours later")


@pytest.mark.parametrize(("factor", "check"), [(2.2, "scale"), (100, "magnitude"), (-1, "sign")])
def test_numbers_inside_lists_are_watched(factor, check):
    def baskets(number, factor=1):
        random = np.random.default_rng(number)
        lists = [(random.lognormal(2, 0.4, size) * factor).tolist() for size in random.integers(0, 4, 600)]
        items = [json.dumps([{"sku": "a", "price": each, "count": 1} for each in own]) for own in lists]
        return pa.table({"weights": lists, "items": items})

    drifts = found(taught(baskets, 6, json=["items"]), make=baskets, factor=factor)
    assert names(drifts) == [("items[].price", check), ("weights[]", check)]


def test_a_current_stream_is_watched_without_its_deletes_and_placeholders():
    current = CurrentRules(TableName("current", "s"), deleted="gone")
    rules = Rules(RULES.policy, Caps(0, 0, 0), current=current)

    def changes(number, deleted=0, unchanged=0, factor=1):
        rows = np.arange(2000)
        gone = rows < deleted
        made = {
            "weight": lambda c: np.where(gone, 0, c["weight"] * factor),
            "customer": lambda c: np.where(rows < unchanged, PLACEHOLDER, c["customer"]),
            "state": lambda c: np.where(rows < unchanged, PLACEHOLDER, c["state"]),
        }
        return orders(number, gone=gone, **made).select(["weight", "customer", "state", "gone"])

    stream = taught(changes, rules=rules)
    assert found(stream, make=changes, deleted=1200) == found(stream, make=changes, unchanged=1900) == []
    assert names(found(stream, make=changes, deleted=1200, factor=1.6)) == [("weight", "scale")]


@pytest.mark.parametrize("size", [40, 300, 30_000])
def test_batches_of_any_size_will_do(size):
    def sized(number, **changes):
        return orders(number, size, **changes).select(
            ["weight", "quantity", "price", "tax", "total", "_partition"]
        )

    known = max(1, 4000 // size)
    drifts = found(taught(sized, known), max(1, 600 // size), sized, known, **NET, **times("weight", 1.61))
    assert names(drifts) == [("total", "relation"), ("weight", "scale")]


@pytest.mark.parametrize("fault", ["pounds", "net", "default", "case"])
def test_a_fault_is_news_once_its_mending_never_and_its_return_after_a_day(stream, fault):
    told = []
    script = [(1, True), (1, True), *[(1, False)] * 5, (1, True), *[(DAY, False)] * 5, (1, True)]
    for number, (wait, is_faulty) in enumerate(script, KNOWN):
        stream = stream.after(
            orders(number, **FAULTS[fault][0] if is_faulty else {}), stream.watch.now + wait
        )
        told.append(len(stream.drifts))
    assert told == [1, *[0] * 12, 1]


@pytest.mark.parametrize("check", ["scale", "sign", "relation", "constant", "missing_code", "pattern"])
def test_each_check_can_be_off(check):
    changes = next(changes for changes, own, _ in FAULTS.values() if own == check)
    assert check not in [each.check for each in found(taught(batches=2, **{check: "off"}), **changes)]
    assert check in [each.check for each in found(taught(batches=2), **changes)]
