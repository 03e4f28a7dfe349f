"""A second project, which leaves something of each kind that release 0.2.0 was the first to store."""

import json
from pathlib import Path
from unittest import mock

from gate.actions.ingest import Ingester
from gate.demo.changes import user_changes
from gate.pipeline.head_start import FEWEST_MESSAGES
from gate.sources.files import open_file
from tests.release.story import BY
from tests.support.project import Project, Version, batch_of, field, record
from tests.support.protobuf import Registered, framed, message_class, meta, order

FOLDER = "since-0.2.0"
STREAMS = {
    "prices": {"current": {"key": ["id"]}},
    "users": {"envelope": "debezium"},
    "people": {"protect": {"phone": "hash", "notes": "drop"}},
    "parcels": {},
    "events": {"split_by": {"field": "kind"}},
    "staged": {},
    "boxes": {"checks": {"scale": "notify"}},
    "logs": {},
    "shared": {},
}
STAGED = record("Staged", n=field("long", unit="m"))


def boxes(count, factor=1):
    return [{"weight": (4 + each * 7 % 20 / 10) * factor} for each in range(count)]


def person(name):
    return {"email": f"{name}@example.com", "phone": "555-0100", "notes": "Private"}


def box_schema(unit):
    return order(f"int64 id = 1; int64 weight = 2 {meta(unit=unit)};")


def parcel(unit, **fields):
    """A Protobuf message. The versions in g and in kg are the first two schemas, in that order."""
    return framed(["g", "kg"].index(unit) + 1, message_class(box_schema(unit))(**fields))


def staged(n):
    """A message with the first id of the context `.staging`, which in the default context is a parcel's."""
    return Version(1, STAGED, "AVRO")(n=n)


def live_through(folder):
    folder.mkdir()
    project = Project(folder, streams=STREAMS, protect_key="not a secret, " * 3, batch={"records": 100})
    _schemas(project)
    project.feed({"id": 1, "price": 10}, {"id": 2, "price": 20}, {"id": 1, "price": 11}, stream="prices")
    keys, values = zip(*user_changes(), strict=True)
    project.feed(*values, key=keys, stream="users")
    project.feed(person("ann"), person("bob"), stream="people")
    project.ask("erase", "people", "--where", "email=ann@example.com", "--reason", "Asked", *BY)
    project.feed({"kind": "paid", "sum": 5}, {"kind": "sent", "to": "Oslo"}, stream="events")
    _drift(project)
    _half_a_file(project)
    _two_writers(project)
    project.ask("apply", *BY)


def _schemas(project):
    for unit in ("g", "kg"):
        Registered(project, box_schema(unit), "parcels-value")
    project.feed(parcel("g", id=1, weight=500), parcel("kg", id=2, weight=2), stream="parcels")
    project.register(STAGED, ":.staging:staged-value")
    project.feed(staged(1), stream="staged")


def _drift(project):
    """Pounds come, and are declared. The rebuild that would convert them is left for a later release."""
    project.feed(*boxes(2000), stream="boxes")
    project.feed(*boxes(400, factor=2), stream="boxes")
    declaration = ["weight", "--offsets", "0:2000-2499", "--factor", "1/2", "--reason", "Counted twice"]
    project.ask("declare", "boxes", *declaration, *BY)


def _half_a_file(project):
    file = project.write("logs.jsonl", "".join(json.dumps({"n": each}) + "\n" for each in range(250)))
    with project.services() as services:
        next(Ingester(services, services.stream("logs")).ingest(open_file(Path(file))))


def _two_writers(project):
    """Another writer lands between a batch's compression and its commit, so its file has format version 2."""
    project.feed({"n": 0}, stream="shared")
    with project.services() as services:
        pipeline = services.pipeline(services.stream("shared"))
        commit = pipeline.committer.commit

        def after_another(prepare):
            project.feed({"n": 1}, stream="shared", partition=1)
            return commit(prepare)

        with mock.patch.object(pipeline.committer, "commit", after_another):
            pipeline.land(batch_of([b'{"n": 2}'] * FEWEST_MESSAGES, 1))
