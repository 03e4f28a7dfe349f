"""Runs the services of `docker-compose.yml` as local processes. Only addresses and paths are changed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psycopg
import yaml
from psycopg import sql

from tests.release import ROOT
from tests.support.kafka import KafkaBroker
from tests.support.postgres import find_programs

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]

_VARIABLE = re.compile(r"\$\{(\w+):\?[^}]*\}")
_HOST = re.compile(r"\b(kafka|postgres)(?=:\d)|(?<=hostname=)postgres\b")


class Container:
    """One replica of a service. `ports` has the local port for each of the file's."""

    def __init__(self, name, folder, ports, secrets):
        self.service, self.ports = SERVICES[name], ports
        self._folder, self._secrets = folder, secrets
        self._paths = {}
        for volume in self.service["volumes"]:
            source, target, *_ = volume.split(":")
            self._paths[target] = str(self._mount(source))

    def localised(self, text):
        text = _HOST.sub("127.0.0.1", str(text)).replace("0.0.0.0", "127.0.0.1")
        text = re.sub(r"\b\d{4,5}\b", lambda port: str(self.ports.get(port[0], port[0])), text)
        return re.sub("|".join(self._paths), lambda path: self._paths[path[0]], text)

    @property
    def environment(self):
        given = {
            name: _VARIABLE.sub(lambda variable: self._secrets[variable[1]], self.localised(value))
            for name, value in self.service["environment"].items()
        }
        path = (Path(sys.executable).parent, find_programs(), os.environ["PATH"])
        return given | {"PATH": os.pathsep.join(map(str, path))}

    def start(self, log, entry_point=("driftgate",)):
        command = [*entry_point, *map(self.localised, self.service["command"])]
        return subprocess.Popen(command, stdout=log, stderr=log, **self._options)

    def exec(self, *command):
        return subprocess.run(command, capture_output=True, text=True, **self._options)

    def is_healthy(self):
        form, *command = self.service["healthcheck"]["test"]
        assert form == "CMD"
        return self.exec(*map(self.localised, command)).returncode == 0

    @property
    def _options(self):
        return {"env": self.environment, "cwd": self.localised(self.service.get("working_dir", self._folder))}

    def _mount(self, source):
        local = self._folder / source
        if source.startswith("./"):
            shutil.copytree(ROOT / source, local, dirs_exist_ok=True)
        local.mkdir(exist_ok=True)
        return local


class Broker(KafkaBroker):
    """Set up from the container's environment by the class that Kafka's image runs."""

    def __init__(self, container):
        super().__init__()
        self.bootstrap = container.localised("127.0.0.1:9092")
        self._environment = container.environment

    def start(self):
        folders = ("-D", self._folder / "none", "-M", self._folder / "none", "-F", self._folder)
        command = [*self._java, "kafka.docker.KafkaDockerWrapper", "setup", *folders]
        subprocess.run(command, env=self._environment, check=True)
        super().start()


def set_up_database(postgres, environment):
    """As PostgreSQL's image does: a user who must give a password, and that user's database."""
    user, database = environment["POSTGRES_USER"], environment["POSTGRES_DB"]
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        role = sql.Identifier(user)
        password = environment["POSTGRES_PASSWORD"]
        connection.execute(sql.SQL("CREATE USER {} SUPERUSER PASSWORD {}").format(role, password))
        connection.execute(sql.SQL("CREATE DATABASE {} OWNER {}").format(sql.Identifier(database), role))
        rules = Path(connection.execute("SHOW hba_file").fetchone()[0])
        rules.write_text(f"host all {user} 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
        connection.execute("SELECT pg_reload_conf()")
