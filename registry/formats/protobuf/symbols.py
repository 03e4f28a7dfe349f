"""The names that a schema's files declare, and Protobuf's rules for finding one from a scope."""

from collections.abc import Iterator
from itertools import accumulate

from registry.formats.protobuf.linked import EnumType, MessageType
from registry.formats.protobuf.syntax import File, qualified
from registry.formats.protobuf.tokens import MAX_NAME_CHARACTERS, line_fault
from registry.wording import listed, shortened


def outwards(scope: str) -> Iterator[str]:
    """Yield a scope, and then each one around it, down to the nameless root."""
    while scope:
        yield scope
        scope = scope.rpartition(".")[0]
    yield ""


class Symbols:
    """Files are added one at a time, each after those that it imports."""

    def __init__(self) -> None:
        self.extension_names: set[str] = set()
        self._declared: dict[str, tuple[str | None, MessageType | EnumType | None]] = {}
        self._packages: dict[str, set[str | None]] = {}
        self._exported: dict[str | None, set[str | None]] = {}
        self._file: str | None = None
        self._visible: set[str | None] = set()
        self._visible_packages: dict[str, bool] = {}
        self._missing: list[str] = []

    def begin_file(self, name: str | None, file: File) -> list[str]:
        """Make `file` the one that declares and resolves names. Return its imports that are not known."""
        imports = dict.fromkeys(file.imports)
        known = [each for each in imports if each.name in self._exported]
        self._file, self._missing = name, [each.name for each in imports if each.name not in self._exported]
        self._visible = {name}.union(*(self._exported[each.name] for each in known))
        self._visible_packages = {}
        public = (self._exported[each.name] for each in known if each.modifier == "public")
        self._exported[name] = {name}.union(*public)
        for package in accumulate(file.package.split("."), qualified):
            if package in self._declared:
                raise line_fault(0, f"`{package}` is both a package and a definition. Rename one.")
            self._packages.setdefault(package, set()).add(name)
        return self._missing

    def declare(self, full_name: str, type_: MessageType | EnumType | None, line: int) -> None:
        """Add a type, or with None, another name that must be unique."""
        if len(full_name) > MAX_NAME_CHARACTERS:
            raise line_fault(line, f"a full name has over {MAX_NAME_CHARACTERS:,} characters. Shorten it.")
        if full_name in self._declared or full_name in self._packages:
            other = self._declared.get(full_name, (None,))[0]
            where = f", in {shortened(other)}" if other and other != self._file else ""
            raise line_fault(line, f"`{full_name}` is already defined{where}. Rename one of the two.")
        self._declared[full_name] = self._file, type_

    def resolve(self, written: str, scope: str, line: int) -> MessageType | EnumType:
        """Return the type that a name means. Its first part is sought from the innermost scope outwards."""
        first, full_name = written.partition(".")[0], written.removeprefix(".")
        for outer in outwards(scope) if first else ():
            start = qualified(outer, first)
            if self._type(start) or (first != written and self._is_package(start)):
                full_name = qualified(outer, written)
                break
        if found := self._type(full_name):
            return found
        advice = "Define it, or import the file that does."
        if self._missing:
            advice = f"Its import {shortened(listed(self._missing))} is missing: supply that as a reference."
        raise line_fault(line, f'"{written}" is not defined. {advice}')

    def _type(self, full_name: str) -> MessageType | EnumType | None:
        file, type_ = self._declared.get(full_name, (None, None))
        return type_ if file in self._visible else None

    def _is_package(self, name: str) -> bool:
        if name in self._packages and name not in self._visible_packages:
            self._visible_packages[name] = not self._visible.isdisjoint(self._packages[name])
        return self._visible_packages.get(name, False)
