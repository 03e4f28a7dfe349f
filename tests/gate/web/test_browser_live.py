"""Decisions in Chromium, beside a worker on Apache Kafka and PostgreSQL. Each test has its own stream."""

import psycopg
import pytest

from tests.support.console import chromium, console
from tests.support.kafka import wait_until
from tests.support.project import field, record
from tests.support.topics import LiveProject

STREAMS = {
    "paused": {"on_hold": "pause"},
    "renamed": {},
    "values": {"checks": {"magnitude": "hold"}},
    "altered": {},
    "corrupt": {},
}


class Shop:
    """A running worker, a server, and a page of a browser."""

    def __init__(self, project, page, url):
        self.project, self.page, self.url = project, page, url

    def topic(self, stream):
        return self.project.settings["streams"][stream]["topic"]

    def register(self, stream, **fields):
        return self.project.register(record(**fields), f"{self.topic(stream)}-value")

    def send(self, stream, *values, until=None):
        """Waits `until` the stream has consumed so many messages in all."""
        self.project.send(*values, topic=self.topic(stream))
        if until:
            self.project.wait_for(until, stream)

    def sql(self, statement):
        with psycopg.connect(self.project.settings["landing"]) as connection:
            cursor = connection.execute(statement)
            return [row[0] for row in cursor] if cursor.description else None

    def column(self, stream, name):
        return self.sql(f'SELECT {name} FROM landing."{stream}" ORDER BY _offset')

    def shows(self, address, words):
        def is_shown():
            self.page.goto(f"{self.url}{address}")
            return words in " ".join(self.page.inner_text("main").split())

        wait_until(is_shown, f"the page says {words!r}")

    def open_hold(self, stream):
        self.page.goto(f"{self.url}holds?stream={stream}")
        self.page.locator(".holds a").click()

    def decide(self, name, button):
        form = self.page.get_by_role("form", name=name)
        form.get_by_label("Reason").fill("Agreed")
        form.get_by_label("Your name").fill("on-call")
        form.get_by_role("button", name=button).click()
        return self.page.get_by_role("status").inner_text()

    def approve(self, meanwhile=lambda: None):
        self.page.get_by_role("button", name="Preview").click()
        self.page.get_by_role("form", name="Approve").wait_for()
        meanwhile()
        return self.decide("Approve", "Approve and land")


@pytest.fixture(scope="module")
def shop(tmp_path_factory, kafka, postgres):
    postgres.start()
    url = postgres.create_database()
    project = LiveProject(tmp_path_factory.mktemp("live"), kafka, landing=url, ledger=url)
    topics = project.add_topics("t", len(STREAMS)).values()
    project.configure(
        streams={name: STREAMS[name] | topic for name, topic in zip(STREAMS, topics, strict=True)}
    )
    with project.worker(), console(project) as client, chromium() as browser:
        yield Shop(project, browser.new_page(), client.base_url)
    postgres.drop_database(url)


def test_a_paused_partition_goes_on_after_an_approval(shop):
    hours, minutes = (shop.register("paused", took=field("long", unit=unit)) for unit in ("h", "min"))
    shop.send("paused", hours(took=1), minutes(took=120), until=2)
    shop.shows("", "1 stream is paused, and 1 hold is waiting")
    shop.send("paused", minutes(took=180), hours(took=4))
    shop.shows("streams/paused", "Lag: 2 messages")
    shop.open_hold("paused")
    assert "1 record of hold" in shop.approve()
    shop.project.wait_for(4, "paused")
    assert shop.column("paused", "took") == [1, 2, 3, 4]


def test_a_rename_with_its_conversion_takes_the_records_that_came_after_the_preview(shop):
    dollars = shop.register("renamed", id="long", amount=field("long", unit="USD"))
    cents = shop.register("renamed", id="long", amount_cents=field("long", unit="USD cents"))
    shop.send("renamed", dollars(id=1, amount=5), cents(id=2, amount_cents=700), until=2)
    shop.open_hold("renamed")
    assert shop.page.get_by_label("It has a new name").is_checked()
    assert shop.page.get_by_label("Convert it exactly").is_checked()
    assert "2 records" in shop.approve(lambda: shop.send("renamed", cents(id=3, amount_cents=900), until=3))
    shop.send("renamed", cents(id=4, amount_cents=1100), until=4)
    assert shop.column("renamed", "amount") == [5, 7, 9, 11]


def test_a_value_hold_lands_as_it_is(shop):
    for batch in range(1, 4):
        shop.send("values", *({"price": 10 + n % 7} for n in range(2000)), until=2000 * batch)
    shop.send("values", *({"price": 100 * (10 + n % 7)} for n in range(500)), until=6500)
    shop.open_hold("values")
    assert shop.page.get_by_role("heading", name="What drifted").is_visible()
    assert "landed." in shop.approve()
    assert shop.sql('SELECT count(*) FROM landing."values" WHERE price >= 1000') == [500]


def test_a_table_hold_is_replayed_once_the_table_is_mended(shop):
    narrow, wide = (shop.register("altered", n=type_) for type_ in ("int", "long"))
    shop.send("altered", narrow(n=1), until=1)
    shop.sql("CREATE VIEW public.report AS SELECT n FROM landing.altered")
    shop.send("altered", wide(n=2**40), until=2)
    assert [each["cause"] for each in shop.project.holds() if each["stream"] == "altered"] == ["table"]
    shop.open_hold("altered")
    assert "still held" in shop.decide("Replay", "Replay")
    shop.sql("DROP VIEW public.report")
    assert "still held" not in shop.decide("Replay", "Replay")
    assert shop.column("altered", "n") == [1, 2**40]


def test_all_corrupt_records_can_be_read_and_downloaded(shop):
    shop.send("corrupt", *(f"junk {n}".encode() for n in range(60)), until=60)
    shop.open_hold("corrupt")
    page = shop.page
    page.get_by_role("link", name="All 60 records").click()
    page.get_by_role("link", name="Later").click()
    page.get_by_text("51 to 60 of 60").wait_for()
    assert page.locator(".samples pre").last.inner_text() == "junk 59"
    with page.expect_download() as download:
        page.get_by_role("link", name="Download all").click()
    assert len(download.value.path().read_text().splitlines()) == 60
    shop.open_hold("corrupt")
    assert "rejected hold" in shop.decide("Reject", "Reject the hold")
