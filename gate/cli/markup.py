"""Escapes users' text for a terminal, Markdown or a GitHub annotation."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import typer

from gate.runtime.printable import printable

_CODE = re.compile(r"`([^`]+)`")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~#@$!]")
_COLOURS = {"error": "red", "warning": "yellow", "notice": "green"}


def diagnostic(level: str, heading: str, message: str, **notes: str) -> str:
    """Format a coloured heading and its message, then a line for each note that is not empty."""
    lines = [f"{typer.style(heading, fg=_COLOURS[level], bold=True)}: {printable(message)}"]
    lines += [f"  {name + ':':<5} {printable(text)}" for name, text in notes.items() if text]
    return "\n".join(lines)


def markdown(text: str) -> str:
    """Escape text for Markdown, keeping `code` as code."""
    parts = _CODE.split(printable(text))
    return "".join(
        f"`{part}`" if position % 2 and "|" not in part else _MARKDOWN.sub(r"\\\g<0>", part)
        for position, part in enumerate(parts)
    )


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([markdown(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown_code(text: str, language: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def annotation(level: str, title: str, message: str, file: Path | None, line: int | None = None) -> str:
    """Format a GitHub Actions workflow command. `level` is error, warning or notice."""
    properties = {"file": file and shown_path(file), "line": line, "title": title}
    listed = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items() if value)
    return f"::{level} {listed}::{_data(message)}"


def shown_path(file: Path) -> str:
    """Return the path to print, which is relative to the current folder if the file is inside it."""
    absolute = file.absolute()
    return (absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else file).as_posix()


def _data(text: str) -> str:
    return printable(text).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
