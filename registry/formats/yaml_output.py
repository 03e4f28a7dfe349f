"""Writes YAML that means the same to parsers of YAML 1.1 and of YAML 1.2."""

import re
from typing import Any

import yaml

# PyYAML follows 1.1, so it would write 1e3 and 0o7 bare. A no-break space is refused in bare text.
_NEEDS_QUOTES = re.compile(r"[-+.\d][-+.\w]*\Z|.*[\u00a0\x85\u2028\u2029]", re.DOTALL)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        is_ambiguous = tag.endswith(":str") and _NEEDS_QUOTES.match(value)
        return super().represent_scalar(tag, value, '"' if is_ambiguous else style)


def as_yaml(document: Any, *, is_unicode: bool = True) -> str:
    """Return a document as YAML. Unless `is_unicode`, all but ASCII is escaped."""
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=is_unicode, width=110)
