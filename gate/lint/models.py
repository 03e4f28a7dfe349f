"""Gives the linter the consumers in the dbt manifest, and tells which are taken to read everything."""

from collections.abc import Iterator
from contextlib import suppress

from gate.config.load import Config, has_variable
from gate.dbt.consumers import with_models
from gate.dbt.lineage import Lineage
from gate.dbt.project import load_lineage
from gate.decide.apply_config import applied
from gate.decide.state import StreamState, VersionedSchema
from gate.lint.entries import ConfigEntry, as_stream, entries_of
from gate.lint.rules import Fault, LintRule
from gate.model.rules import Rules
from registry.errors import InputError
from registry.model.schema import Schema


class DbtModels:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._lineage: Lineage | None = None
        self._errors: list[Fault] = []
        if config.consumers_from and has_variable(config.consumers_from.dbt):
            message = "the dbt models were not checked: the manifest's path needs a variable"
            self._errors.append(Fault(LintRule.UNCHECKED_READS, message))
            return
        try:
            self._lineage = load_lineage(config)
        except InputError as error:
            self._errors.append(Fault(LintRule.INVALID_MANIFEST, str(error)))

    def rules(self, entry: ConfigEntry, *contracts: Schema) -> Rules:
        """Return a stream's rules with its models, for a table that the first of the `contracts` made."""
        stream = as_stream(self._config, entry.name)
        if self._lineage is None:
            return stream.rules
        state = StreamState(stream.rules)
        with suppress(InputError):  # Without a table, a column's name stands for its path.
            state = applied(None, stream.rules, VersionedSchema(contracts[0])) if contracts else state
        try:
            return with_models(state, stream, self._lineage).rules
        except InputError as error:
            self._errors.append(Fault(LintRule.INVALID_MANIFEST, str(error)))
            return stream.rules

    def faults(self) -> Iterator[tuple[Fault, str | None]]:
        """Yield each fault with its stream, if it has one."""
        for entry in (each for each in entries_of(self._config) if each.stream and self._lineage):
            for model in self.rules(entry).consumers:
                if model.dbt and (why := model.dbt.everything):
                    noun, mend = (
                        ("consumer", "make it depend on a model")
                        if model.is_exposure
                        else ("model", "name the columns in its SQL")
                    )
                    message = (
                        f"the dbt {noun} `{model.name}` is taken to read every field of `{entry.name}`: {why}"
                    )
                    step = f"{mend}, or list it in `consumers` with its `reads`"
                    yield Fault(LintRule.READS_EVERYTHING, message, step), entry.name
        yield from ((fault, None) for fault in self._errors)
