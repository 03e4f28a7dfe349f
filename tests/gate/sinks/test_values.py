"""On every sink, a value lands exactly or is refused, and no widening alters one."""

import json
import random
import struct
import time

import pyarrow as pa
import pytest

from gate.model.arrow import arrow_type
from gate.model.casts import number_text
from gate.model.columns import list_of
from gate.model.table import TableColumn, WidenColumn
from gate.sinks.base import AlterationRefused, RowsRefused
from registry.model.types import FLOAT64, Date, Json, String, Timestamp
from tests.support.column_values import EXTREMES, LOSSES, WIDENINGS
from tests.support.commits import ORDERS, commit, create, numbered, select, stored


def spelled(values, type_):
    """So that NaN equals itself, -0.0 differs from 0.0, and dates may be past Python's last."""
    array = (
        pa.array(values, arrow_type(type_)) if isinstance(values, list) else values.cast(arrow_type(type_))
    )
    as_text = any(word in str(array.type) for word in ("date", "timestamp"))
    if as_text:
        number = pa.int32() if "date" in str(array.type) else pa.int64()
        array = array.cast(pa.list_(number) if pa.types.is_list(array.type) else number)
    return repr(array.to_pylist())


@pytest.fixture
def tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        patch.setenv("PGTZ", "Asia/Tokyo")
        time.tzset()
        yield
    time.tzset()


def test_every_column_type_round_trips(tokyo, sink):
    types = {name: type_ for name, (type_, _) in EXTREMES.items()}
    columns = {name: [*values, None] for name, (_, values) in EXTREMES.items()}
    state = create(sink, types, rows=numbered(**columns))
    assert {column.name: column.type for column in state.columns[: len(types)]} == types
    found = select(sink, "SELECT * FROM landing.orders ORDER BY _offset")
    assert {name: spelled(found[name], type_) for name, type_ in types.items()} == {
        name: spelled(columns[name], type_) for name, type_ in types.items()
    }


def test_sliced_and_chunked_rows_land_as_they_read(sink):
    create(sink, {"tags": list_of(String())})
    piece = pa.table({"tags": [["x"], ["a", None], None, ["b"]], "_offset": [9, 0, 1, 2]})
    commit(sink, rows=pa.concat_tables([piece[1:3], piece[:0], piece[3:]]))
    assert stored(sink, "tags") == [["a", None], None, ["b"]]


def test_json_stays_json_and_is_told_from_text(sink):
    documents = ['{"a":[1,{"b":null}],"big":123456789012345678901234567890}', '"é\\\\u0000"', "null", "0.1"]
    create(sink, {"doc": Json(), "text": String()}, rows=numbered(doc=[*documents, None]))
    assert [column.type for column in sink.read(ORDERS).columns[:2]] == [Json(), String()]
    *texts, missing = stored(sink, "doc")
    assert ([json.loads(text) for text in texts], missing) == ([json.loads(d) for d in documents], None)


def test_a_nul_is_stored_exactly_or_refused_alone(landing, sink):
    types = {"text": String(), "doc": Json(), "tags": list_of(String())}
    rows = numbered(
        text=["a", "a\0b", "c", "d", "e"],
        doc=["1", "1", '"\\u0000"', "1", '"\\\\u0000"'],
        tags=[[], None, ["x"], ["y", "\0"], ["z"]],
    )
    if landing.kind == "postgres":
        with pytest.raises(RowsRefused) as refused:
            create(sink, types, rows=rows)
        reasons = {index: reason.partition(",")[0] for index, reason in refused.value.reasons.items()}
        assert reasons == {n: f"{name} has a NUL character" for n, name in enumerate(types, 1)}
    else:
        create(sink, types, rows=rows)
        assert {name: stored(sink, name) for name in types} == {name: rows[name] for name in types}


def test_dates_that_would_read_as_infinity_are_refused_alone(sink):
    types = {"day": Date(), "at": Timestamp(6, True), "ats": list_of(Timestamp(6, False))}
    rows = {
        "day": [0, 2**31 - 1, 0, 0, 0],
        "at": [0, 0, -(2**63), 0, 0],
        "ats": [[], [0], None, [0, -(2**63)], [0]],
    }
    with pytest.raises(RowsRefused) as refused:
        create(sink, types, rows=rows)
    assert sorted(refused.value.reasons) == [1, 2, 3]


def test_every_widening_keeps_every_value(sink):
    length = 1 + max(len(pairs) for _, _, pairs in WIDENINGS.values())

    def column(pairs, side):
        return [pair[side] for pair in pairs] + [None] * (length - len(pairs))

    before = {name: column(pairs, 0) for name, (_, _, pairs) in WIDENINGS.items()}
    after = {name: column(pairs, 1) for name, (_, _, pairs) in WIDENINGS.items()}
    old_state = create(sink, {name: old for name, (old, _, _) in WIDENINGS.items()}, rows=numbered(**before))
    wider = [
        WidenColumn(TableColumn(n, new, "kept"), old, lossy=True) for n, (old, new, _) in WIDENINGS.items()
    ]

    state = commit(sink, *wider, rows=numbered(length, **after))

    assert state.columns == (*(each.column for each in wider), *old_state.columns[len(wider) :])
    found = select(sink, "SELECT * FROM landing.orders ORDER BY _offset")
    assert {name: spelled(found[name], new) for name, (_, new, _) in WIDENINGS.items()} == {
        name: spelled(after[name] * 2, new) for name, (_, new, _) in WIDENINGS.items()
    }


def test_stored_floats_become_the_text_that_later_ones_arrive_as(sink):
    generator = random.Random(5)
    floats = [struct.unpack("d", generator.randbytes(8))[0] for _ in range(500)]
    floats += [float(f"{generator.randrange(-999, 999)}e{generator.randint(-20, 45)}") for _ in range(1500)]
    create(sink, {"n": FLOAT64}, rows=numbered(n=floats))
    commit(sink, WidenColumn(TableColumn("n", String()), FLOAT64))
    assert stored(sink, "n") == [number_text(value) for value in floats]


def test_a_widening_that_would_lose_a_value_is_refused(sink):
    rows = {name: [None, value] for name, (_, _, value) in LOSSES.items()}
    before = create(sink, {name: old for name, (old, _, _) in LOSSES.items()}, rows=numbered(**rows))
    for name, (old, new, value) in LOSSES.items():
        with pytest.raises(AlterationRefused) as refused:
            commit(sink, WidenColumn(TableColumn(name, new), old, lossy=True))
        assert (refused.value.column, refused.value.lossy) == (name, True)
        assert stored(sink, name) == [None, value]
    assert sink.read(ORDERS) == before
