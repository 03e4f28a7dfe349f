"""`driftgate register` and `driftgate import-registry`."""

import json
import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, optional_config
from gate.cli.output import finish, warn
from gate.runtime.printable import printable
from registry.errors import InputError, SchemaError, located

if TYPE_CHECKING:
    from gate.config.load import Config
    from registry.formats.source import SchemaSource
    from registry.store.records import Reference, Submission

TOKEN_VARIABLE = "DRIFTGATE_IMPORT_TOKEN"

_REFERENCE = re.compile(r"(?P<name>[^=]+)=(?P<subject>.+):(?P<version>[^:]+)")


def register(
    subject: Annotated[str, typer.Argument(help="Such as orders-value.")],
    schema: Annotated[Path, typer.Argument(help="An Avro, JSON Schema, Protobuf or ODCS file.")],
    reference: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=SUBJECT:VERSION", help="A schema that this one refers to."),
    ] = None,
    normalize: Annotated[bool, typer.Option("--normalize", help="Store it in normal form.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Register a schema file as a subject's next version."""
    from registry.store.errors import Code, RegistryError

    settings = optional_config(config)
    try:
        submission = _submission(settings, subject, schema, reference or [], normalize)
        result = _register(settings, subject, submission, normalize)
    except SchemaError as error:
        raise SchemaError(f"{schema}: {str(error).removeprefix(f'{schema}: ')}") from None
    except RegistryError as error:
        if error.code is not Code.INCOMPATIBLE:
            raise
        _show(format, {"subject": subject, "refused": str(error)}, str(error))
        finish(passed=False)
    _show(format, result, "{subject} version {version} has id {id}.".format_map(result))


def import_registry(
    url: Annotated[str, typer.Argument(help=f"May hold user:password@. For a token, set {TOKEN_VARIABLE}.")],
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Copy another registry into this one, with its ids. Run it again to catch up."""
    from registry.api.remote import fetch_snapshot
    from registry.store import Registry
    from registry.store.copying import copy_into

    settings = optional_config(config)
    seconds = settings.timeouts.call_seconds
    with Registry.open(settings.registry.store, call_seconds=seconds) as registry:
        outcome = copy_into(registry, fetch_snapshot(url, os.environ.get(TOKEN_VARIABLE), seconds))
    lines = [f"Versions copied: {outcome.copied}. Already here: {outcome.unchanged}."]
    lines += [f"skipped: {reason}" for reason in outcome.skipped]
    lines += [f"copied, but the gate cannot read it: {reason}" for reason in outcome.warnings]
    _show(format, asdict(outcome), "\n".join(lines))
    finish(passed=not outcome.skipped)


def _submission(
    config: "Config", subject: str, path: Path, references: list[str], normalize: bool
) -> "Submission":
    """Read a schema file. The files that it imports are registered first, unless they are `references`."""
    from registry.files import load_source
    from registry.store.names import context_of, parse_subject, parse_version
    from registry.store.records import Reference, Submission

    parsed = []
    for text in references:
        if (match := _REFERENCE.fullmatch(text)) is None:
            raise InputError(f"--reference {text!r} is not like com.shop.Address=address-value:latest.")
        parsed.append(Reference(name=match[1], subject=match[2], version=parse_version(match[3])))
    source = load_source(path, check=not parsed)
    _warn_of_losses(path, source)
    if source.references:
        parsed = _register_imports(config, context_of(parse_subject(subject)), source, parsed, normalize)
    return Submission(text=source.text, schema_type=source.schema_type, references=parsed)


def _warn_of_losses(path: Path, source: "SchemaSource") -> None:
    """Say where the schema that stands for an ODCS contract differs from it."""
    from registry.drift.changes import describe_change
    from registry.drift.compare import compare
    from registry.files import detect_odcs, load_schema, read_schema_text
    from registry.formats.base import find_format
    from registry.formats.read import read_source

    if detect_odcs(read_schema_text(path)):
        for change in compare(load_schema(path), read_source(source)).changes:
            warn(f"in {find_format(source.schema_type).title}, {describe_change(change)}")


def _register_imports(
    config: "Config", context: str, source: "SchemaSource", given: list["Reference"], normalize: bool
) -> list["Reference"]:
    """Register each import under its own name, as Confluent's serializers do. Return the direct ones."""
    from registry.formats.protobuf.imports import collect_imports, imports_of
    from registry.store.records import Reference, Submission

    known, found = {each.name: each for each in given}, dict(source.references)

    def references_of(text: str) -> list[Reference]:
        return [known[name] for name in imports_of(text) if name in known]

    for name, text in collect_imports(
        source.text, lambda name: None if name in known else found.get(name)
    ).items():
        submission = Submission(text=text, schema_type=source.schema_type, references=references_of(text))
        with located(f"in its import {name}"):
            number = _register(config, context + name, submission, normalize)["version"]
        known[name] = Reference(name=name, subject=name, version=number)
    return references_of(source.text)


def _register(config: "Config", subject: str, submission: "Submission", normalize: bool) -> dict[str, Any]:
    if config.registry.url:
        from registry.api.client import register_at

        properties = {"url": config.registry.url, **(config.registry.model_extra or {})}
        id, number = register_at(
            properties, subject, submission, normalize=normalize, call_seconds=config.timeouts.call_seconds
        )
    else:
        from gate.web.store import open_registry

        with open_registry(config) as registry:
            version = registry.register(subject, submission, normalize=normalize)
        id, number = version.schema.id, version.number
    return {"subject": subject, "version": number, "id": id}


def _show(format: Format, result: dict[str, Any], text: str) -> None:
    typer.echo(json.dumps(result) if format is Format.JSON else "\n".join(map(printable, text.split("\n"))))
