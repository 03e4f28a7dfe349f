"""The console in headless Chromium."""

from decimal import Decimal

import pytest

from tests.support.console import TOKENS, chromium, console, held_in_cents


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def press(page, name):
    """Tabs to the link, button or input of that name, and presses Enter unless it is an input."""
    for _ in range(60):
        page.keyboard.press("Tab")
        tag, label = page.evaluate(
            "(e => [e.tagName, (e.labels?.[0] ?? e).innerText])(document.activeElement)"
        )
        if tag != "BODY" and label.startswith(name):
            if tag != "INPUT":
                with page.expect_navigation():
                    page.keyboard.press("Enter")
            return
    pytest.fail(f"The keyboard does not reach {name!r}.")


def test_from_an_open_hold_to_landed_rows_by_keyboard(tmp_path, quick_broker, browser):
    project = held_in_cents(tmp_path, quick_broker, server={"tokens": TOKENS})
    login = {"username": "anyone", "password": "a-secret"}
    with console(project) as client, browser.new_context(http_credentials=login) as context:
        page, complaints = context.new_page(), []
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(str(client.base_url.join("/")))
        assert page.inner_text("h1") == "1 hold is waiting"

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
        assert page.inner_text("h1") == "Nothing is held"

    assert complaints == []  # Chromium reports here whatever the Content-Security-Policy blocks.
    assert project.column("amount") == [Decimal("12.50"), Decimal("19.99"), Decimal("0.05")]
    assert [(e["by"], e["reason"]) for e in project.events("approved")] == [
        ("on-call", "Checkout sends cents now")
    ]


def test_no_page_is_wider_than_a_phone(tmp_path, quick_broker, browser):
    addresses = ["", "streams/s", "holds", "holds/1", "holds/1/preview?way.0=convert", "log", "policies"]
    phone = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}
    with console(held_in_cents(tmp_path, quick_broker)) as client, browser.new_context(**phone) as context:
        page = context.new_page()
        for address in (*addresses, "versions", "versions?subject=s-value"):
            assert page.goto(f"{client.base_url}{address}").ok
            assert page.evaluate("document.documentElement.scrollWidth") == 360, address
        assert page.evaluate("getComputedStyle(document.body).colorScheme") == "light dark"
