"""Walks two schemas that may be recursive and may reuse their parts, visiting each pair of parts once."""

from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from typing import Generic, TypeVar

from registry.compatibility.problems import Problem
from registry.errors import SchemaError
from registry.model.paths import Inside

MAX_PROBLEMS = 200
MAX_PAIRS = 250_000

Node = TypeVar("Node", bound=Hashable)


class Comparison(Generic[Node]):
    def __init__(self, rules: Callable[[Node, Node], Iterable[Problem]]) -> None:
        self._rules = rules
        self._failed: dict[tuple[Node, Node], list[Problem]] = {}
        self._passed: dict[tuple[Node, Node], None] = {}
        self._pairs = 0

    def problems(self, reader: Node, writer: Node, step: str | Inside | None = None) -> list[Problem]:
        pair = (reader, writer)
        if pair not in self._passed and pair not in self._failed:
            self._judge(pair)
        found = self._failed.get(pair, [])
        return found if step is None else [problem.under(step) for problem in found]

    def spend(self, comparisons: int) -> None:
        self._pairs += comparisons
        if self._pairs > MAX_PAIRS:
            raise SchemaError(
                f"it takes more than {MAX_PAIRS:,} comparisons. "
                "Use fewer alternatives, or keep them in their earlier order."
            )

    def _judge(self, pair: tuple[Node, Node]) -> None:
        self.spend(1)
        # A pair is taken to pass while it is being judged, which is what ends a recursion.
        known = len(self._passed)
        self._passed[pair] = None
        if found := list(islice(self._rules(*pair), MAX_PROBLEMS)):
            self._failed[pair] = found
            # Whatever passed meanwhile may have rested on that assumption.
            while len(self._passed) > known:
                self._passed.popitem()
