"""What `driftgate demo` tells, step by step. Each command that it shows is really run."""

import shlex
import textwrap
from collections.abc import Callable

import typer

from gate.actions import status
from gate.cli.output import print_matrix, print_table, say
from gate.demo.producers import IN_CENTS, Shop
from gate.services import Services

_WIDTH = 118
_ORDERS = "SELECT _schema_id AS version, max(amount) AS largest FROM landing.orders GROUP BY 1 ORDER BY 1"


def produce(shop: Shop) -> None:
    heading("A shop's producers send messages to four Kafka topics")
    for version in range(1, IN_CENTS + 1):
        shop.send_orders(version, 100)
    shop.send_corrupt_order()
    say("  orders     401 in Avro: 100 in each of four versions of the schema, and one that is cut short")
    shop.send_user_changes()
    say("  users        5 changes to a database table, as Debezium reports them")
    shop.send_parcels(3000)
    shop.send_parcels(1000, in_pounds=True)
    say("  parcels  4,000 in plain JSON")
    shop.send_views(100)
    shop.send_views(500, keyed_by_visitor=True)
    say("  views      600 in plain JSON")
    shop.flush()


class Tour:
    """Explains what the gate has done with the messages. `driftgate` runs a command in the demo's project."""

    def __init__(self, services: Services, driftgate: Callable[[list[str]], object]) -> None:
        self._services, self._driftgate = services, driftgate

    def give(self) -> None:
        heading("1. Safe changes evolve the table")
        self._quote_events("orders", "evolved")
        self._approve(self._held_unit_change())
        self._current_table()
        self._undeclared_drift()
        self._the_rest()
        say("", "To look around in the web console, run `driftgate demo --serve`.")

    def _held_unit_change(self) -> int:
        heading("2. Dollars become cents, and the gate holds those orders")
        _tell("No type has changed, so a usual registry accepts v4, and amounts become 100 times too high.")
        hold = next(each for each in status.holds(self._services) if each.rejection.matrix)
        details = status.hold_details(self._services, hold)
        _quote(f"Hold {hold.id}: {details['summary']}")
        _tell("The table and each reader judge it by their policies. The warehouse does not read `amount`.")
        _tell("Each policy is in brackets. `landing` is a table's default policy, and `strict` a reader's.")
        print_matrix(details, indent=4)
        return hold.id

    def _approve(self, hold: int) -> None:
        heading("3. A person approves a conversion, and the held orders land in dollars")
        self._run("approve", str(hold), "--convert", "amount", "--reason", "Checkout sends cents now")
        self._run("query", _ORDERS)

    def _current_table(self) -> None:
        heading("4. A current table has each user's newest row")
        _tell("Users 1 and 2 existed. Then 1 got a new balance, 2 was deleted, and 3 signed up.")
        self._run("query", "SELECT id, balance, bio FROM current.users ORDER BY id")

    def _undeclared_drift(self) -> None:
        heading("5. The values show a change that nobody declared")
        _tell("The last 1,000 parcels were weighed in pounds, and no schema says so. The gate notices:")
        self._quote_events("parcels", "value_drift")

    def _the_rest(self) -> None:
        heading("6. Every message is now a row, or is held for a person to decide")
        for hold in sorted(status.holds(self._services), key=lambda each: each.stream):
            _quote(f"{hold.stream}: {hold.rejection.summary}")
        rows = ((each.stream, each.landed, each.dead_lettered) for each in status.statuses(self._services))
        print_table(("stream", "rows", "held"), rows, indent=4)

    def _quote_events(self, stream: str, kind: str) -> None:
        for event in status.events(self._services, stream, {}):
            if event.event == kind:
                _quote(event.summary)

    def _run(self, *arguments: str) -> None:
        typer.secho(f"$ driftgate {shlex.join(arguments)}", fg="cyan")
        self._driftgate(list(arguments))


def heading(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)


def _tell(text: str) -> None:
    say(*textwrap.wrap(text, _WIDTH, initial_indent="  ", subsequent_indent="  "))


def _quote(text: str) -> None:
    """Print the gate's own words."""
    say(*textwrap.wrap(text, _WIDTH, initial_indent="  > ", subsequent_indent="    ", break_on_hyphens=False))
