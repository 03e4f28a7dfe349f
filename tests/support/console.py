"""A console with something to show, and a browser to look at it."""

import os
import shutil
from contextlib import contextmanager
from decimal import Decimal
from html.parser import HTMLParser

import httpx
import pytest
from confluent_kafka import Producer

from gate.config.load import load_config
from gate.ledger import states
from gate.model.health import Health, Report, State
from gate.web.server import serving
from registry import clock
from tests.support.kafka import PATIENCE
from tests.support.project import Project, decimal, field, record

TOKENS = [
    {"name": "on-call", "token": "a-secret", "roles": ["approve"]},
    {"name": "ci", "token": "w-secret", "roles": ["write"]},
    {"name": "reader", "token": "r-secret"},
]
FINANCE = {"finance": {"policy": "strict", "reads": ["amount"], "owner": "finance-data"}}

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="session")
def quick_broker():
    """The `kafka` settings for librdkafka's test broker, which starts at once."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    broker = next(iter(host.list_topics(timeout=10).brokers.values()))
    yield {"bootstrap.servers": f"{broker.host}:{broker.port}"}
    del host


def held_in_cents(folder, kafka, **settings):
    """One order has landed in dollars. Two in cents are in hold 1."""
    project = Project(folder, kafka=kafka, **settings).configure({"consumers": FINANCE})
    dollars, cents = (
        project.register(record(id="long", amount=field(decimal(12, 2), unit=unit, meaning="Gross total")))
        for unit in ("USD", "USD cents")
    )
    project.feed(dollars(id=1, amount=Decimal("12.50")))
    project.feed(cents(id=2, amount=Decimal(1999)), cents(id=3, amount=Decimal(5)))
    return project


def report_states(project, *, silent_for=0, **by_stream):
    """Writes a worker's heartbeat. Each stream has a state, or a state and its reason."""
    at, reports = clock.time() - silent_for, {}
    for name, each in by_stream.items():
        state, reason = (each, None) if isinstance(each, str) else each
        reports[name] = Report("worker", Health(State(state), reason, at), frozenset(), at, at + 600)
    with project.services() as services, services.ledger.writing() as connection:
        states.write(connection, reports, at)


@contextmanager
def console(project, token=None):
    """A client whose relative addresses start at /console/."""
    with (
        serving(load_config(project.config)) as url,
        httpx.Client(
            base_url=f"{url}/console/", auth=("", token) if token else None, timeout=PATIENCE
        ) as client,
    ):
        yield client


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = os.environ.get("DRIFTGATE_TEST_CHROMIUM") or shutil.which("chromium")
    if not program:
        pytest.skip("Chromium is not on PATH. Install Debian's `chromium`, or set DRIFTGATE_TEST_CHROMIUM.")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_QUIET) as browser,
    ):
        yield browser


def press(page, name):
    """Tabs to the control of that name, and presses Enter unless it is an input."""
    for _ in range(80):
        page.keyboard.press("Tab")
        tag, label = page.evaluate(
            "(e => [e.tagName, e.ariaLabel ?? (e.labels?.[0] ?? e).innerText])(document.activeElement)"
        )
        if tag not in ("BODY", "DIV") and label.strip().startswith(name):
            if tag == "SUMMARY":
                page.keyboard.press("Enter")
            elif tag != "INPUT":
                with page.expect_navigation():
                    page.keyboard.press("Enter")
            return
    pytest.fail(f"The keyboard does not reach {name!r}.")


def write(page, name, words):
    press(page, name)
    page.keyboard.type(words)


class Page(HTMLParser):
    """A response's words, tags, links, inputs, table rows, and the class of each notice."""

    def __init__(self, response, status=200):
        super().__init__()
        assert response.status_code == status, response.text
        self.tags, self.links, self._rows, self._words, self._in_cell = set(), [], [], [], False
        self.inputs, self.older, self.notices = {}, None, []
        self.feed(response.text)
        self.text = " ".join("".join(self._words).split())
        self.rows = [[" ".join(cell.split()) for cell in row] for row in self._rows]

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        if "notice" in (classes := attributes.get("class", "").split()):
            self.notices.append(classes[1])
        if tag == "a":
            self.links.append(attributes["href"])
            self.older = attributes["href"] if attributes.get("rel") == "next" else self.older
        elif tag == "input" and ("checked" in attributes or attributes.get("type") in (None, "hidden")):
            self.inputs[attributes["name"]] = attributes.get("value", "")
        elif tag == "select":
            self._select = attributes["name"]
        elif tag == "option" and ("selected" in attributes or self._select not in self.inputs):
            self.inputs[self._select] = attributes.get("value", "")
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th"):
            self._rows[-1].append("")
            self._in_cell = True
        if tag in ("small", "td", "th", "dd", "b"):
            self.handle_data(" ")

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self._words.append(data)
        if self._in_cell:
            self._rows[-1][-1] += data
