"""A record hold keeps its identity when its summary is reworded."""

import pytest

from gate.decide import summaries
from gate.decide.rejection import RecordFault

# As release 0.1.0 computes them, for the schema "s-value v1" and the error "why".
RELEASED_KEYS = {
    "UNKNOWN_SCHEMA": "158b73038e9f457a42f452424eb047c8bde599424c28f2c81d7d5a06aa50b908",
    "UNREADABLE_SCHEMA": "3d6ec74c2cac1be952087f788733a8f1c794eb3bd5b7cb62932fa59028925e64",
    "UNDECODABLE": "9c3bba0c94bd3c14c2c5bb17c44d3257acde2358c5b39342c6a14407164a6adb",
    "INVALID": "82609fb6e0607585a662534ab7259cfd14d0c530390fc669754da4c3c1ff6e32",
    "NOT_JSON": "0b9521a01d291e5e747faf8b654677113d1dd197cafa4656a0a2a281c02eef15",
    "UNSTORABLE": "d4030f9d64c69be810d97af22c3cdddd5c131302941091c3960a1a96145b6cb4",
    "NOT_A_CHANGE": "97aa898984eb0e2b4d62ff5f11ee043dc915d0049d421a9dc59c8c322f6bb75a",
    "UNPLACED": "b40968f8b4343e700a3abca2972d61bd9e33e3b0d4bc3bea401795e093ec688d",
    "BASE64_DECIMAL": "5212770eff6bec9bf3313856a1f9f142c340a67905a339226ed97766b9ba5cb9",
}


@pytest.fixture
def reworded(monkeypatch):
    return lambda: monkeypatch.setattr(summaries, "RECORD_FAULTS", dict.fromkeys(RELEASED_KEYS, "Reworded."))


@pytest.mark.parametrize("fault", RecordFault)
def test_keys_are_the_released_ones_whatever_the_summary_says(fault, reworded):
    reworded()
    rejection = fault.rejection("s-value v1", "why")
    assert (rejection.summary, rejection.key) == ("Reworded.", RELEASED_KEYS[fault.name])


def test_a_reworded_summary_opens_no_second_hold(project, reworded):
    project.feed({"n": 1}, b"junk")
    reworded()
    project.feed(b"more junk")
    assert (project.held(), len(project.events("held"))) == ([("record", 2)], 1)
