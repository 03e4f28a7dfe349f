"""A command's output: JSON, text and tables with control characters escaped, reports and the exit status."""

import codecs
import json
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from numbers import Number
from pathlib import Path
from typing import Any, NoReturn

import msgspec
import typer

from gate.cli.markup import diagnostic
from gate.cli.options import Exit, Format
from gate.runtime.printable import printable
from registry.errors import InputError

_COLOURS = {"breaking": "red", "review": "yellow", "non_breaking": "green"}
_WIDEST_CELL = 60
_ROWS_AT_ONCE = 10_000
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")

# Decimals are JSON numbers with all their digits.
encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


def print_json(value: Any) -> None:
    typer.echo(for_stdout(msgspec.json.format(encode(value).decode())))


def for_stdout(json_text: str) -> str:
    """Return JSON text that stays valid on stdout. Unless that is UTF-8, all but ASCII is escaped."""
    if codecs.lookup(sys.stdout.encoding or "utf-8").name == "utf-8":
        return json_text
    return _BEYOND_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], json_text)


def say(*lines: str) -> None:
    for line in lines:
        typer.echo(printable(line))


def warn(message: str) -> None:
    typer.echo(diagnostic("warning", "warning", message), err=True)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], *, indent: int = 0, clip: bool = True
) -> None:
    """Print a table with numbers aligned to the right. No row is wrapped, so that grep finds it whole.

    A long table is printed in parts, so that it need not fit in memory. A later part may widen a column.
    """
    from rich.cells import cell_len

    remaining, headers = iter(rows), [header]
    widths, numeric = [0] * len(header), [False] * len(header)
    while (body := [list(row) for row in islice(remaining, _ROWS_AT_ONCE)]) or headers:
        numeric = [was or any(_is_number(row[at]) for row in body) for at, was in enumerate(numeric)]
        lines = [[printable("-" if cell is None else str(cell)) for cell in row] for row in (*headers, *body)]
        if clip:
            lines = [[*(_clipped(cell) for cell in line[:-1]), line[-1]] for line in lines]
        widths = [max(width, *(cell_len(line[at]) for line in lines)) for at, width in enumerate(widths)]
        for number, line in enumerate(lines):
            cells = []
            for text, width, right in zip(line, widths, numeric, strict=True):
                styled = typer.style(text, bold=True) if number < len(headers) else _coloured(text)
                padding = " " * (width - cell_len(text))
                cells.append(padding + styled if right else styled + padding)
            typer.echo(" " * indent + "  ".join(cells).rstrip())
        headers = []


def _is_number(cell: Any) -> bool:
    return isinstance(cell, Number) and not isinstance(cell, bool)


def _clipped(text: str) -> str:
    return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 3]}..."


def _coloured(text: str) -> str:
    return typer.style(text, fg=_COLOURS[text]) if text in _COLOURS else text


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


def print_result(format: Format, as_json: Any, lines: Iterable[str]) -> None:
    """Print either the value `as_json` or the lines of text, as the format asks."""
    if format == Format.JSON:
        print_json(as_json)
    else:
        say(*lines)


def print_summary(format: Format, summary: str, **facts: Any) -> None:
    print_result(format, facts | {"summary": summary}, [summary])


def write_report(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror or error}. Choose another --output."
        ) from None


def finish(*, passed: bool) -> NoReturn:
    """End a command that has run: with status 0 if it passed, or 1 if it has findings."""
    raise typer.Exit(Exit.FINE if passed else Exit.FINDINGS)
