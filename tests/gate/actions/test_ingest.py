import json

import fastavro
import pytest

import gate
from tests.support.project import field, record


def lines(*records):
    return "".join(f"{json.dumps(each)}\n" for each in records)


def container(project, name, schema, records):
    with (project.folder / name).open("wb") as file:
        fastavro.writer(file, schema, records, codec="deflate", sync_interval=20)
    return project.folder / name


def test_rows_of_a_file_are_consumed_once_whatever_its_name(project):
    project.configure(batch={"records": 2})
    text = lines({"n": 1}, {"n": [2]}, {"n": 3})
    first = project.ask("ingest", "s", project.write("a.jsonl", text), status=1)
    again = project.ask("ingest", "s", project.write("b.jsonl", text), project.write("c.json", {"n": 4}))
    assert first == {"landed": 2, "dead_lettered": 1, "skipped": 0, "holds": [1]}
    assert again == {"landed": 1, "dead_lettered": 0, "skipped": 3, "holds": []}
    assert project.query("SELECT n, _partition, _offset FROM landing.s ORDER BY n") == [
        {"n": 1, "_partition": -1, "_offset": 0},
        {"n": 3, "_partition": -1, "_offset": 2},
        {"n": 4, "_partition": -2, "_offset": 0},
    ]


def test_avro_files_are_judged_by_their_own_schemas_and_can_be_approved_and_rebuilt(project):
    files = [container(project, unit, record(t=field("long", unit=unit)), [{"t": 2}]) for unit in ("ms", "s")]
    with gate.Gate.open(project.config) as opened:
        assert opened.ingest("s", *files) == gate.IngestResult(1, 1, 0, [1])
    project.ask("approve", 1, "--convert", "t", "--reason", "ok")
    project.ask("rebuild", "s")
    assert sorted(project.column("t")) == [2, 2000]


def test_all_or_nothing_lands_no_row_and_no_column_until_the_hold_is_resolved(project):
    project.configure({"limits": {"new_columns_per_batch": 1}}, batch={"records": 1}).feed({"a": 0})
    file = project.write("f.jsonl", lines({"a": 1}, {"b": 1}, {"c": 1}))
    assert project.ask("ingest", "s", file, "--all-or-nothing", status=1)["dead_lettered"] == 3
    assert project.rows() == [{"a": 0}]
    assert project.ask("approve", 1, "--reason", "ok")["landed"] == 3


@pytest.mark.parametrize("records", [10, 1000])
def test_a_damaged_file_lands_nothing_so_that_its_mended_copy_repeats_nothing(project, records):
    project.configure(batch={"records": records})
    file = container(project, "f.avro", record(n="long"), [{"n": n} for n in range(100)])
    whole = file.read_bytes()
    file.write_bytes(whole[:-20])
    result = project.cli("ingest", "s", file)
    assert (result.status, "f.avro" in result.err) == (2, True)
    file.write_bytes(whole)
    project.ask("ingest", "s", file)
    assert project.column("n") == list(range(100))


@pytest.mark.parametrize(
    ("stream", "file", "message"), [("t", "good.json", "no stream `t`"), ("s", "gone.json", "no such file")]
)
def test_bad_arguments_land_nothing(project, stream, file, message):
    result = project.cli("ingest", stream, project.write("good.json", {"n": 1}), project.folder / file)
    assert (result.status, message in result.err, project.events()) == (2, True, [])


def test_reports_on_a_new_project_are_empty_and_make_no_files(project):
    assert (project.holds(), project.events(), project.ask("status")[0]["lag"]) == ([], [], None)
    assert [each.name for each in project.folder.iterdir()] == ["driftgate.yml"]


def test_producers_text_cannot_steer_the_terminal(project):
    project.feed({"a\x1b[2J": "b\x1b[2J"}, {"a\x1b[2J": ["\x1b[2J"]})
    for command in (["holds"], ["holds", 1], ["log"], ["query", "FROM landing.s"]):
        output = project.cli(*command).out
        assert "2J" in output
        assert "\x1b" not in output


def test_query_prints_exact_json_and_only_reads(project):
    project.feed({"n": 1})
    sql = (
        "SELECT 0.1234567890123456789012::decimal(38,22) AS d, 'nan'::double AS f, DATE '12000-01-01' AS far"
    )
    assert project.cli("query", sql, "--format", "json").out.split() == [
        "[",
        '{"d":0.1234567890123456789012,"f":"NaN","far":"12000-01-01"}',
        "]",
    ]
    assert (project.cli("query", "DELETE FROM landing.s").status, project.column("n")) == (2, [1])


def test_a_file_that_begins_with_an_ingested_one_is_noticed(project):
    def ingest(count, *options):
        return project.cli(
            "ingest",
            "s",
            project.write(f"{count}.jsonl", "".join(f'{{"n": {n}}}\n' for n in range(count))),
            *options,
        )

    ingest(2)
    assert ingest(3, "--skip-repeated").out == "1 landed, 0 dead-lettered, 2 skipped.\n"
    assert ingest(4, "--skip-repeated").out == "1 landed, 0 dead-lettered, 3 skipped.\n"
    assert sorted(project.column("n")) == [0, 1, 2, 3]
    assert ingest(4).err == ""
    assert "begins with all of 4.jsonl, which was ingested before, so 4 records" in ingest(5).err


@pytest.mark.parametrize(
    ("encoding", "cut", "held"), [("utf-8", "", 0), ("utf-8", '\n{"n": ', 1), ("utf-16", "\n{", 1)]
)
def test_a_record_that_was_half_written_is_not_skipped_as_repeated(project, encoding, cut, held):
    log = project.folder / "log.jsonl"
    log.write_text('{"n": 1}\n{"n": 2}' + cut, encoding)
    assert project.ask("ingest", "s", log, status=held)["dead_lettered"] == held

    log.write_text('{"n": 1}\n{"n": 2}\n{"n": 3}\n', encoding)

    assert project.ask("ingest", "s", log, "--skip-repeated")["skipped"] == 2
    assert sorted(project.column("n")) == [1, 2, 3]
