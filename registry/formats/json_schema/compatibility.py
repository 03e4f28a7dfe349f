"""Applies Confluent's compatibility rules for JSON Schema. They are approximate, and err both ways."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from registry.compatibility.comparison import PairChecker
from registry.compatibility.levels import JsonPolicy
from registry.compatibility.problems import Problem, Reason
from registry.errors import SchemaError
from registry.formats.json_schema.object_rules import object_problems
from registry.formats.json_schema.parts import ANYTHING, NOTHING, Part, root_part
from registry.formats.json_schema.patterns import Patterns, TooCostlyError
from registry.formats.json_schema.value_rules import constraint_problems, enum_problems
from registry.formats.source import SchemaSource
from registry.model.paths import Inside

_CHOICES = ("anyOf", "oneOf")


def json_problems(reader: SchemaSource, writer: SchemaSource, policy: JsonPolicy) -> list[Problem]:
    return _JsonRules(policy).compare(root_part(reader), root_part(writer))


class _JsonRules:
    def __init__(self, policy: JsonPolicy) -> None:
        self._lenient = policy is JsonPolicy.LENIENT
        self._patterns = Patterns()
        self._checker = PairChecker(self._rules)
        self.compare = self._checker.problems

    def _rules(self, reader: Part, writer: Part) -> Iterator[Problem]:
        if reader is ANYTHING or writer is NOTHING:
            return
        if reader.kind in _CHOICES and writer.kind in _CHOICES:
            yield from self._choices(reader, writer)
        elif reader.kind == "allOf":
            # Each of the reader's demands must follow from the writer's.
            if writer.kind != "allOf" or not self._any_passes([(reader, each) for each in writer.members]):
                yield from chain.from_iterable(self.compare(each, writer) for each in reader.members)
        elif writer.kind == "allOf" or reader.kind in _CHOICES:
            pairs = [(each, writer) for each in reader.members]
            pairs += [(reader, each) for each in writer.members]
            yield from [] if self._any_passes(pairs) else self._likeliest(pairs, reader, writer)
        elif reader.kind == writer.kind or (reader.kind, writer.kind) == ("number", "integer"):
            yield from self._same_kind(reader, writer)
        else:
            yield _mismatch(reader, writer)

    def _same_kind(self, reader: Part, writer: Part) -> Iterator[Problem]:
        yield from constraint_problems(reader.kind, reader.keywords, writer.keywords)
        match reader.kind:
            case "enum":
                yield from enum_problems(reader.keywords, writer.keywords)
            case "object":
                yield from object_problems(reader, writer, self.compare, self._matches, lenient=self._lenient)
            case "array":
                (read, read_rest), (written, written_rest) = _items(reader), _items(writer)
                for index in range(max(len(read), len(written)) + 1):
                    reading = reader.inner(read[index] if index < len(read) else read_rest)
                    writing = writer.inner(written[index] if index < len(written) else written_rest)
                    yield from self.compare(reading, writing, Inside.ITEMS)
            case "not":
                if self.compare(writer.inner(writer.keywords["not"]), reader.inner(reader.keywords["not"])):
                    yield Problem(Reason.CONSTRAINT_TIGHTENED, "a `not`", "a `not` that excludes more")

    def _choices(self, reader: Part, writer: Part) -> Iterator[Problem]:
        """Match each of the writer's alternatives with a different alternative of the reader's."""
        if (reader.kind, writer.kind) == ("oneOf", "anyOf"):
            yield Problem(Reason.COMBINED_TYPE_CHANGED, "anyOf or a list of types", "oneOf")
        partners: dict[int, int] = {}
        start = 0

        def pair_up(written: int, tried: set[int]) -> bool:
            nonlocal start
            # Alternatives mostly keep their order, so the search goes on from the last match.
            for read in chain(range(start, len(reader.members)), range(start)):
                if read not in tried and not self.compare(reader.members[read], writer.members[written]):
                    tried.add(read)
                    if read not in partners or pair_up(partners[read], tried):
                        partners[read], start = written, read + 1
                        return True
            return False

        alone = [member for index, member in enumerate(writer.members) if not pair_up(index, set())]
        free = [member for index, member in enumerate(reader.members) if index not in partners]
        for member in alone:
            yield from self._likeliest([(each, member) for each in free], reader, member)

    def _matches(self, text: str, name: str) -> bool:
        try:
            pattern = self._patterns.get(text)
        except TooCostlyError as error:
            raise SchemaError(f"{error}. Simplify them.") from None
        if pattern is None:
            raise SchemaError(f"{text[:80]!r} is not a regular expression. Correct it.")
        self._checker.spend(100 + len(name) ** 2 if pattern.longest else 1 + len(name) // 100)
        return pattern.matches(name)

    def _any_passes(self, pairs: list[tuple[Part, Part]]) -> bool:
        return any(not self.compare(*pair) for pair in pairs)

    def _likeliest(self, failed: list[tuple[Part, Part]], reader: Part, writer: Part) -> list[Problem]:
        """Return the problems of the pair that was most likely meant to match."""
        alike = [self.compare(*pair) for pair in failed if _kinds(pair[0]) & _kinds(pair[1])]
        return min(filter(None, alike), key=len, default=[_mismatch(reader, writer)])


def _items(array: Part) -> tuple[list[Any], Any]:
    """Return the schemas of an array's leading positions, and the schema of its other items."""
    unevaluated = array.keywords.get("unevaluatedItems", True)
    items, prefix = array.keywords.get("items", unevaluated), array.keywords.get("prefixItems")
    if isinstance(items, list):
        return items, array.keywords.get("additionalItems", unevaluated)
    return prefix if isinstance(prefix, list) else [], items


def _kinds(part: Part) -> set[str]:
    return {member.kind for member in part.members} or {part.kind}


def _mismatch(reader: Part, writer: Part) -> Problem:
    written = (" and " if writer.kind == "allOf" else " or ").join(sorted(_kinds(writer)))
    if reader.kind in _CHOICES:
        return Problem(Reason.MISSING_UNION_BRANCH, written)
    if reader.kind == "enum":
        return Problem(Reason.ENUM_NARROWED, f"{written} outside the enum")
    if reader.kind == "not":
        return Problem(Reason.CONSTRAINT_TIGHTENED, "no `not`", "a `not`")
    return Problem(Reason.TYPE_MISMATCH, written, "a `false` schema" if reader is NOTHING else reader.kind)
