"""Logging for long-running processes: one line of text or JSON for each record, on stderr."""

import json
import logging
from datetime import UTC, datetime

from gate.runtime.printable import printable

# What a record may carry in its `extra`.
_FIELDS = ("stream", "event", "event_id", "hold")


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


class _JsonFormatter(logging.Formatter):
    run: str | None = None

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "run": self.run,
            "message": record.getMessage(),
        }
        line |= {name: value for name in _FIELDS if (value := getattr(record, name, None)) is not None}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


_JSON = _JsonFormatter()


def start_logging(*, as_json: bool) -> None:
    handler = logging.StreamHandler()
    text = _TextFormatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_JSON if as_json else text)
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(as_json)
    logging.getLogger("driftgate").setLevel(logging.INFO)


def name_run(run: str) -> None:
    """Add `run`, this process's id in the change log, to every later line of JSON."""
    _JSON.run = run
