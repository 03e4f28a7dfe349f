"""What release 0.1.0 stored takes Protobuf, which that release refused."""

import pytest

from tests.release.state import STATES, unpack
from tests.support.protobuf import Registered, order


@pytest.mark.slow
def test_the_first_releases_store_and_ledger_take_protobuf(tmp_path):
    stored = unpack(STATES / "0.1.0.tar.xz", tmp_path)
    stored.configure(streams=stored.settings["streams"] | {"parcels": {}})
    file = stored.write("parcel.proto", text := order("uint64 id = 1;"))
    registered = stored.ask("register", "parcels-value", file)
    sent = Registered(stored, text, "parcels-value")
    assert sent.id == registered["id"] > 3
    stored.feed(sent(id=7), stream="parcels")
    assert stored.rows("parcels") == [{"id": 7}]
    assert len(stored.rows("orders")) == 7
