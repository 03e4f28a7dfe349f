"""A JSON value lands as it was sent, or its record is set aside alone."""

import json
import math
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from gate.decode.avro.decoder import AvroDecoder
from gate.decode.json.decoder import JsonDecoder
from registry.errors import UnavailableError
from tests.support.project import decimal, logical, optional, record

LONG = "12345678901234567890.123456789"


def under(project, settings=None, **types):
    project.write("c.avsc", record(**{name: optional(each) for name, each in types.items()}))
    return project.configure({"contract": "c.avsc"} | (settings or {}))


def sent(key, *texts):
    return [f'{{"{key}": {text}}}'.encode() for text in texts]


def reasons(project):
    holds = (project.ask("holds", hold["id"]) for hold in project.holds())
    return [sample["reason"] for hold in holds for sample in hold["samples"]]


def test_numbers_in_text_and_json_columns_are_exact(project):
    numbers = [LONG, "1e-400", "1e99999999999", "-1.5e-99999999999", "9" * 5000, "1.2345678901234567e18"]
    under(project, {"json_columns": ["j"]}, t="string")
    project.feed(*(f'{{"t": {each}, "j": [{each}]}}'.encode() for each in numbers))
    assert project.column("t") == [*numbers[:-1], "1234567890123456700"]
    assert [Decimal(each[1:-1]) for each in project.column("j")] == list(map(Decimal, numbers))


@pytest.mark.parametrize("type_", ["long", "double", decimal(12, 2)], ids=str)
def test_a_huge_number_does_not_land_or_change_its_column(project, type_):
    huge = ["1e99999999999", "9" * 100_000, "1e" + "9" * 30]
    under(project, n=type_).feed(*sent("n", 1, *huge, 2))
    assert (project.column("n"), project.events("evolved")) == ([1, 2], [])
    assert sum(count for _, count in project.held()) == len(huge)


def test_a_huge_number_is_validated_and_read_as_a_key(project):
    schema = {"type": "object", "properties": {"n": {"type": "number", "multipleOf": 0.01, "maximum": 5}}}
    prefix = project.register(schema, kind="JSON").prefix
    values = [prefix + each for each in sent("n", "1e99999999999", "1e-99999999999", 1)]
    key = project.register({"type": "number"}, "s-key", "JSON").prefix + b"1e99999999999"
    project.feed(*values, key=[key] * 3)
    assert (project.column("n"), project.column("_key")) == ([1], ["1e99999999999"])


def fail_on(monkeypatch, decoder, payload, error):
    decode = decoder.decode

    def failing(self, payloads, json_paths):
        if payload in payloads.to_pylist():
            raise error
        return decode(self, payloads, json_paths)

    monkeypatch.setattr(decoder, "decode", failing)


@pytest.mark.parametrize("decoder", [JsonDecoder, AvroDecoder])
def test_an_unexpected_error_sets_one_message_aside(project, monkeypatch, decoder):
    if decoder is AvroDecoder:
        writer = project.register(record(n="long"))
        messages, payload = [*(writer(n=n) for n in range(4)), writer.prefix, writer(n=4)], writer(n=2)[5:]
    else:
        messages, payload = sent("n", 0, 1, 2, 3, "", 4), b'{"n": 2}'
    fail_on(monkeypatch, decoder, payload, MemoryError())
    project.feed(*messages)
    assert project.column("n") == [0, 1, 3, 4]
    assert ["MemoryError" in each for each in reasons(project)] == [True, False]


def test_an_outage_while_decoding_sets_nothing_aside(project, monkeypatch):
    fail_on(monkeypatch, JsonDecoder, b'{"n": 2}', UnavailableError("It is down."))
    with pytest.raises(UnavailableError):
        project.feed(*sent("n", 1, 2))
    assert project.held() == []


