"""Tells which draft of JSON Schema a document is written in."""

from enum import StrEnum
from typing import Any


class Draft(StrEnum):
    """A draft of JSON Schema. Each value is the address of the draft's meta-schema."""

    V4 = "http://json-schema.org/draft-04/schema#"
    V6 = "http://json-schema.org/draft-06/schema#"
    V7 = "http://json-schema.org/draft-07/schema#"
    V2019 = "https://json-schema.org/draft/2019-09/schema"
    V2020 = "https://json-schema.org/draft/2020-12/schema"

    @property
    def since_2019(self) -> bool:
        return self in (Draft.V2019, Draft.V2020)


_MARKS = {"draft-04": Draft.V4, "draft-06": Draft.V6, "2019-09": Draft.V2019, "2020-12": Draft.V2020}


def draft_of(document: Any, otherwise: Draft = Draft.V7) -> Draft:
    """Return a document's draft. A missing or vendor's `$schema` means draft 7, as it does to Confluent."""
    declared = document.get("$schema") if isinstance(document, dict) else None
    if not isinstance(declared, str) or "json-schema.org" not in declared:
        return otherwise
    return next((draft for mark, draft in _MARKS.items() if mark in declared), Draft.V7)
