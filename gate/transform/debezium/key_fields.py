"""Tells which values of a change event's `before` are real.

Unless the source logs whole rows, only the key's are. Debezium makes up those of NOT NULL columns.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

# The made-up values, as text.
MADE_UP = ("", "0")

_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


class KeyFields(NamedTuple):
    """The fields of the messages' keys, or None if they have no key, and those that `current.key` names."""

    of_message: frozenset[str] | None
    named: frozenset[str]

    def keeps(self, name: str) -> bool:
        """Tell whether a delete keeps a field. A source logs the whole row of a table that has no key."""
        if self.of_message is None:
            return name in self.named or not self.named
        return name in self.named or name in self.of_message

    def doubts(self, name: str) -> bool:
        """Tell whether a kept field's value may be made up."""
        return bool(self.of_message and name not in self.of_message)

    def real(self, before: Mapping[str, Any]) -> dict[str, Any]:
        kept = (name for name in before if self.keeps(name))
        return {
            name: before[name] for name in kept if not (self.doubts(name) and str(before[name]) in MADE_UP)
        }

    def old_key(self, before: Mapping[str, Any], after: Mapping[str, Any]) -> bytes | None:
        """Return, as JSON, the named key that a row had before an update, if it has another after it."""
        old = {
            name: each for name, each in self.real(before).items() if name in self.named and each is not None
        }
        return _encode(old) if any(after.get(name) != old[name] for name in old) else None
