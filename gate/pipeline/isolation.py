"""Finds the messages on which a decoder fails unexpectedly, so that they do not stop the others."""

import logging
import traceback
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from gate.decode.base import Decoded
from gate.model.messages import Rows
from registry.errors import UnavailableError

log = logging.getLogger(__name__)


def is_message_fault(error: BaseException) -> bool:
    """Tell whether a message may have caused an error. It never causes an outage or a broken installation."""
    if type(error).__name__ == "PanicException":  # How a library in Rust fails. It is no `Exception`.
        return True
    return isinstance(error, Exception) and not isinstance(error, UnavailableError | OSError | ImportError)


def decode_isolating(payloads: pa.Array, decode: Callable[[pa.Array], Decoded]) -> Decoded:
    """Decode payloads. One that causes an unexpected error is rejected alone."""
    try:
        return decode(payloads)
    except BaseException as error:
        if not is_message_fault(error):
            raise
    return decode_others(payloads, failing_payloads(payloads, decode), decode)


def failing_payloads(payloads: pa.Array, attempt: Callable[[pa.Array], object]) -> dict[int, str]:
    """Return a reason for each payload, by index, on which `attempt` raises even when it has no other."""
    reasons: dict[int, str] = {}

    def halve(start: int, end: int) -> None:
        try:
            attempt(payloads[start:end])
            return
        except BaseException as error:
            if not is_message_fault(error):
                raise
            if end - start == 1:
                if not reasons:
                    # The error's own text may quote a value, so only the dead letter has that.
                    where = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
                    log.warning("Decoding a message failed unexpectedly, so it is set aside.\n%s", where)
                reasons[start] = f"decoding it failed unexpectedly, with {error!r}"
                return
        middle = (start + end) // 2
        halve(start, middle)
        halve(middle, end)

    halve(0, len(payloads))
    return reasons


def decode_others(
    payloads: pa.Array, failing: dict[int, str], decode: Callable[[pa.Array], Decoded]
) -> Decoded:
    """Decode all payloads but the `failing` ones, which are rejected in their places."""
    is_failing = np.isin(np.arange(len(payloads)), list(failing))
    others: Rows = np.flatnonzero(~is_failing)
    decoded = decode(payloads.take(others))
    rejected = {int(others[index]): reason for index, reason in decoded.rejected.items()} | failing
    picks = pa.array(np.cumsum(~is_failing) - 1, mask=is_failing)
    own = {name: column.take(picks) for name, column in decoded.gate_columns.items()}
    if decoded.records is not None:
        found = iter(decoded.records)
        records = [None if fails else next(found) for fails in is_failing]
        return Decoded(rejected=rejected, records=records, gate_columns=own)
    columns = {path: column.take(picks) for path, column in decoded.columns.items()}
    misfits = {
        path: {int(others[index]): value for index, value in values.items()}
        for path, values in decoded.misfits.items()
    }
    return Decoded(columns, rejected, misfits=misfits, gate_columns=own)
