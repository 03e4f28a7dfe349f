"""Asks S3 whether it would take a file, without giving it one."""

import uuid
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem


def try_write(files: "FileSystem", folder: str) -> None:
    """Raise `OSError` unless a file could be written in the folder.

    This copies an object that does not exist: S3 authorizes the write before it looks for the source. A real
    file would leave versions behind, or a folder's marker, or itself if the gate may not delete it.
    """
    name = f"{folder.rstrip('/')}/driftgate-doctor-{uuid.uuid4().hex}"
    try:
        files.copy_file(f"{name}.absent", name)
    except OSError as error:
        if "NO_SUCH_KEY" not in str(error):
            raise
