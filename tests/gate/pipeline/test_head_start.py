"""A worker prepares a batch before it takes the stream's lock, and others commit in between."""

import json

import pytest

from gate.actions.apply import apply_once
from gate.pipeline import head_start
from gate.pipeline.router import Router
from gate.sinks.iceberg.parquet import FileEncoder
from tests.support.project import batch_of

on_iceberg = pytest.mark.parametrize("landing", ["iceberg"], indirect=True)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(head_start, "FEWEST_MESSAGES", 1)


def people(*ids):
    return [json.dumps({"id": each, "who": f"person-{each}"}).encode() for each in ids]


def land_with(project, meanwhile):
    """Land 1 to 3 in turn, then 4 and 5 together, with `meanwhile` just before their commit."""
    with project.services() as services:
        apply_once(services, stream := services.stream("s"))
        pipeline = services.pipeline(stream)
        for offset in range(3):
            pipeline.land(batch_of(people(offset + 1), offset))
        commit = pipeline.committer.commit
        pipeline.committer.commit = lambda prepare: (meanwhile(), commit(prepare))
        pipeline.land(batch_of(people(4, 5), 3))


def archived(project):
    """Each archived message's serial number and id."""
    with project.services() as services:
        tables = [services.archive.read(name) for name, _ in services.archive.list("s")]
    messages = (each for table in tables for each in table.to_pylist())
    return sorted((each["serial"], json.loads(each["value"])["id"]) for each in messages)


def test_another_workers_rows_only_move_the_serial_numbers(project_on, monkeypatch):
    def meanwhile():
        project_on.feed(*people(10, 11), partition=1)
        monkeypatch.setattr(Router, "route", None)
        monkeypatch.setattr(FileEncoder, "encode", None)
        monkeypatch.setattr("gate.archive.parquet.Draft", None)

    land_with(project_on, meanwhile)
    monkeypatch.undo()
    assert archived(project_on) == list(enumerate([1, 2, 3, 10, 11, 4, 5]))
    assert project_on.column("id") == [1, 2, 3, 4, 5, 10, 11]
    project_on.ask("rebuild", "s")
    assert project_on.column("id") == [1, 2, 3, 4, 5, 10, 11]


def test_rows_take_the_type_that_another_worker_has_widened_to(project_on):
    land_with(project_on, lambda: project_on.feed({"id": "ten"}, partition=1))
    assert project_on.column("id") == ["1", "2", "3", "4", "5", "ten"]


def test_what_another_worker_has_landed_does_not_land_again(project):
    land_with(project, lambda: project.feed(*people(4)))
    assert (project.column("id"), archived(project)) == ([1, 2, 3, 4, 5], list(enumerate([1, 2, 3, 4, 5])))


@on_iceberg
def test_a_person_who_is_erased_meanwhile_stays_out(project_on):
    land_with(
        project_on, lambda: project_on.ask("erase", "s", "--where", "who=person-4", "--reason", "asked")
    )
    assert (project_on.column("id"), archived(project_on)) == ([1, 2, 3, 5], [(0, 1), (1, 2), (2, 3), (4, 5)])


@on_iceberg
def test_files_follow_a_partitioning_that_is_applied_meanwhile(project_on):
    land_with(project_on, lambda: project_on.configure({"partition_by": ["id"]}).ask("apply"))
    with project_on.services() as services:
        files = services.sink._client.load(services.stream("s").table).inspect.files()
    assert sorted(files["record_count"].to_pylist()) == [1] * 5


@pytest.mark.parametrize("landing", ["postgres"], indirect=True)
def test_a_row_that_the_table_refuses_is_set_aside_alone(project_on, landing):
    land_with(project_on, lambda: landing.execute("ALTER TABLE landing.s ADD CHECK (id <> 4)"))
    assert (project_on.column("id"), project_on.held()) == ([1, 2, 3, 5], [("record", 1)])
