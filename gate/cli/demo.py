"""`driftgate demo`."""

import signal
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gate.cli.output import print_matrix, print_table, say
from gate.cli.rows import print_rows
from gate.cli.signals import on_stop
from registry.errors import InputError

if TYPE_CHECKING:
    from gate.config.load import Config
    from gate.demo.producers import Shop
    from gate.services import Services

_PORT = 8081
_ORDERS_BY_VERSION = """
    SELECT _schema_id AS schema_id, count(*) AS orders, sum(amount) AS amount, count(coupon) AS coupons
    FROM landing.orders GROUP BY 1 ORDER BY 1
"""
_CURRENT_USERS = 'SELECT id, balance, bio FROM "current".users ORDER BY id'


def demo(
    serve: Annotated[bool, typer.Option("--serve", help="Stay up with the console and live data.")] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help=f"For --serve: {_PORT}, or with 0 any free one.")
    ] = None,
) -> None:
    """Send drifting orders through a broker, the registry and the gate, and show what became of them."""
    if port is not None and not serve:
        raise InputError("--port is for the console. Add --serve, or leave it out.")
    if serve:
        on_stop(_stop_early)
        port = _PORT if port is None else port

    from gate.demo.setup import demo_environment
    from gate.services import Services
    from gate.worker import app

    with (
        tempfile.TemporaryDirectory(prefix="driftgate-demo-") as folder,
        demo_environment(Path(folder), port or 0) as (config, shop, url),
    ):
        _produce(shop)
        if serve:
            _stay_up(config, shop, url, Path(folder))
            return
        app.run(config, until_idle=True)
        with Services(config) as services:
            _report(services)


def _stay_up(config: "Config", shop: "Shop", url: str, folder: Path) -> None:
    from gate.demo.traffic import live_traffic
    from gate.worker import app

    def announce() -> None:
        _heading(f"The console is at {url}/console/")
        say("  Orders and views keep coming. The orders in cents wait there for your decision.")
        say(f"  Commands work too, with --config {folder / 'driftgate.yml'}")
        say("  Ctrl-C ends the demo and deletes its data.")

    with live_traffic(config, shop, announce):
        try:
            app.run(config)
        finally:
            on_stop(signal.SIG_IGN)  # A second Ctrl-C would leave the folder behind.


def _stop_early(*_: object) -> None:
    """Exit on a signal that comes before the worker has started, and ignore any further signal."""
    on_stop(signal.SIG_IGN)
    sys.exit(0)


def _produce(shop: "Shop") -> None:
    _heading("Producers send")
    stories = ("as the contract has them", "with a new field", "with a wider int", "in cents, not dollars")
    for version, story in enumerate(stories, start=1):
        shop.send_orders(version, 100)
        say(f"  orders  100 {story} (Avro v{version})")
    shop.send_corrupt_order()
    say("  orders    1 cut short")
    shop.send_user_changes()
    say("  users     5 in Debezium's form: a snapshot of two, an update, a delete, and a finer balance")
    shop.send_views(100)
    say("  views   100 as plain JSON")
    shop.send_views(500, keyed_by_visitor=True)
    say("  views   500 with a new key for each visitor")
    shop.flush()


def _report(services: "Services") -> None:
    from gate.actions import status

    _heading("The gate holds")
    for hold in sorted(status.holds(services), key=lambda hold: (hold.stream, hold.id)):
        details = status.hold_details(services, hold)
        say(f"  hold {hold.id}, {details['records']} of {hold.stream}: {details['summary']}")
        print_matrix(details, indent=4)
        say(f"    next: {details['next']}")
    _heading("landing.orders")
    with services.sink.query(_ORDERS_BY_VERSION) as result:
        print_rows(result, indent=2)
    _heading("current.users")
    with services.sink.query(_CURRENT_USERS) as result:
        print_rows(result, indent=2)
    _heading("Streams")
    rows = ((s.stream, s.landed, s.dead_lettered, s.columns) for s in status.statuses(services))
    print_table(("stream", "landed", "dead-lettered", "columns"), rows, indent=2)
    _heading("The change log")
    events = sorted(status.events(services, None, {}), key=lambda event: event.stream)
    logged = ((each.stream, each.event, each.route, each.summary) for each in events)
    print_table(("stream", "event", "route", "summary"), logged, indent=2)


def _heading(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)
