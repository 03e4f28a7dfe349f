"""Registries to test against, and short ways to write what is sent to them."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from gate.config.load import parse_config
from registry.store.records import Submission

DRIFTGATE = Path(sys.executable).with_name("driftgate")


def order(*extra, **amount):
    """An Avro record with an `amount` of these attributes, and a defaulted field for each extra name."""
    fields = [{"name": "amount", "type": "int", **amount}]
    fields += [{"name": name, "type": "int", "default": 0} for name in extra]
    return {"type": "record", "name": "Order", "fields": fields}


def body(schema, **members):
    return {"schema": json.dumps(schema), **members}


def submission(schema, **members):
    return Submission.model_validate(body(schema, **members))


def config_in(folder, **sections):
    return parse_config({"streams": {}, **sections}, folder)


def write_config(folder, **sections):
    path = folder / "driftgate.yml"
    path.write_text(json.dumps({"streams": {}, **sections}))
    return path


@contextmanager
def server_process(config_path):
    """Runs `driftgate serve` on a free loopback port. Yields the process and its URL."""
    command = [DRIFTGATE, "serve", "--config", config_path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            announcement = process.stdout.readline()
            assert announcement.startswith("Serving on "), announcement
            yield process, announcement.split()[2]
        finally:
            process.kill()