def test_a_key_that_breaks_its_decoder_lands_as_hex(project, monkeypatch):
    key = project.register("string", "s-key")("k")
    monkeypatch.setattr(AvroDecoder, "to_texts", lambda self, payload: 1 / 0)
    project.feed({"n": 1}, key=[key])
    assert project.column("_key") == [f"0x{key.hex()}"]


def test_a_value_never_turns_a_declared_type_into_text(project):
    types = {"d": decimal(12, 2), "i": "long", "f": "double", "b": "boolean"}
    under(project, **types, l={"type": "array", "items": "long"})
    strays = [{name: text, "extra": 1} for name in types for text in ("N/A", "")]
    project.feed(*strays, {"l": ["N/A"]}, {"d": 1.125, "i": 1, "f": 1.5, "b": True, "l": [1]})
    assert project.rows() == [{"d": Decimal("1.125"), "i": 1, "f": 1.5, "b": True, "l": [1]}]
    assert project.held() == [("record", 9)]


def test_a_contract_that_looks_inferred_is_still_declared(project):
    project.write("c.json", {"type": "object", "properties": {"n": {"type": ["integer", "null"]}}})
    project.configure({"contract": "c.json"}).feed({"n": 1})
    project.feed({"n": "N/A"})
    assert (project.column("n"), project.held()) == ([1], [("record", 1)])


def test_an_inferred_column_still_widens_to_text_and_rebuilds(project):
    project.feed(*sent("n", 1.5, "NaN"))
    project.feed({"n": "N/A"})
    project.ask("rebuild", "s")
    assert project.column("n") == ["1.5", "NaN", "N/A"]


def test_decimal_places_never_shrink_a_columns_range(project):
    under(project, d=decimal(12, 2)).feed(*sent("d", "0." + "1" * 35, 1000))
    assert (project.column("d"), project.held()) == ([1000], [("record", 1)])


@pytest.mark.parametrize("number", [LONG, "1e-400", f"[1.5, {LONG}]"])
def test_lost_precision_is_announced_once(project, number):
    ordinary = ["0.30000000000000004", "0.10000000000000001", "1.50000000000000000000", "5e-324"]
    project.feed(*sent("f", *(f"[{each}]" if "[" in number else each for each in ordinary)))
    assert project.events("precision_lost") == []
    project.feed(*sent("f", number))
    project.ask("rebuild", "s")
    project.feed(*sent("f", number))
    [event] = project.events("precision_lost")
    assert (event["path"], project.column("f")[-1]) == ("f", json.loads(number))
    assert "declare a decimal" in event["summary"]


def test_a_fraction_lands_under_a_float_contract_with_a_consumer(project):
    under(project, {"consumers": {"c": {}}}, f="float").feed({"f": 21.3})
    assert project.events("precision_lost") == []
    project.feed({"f": math.pi})
    assert project.column("f") == pytest.approx([21.3, math.pi])
    assert (project.held(), len(project.events("precision_lost"))) == ([], 1)


def test_nan_and_infinity_land_only_in_a_float_column(project_on):
    project = under(project_on, {"json_columns": ["j"]}, f="double", i="long", t="string")
    project.feed(
        *sent("f", "NaN", "Infinity", "-Infinity"), *sent("i", "NaN"), *sent("t", "NaN"), *sent("j", "[NaN]")
    )
    assert list(map(str, project.column("f"))) == ["nan", "inf", "-inf"]
    assert ["only a float column" in each for each in reasons(project)] == [True] * 3


def test_nan_is_a_number_to_a_json_schema(project):
    writer = project.register({"type": "object", "properties": {"f": {"type": "number"}}}, kind="JSON")
    project.feed(writer(f=math.nan), writer(f=-math.inf))
    assert list(map(str, project.column("f"))) == ["nan", "-inf"]


