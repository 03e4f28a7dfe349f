"""Walks two schemas that may be recursive and may reuse their parts, visiting each pair of parts once."""

from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from typing import Generic, TypeVar

from registry.compatibility.problems import Problem
from registry.errors import SchemaError
from registry.model.paths import Inside

MAX_PROBLEMS = 200
MAX_PAIRS = 250_000

T = TypeVar("T", bound=Hashable)


class PairChecker(Generic[T]):
    def __init__(self, rules: Callable[[T, T], Iterable[Problem]]) -> None:
        self._rules = rules
        self._failed: dict[tuple[T, T], list[Problem]] = {}
        self._passed: dict[tuple[T, T], None] = {}
        self._pairs = 0

    def problems(self, reader: T, writer: T, step: str | Inside | None = None) -> list[Problem]:
        pair = (reader, writer)
        if pair not in self._passed and pair not in self._failed:
            self._check(pair)
        found = self._failed.get(pair, [])
        return found if step is None else [problem.under(step) for problem in found]

    def spend(self, comparisons: int) -> None:
        self._pairs += comparisons
        if self._pairs > MAX_PAIRS:
            raise SchemaError(
                f"it takes more than {MAX_PAIRS:,} comparisons. "
                "Use fewer alternatives, or keep them in their earlier order."
            )

    def _check(self, pair: tuple[T, T]) -> None:
        self.spend(1)
        # A pair is assumed to pass while it is being checked, which ends a recursion.
        known = len(self._passed)
        self._passed[pair] = None
        if found := list(islice(self._rules(*pair), MAX_PROBLEMS)):
            self._failed[pair] = found
            # Forget the pairs that passed meanwhile, since they may rest on that assumption.
            while len(self._passed) > known:
                self._passed.popitem()
