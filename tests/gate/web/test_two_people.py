"""A form does what its person saw, or nothing."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.console import Page, console, held_in_cents
from tests.support.project import Project, field, record

pytestmark = [pytest.mark.usefixtures("stopped_wall_clock"), pytest.mark.slow]


@pytest.fixture
def project(tmp_path, quick_broker):
    return held_in_cents(tmp_path, quick_broker)


def previewed(client, **edits):
    choices = Page(client.get("holds/1")).inputs | edits
    return Page(client.get("holds/1/preview", params=choices)).inputs | {"by": "on-call", "reason": "Fine"}


@pytest.mark.parametrize("action", ["approve", "replay", "reject"])
def test_a_form_that_a_colleagues_decision_has_overtaken_does_nothing(project, action):
    with console(project) as client:
        form = previewed(client)
        project.ask("reject", 1, "--reason", "A bad deploy", "--by", "analyst")
        page = Page(client.post(f"holds/1/{action}", data=form), 409)
        assert "analyst rejected hold 1; the gate keeps its 2 records. A bad deploy" in page.text
        assert page.notices == ["breaking"]
        assert "Rejected by analyst just now: A bad deploy" in Page(client.get("holds?closed=1")).text
        assert client.get("holds/1/preview", params=form).status_code == 409
    assert (project.kinds()[2:], len(project.rows())) == (["rejected"], 1)


@pytest.mark.parametrize("action", ["approve", "replay"])
def test_two_clicks_act_once_and_both_see_the_result(project, action):
    with console(project) as client, ThreadPoolExecutor() as pool:
        form = previewed(client)
        click = lambda _: client.post(f"holds/1/{action}", data=form, follow_redirects=True)  # noqa: E731
        responses = sorted(pool.map(click, range(2)), key=lambda each: each.status_code)
    (result,) = project.events("replayed")
    assert result["summary"].startswith("2 records" if action == "approve" else "0 records")
    assert all(result["summary"] in Page(*each).text for each in zip(responses, (200, 409), strict=True))


def test_more_records_leave_a_preview_valid_and_other_ddl_does_not(tmp_path, quick_broker):
    project = Project(tmp_path, kafka=quick_broker)
    dollars, cents = (project.register(record(a=field("long", unit=each))) for each in ("USD", "USD cents"))
    wider = project.register(record(a=field("long", unit="USD cents"), b="long"))
    project.feed(dollars(a=1), cents(a=150))
    with console(project) as client:
        form = previewed(client)
        project.feed(wider(a=1, b=1))
        assert "Preview it again" in Page(client.post("holds/1/approve", data=form), 409).text
        assert project.events("approved") == []

        form = previewed(client)
        project.feed(cents(a=250))
        page = Page(client.post("holds/1/approve", data=form, follow_redirects=True))
    assert (page.notices, len(project.rows())) == (["non_breaking"], 4)
    assert "Approved by on-call just now: Fine" in page.text


def test_a_decision_needs_a_name_and_a_refusal_shows_no_success(project):
    with console(project) as client:
        client.post("holds/1/replay", data={"seen": 0, "by": "analyst"})
        page = Page(client.post("holds/1/approve", data=previewed(client) | {"by": " "}), 400)
    assert ("The name is empty" in page.text, page.notices) == (True, ["breaking"])
    assert project.events("approved") == []


def test_records_that_are_still_held_are_not_green_and_link_to_their_hold(tmp_path, quick_broker):
    project = Project(tmp_path, kafka=quick_broker)
    minutes, seconds = (project.register(record(a=field("long", unit=each))) for each in ("min", "s"))
    project.feed(minutes(a=1), seconds(a=120), seconds(a=100))
    with console(project) as client:
        page = Page(client.post("holds/1/approve", data=previewed(client), follow_redirects=True))
    assert "1 record of hold 1 landed; still held: 1 record in hold 2." in page.text
    assert (page.notices, "../holds/2" in page.links) == (["review"], True)


def test_a_factor_that_the_units_contradict_is_warned_of(project):
    with console(project) as client:
        page = Page(client.get("holds/1/preview", params={"way.0": "convert", "factor.0": "100"}))
    assert "but the factor from USD cents to USD is 1/100." in page.text


def test_a_choice_stays_with_its_field_when_later_records_add_a_question(tmp_path):
    project = Project(tmp_path)
    project.feed({"id": 0})
    project.feed(*({"a": {f"user_{n}": 1}, "c": {f"sku_{n}": 1}} for n in range(30)))
    with console(project) as client:
        form = Page(client.get("holds/1")).inputs | {"way.0": "", "accept-breaking": "on"}
        project.feed(*({"a": {f"user_{n}": 1}, "b": {f"tag_{n}": 1}} for n in range(30)))
        page = Page(client.get("holds/1/preview", params=form))
    assert "the keys of a, b and c" in page.text
    assert "Preview: c lands as one JSON column, past limits.new_columns_per_batch and" in page.text


def test_a_revocation_says_that_rows_remain_only_until_the_rebuild(project):
    project.ask("approve", 1, "--convert", "amount=100", "--reason", "Cents")
    project.ask("revoke", 1, "--reason", "Wrong factor")
    with console(project) as client:
        assert Page(client.get("holds/1")).notices == ["review"]
        project.ask("rebuild", "s", status=1)
        assert Page(client.get("holds/1")).notices == []
