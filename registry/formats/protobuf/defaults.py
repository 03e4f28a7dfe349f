"""Reads a field's `default` option."""

from registry.formats.protobuf.linked import LinkedField
from registry.formats.protobuf.options import value_of
from registry.formats.protobuf.printer import quoted
from registry.formats.protobuf.syntax import INTEGERS, Word
from registry.formats.protobuf.tokens import integer_of, is_number


def default_text(field: LinkedField) -> str | None:
    """Return the default as a descriptor spells it, or None if the field has none that fits its type."""
    value = value_of(field.node.options, "default")
    if isinstance(value, str):
        data = value.encode(errors="surrogateescape")
        if field.kind == "bytes":
            return quoted(data.decode("ascii", "surrogateescape"))[1:-1]
        return value if field.kind == "string" and data.decode(errors="replace") == value else None
    if not isinstance(value, Word):
        return None
    text, whole = value.text, integer_of(value.text)
    if field.kind in INTEGERS:
        bits, is_signed = int(field.kind[-2:]), field.kind.startswith(("int", "s"))
        least = -(2 ** (bits - 1)) if is_signed else 0
        return str(whole) if whole is not None and least <= whole < least + 2**bits else None
    if field.kind in ("float", "double"):
        if text.removeprefix("-") in ("inf", "nan"):
            return text
        number = text.rstrip("fF") if whole is None else whole
        return repr(float(number)).removesuffix(".0") if is_number(text) else None
    if field.enum:
        return text if text in field.enum.numbers else None
    return text if field.kind == "bool" and text in ("true", "false") else None
