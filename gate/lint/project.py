"""Lints a config and its contracts. It connects to nothing and needs no secret."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from gate.config.bare import read_bare
from gate.config.errors import ConfigError, PolicyError
from gate.config.load import Config, has_variable, parse_without_secrets, read_config
from gate.config.settings import BareFormat, WatchedTable
from gate.lint.edits import edit_faults
from gate.lint.entries import ConfigEntry, as_stream, entries_of
from gate.lint.event_types import namesakes, records_by_name, with_message
from gate.lint.fields import annotation_faults, consumer_faults, current_faults, split_faults
from gate.lint.history import earlier_contracts
from gate.lint.lineage import CHECK_BASELINE, lineage_warnings
from gate.lint.lines import Lines
from gate.lint.models import DbtModels
from gate.lint.null_as import null_as_faults
from gate.lint.personal import personal_faults
from gate.lint.revision import Revision
from gate.lint.rules import Diagnostic, Fault, LintRule
from gate.lint.watched import in_contracts_spelling, unchecked_reads, watched_faults, watched_rules
from gate.model.envelope import row_schema
from gate.model.rules import Rules
from gate.sinks.open import check_warehouses
from registry.documents import MissingFileError
from registry.drift.policies import build_policies
from registry.errors import InputError
from registry.files import (
    bundled,
    choice_warning,
    detect_source,
    parse_schema,
    read_schema_text,
    schema_text,
    split_message,
)
from registry.formats.base import find_format
from registry.formats.read import read_source
from registry.formats.source import SchemaSource
from registry.model.schema import Schema

_LINE = re.compile(r"line (\d+)")


def lint_project(file: Path, against: str | None = None) -> list[Diagnostic]:
    """Lint the streams, then the watched tables. If the config is invalid, that is the only finding."""
    try:
        config = parse_without_secrets(read_config(file), file.resolve().parent)
        check_warehouses(config)
    except MissingFileError:
        raise
    except ConfigError as error:
        rule = LintRule.INVALID_POLICY if isinstance(error, PolicyError) else LintRule.INVALID_CONFIG
        return [Diagnostic(Fault(rule, str(error)), file, Lines.of_config(file).of_keys(error.keys))]
    except InputError as error:
        return [_unreadable(LintRule.INVALID_CONFIG, file, error)]
    revision = None if against is None else Revision(against, file.resolve().parent)
    return list(dict.fromkeys(_Linter(file, config, revision).findings()))


def _unreadable(rule: LintRule, file: Path, error: InputError) -> Diagnostic:
    message = str(error).removeprefix(f"{file}: ")
    file = split_message(file)[0]
    message = message.removeprefix(f"{file}: ")
    line = _LINE.match(message)
    return Diagnostic(Fault(rule, message), file, int(line[1]) if line else None)


def _row_of(entry: ConfigEntry, contract: Schema) -> Schema | None:
    """Return the row's schema, if the contract is that of the stream's whole envelope."""
    has_envelope = not isinstance(entry.settings, WatchedTable) and entry.settings.envelope
    return row_schema(contract) if has_envelope else None


class _Linter:
    def __init__(self, file: Path, config: Config, revision: Revision | None) -> None:
        self._file = file
        self._config = config
        self._policies = build_policies(config.policies)
        self._revision = revision
        earlier = earlier_contracts(file, config, revision) if revision else {}
        self._earlier, self._was_valid = earlier or {}, earlier is not None
        self._envelopes: set[Path] = set()
        self._config_lines = Lines.of_config(file)
        self._schema_lines = cache(Lines.of_schema)
        self._models = DbtModels(config)

    def findings(self) -> Iterator[Diagnostic]:
        yield from self._of_entries()
        line = self._config_lines.of_keys(("consumers_from", "dbt"))
        yield from (Diagnostic(fault, self._file, line, stream) for fault, stream in self._models.faults())

    def _of_entries(self) -> Iterator[Diagnostic]:
        for entry in entries_of(self._config):
            if isinstance(entry.settings, WatchedTable):
                faults = list(watched_faults(entry.settings, self._policies))
                yield from (self._in_config(entry, fault) for fault in faults)
                if faults:
                    continue
                yield from (self._in_config(entry, fault) for fault in unchecked_reads(entry.settings))
            elif isinstance(bare := entry.settings.format, BareFormat) and not has_variable(bare.bare):
                try:
                    read_bare(bare.bare, bare.message)
                except InputError as error:
                    yield self._in_config(
                        entry, Fault(LintRule.INVALID_SCHEMA, str(error), setting=("format",))
                    )
            contract = entry.settings.contract
            if isinstance(contract, str) and not has_variable(contract):
                yield from self._with_file(entry, Path(contract))
                continue
            if contract is not None:
                where = "its path needs a variable" if isinstance(contract, str) else "it is in the registry"
                message = f"the contract of `{entry.name}` was not checked: {where}"
                fault = Fault(LintRule.UNCHECKED_CONTRACT, message, setting=("contract",))
                yield self._in_config(entry, fault)
            if self._earlier.get(entry.keys) not in (None, contract):
                yield self._not_compared(entry, "it was removed or replaced.")

    def _with_file(self, entry: ConfigEntry, file: Path) -> Iterator[Diagnostic]:
        try:
            text = read_schema_text(file)
            contract = parse_schema(text, str(file))
        except MissingFileError as error:
            yield self._in_config(entry, Fault(LintRule.INVALID_SCHEMA, str(error), setting=("contract",)))
            return
        except InputError as error:
            yield _unreadable(LintRule.INVALID_SCHEMA, file, error)
            return
        records = records_by_name(text, as_stream(self._config, entry.name)) if entry.stream else {}
        if first := next(iter(records.values()), None):
            contract, file = read_source(first), with_message(file, first)
        elif choice := choice_warning(text, file.name):
            message, _, step = choice.partition(". Pick")
            fault = Fault(LintRule.AMBIGUOUS_MESSAGE, message, f"pick{step[:-1]}", setting=("contract",))
            yield self._in_config(entry, fault)
        if row := _row_of(entry, contract):
            contract = row
            self._envelopes.add(file)
        # These concern the file alone, so entries that share it share the findings.
        yield from (self._in_contract(file, fault) for fault in annotation_faults(contract))
        if source := detect_source(text):
            format_ = find_format(source.schema_type)
            try:
                format_.check_new(source)
            except InputError as error:
                yield _unreadable(LintRule.INVALID_SCHEMA, file, error)
            for path, message, next_step in format_.ignored_types(source):
                fault = Fault(LintRule.IGNORED_LOGICAL_TYPE, message, next_step, path)
                yield Diagnostic(fault, file, self._schema_lines(file).of_path(path))
        rules = self._rules(entry, contract)
        yield from (self._in_config(entry, fault) for fault in current_faults(contract, rules))
        yield from (self._in_config(entry, fault) for fault in split_faults(contract, rules))
        if not isinstance(entry.settings, WatchedTable) and entry.settings.managed:
            yield from (
                self._in_config(entry, fault) for fault in personal_faults(contract, first or source, rules)
            )
        for consumer in rules.consumers:
            faults = (*consumer_faults(contract, consumer), *null_as_faults(contract, consumer, rules))
            yield from (self._in_config(entry, fault) for fault in faults)
        try:
            yield from self._edits(entry, file, text, contract, records)
        except InputError as error:
            yield self._not_compared(entry, str(error))

    def _rules(self, entry: ConfigEntry, *contracts: Schema) -> Rules:
        if isinstance(entry.settings, WatchedTable):
            return in_contracts_spelling(watched_rules(entry.settings, self._policies), *contracts)
        return self._models.rules(entry, *contracts)

    def _edits(
        self, entry: ConfigEntry, file: Path, text: str, contract: Schema, records: dict[str, SchemaSource]
    ) -> Iterator[Diagnostic]:
        """Judge a contract's edits since the git revision. A new entry's past is that of its file."""
        if self._revision is None:
            return
        declared = self._earlier.get(entry.keys) or entry.settings.contract
        if not isinstance(declared, str) or has_variable(declared):
            raise InputError("it was not a file in the repository.")
        data, name = self._revision.read(split_message(declared)[0]), Path(declared).name
        if data is None and not self._was_valid:
            raise InputError("the config was not valid then, and this file is new.")
        if data is None:
            return
        earlier = parse_schema(
            earlier_text := bundled(schema_text(data, name), declared, self._imported), name
        )
        for warning in lineage_warnings(earlier_text, text):
            yield self._in_contract(file, Fault(LintRule.LINEAGE, warning, CHECK_BASELINE), entry.stream)
        pairs = [
            (with_message(file, new), read_source(old), read_source(new))
            for old, new in namesakes(earlier_text, records)
        ]
        if not pairs and (entry.keys in self._earlier or not records):  # A new type has no past.
            pairs = [(file, earlier, contract)]
        for place, was, now in pairs:
            old, new = _row_of(entry, was) or was, _row_of(entry, now) or now
            edits = edit_faults(old, new, self._rules(entry, old, new))
            yield from (self._in_contract(place, fault, entry.stream) for fault in edits)

    def _imported(self, file: Path) -> bytes | None:
        """Read a file that an earlier contract may import. One outside the repository has no past."""
        with suppress(InputError):
            return self._revision.read(file) if self._revision else None
        return None

    def _not_compared(self, entry: ConfigEntry, cause: str) -> Diagnostic:
        ref = self._revision and self._revision.ref
        message = f"the contract of `{entry.name}` could not be compared with {ref}: {cause}"
        fault = Fault(LintRule.REVIEW_EDIT, message, "compare the two by hand", setting=("contract",))
        return self._in_config(entry, fault)

    def _in_config(self, entry: ConfigEntry, fault: Fault) -> Diagnostic:
        line = self._config_lines.of_keys((*entry.keys, *(fault.setting or ())))
        return Diagnostic(fault, self._file, line, entry.stream)

    def _in_contract(self, file: Path, fault: Fault, stream: str | None = None) -> Diagnostic:
        lines = self._schema_lines(file)
        line_of = lines.of_row_path if file in self._envelopes else lines.of_path
        return Diagnostic(fault, split_message(file)[0], line_of(fault.path or ""), stream)
