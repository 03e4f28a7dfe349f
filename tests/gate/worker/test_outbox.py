import pyarrow as pa
import pytest
import sqlalchemy as sa

from gate.ledger.tables import letters
from gate.worker.outbox import Outbox


def test_one_streams_damaged_dead_letters_keep_no_others_unpublished(project, monkeypatch):
    project.configure(streams={"a": {}, "b": {}})
    for name in "ab":
        project.feed(b"junk", stream=name)
    sent = {}
    monkeypatch.setattr(Outbox, "_send", lambda _, topic, records: sent.update({topic: list(records)}))
    with project.services() as services:
        with services.ledger.writing() as connection:
            connection.execute(sa.update(letters).where(letters.c.stream == "a").values(content=b"damaged"))
        with pytest.raises((pa.ArrowException, OSError)):
            Outbox(services.config, lambda: services.ledger, None).publish()
    assert [each.value for each in sent["b.dlq"]] == [b"junk"]


def test_a_stream_that_protects_fields_publishes_only_pointers(project, monkeypatch):
    project.configure({"protect": {"email": "drop"}})
    project.feed(b'{"email": "secret", "email": "secret"}', key=[b"secret"], headers=[[("who", b"secret")]])
    sent = {}
    monkeypatch.setattr(Outbox, "_send", lambda _, topic, records: sent.update({topic: list(records)}))
    with project.services() as services:
        Outbox(services.config, lambda: services.ledger, None).publish()
    [message] = sent["s.dlq"]
    assert (("driftgate.pointer", b"true") in message.headers, "secret" in repr(sent)) == (True, False)
