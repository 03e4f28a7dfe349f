"""`driftgate erase` and `expire`, which remove a stream's records for good."""

from pathlib import Path
from typing import Annotated

import typer

from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption, StreamArgument, open_services
from gate.cli.output import finish, print_result, print_summary
from gate.cli.resolve import ByOption, OptionalReason, actor
from registry.errors import InputError


def erase(
    stream: StreamArgument,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH=VALUE", help="Erase the records with this value. Repeat it: any may match."
        ),
    ] = None,
    from_: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="A file with PATH=VALUE on each line.", readable=False),
    ] = None,
    reason: OptionalReason = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the records and change nothing.")] = False,
    by: ByOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.TEXT,
) -> None:
    """Remove a person's records for good, and keep them out. Exits 1 if some are likely to remain."""
    from gate.actions import erase as action
    from gate.actions.erasure_commits import counts_phrase
    from gate.actions.erasure_holds import HOLD_ADVICE
    from gate.actions.erasure_matches import unmatched_sentence
    from gate.actions.erasure_paths import meant_paths
    from gate.actions.erasure_request import read_conditions, request_of
    from gate.actions.removed_streams import is_removed

    if reason is None and not dry_run:
        raise InputError('Say why with --reason "...", or look first with --dry-run.')
    conditions, who = read_conditions(where or (), from_), actor(reason, by)
    with open_services(config) as services:
        if is_removed(services, stream):
            raise InputError(
                f"The config no longer has the stream `{stream}`, but its records are still stored. "
                "Put it back, or name the stream that has it as `renamed_from`."
            )
        target = services.managed_stream(stream)
        meant = meant_paths(services, target, request_of(conditions))
        request = request_of(conditions, meant)
        if dry_run:
            results = action.count_erasure(services, target, request)
        else:
            results = action.erase(services, target, request, who)
    counts = {
        name: sum(getattr(each, name) for each in results) for name in ("rows", "dead_letters", "archived")
    }
    notes = list(dict.fromkeys(note for each in results for note in each.beyond_reach))
    faults = [fault for each in results for fault in each.faults]
    holds = [hold for each in results for hold in each.holds]
    matched = {pair for each in results for pair in each.matched}
    unmatched = [c for c in conditions if not any((path, c.value) in matched for path in meant[c.path])]
    summary = f"{'Dry run: it would erase' if dry_run else 'Erased'} {counts_phrase(**counts)} of {stream}."
    if not any(counts.values()):
        summary += " No stored record matches."
    facts = {"stream": stream, "dry_run": dry_run, **counts, "beyond_reach": notes, "faults": faults}
    facts["holds"] = holds
    facts["unmatched_where"] = [each.number for each in unmatched if not each.in_file]
    facts["unmatched_lines"] = [each.number for each in unmatched if each.in_file]
    lines = [summary]
    if unmatched:
        lines.append(unmatched_sentence(unmatched, len(conditions), from_))
    if holds:
        lines += ["The person may remain in a hold, and so in the raw archive:"]
        lines += (f"  {each}" for each in (*holds, HOLD_ADVICE))
    lines += [*(f"Not searched: {each}" for each in faults), "Beyond the gate's reach:"]
    print_result(format, facts | {"summary": summary}, [*lines, *(f"  {each}" for each in notes)])
    finish(passed=not (faults or any(each.is_likely_held for each in results)))


def expire(
    stream: StreamArgument, config: ConfigOption = DEFAULT_CONFIG, format: FormatOption = Format.TEXT
) -> None:
    """Delete what is past a stream's retention now. A worker does so by itself."""
    from gate.actions.apply import apply_once
    from gate.actions.retention import expire_now
    from registry.wording import counted

    with open_services(config) as services:
        apply_once(services, target := services.managed_stream(stream))
        results = [expire_now(services, each) for each in services.with_types(target)]
    rows, letters = (sum(each) for each in zip(*results, strict=True))
    summary = f"Expired {counted(rows, 'row')} and {counted(letters, 'dead letter')} of {stream}."
    print_summary(format, summary, stream=stream, rows=rows, dead_letters=letters)
