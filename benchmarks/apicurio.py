"""Compares our JSON Schema verdicts with those in Apicurio Registry's test data.

FOLDER holds that project's `jsonschema-compatibility.json` (Apache-2.0). Its rules are not Confluent's, which
we follow. Exits 1 if a disagreement is explained by none of the rules below.
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from registry.compatibility.check import problems
from registry.formats.source import SchemaSource

Schema = dict[str, Any]

VERDICTS = {(True, True): "both", (True, False): "backward", (False, True): "forward", (False, False): "none"}
EXCLUSIVE = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}


def verdict(old: Any, new: Any) -> str:
    before, after = (SchemaSource("JSON", json.dumps(schema)) for schema in (old, new))
    return VERDICTS[not problems(after, before), not problems(before, after)]


def changed(old: Schema, new: Schema) -> set[str]:
    return {key for key in old | new if old.get(key) != new.get(key)} - {"$id", "$schema"}


def ignores(keywords: set[str], old: Schema, new: Schema, ours: str) -> bool:
    return ours == "both" and changed(old, new) <= keywords


def unlisted_required(old: Schema, new: Schema, ours: str) -> bool:
    names = set(old.get("required", ())) ^ set(new.get("required", ()))
    listed = old.get("properties", {}) | new.get("properties", {})
    return ignores({"required"}, old, new, ours) and not names & listed.keys()


def bound_respelled(old: Schema, new: Schema, ours: str) -> bool:
    """Each schema has a bound that the other lacks, so each direction sees one added."""
    return ours == "none" and any(
        changed(old, new) == {inclusive, exclusive} and (inclusive in old) != (inclusive in new)
        for inclusive, exclusive in EXCLUSIVE.items()
    )


RULES: dict[str, Callable[[Schema, Schema, str], bool]] = {
    "An inclusive and an exclusive bound are compared apart": bound_respelled,
    "`format` and `content*` are not compared": partial(
        ignores, {"format", "contentEncoding", "contentMediaType"}
    ),
    "`if`, `then` and `else` are not compared": partial(ignores, {"if", "then", "else"}),
    "`contains` and `propertyNames` are not compared": partial(ignores, {"contains", "propertyNames"}),
    "`patternProperties` counts only for listed properties": partial(ignores, {"patternProperties"}),
    "`required` counts only for listed properties": unlisted_required,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    path = parser.parse_args().folder / "jsonschema-compatibility.json"
    if not path.is_file():
        parser.error(f"{path} does not exist.")
    cases = json.loads(path.read_text())["tests"]
    disagreements = defaultdict(list)
    for case in cases:
        old, new, theirs = case["original"], case["updated"], case["compatibility"]
        if (ours := verdict(old, new)) != theirs:
            objects = isinstance(old, dict) and isinstance(new, dict)
            rule = next((name for name, fits in RULES.items() if objects and fits(old, new, ours)), None)
            disagreements[rule].append(f"{case['id']}: Apicurio {theirs}, here {ours}")
    print(f"{len(cases) - sum(map(len, disagreements.values()))} of {len(cases)} verdicts agree.")
    for rule, lines in disagreements.items():
        print(f"\n{rule or 'NOT EXPLAINED'} ({len(lines)})", *lines, sep="\n  ")
    return int(None in disagreements)


if __name__ == "__main__":
    sys.exit(main())
