"""Deciding holds in the console, and who may."""

from decimal import Decimal

import pytest

from tests.support.console import TOKENS, Page, console, held_in_cents
from tests.support.project import Project, field, optional, record

pytestmark = pytest.mark.slow

CONVERT = {"way.0": "convert", "reason": "Agreed with finance"}


@pytest.fixture
def project(tmp_path, quick_broker):
    return Project(tmp_path, kafka=quick_broker)


def test_only_the_role_approve_sees_records_and_decides(tmp_path, quick_broker):
    project = held_in_cents(tmp_path, quick_broker, server={"tokens": TOKENS})
    with console(project) as client:
        for auth in (None, ("on-call", "wrong")):
            for response in (client.get("holds/1", auth=auth), client.post("holds/1/approve", auth=auth)):
                assert "amount" not in Page(response, 401).text
                assert response.headers["www-authenticate"].startswith("Basic")
        for token in ("r-secret", "w-secret"):
            client.auth = ("on-call", token)
            page = Page(client.get("holds/1"))
            assert ("USD cents" in page.text, "1999" in page.text, "form" in page.tags) == (
                True,
                False,
                False,
            )
            assert client.get("holds/1/preview", params=CONVERT).status_code == 403
            for action in ("approve", "reject", "replay"):
                assert "lacks the role" in Page(client.post(f"holds/1/{action}", data=CONVERT), 403).text
        assert project.held() == [("schema", 2)]

        client.auth = ("anyone", "a-secret")
        linked = {"sec-fetch-site": "cross-site"}
        assert "19.99" in Page(client.get("holds/1/preview", params=CONVERT, headers=linked)).text
        assert client.post("holds/1/approve", data=CONVERT | {"by": "someone else"}).status_code == 303
    assert [(e["by"], e["reason"]) for e in project.events("approved")] == [
        ("on-call", "Agreed with finance")
    ]


def test_another_sites_page_decides_nothing(tmp_path, quick_broker):
    project = held_in_cents(tmp_path, quick_broker)
    with console(project) as client:
        for headers in (
            {"sec-fetch-site": "cross-site"},
            {"sec-fetch-site": "same-site"},
            {"origin": "http://other.example"},
            {"origin": "http://127.0.0.1"},
            {"origin": "null"},
        ):
            for action in ("approve", "reject", "replay"):
                assert client.post(f"holds/1/{action}", data=CONVERT, headers=headers).status_code == 403
        assert client.get("holds/1/approve", params=CONVERT).status_code == 405
        assert project.kinds() == ["created", "held"]
        proxied = {"origin": "http://gate.example", "x-forwarded-host": "gate.example"}
        for headers in ({"origin": f"http://{client.base_url.netloc.decode()}"}, proxied):
            assert client.post("holds/1/replay", headers=headers).status_code == 303


def test_a_rejected_hold_keeps_its_records_and_can_still_be_approved(tmp_path, quick_broker):
    project = held_in_cents(tmp_path, quick_broker)
    with console(project) as client:
        for action in ("approve", "reject"):
            assert (
                "reason is empty"
                in Page(client.post(f"holds/1/{action}", data={"way.0": "convert"}), 400).text
            )
        rejected = Page(client.post("holds/1/reject", data={"reason": "No"}, follow_redirects=True))
        assert "console rejected hold 1; the gate keeps its 2 records." in rejected.text
        assert "rejected already" in Page(client.post("holds/1/reject", data={"reason": "No"}), 400).text
        assert ["Hold 1" in Page(client.get(each)).text for each in ("holds", "holds?closed=1")] == [
            False,
            True,
        ]
        client.post("holds/1/approve", data=CONVERT)
        assert "no records left" in Page(client.post("holds/1/approve", data=CONVERT), 400).text
    assert project.column("amount") == [Decimal("12.50"), Decimal("19.99"), Decimal("0.05")]


def test_deciding_does_not_bring_back_the_config_that_the_server_started_with(tmp_path, quick_broker):
    project = held_in_cents(tmp_path, quick_broker)
    with console(project) as client:
        project.configure({"consumers": {"audit": {}}}).ask("apply")
        client.post("holds/1/approve", data=CONVERT)
        assert ["audit", "", "strict", "every field", "holds the data"] in Page(client.get("streams/s")).rows
    assert (project.kinds().count("contract_changed"), project.held()) == (1, [])


