"""Applies the rules to a config and its contracts. It connects to nothing and needs no secret."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from gate.config import Config, has_variable, parse_without_secrets, read_config
from gate.lint.edits import edit_faults
from gate.lint.fields import annotation_faults, consumer_faults
from gate.lint.lines import Lines
from gate.lint.logical_types import logical_type_faults
from gate.lint.revision import Revision
from gate.lint.rules import Fault, Finding, Rule
from gate.mistakes import ConfigError, PolicyError
from gate.settings import StreamSettings
from gate.streams import find_stream
from registry.documents import MissingFileError, document_from_bytes
from registry.errors import InputError
from registry.files import load_document, load_schema, schema_from_bytes
from registry.formats.detect import detect_format
from registry.model.schema import Schema

_LINE = re.compile(r"line (\d+)")


def lint_project(file: Path, against: str | None = None) -> list[Finding]:
    """Findings in the order of the config's streams. A config that cannot be read is the only finding."""
    try:
        config = parse_without_secrets(read_config(file), file.resolve().parent)
    except MissingFileError:
        raise
    except ConfigError as error:
        rule = Rule.INVALID_POLICY if isinstance(error, PolicyError) else Rule.INVALID_CONFIG
        return [Finding(Fault(rule, str(error)), file, Lines.of_config(file).of_keys(error.keys))]
    except InputError as error:
        return [_unreadable(Rule.INVALID_CONFIG, file, error)]
    revision = None if against is None else Revision(against, file.resolve().parent)
    return list(dict.fromkeys(_Project(file, config, revision).findings()))


def _unreadable(rule: Rule, file: Path, error: InputError) -> Finding:
    message = str(error).removeprefix(f"{file}: ")
    line = _LINE.match(message)
    return Finding(Fault(rule, message), file, int(line[1]) if line else None)


class _Project:
    def __init__(self, file: Path, config: Config, revision: Revision | None) -> None:
        self._file = file
        self._config = config
        self._revision = revision
        self._earlier = _earlier_streams(file, revision) if revision else {}
        self._config_lines = Lines.of_config(file)
        self._schema_lines = cache(Lines.of_schema)

    def findings(self) -> Iterator[Finding]:
        for name, settings in self._config.streams.items():
            contract = settings.contract
            if isinstance(contract, str) and not has_variable(contract):
                yield from self._with_file(name, settings, Path(contract))
                continue
            if contract is not None:
                where = "its path needs a variable" if isinstance(contract, str) else "it is in the registry"
                message = f"the contract of `{name}` was not checked: {where}"
                yield self._in_config(name, Fault(Rule.UNCHECKED_CONTRACT, message, setting=("contract",)))
            earlier = self._earlier.get(name)
            if earlier and earlier.contract not in (None, contract):
                yield self._not_compared(name, "it was removed or replaced.")

    def _with_file(self, name: str, settings: StreamSettings, file: Path) -> Iterator[Finding]:
        try:
            contract, document = load_schema(file), load_document(file)
        except MissingFileError as error:
            yield self._in_config(name, Fault(Rule.INVALID_SCHEMA, str(error), setting=("contract",)))
            return
        except InputError as error:
            yield _unreadable(Rule.INVALID_SCHEMA, file, error)
            return
        # Without its topic, a pattern is a stream like any other.
        streams = {name: settings.model_copy(update={"topic": None})}
        rules = find_stream(self._config.model_copy(update={"streams": streams}), name).rules
        # These concern the file alone, so streams that share it share the findings.
        yield from (self._in_contract(file, fault) for fault in annotation_faults(contract))
        if detect_format(document) == "AVRO":
            yield from (self._in_contract(file, fault) for fault in logical_type_faults(document))
        for consumer in rules.consumers:
            yield from (self._in_config(name, fault) for fault in consumer_faults(contract, consumer))
        try:
            earlier = self._earlier_contract(name, file)
        except InputError as error:
            yield self._not_compared(name, str(error))
            return
        if earlier is not None:
            yield from (self._in_contract(file, each, name) for each in edit_faults(earlier, contract, rules))

    def _earlier_contract(self, name: str, file: Path) -> Schema | None:
        """The stream's contract then, wherever it was kept. A new or renamed stream goes by its file."""
        if self._revision is None:
            return None
        earlier = self._earlier.get(name)
        declared = earlier.contract if earlier and earlier.contract else str(file)
        if not isinstance(declared, str) or has_variable(declared):
            raise InputError("it was not a file in the repository.")
        data = self._revision.read(Path(declared))
        return None if data is None else schema_from_bytes(data, Path(declared).name)

    def _not_compared(self, name: str, cause: str) -> Finding:
        ref = self._revision and self._revision.ref
        message = f"the contract of `{name}` could not be compared with {ref}: {cause}"
        return self._in_config(
            name, Fault(Rule.REVIEW_EDIT, message, "compare the two by hand", setting=("contract",))
        )

    def _in_config(self, name: str, fault: Fault) -> Finding:
        line = self._config_lines.of_keys(("streams", name, *(fault.setting or ())))
        return Finding(fault, self._file, line, name)

    def _in_contract(self, file: Path, fault: Fault, stream: str | None = None) -> Finding:
        return Finding(fault, file, self._schema_lines(file).of_path(fault.path or ""), stream)


def _earlier_streams(file: Path, revision: Revision) -> dict[str, StreamSettings]:
    """None are known if the config was missing or wrong then."""
    try:
        document = document_from_bytes(revision.read(file) or b"", file.name)
        return parse_without_secrets(document, file.resolve().parent).streams
    except InputError:
        return {}
