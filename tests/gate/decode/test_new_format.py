"""A new wire format takes its own code, an entry in the registry's table and one in the gate's."""

import struct

import pytest

from gate.decode.decoders import DECODERS
from registry.formats.base import FORMATS
from tests.support.in_process import driftgate
from tests.support.toy_format import ToyDecoder

DOLLARS = "field id\nfield amount USD"
CENTS = "field id\nfield amount USD cents"


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    monkeypatch.setitem(FORMATS, "TOY", "tests.support.toy_format:ToyFormat")
    monkeypatch.setitem(DECODERS, "TOY", ToyDecoder)


def register(project, text, subject="s-value"):
    """Returns the prefix of its messages."""
    return b"\0" + struct.pack(">I", project.ask("register", subject, project.write("new.toy", text))["id"])


def test_its_messages_land_and_a_change_of_unit_is_held_and_converted(project):
    project.configure({"contract": project.write("contract.toy", DOLLARS)})
    dollars, cents, key = (
        register(project, DOLLARS),
        register(project, CENTS),
        register(project, "field id", "s-key"),
    )
    project.feed(dollars + b"1,5", dollars + b"1,five", cents + b"2,700", key=[key + b"1", None, key + b"2"])
    assert project.held() == [("record", 1), ("schema", 1)]
    assert project.ask("holds", 1)["samples"][0]["reason"] == "these are not its integers"
    assert project.ask("holds", 2)["samples"][0]["value"] == "2,700"

    project.ask("approve", 2, "--convert", "amount", "--reason", "cents now")
    project.ask("rebuild", "s")
    assert project.rows() == [{"id": 1, "amount": 5}, {"id": 2, "amount": 7}]
    assert project.column("_key") == ["1", "2"]


def test_the_registry_applies_its_compatibility_rules(project):
    register(project, DOLLARS)
    refused = project.cli("register", "s-value", project.write("more.toy", DOLLARS + "\nfield tax"))
    assert refused.status == 1
    assert "tax" in refused.out + refused.err


def test_its_files_can_be_compared(project):
    result = driftgate("diff", project.write("old.toy", DOLLARS), project.write("new.toy", CENTS))
    assert (result.status, "unit_changed" in result.out) == (1, True)


def test_without_a_decoder_its_messages_are_held_with_that_reason(project, monkeypatch):
    monkeypatch.delitem(DECODERS, "TOY")
    project.feed(register(project, DOLLARS) + b"1,5")
    assert "no decoder for TOY" in project.holds()[0]["summary"]
