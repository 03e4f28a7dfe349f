import time

from gate.actions.archive_maintenance import DAY_SECONDS, FEWEST_MERGED
from gate.ledger import queries
from gate.model.messages import message_table
from gate.worker.upkeep import maintain
from tests.support.project import batch_of


def test_a_lost_archive_file_is_reported_and_the_rest_is_maintained(project, monkeypatch, caplog):
    with project.services() as services:
        stream, tables = services.stream("s"), []
        pipeline = services.pipeline(stream)
        for n in range(FEWEST_MERGED + 1):
            pipeline.land(batch_of([b'{"n": 1}'], n))
        lost = min(project.folder.rglob("*.parquet"))
        lost.unlink()
        monkeypatch.setattr(services.sink, "maintain", tables.append)
        maintain(services, stream, sweep=True)
        with services.ledger.reading() as connection:
            assert [each.records for each in queries.archived(connection, "s")] == [1, FEWEST_MERGED]
    assert (tables, f"{lost.name} in" in caplog.text) == ([stream.table], True)


def test_orphans_are_swept_after_a_day_although_nothing_expires(project, clock):
    project.feed({"n": 1})
    with project.services() as services:
        ((kept, _),) = services.archive.list("s")
        orphan = services.archive.write("s", message_table(1)).name
        left = []
        for days in (0.9, 1.1):
            clock.set(time.time() + days * DAY_SECONDS)
            maintain(services, services.stream("s"), sweep=True)
            left.append([name for name, _ in services.archive.list("s")])
    assert left == [[kept, orphan], [kept]]
