"""The console in headless Chromium."""

from decimal import Decimal

import pytest

from gate.web.console import pages
from tests.support.console import TOKENS, chromium, console, held_in_cents, press, report_states
from tests.support.project import Project, field, record

PHONE = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}
# The page, or a table in it, that would have to be scrolled sideways. A preview's rows may be.
CLIPPED = """[document.documentElement, ...document.querySelectorAll(".scroll:not(:has(.rows))")]
    .filter(each => each.scrollWidth > each.clientWidth).map(each => each.ariaLabel ?? "the page")"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def test_from_an_open_hold_to_landed_rows_by_keyboard(tmp_path, quick_broker, browser):
    project = held_in_cents(tmp_path, quick_broker, server={"tokens": TOKENS})
    with console(project) as client, browser.new_context() as context:
        page, complaints = context.new_page(), []
        page.goto(str(client.base_url.join("/")))
        page.on("console", lambda message: complaints.append(message.text))
        page.wait_for_selector("input:focus")  # A browser applies `autofocus` after the page has loaded.
        page.keyboard.type("a-secret")
        press(page, "Sign in")
        assert page.inner_text("h1") == "1 stream has no worker, and 1 hold is waiting"

        press(page, "Hold 1")
        assert page.get_by_label("Convert it exactly").is_checked()
        press(page, "Preview the approval")
        converted = page.locator("#preview mark").all_inner_texts()
        assert [Decimal(each) for each in converted] == [Decimal("19.99"), Decimal("0.05")]
        assert project.column("amount") == [Decimal("12.50")]

        press(page, "Reason")
        page.keyboard.type("Checkout sends cents now")
        press(page, "Approve and land")
        assert "2 records of hold 1 landed." in page.get_by_role("status").inner_text()
        press(page, "See landing.s")
        assert page.locator(".facts dd").all_inner_texts()[:2] == ["3", "0"]
        press(page, "Streams")
        assert page.inner_text("h1") == "1 stream has no worker"
        press(page, "Sign out")
        assert (page.inner_text("h1"), context.cookies()) == ("Sign in", [])

    assert complaints == []  # Chromium reports here whatever the Content-Security-Policy blocks.
    assert project.column("amount") == [Decimal("12.50"), Decimal("19.99"), Decimal("0.05")]
    assert [(e["by"], e["reason"]) for e in project.events("approved")] == [
        ("on-call", "Checkout sends cents now")
    ]


def test_nothing_is_clipped_on_a_phone_and_the_worst_state_is_on_its_first_screen(
    tmp_path, quick_broker, browser
):
    project = held_in_cents(tmp_path, quick_broker)
    consumers = {f"consumer_number_{n}": {"owner": "a-team-with-a-long-name"} for n in range(4)}
    project.configure(streams={"s": {"consumers": consumers}, "a": {}, "z": {}}).ask("apply")
    report_states(
        project, a="landing", z=("stopped", 'Retention. Run `driftgate reposition z --reason "..."`.')
    )
    holds = ["holds", "holds/1", "holds/1/records", "holds/1/preview?way.0=convert"]
    others = ["streams/s", "log", "log/3", "policies", "policies?stream=s", "versions"]
    with console(project) as client, browser.new_context(**PHONE) as context:
        page = context.new_page()
        for address in (*holds, *others, "versions?subject=s-value", ""):
            assert page.goto(f"{client.base_url}{address}").ok
            assert page.evaluate(CLIPPED) == [], address
        assert page.evaluate("getComputedStyle(document.body).colorScheme") == "light dark"
        assert page.inner_text("h1") == "1 stream cannot land, and 1 hold is waiting"
        command = page.locator(".problems code").first
        assert command.inner_text().startswith("driftgate reposition z")
        assert command.bounding_box()["y"] < 400


def test_looking_things_up_by_keyboard(tmp_path, browser, monkeypatch):
    project = Project(tmp_path)
    legs = {"type": "array", "items": record("Leg", km=field("long", doc="By odometer"))}
    project.write("trip.avsc", record(carrier_fee=field("long", unit="USD"), legs=legs))
    project.configure(streams={"trips": {"contract": "trip.avsc"}, "other": {}}).ask("apply")
    for more in ({}, {"note": "string"}):
        project.register(record(carrier_fee=field("long", unit="EUR"), legs=legs, **more), "trips-value")

    # Only the search's page refreshes, and at once. Chromium may never close a page that keeps reloading.
    refresh, delays = pages._refresh, iter([0])

    def refresh_once(request, status):
        delay = next(delays, 3600) if request.query_params.get("find") else 3600
        monkeypatch.setattr(pages, "_REFRESH_SECONDS", delay)
        return refresh(request, status)

    monkeypatch.setattr(pages, "_refresh", refresh_once)

    def search(label, words):
        press(page, label)
        page.keyboard.type(words)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    with console(project) as client, browser.new_context() as context:
        page = context.new_page()
        page.goto(str(client.base_url))
        press(page, "Keep refreshing")
        press(page, "Find a stream")
        page.keyboard.type("trip")
        page.keyboard.press("Enter")
        # The search leaves `#streams` in the address, and only a refresh takes it out.
        page.wait_for_url(lambda url: url.endswith("refresh=True&find=trip"))
        assert page.locator(".streams tbody th").all_inner_texts() == ["trips"]
        press(page, "trips")
        search("Find a column", "odometer")
        press(page, "legs[].km")
        assert page.inner_text("h1") == "History of legs[].km"
        press(page, "Show the whole log")
        search("Text", "carrier fee")
        assert page.locator(".timeline b").all_inner_texts() == ["Created"]
        press(page, "Versions")
        press(page, "trips-value")
        assert page.locator("h2").first.inner_text().startswith("The gate would hold version 2")
        press(page, "Policies")
        assert page.get_by_role("columnheader", name="landing 2 in use").is_visible()


def test_two_people_on_one_hold(tmp_path, quick_broker, browser):
    project = held_in_cents(tmp_path, quick_broker)

    def sign(page, form, name, reason):
        page.get_by_role("form", name=form).get_by_label("Your name").fill(name)
        page.get_by_role("form", name=form).get_by_label("Reason").fill(reason)

    with console(project) as client, browser.new_context() as context:
        first, second = context.new_page(), context.new_page()
        for page in (first, second):
            page.goto(f"{client.base_url}holds/1")
        first.get_by_role("button", name="Preview").click()
        sign(first, "Approve", "on-call", "Cents are fine")
        second.get_by_text("Reject", exact=True).click()
        sign(second, "Reject", "analyst", "A bad deploy")
        second.get_by_role("button", name="Reject the hold").click()

        first.get_by_role("button", name="Approve and land").click()
        alert = first.get_by_role("alert").inner_text()
        assert all(each in alert for each in ("Nothing was done", "analyst rejected", "A bad deploy"))
        assert (first.get_by_role("status").count(), len(project.rows())) == (0, 1)

        first.get_by_role("button", name="Preview").click()
        sign(first, "Approve", "on-call", "Agreed after all")
        first.get_by_role("button", name="Approve and land").dblclick()
        first.get_by_text("2 records of hold 1 landed.").first.wait_for()
        assert "0 records" not in first.inner_text("main")
    assert project.kinds()[2:] == ["rejected", "approved", "evolved", "replayed"]
