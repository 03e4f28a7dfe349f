"""Prints results as JSON, or as text and tables in which control characters are escaped."""

from collections.abc import Iterable, Sequence
from numbers import Number
from typing import TYPE_CHECKING, Any

import msgspec
import typer

from gate.cli.options import Exit, Format
from gate.runtime.printable import printable

if TYPE_CHECKING:
    from gate.actions.rebuild import Rebuilt
    from gate.actions.replay import Replayed
    from gate.changelog.events import Event

_COLOURS = {"breaking": "red", "review": "yellow", "non_breaking": "green"}
_WIDEST_CELL = 60


# Decimals are JSON numbers with all their digits.
encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


def print_json(value: Any) -> None:
    typer.echo(msgspec.json.format(encode(value).decode()))


def say(text: str) -> None:
    typer.echo(printable(text))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], *, indent: int = 0, clip: bool = True
) -> None:
    """Print a table with numbers aligned to the right. No row is wrapped, so that grep finds it whole."""
    from rich.cells import cell_len

    body = [list(row) for row in rows]
    numeric = [
        any(isinstance(row[at], Number) and not isinstance(row[at], bool) for row in body)
        for at in range(len(header))
    ]
    lines = [[printable("-" if cell is None else str(cell)) for cell in row] for row in (header, *body)]
    if clip:
        lines = [[*(_clipped(cell) for cell in line[:-1]), line[-1]] for line in lines]
    widths = [max(cell_len(line[at]) for line in lines) for at in range(len(header))]
    for number, line in enumerate(lines):
        cells = []
        for text, width, right in zip(line, widths, numeric, strict=True):
            styled = typer.style(text, bold=True) if number == 0 else _coloured(text)
            padding = " " * (width - cell_len(text))
            cells.append(padding + styled if right else styled + padding)
        typer.echo(" " * indent + "  ".join(cells).rstrip())


def _coloured(text: str) -> str:
    return typer.style(text, fg=_COLOURS[text]) if text in _COLOURS else text


def print_event(event: "Event") -> None:
    kind = typer.style(f"{event.event:<8}", fg="red" if event.route == "page" else None, bold=True)
    typer.echo(f"{event.at:%Y-%m-%d %H:%M:%S}  {printable(event.stream)}  {kind}  {printable(event.summary)}")


def print_matrix(details: dict[str, Any], indent: int = 2) -> None:
    columns = details["matrix"]
    header = [
        f"{each['name']} ({each['policy']}{'' if each['blocking'] else ', told only'})" for each in columns
    ]
    rows = (
        (change["path"], change["kind"], *(each["verdicts"][number] for each in columns))
        for number, change in enumerate(details["changes"])
    )
    if details["changes"]:
        print_table(("field", "change", *header), rows, indent=indent)


def _clipped(text: str) -> str:
    return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 3]}..."


def print_summary(format: Format, summary: str, **facts: Any) -> None:
    if format == Format.JSON:
        print_json(facts | {"summary": summary})
    else:
        say(summary)


def report_landing(format: Format, result: "Replayed | Rebuilt", **subject: str | int) -> None:
    """Print what a replay or a rebuild landed, then exit, with status 1 if records stay held."""
    held = sum(result.held.values())
    counts = {"landed": result.landed, "dead_lettered": held, "holds": list(result.held)}
    print_summary(format, result.summary, **subject, **counts)
    raise typer.Exit(Exit.FINDINGS if held else Exit.FINE)