def test_a_fraction_outside_an_enum_is_treated_as_an_integer_is(project):
    project.write("c.json", {"type": "object", "properties": {"n": {"enum": [1, 2.5]}}})
    project.configure({"contract": "c.json", "consumers": {"c": {}}})
    project.feed(*sent("n", 1, "1.0", "2.50", 7, "7.0", 9.5, "2.50000000000000000001"))
    assert project.column("n") == [1, 1, 2.5]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("step", [1, -1])
def test_a_list_of_nulls_lands_in_any_order(project, together, step):
    values = [[None, None], [1]][::step]
    for batch in [values] if together else [[each] for each in values]:
        project.feed(*({"l": each} for each in batch))
    assert [json.loads(each) if isinstance(each, str) else each for each in project.column("l")] == values


@pytest.mark.parametrize(
    ("empty", "other"), [([], {"a": 1}), ([], 1), ({}, 1), ({}, [1]), ({"a": None}, 1)], ids=str
)
def test_an_empty_value_where_the_table_has_another_type_does_not_land(project, empty, other):
    project.feed({"x": empty}, {"x": other}, {"x": empty})
    project.feed({"x": empty})
    assert (project.column("_offset"), sum(count for _, count in project.held())) == ([1], 3)


@pytest.mark.parametrize("count", [1, 3, 1001])
def test_numbered_keys_that_the_first_records_share_are_columns(project, count):
    row = {f"col_{n:03}": n for n in range(1, 31)}
    project.feed(*[row] * count)
    assert project.rows() == [row] * count


def test_numbered_keys_that_differ_between_the_first_records_are_held(project):
    project.feed(*({f"user_{row}{n:02}": n for n in range(30)} for row in range(2)))
    assert project.held() == [("limit", 2)]


def test_nanoseconds_do_not_shrink_the_range_of_timestamps(project_on):
    project = under(project_on, t=logical("timestamp-micros"))
    project.feed({"t": "2030-01-01T00:00:00.1234567Z"})
    project.feed(
        {"t": "9999-12-31T23:59:59Z"}, {"t": "9999-12-31T23:59:59.9999999Z"}, {"t": "0001-01-01T00:00:00Z"}
    )
    assert [(row["t"], row["t__nanos"]) for row in project.rows()] == [
        (datetime(2030, 1, 1, 0, 0, 0, 123456, UTC), 700),
        (datetime(9999, 12, 31, 23, 59, 59, 0, UTC), 0),
        (datetime(9999, 12, 31, 23, 59, 59, 999999, UTC), 900),
        (datetime(1, 1, 1, tzinfo=UTC), 0),
    ]


def test_a_huge_exponent_in_a_json_column_stops_no_sink(project_on):
    project = project_on.configure({"json_columns": ["j"]})
    project.feed(*sent("j", "[1e99999999999]", "[1e-99999999999]", "[1]"))
    assert project.column("j")[-1] == "[1]"
    assert len(project.rows()) + sum(count for _, count in project.held()) == 3


@pytest.mark.parametrize("rule", [{"maximum": 0.1}, {"enum": [0.1]}, {"multipleOf": 0.05}])
def test_a_float_that_is_printed_with_17_digits_meets_its_rules(project, rule):
    schema = {"type": "object", "properties": {"f": {"type": "number", **rule}}}
    project.configure({"contract": project.write("contract.json", schema)})
    text = b'{"f": 0.10000000000000001}'
    project.feed(text, project.register(schema, kind="JSON").prefix + text)
    assert project.column("f") == [0.1, 0.1]


@pytest.mark.parametrize("values", [(1, {"a": 2}), ({"a": 2}, 1)], ids=str)
@pytest.mark.parametrize("together", [True, False])
def test_of_a_scalar_and_an_object_the_first_lands_however_they_are_batched(project, values, together):
    records = [{"x": each} for each in values]
    for batch in [records] if together else [[each] for each in records]:
        project.feed(*batch)
    first = {"x": 1} if values[0] == 1 else {"x__a": 2}
    assert (project.rows(), project.held()) == ([first], [("schema", 1)])
