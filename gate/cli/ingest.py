"""`driftgate ingest`."""

from dataclasses import asdict
from itertools import chain, pairwise
from pathlib import Path
from typing import Annotated

import typer

from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, StreamArgument, open_services
from gate.cli.output import finish, print_json, say, warn
from registry.wording import counted


def ingest(
    stream: StreamArgument,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Avro containers or JSON.", readable=False)
    ],
    all_or_nothing: Annotated[
        bool, typer.Option("--all-or-nothing", help="Land no row of a file that has any held.")
    ] = False,
    skip_repeated: Annotated[
        bool, typer.Option("--skip-repeated", help="If a file begins with an ingested one, skip that part.")
    ] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Take files through the gate. Exits 1 if any row is held."""
    from gate.actions.ingest import Ingester
    from gate.actions.replay import find_hold
    from gate.sources.files import open_file

    with open_services(config) as services:
        target = services.managed_stream(stream)
        opened = [open_file(path) for path in files]
        ingester = Ingester(services, target, all_or_nothing=all_or_nothing, skip_repeated=skip_repeated)
        for file in opened:
            if not skip_repeated and (earlier := ingester.repeated_start(file)) and earlier.records:
                warn(
                    f"{file.path} begins with all of {earlier.name}, which was ingested before, so "
                    f"{counted(earlier.records, 'record')} of it will be there twice. --skip-repeated "
                    "leaves out such a part."
                )
            with services.progress_bar(f"Ingesting {file.path.name}", file.size) as advance:
                for before, after in pairwise(chain([0], ingester.ingest(file))):
                    advance(after - before)
        result = ingester.result
        if format == Format.JSON:
            print_json(asdict(result))
        else:
            counts = "{landed:,} landed, {dead_lettered:,} dead-lettered, {skipped:,} skipped."
            say(counts.format_map(asdict(result)))
            for id_ in result.holds:
                say(f"hold {id_}: {find_hold(services, id_).rejection.summary} See `driftgate holds {id_}`.")
    finish(passed=not result.dead_lettered)