def approve_as_advised(project, **edits):
    with console(project) as client:
        choices = Page(client.get("holds/1")).inputs | edits
        previewed = Page(client.get("holds/1/preview", params=choices)).inputs
        Page(
            client.post(
                "holds/1/approve", data=previewed | {"reason": "Fine", "by": "me"}, follow_redirects=True
            )
        )


@pytest.mark.parametrize(
    ("old", "new", "edits", "row"),
    [
        pytest.param({"a": "int"}, {"b": field("int", aliases=["a"])}, {}, {"a": 2}, id="declared rename"),
        pytest.param(
            {"mail": optional("int")},
            {"email": optional("int")},
            {"rename.0": "on"},
            {"mail": 2},
            id="likely rename",
        ),
        pytest.param(
            {"a": field("int", unit="USD")},
            {"a": field("int", unit="EUR")},
            {},
            {"a": None, "a_eur": 2},
            id="new column",
        ),
        pytest.param(
            {"a": field("int", unit="box")},
            {"a": field("int", unit="crate")},
            {"way.0": "convert", "factor.0": " 12 "},
            {"a": 24},
            id="own factor",
        ),
        pytest.param(
            {"a": field("int", meaning="Total")},
            {"a": field("int", meaning="Sum")},
            {"way.0": "", "same-meaning.0": "on"},
            {"a": 2},
            id="same meaning",
        ),
        pytest.param(
            {"a": "int", "b": "int"},
            {"a": "int"},
            {"accept-breaking": "on"},
            {"a": 2, "b": None},
            id="breaking",
        ),
    ],
)
def test_each_mapping_can_be_chosen(project, old, new, edits, row):
    for value, fields in enumerate((old, new), start=1):
        project.feed(project.register(record(**fields))(dict.fromkeys(fields, value)))
    approve_as_advised(project, **edits)
    assert project.rows()[1:] == [row]


def test_a_json_key_in_cents_is_renamed_and_converted_as_advised(project):
    project.write("c.avsc", record(amount=field("double", unit="USD")))
    project.configure({"contract": "c.avsc"}).feed({"amount": 5}, {"amount_cents": 650})
    approve_as_advised(project)
    assert project.rows() == [{"amount": 5}, {"amount": 6.5}]


def test_keys_made_from_data_land_as_json(project):
    project.feed(*({"seen": {f"visitor_{n}": 1}} for n in range(30)))
    approve_as_advised(project)
    assert project.column("seen")[29] == '{"visitor_29":1}'


def test_drifted_values_land_as_they_are(project):
    project.configure({"checks": {"magnitude": "hold"}})
    for _ in range(3):
        project.feed(*({"price": 10 + n % 7} for n in range(2000)))
    project.feed(*({"price": 100 * (10 + n % 7)} for n in range(500)))
    with console(project) as client:
        assert "What drifted ? review price magnitude" in Page(client.get("holds/1")).text
    approve_as_advised(project)
    assert project.column("price")[6000] == 1000


def test_a_corrupt_record_is_offered_no_approval(project):
    project.feed({"a": 1}, b"{nonsense")
    with console(project) as client:
        assert "Preview" not in Page(client.get("holds/1")).text
        replayed = Page(client.post("holds/1/replay", data={"reason": ""}, follow_redirects=True))
    assert "0 records of hold 1 landed; still held: 1 record in hold 1." in replayed.text


def test_a_wide_preview_starts_with_the_affected_column_and_leads_to_the_rest(project):
    fees = {f"fee_{n}": "long" for n in range(60)}
    hours, minutes = (project.register(record(**fees, took=field("long", unit=u))) for u in ("h", "min"))
    project.feed(hours(dict.fromkeys(fees, 1) | {"took": 1}), minutes(dict.fromkeys(fees, 1) | {"took": 120}))
    with console(project) as client:
        first = Page(client.get("holds/1/preview", params=Page(client.get("holds/1")).inputs))
        rest = Page(client.get(f"holds/1/preview{first.older}"))
    assert (first.rows[-2][0], float(first.rows[-1][0])) == ("took", 2)
    assert set(fees) < {*first.rows[-2], *rest.rows[-2]}
    assert first.inputs == rest.inputs
