"""The model, the validator and the compatibility rules take a `$schema` for the same draft."""

import pytest

from registry.compatibility.check import problems
from registry.formats.json_schema.validator import build_validator
from registry.formats.read import read_source
from registry.model.types import String
from tests.support.schema_texts import source_of


@pytest.mark.parametrize(
    ("declared", "since_2019"),
    [
        ("https://json-schema.org/draft/2020-12/schema", True),
        ("http://json-schema.org/draft/2019-09/schema#", True),
        ("https://json-schema.org/draft/2019-09/hyper-schema", True),
        ("http://json-schema.org/draft-07/schema#", False),
        ("http://json-schema.org/schema#", False),
        ("urn:vendor:meta:2020-12", False),
    ],
)
def test_one_draft_for_all(declared, since_2019):
    def source(**keywords):
        return source_of("JSON", {"$schema": declared, **keywords})

    beside_a_reference = source(
        maxLength=1, definitions={"t": {"type": "string"}}, **{"$ref": "#/definitions/t"}
    )
    assert read_source(beside_a_reference).root.type == String(1 if since_2019 else None)
    assert build_validator(beside_a_reference).is_valid("ab") is not since_2019
    closes = problems(source(type="object", unevaluatedProperties=False), source(type="object"))
    assert bool(closes) is since_2019
