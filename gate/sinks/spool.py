"""Passes query results through a temporary file, so that a slow reader holds no lock on the warehouse."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import ParamSpec, TypeAlias

import pyarrow as pa

from registry.errors import UnavailableError

P = ParamSpec("P")
Result: TypeAlias = Iterator[pa.RecordBatchReader]

_IN_MEMORY_BYTES = 32 << 20


def spooled(query: Callable[P, Result]) -> Callable[P, AbstractContextManager[pa.RecordBatchReader]]:
    """Decorate a query so that it runs to its end, into a temporary file, before the caller reads a row."""

    def copy(*arguments: P.args, **options: P.kwargs) -> Result:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as file:
            result = contextmanager(query)(*arguments, **options)
            with result as reader, pa.ipc.new_stream(file, reader.schema) as writer:
                for batch in reader:
                    try:
                        writer.write_batch(batch)
                    except OSError as error:
                        problem = f"The result could not be kept in a temporary file: {error}"
                        raise UnavailableError(problem) from error
            file.seek(0)
            yield pa.ipc.open_stream(file)

    return contextmanager(copy)
