"""Reads schema files. A file's content, never its name, decides its format.

A `.proto` file may need the files that it imports, and `FILE#NAME` picks one of its messages, or one object
of an ODCS contract. Its text is then a bundle: its `SchemaSource` as JSON, which can be stored and sent like
any other schema's text.
"""

import io
import json
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import msgspec

from registry.documents import decode_text, parse_document, read_bytes, starts_as_json
from registry.errors import SchemaError, located
from registry.formats.base import Match, SchemaFormat, all_formats, find_format
from registry.formats.field_list import is_field_list, read_field_list
from registry.formats.odcs.document import ODCS, OdcsObject, chosen_object, is_data_contract
from registry.formats.protobuf.format import PROTOBUF, require_extra
from registry.formats.read import other_messages, read_source
from registry.formats.source import SchemaSource
from registry.model.schema import Schema
from registry.wording import either

AVRO_MAGIC = b"Obj\x01"
_BUNDLE = tuple(f'{{"schema_type":"{each}",' for each in (PROTOBUF, ODCS))
_MESSAGE_NAME = re.compile(r"[^/\\]+")


def load_schema(path: str | Path) -> Schema:
    """Read a schema file: a schema in any format, a field list, an ODCS contract, or an Avro container."""
    text = read_schema_text(path)
    return parse_schema(text, str(path)).with_file_text(text)


def load_source(path: str | Path, *, check: bool = True) -> SchemaSource:
    """Read a schema file for registration. Only a registry can `check` a schema that has references."""
    text = read_schema_text(path)
    with located(str(path)):
        source = detect_source(text)
        if source is None and (chosen := detect_odcs(text)):
            from registry.formats.odcs.registration import registry_source

            source = registry_source(chosen)
            text = source.text
        if source is None:
            nouns = [each.noun for each in all_formats().values()]
            raise SchemaError(f"a registry cannot hold a field list. Give {either(nouns)}.")
        if check:
            read_source(source)
            find_format(source.schema_type).check_new(source)
    # JSON keeps its own text: rewritten, 0.00 would be 0.0, and the schema would differ from the producers'.
    return (
        SchemaSource(source.schema_type, text)
        if starts_as_json(text) and not text.startswith(_BUNDLE)
        else source
    )


def load_schema_text(path: str | Path) -> str:
    """Return a schema file's text, after checking that `parse_schema` can read it."""
    text = read_schema_text(path)
    parse_schema(text, str(path))
    return text


def read_schema_text(path: str | Path) -> str:
    """Return a schema file's text, unchecked."""
    file, _ = split_message(path)
    return bundled(schema_text(read_bytes(file), str(file)), path, _read_if_there)


def split_message(path: str | Path) -> tuple[Path, str | None]:
    """Split `FILE#NAME`. A file that has a `#` in its own name stays whole."""
    file, _, name = str(path).rpartition("#")
    is_name = file and _MESSAGE_NAME.fullmatch(name) and not os.path.lexists(path)
    return (Path(file), name) if is_name else (Path(path), None)


def bundled(text: str, path: str | Path, read: Callable[[Path], bytes | None]) -> str:
    """Return the text of the file at `path`, as a bundle if it needs to be one. `read` reads its imports."""
    file, message = split_message(path)
    with located(str(file)):
        if not find_format(PROTOBUF).recognises(text):
            if message and not is_data_contract(parse_document(text)):
                raise SchemaError(
                    f"`#{message}` picks a message or an object, but this is no `.proto` file "
                    "and no ODCS contract. Remove it."
                )
            return msgspec.json.encode(SchemaSource(ODCS, text, (), message)).decode() if message else text
        require_extra()
        from registry.formats.protobuf.imports import collect_imports

        imports = collect_imports(text, partial(_imported, file.absolute().parent, read))
    source = SchemaSource(PROTOBUF, text, tuple(imports.items()), message)
    return msgspec.json.encode(source).decode() if imports or message else text


def _imported(folder: Path, read: Callable[[Path], bytes | None], name: str) -> str | None:
    """Look for an import in the importing file's folder, and then in each folder above it."""
    if PurePath(name).anchor or ".." in PurePath(name).parts or not name.endswith(".proto"):
        return None
    found = (read(each / name) for each in (folder, *folder.parents))
    return next((decode_text(data) for data in found if data is not None), None)


