"""Parses and prints a schema's JSON, refusing what `json.loads` would let through or crash on."""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import msgspec

from registry.errors import SchemaError
from registry.formats.limits import MAX_TEXT_CHARACTERS, MAX_TEXT_DEPTH, MAX_TEXT_VALUES
from registry.formats.values import shown

_TOKEN = re.compile(r'(?P<text>"[^"\\]*+(?:\\.[^"\\]*+)*+")(?P<colon>\s*:)?|(?P<open>[{\[])|[}\]]')
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MAYBE_SURROGATE = re.compile(r"[\ud800-\udfff]|\\u[dD][89a-fA-F]")
# Decimals keep every digit of a bound or a default.
_EXACT_DECODER = msgspec.json.Decoder(float_hook=Decimal)


def parse_json(text: str) -> Any:
    """Parse JSON. Raise SchemaError, with the line, for bad syntax, a repeated key or too much nesting."""
    if len(text) > MAX_TEXT_CHARACTERS:
        raise SchemaError(f"the text is longer than {MAX_TEXT_CHARACTERS:,} characters.")
    if sum(map(text.count, ",[{")) > MAX_TEXT_VALUES:  # counted before they take up memory
        raise SchemaError(f"the text has more than {MAX_TEXT_VALUES:,} values. Is it data, not a schema?")
    text = text.removeprefix("\ufeff")
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise SchemaError(f"{place}: not valid JSON: {syntax_cause(error)}.") from None
    except RecursionError:
        raise SchemaError(f"the text nests more than {MAX_TEXT_DEPTH} levels deep.") from None
    except ValueError:
        raise SchemaError("a number has thousands of digits.") from None
    _check_tokens(text)
    return value


def compact_json(text: str, edit: Callable[[Any], Any] = lambda value: value, *, sort: bool = False) -> str:
    """Return JSON text without spaces and with its exact numbers, after `edit` has rewritten its value."""
    encoder = msgspec.json.Encoder(decimal_format="number", order="sorted" if sort else None)
    try:
        return encoder.encode(edit(_EXACT_DECODER.decode(text))).decode()
    except (msgspec.DecodeError, UnicodeError, ArithmeticError) as error:
        raise SchemaError(f"It is not JSON: {error}.") from None
    except RecursionError:
        raise SchemaError("It is nested too deeply to be read. Flatten it.") from None


def indented_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def syntax_cause(error: json.JSONDecodeError) -> str:
    """Word a syntax error. Comments and trailing commas are named, which the parser does not do."""
    found = error.doc[error.pos : error.pos + 2]
    if found.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if found.startswith(("]", "}")) and error.doc[: error.pos].rstrip().endswith(","):
        return "a comma follows the last item"
    return error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")


def _check_tokens(text: str) -> None:
    def refuse(token: re.Match[str], cause: str) -> SchemaError:
        line = text.count("\n", 0, token.start()) + 1
        return SchemaError(f"line {line}: {cause}")

    suspect = _MAYBE_SURROGATE.search(text)
    open_keys: list[set[str]] = []
    for token in _TOKEN.finditer(text):
        literal = token["text"]
        if literal and suspect and _SURROGATE.search(json.loads(literal)):
            raise refuse(token, "a string holds half of a surrogate pair, which is not valid Unicode.")
        if token["colon"]:
            key = json.loads(literal) if "\\" in literal else literal[1:-1]
            if key in open_keys[-1]:
                raise refuse(token, f"the key {shown(key)} appears twice. Keep one.")
            open_keys[-1].add(key)
        elif token["open"]:
            open_keys.append(set())
            if len(open_keys) > MAX_TEXT_DEPTH:
                raise refuse(token, f"the text nests more than {MAX_TEXT_DEPTH} levels deep.")
        elif not literal:
            open_keys.pop()
