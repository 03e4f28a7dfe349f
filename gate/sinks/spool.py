"""Query results go through a temporary file, so that a slow reader holds no lock on the warehouse."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import pyarrow as pa

from registry.errors import UnavailableError

_IN_MEMORY_BYTES = 32 << 20


@contextmanager
def spooled(result: AbstractContextManager[pa.RecordBatchReader]) -> Iterator[pa.RecordBatchReader]:
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as file:
        with result as reader, pa.ipc.new_stream(file, reader.schema) as writer:
            for batch in reader:
                try:
                    writer.write_batch(batch)
                except OSError as error:
                    raise UnavailableError(
                        f"The result could not be kept in a temporary file: {error}"
                    ) from error
        file.seek(0)
        yield pa.ipc.open_stream(file)
