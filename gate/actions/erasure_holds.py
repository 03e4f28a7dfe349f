"""Finds the holds that may still have an erased person's records, for example under a renamed field."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gate.actions.erasure_request import Request, spellings
from gate.decide.state import StreamState
from gate.ledger.records import Hold, HoldState
from gate.model.messages import contiguous
from gate.model.selectors import is_beside_value
from gate.pipeline.erased_messages import MessageSearch
from gate.transform.erased_values import ErasedValues, new_salt
from gate.transform.protected import Secrets
from registry.wording import counted, listed

HOLD_ADVICE = (
    "`driftgate holds ID` shows a hold's fields. If the value is under another path, erase again with that "
    "path too, or approve the hold with --rename and erase again. Rejecting a hold keeps its records."
)


@dataclass
class Remaining:
    """Counts of a hold's records that an erasure leaves.

    `with_text` have a value's text somewhere, and `without_field` have none of the named fields.
    `likely` have the text of a value and lack its field, so they are probably the person's.
    """

    with_text: int = 0
    without_field: int = 0
    likely: int = 0


class HoldCheck:
    """Looks at the dead letters that a search has not matched. `remaining` has its counts by hold."""

    def __init__(self, request: Request, search: MessageSearch, state: StreamState, secrets: Secrets) -> None:
        self.remaining: defaultdict[int, Remaining] = defaultdict(Remaining)
        self._search, self._texts = search, dict[str, ErasedValues]()
        self._fields = sorted(path for path in request if not is_beside_value(path))
        empty = ErasedValues(new_salt())
        for field, values in spellings(request, state, secrets).items():
            self._texts[field[0]] = ErasedValues(empty.salt, empty.packed({field: values}))

    def add(self, hold: int, messages: pa.Table) -> None:
        values, lacking = contiguous(messages["value"]), self._search.lacking(messages, self._fields)
        with_text = {path: each.inside(values) for path, each in self._texts.items()}
        own = self.remaining[hold]
        own.with_text += int(np.any([*with_text.values()], axis=0).sum())
        if lacking:
            own.without_field += int(np.all([*lacking.values()], axis=0).sum())
            own.likely += int(np.any([lacking[path] & with_text[path] for path in lacking], axis=0).sum())

    def sentence(self, hold: Hold) -> str | None:
        """Say why a hold may still have the person. A closed one is named only for a value's text."""
        own, reasons = self.remaining[hold.id], []
        if own.with_text:
            reasons.append(f"still has a value's text in {counted(own.with_text, 'record')}")
        if own.without_field and (reasons or hold.state == HoldState.OPEN):
            fields = listed([f"`{each}`" for each in self._fields])
            reasons.append(f"has {counted(own.without_field, 'record')} without {fields} to match")
        return f"Hold {hold.id} ({hold.state}) {', and '.join(reasons)}." if reasons else None