def _read_if_there(file: Path) -> bytes | None:
    return read_bytes(file) if os.path.isfile(file) else None  # noqa: PTH113


def schema_text(data: bytes, name: str) -> str:
    """Return the schema text in a file's content. Errors start with `name`."""
    with located(name):
        return decode_text(_container_schema(data) if data.startswith(AVRO_MAGIC) else data)


def parse_schema(text: str, name: str = "the schema") -> Schema:
    """Read schema text in any format. Errors start with `name`."""
    with located(name):
        found = _detect(text)
        if isinstance(found, OdcsObject):
            from registry.formats.odcs.reader import read_odcs

            return read_odcs(found)
        return read_source(found) if isinstance(found, SchemaSource) else read_field_list(found)


def detect_source(text: str) -> SchemaSource | None:
    """Return schema text with its `schemaType`, and YAML as JSON. Return None for a field list or ODCS."""
    found = _detect(text)
    return found if isinstance(found, SchemaSource) else None


def detect_odcs(text: str) -> OdcsObject | None:
    """Return the object that the text stands for, if it is an ODCS contract."""
    found = _detect(text)
    return found if isinstance(found, OdcsObject) else None


def choice_warning(text: str, name: str) -> str | None:
    """Say which message a `.proto` file stands for, if it has others that could be meant."""
    source = detect_source(text)
    if not (source and (others := other_messages(source))):
        return None
    chosen = find_format(source.schema_type).record_name(source)
    return (
        f"{name} has several messages, and only `{chosen}` is judged. Pick one as {name}#{others[0].message}."
    )


def format_of(text: str) -> SchemaFormat | None:
    """Return the format in which `parse_schema` reads the text, or None for a field list or ODCS."""
    source = detect_source(text)
    return find_format(source.schema_type) if source else None


def _detect(text: str) -> SchemaSource | OdcsObject | Any:
    """Return the text as a source, as an object of an ODCS contract, or as a parsed field list."""
    if text.startswith(_BUNDLE):
        try:
            bundle = msgspec.json.decode(text, type=SchemaSource)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise SchemaError(f"it is not a bundle of `.proto` files: {error}.") from None
        if bundle.schema_type != ODCS:
            return bundle
        if not is_data_contract(document := parse_document(bundle.text)):
            raise SchemaError("the bundle has no ODCS contract.")
        return chosen_object(document, bundle.message)
    formats = all_formats()
    for name, format_ in formats.items():
        if format_.recognises(text):
            return SchemaSource(name, text)
    document = parse_document(text)
    if document is None:
        nouns = [each.noun for each in formats.values()]
        raise SchemaError(f"it is empty. Write {either([*nouns, 'a field list'])} in it.")
    if is_data_contract(document):
        return chosen_object(document, None)
    match, schema_type = max((each.match(document), name) for name, each in formats.items())
    if match is not Match.CERTAIN and is_field_list(document):
        return document
    if match is Match.NONE:
        expected = [f"{each.title} ({each.hallmark})" for each in formats.values()]
        expected.append("a field list (with `schema_id`, `version` and `fields`)")
        expected.insert(-1, "an ODCS contract (with `kind: DataContract`)")
        raise SchemaError(f"this is not a schema. Expected {either(expected)}.")
    return SchemaSource(schema_type, json.dumps(document, ensure_ascii=False, separators=(",", ":")))


def _container_schema(data: bytes) -> bytes:
    """Return the schema in an Avro container's header. The file's codec and size do not matter."""
    import fastavro  # slow to load, and only container files need it

    after_magic = io.BytesIO(data.removeprefix(AVRO_MAGIC))
    try:
        header: Any = fastavro.schemaless_reader(after_magic, {"type": "map", "values": "bytes"})
        return bytes(header["avro.schema"])
    except (EOFError, LookupError, ValueError, OverflowError, MemoryError):
        raise SchemaError(
            "the Avro container's header is damaged or cut short. Copy the file again."
        ) from None
