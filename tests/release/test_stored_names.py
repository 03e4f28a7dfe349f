"""The names in stored values. msgspec ignores an unknown key, so a renamed field would load as its default.

To rename an attribute, keep its stored name: `epochs: ... = msgspec.field(name="eras")`.
"""

from collections import deque
from enum import Enum
from pathlib import Path

import msgspec
import pytest
from msgspec import inspect

from gate.changelog.events import EventKind
from gate.ledger.audit_state import AuditState
from gate.ledger.notifications import DeliveryCursor
from gate.ledger.records import Entry
from gate.model.table import View
from gate.watch.evaluate import Profiles, Window
from registry.model import types

PINNED = Path(__file__).with_name("stored_names.txt")
# Every other stored value lies inside one of these.
ROOTS = {
    "entry": Entry,
    "audit": AuditState,
    "delivery": DeliveryCursor,
    "profiles": Profiles,
    "window": Window,
    "views": View,
    "event": EventKind,
}


def stored_names(roots):
    """A line for each struct and enum: the shortest path to it, then its stored names in order."""
    queue, seen = deque((name, inspect.type_info(root)) for name, root in roots.items()), set()
    while queue:
        path, node = queue.popleft()
        if (cls := getattr(node, "cls", None)) is None:
            inner = getattr(node, "types", ()) or getattr(node, "item_types", ())
            inner += tuple(getattr(node, key) for key in ("item_type", "value_type") if hasattr(node, key))
            queue += ((path, each) for each in inner)
        elif cls not in seen:
            seen.add(cls)
            if isinstance(cls, type) and issubclass(cls, Enum):
                yield f"{path} (enum): {' '.join(each.value for each in cls)}"
            elif hasattr(node, "fields"):
                path += f"[{node.tag_field}={node.tag}]" if getattr(node, "tag", None) else ""
                form = " (by position)" if getattr(node, "array_like", False) else ""
                yield " ".join([f"{path}{form}:", *(each.encode_name for each in node.fields)])
                queue += ((f"{path}.{each.encode_name}", each.type) for each in node.fields)


def test_stored_names_are_the_pinned_ones():
    """Add a new name to the file. Change or remove a released one only together with a migration."""
    assert sorted(stored_names(ROOTS)) == PINNED.read_text().splitlines()


def test_a_renamed_attribute_shows_unless_it_keeps_its_stored_name():
    class Renamed(msgspec.Struct):
        epochs: int = 0

    class Kept(msgspec.Struct):
        epochs: int = msgspec.field(name="eras", default=0)

    assert list(stored_names({"renamed": Renamed, "kept": Kept})) == ["renamed: epochs", "kept: eras"]


@pytest.mark.parametrize(
    ("type_", "text"),
    [
        (types.Boolean(), "boolean"),
        (types.INT32, "int32"),
        (types.FLOAT64, "float64"),
        (types.Decimal(12, 2), "decimal(12,2)"),
        (types.String(), "string"),
        (types.Binary(), "binary"),
        (types.Date(), "date"),
        (types.Null(), "null"),
        (types.Json(), "json"),
        (types.Record(()), "record"),
    ],
)
def test_approvals_store_a_type_as_this_text(type_, text):
    assert types.describe(type_) == text
