"""Reads files as they were at a git commit, and names them as their repository does."""

import os
import subprocess
from pathlib import Path

from registry.documents import unzipped
from registry.errors import InputError


class Revision:
    def __init__(self, ref: str, folder: Path) -> None:
        self.ref = ref
        top = _git(folder, "rev-parse", "--show-toplevel")
        if top.returncode:
            cause = top.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
            raise InputError(f"--against needs a git repository around {folder}: {cause}.")
        self._root = Path(top.stdout.decode(errors="surrogateescape").removesuffix("\n")).resolve()
        commit = _git(self._root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        if commit.returncode:
            raise InputError(f"--against: git has no commit `{ref}`. In a shallow clone, fetch it first.")
        self._commit = commit.stdout.decode().strip()

    def read(self, file: Path) -> bytes | None:
        """Return a file's content at the commit, or None if it had no such file. Raise if git cannot tell."""
        folder = file.parent.resolve()
        if not folder.is_relative_to(self._root):
            raise InputError(f"{file} is outside the git repository.")
        name = (folder / file.name).relative_to(self._root).as_posix()
        request = f"{self._commit}:{name}\n".encode(errors="surrogateescape")
        reply = _git(self._root, "cat-file", "--batch=%(objecttype)", "--follow-symlinks", given=request)
        kind, _, content = reply.stdout.partition(b"\n")
        if kind == b"blob":
            return unzipped(content[:-1], name)
        # git also says "missing" of a file in a submodule, whose past it does not hold.
        if kind.endswith(b" missing") and not self._in_submodule(folder):
            return None
        raise InputError(f"git has no content for {name}.")

    def deleted(self, *patterns: str) -> list[Path]:
        """Return the files with such names that the commit has, and the working tree does not."""
        options = ("--name-only", "--no-renames", "--diff-filter=D", "-z", self._commit, "--", *patterns)
        names = _git(self._root, "diff", *options).stdout.split(b"\0")
        return [self._root / os.fsdecode(name) for name in names if name]

    def _in_submodule(self, folder: Path) -> bool:
        inside = (each for each in (folder, *folder.parents) if self._root in each.parents)
        return any((each / ".git").exists() for each in inside)


def from_repository_root(file: Path) -> Path:
    """Return a file's path from the root of its git repository, or the path as it is if there is none."""
    folder = file.parent.resolve()
    root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
    return folder.relative_to(root) / file.name if root else file


def _git(folder: Path, *arguments: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", *arguments], cwd=folder, input=given, capture_output=True, check=False)
    except FileNotFoundError:
        raise InputError("--against needs git. Install it, or put it on the PATH.") from None
