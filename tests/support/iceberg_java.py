"""Iceberg's Java library, fetched through Maven, as a second reader of tables and as a REST catalog."""

import hashlib
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support.kafka import CACHE

POM = Path(__file__).with_name("iceberg-pom.xml")
SOURCES = sorted(Path(__file__).parent.glob("Iceberg*.java"))


def read_with_java(*scans):
    """Each scan is a PyIceberg table on local disk and a filter (or None). Returns the rows of each."""
    arguments = [
        each
        for table, where in scans
        for each in (table.metadata_location, json.dumps(where) if where else "")
    ]
    return [json.loads(line) for line in _run(*_java(), "IcebergReader", *arguments).splitlines()]


@contextmanager
def rest_catalog(warehouse):
    """Yields its address, on loopback."""
    command = [*_java(), "IcebergRestCatalog", warehouse]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def _java():
    if not shutil.which("javac") or not shutil.which("mvn"):
        pytest.skip("Iceberg's Java library needs a JDK, 17 or later, and Maven")
    return ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", _classpath()]


def _classpath():
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in (POM, *SOURCES))).hexdigest()
    folder = CACHE / f"iceberg-{digest[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    jars = folder / "classpath"
    with FileLock(folder / "lock"):
        if not jars.exists() or not all(Path(jar).is_file() for jar in jars.read_text().split(os.pathsep)):
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
            _run("mvn", "--batch-mode", "--quiet", "--file", POM, goal, f"-Dmdep.outputFile={jars}")
        if not (folder / "IcebergReader.class").exists():
            _run("javac", "-cp", jars.read_text(), "-d", folder, *SOURCES)
    return f"{folder}{os.pathsep}{jars.read_text()}"


def _run(*command):
    done = subprocess.run(command, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{(done.stdout + done.stderr).decode()[-4000:]}")
    return done.stdout
