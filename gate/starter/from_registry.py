"""Builds a project with a stream for each topic that a registry has a schema for."""

import json
import re
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from gate.config.settings import Names
from gate.schemas.source import RemoteRegistry
from registry.api.remote import fetch_snapshot
from registry.errors import SchemaError
from registry.files import choice_warning, parse_schema
from registry.formats.base import find_format
from registry.formats.read import read_source
from registry.formats.source import SchemaSource
from registry.store.names import DEFAULT_CONTEXT, context_name, parse_context, split_context

# Kafka's rule for topic names, which also makes them safe as file names.
_VALUE_SUBJECT = re.compile(r"([A-Za-z0-9._-]{1,240})-value")
_CONTEXT_PATH = re.compile(r"/contexts/([^/]+)/*$")
_SECRETS = {
    "basic.auth.user.info": "DRIFTGATE_REGISTRY_LOGIN",
    "bearer.auth.token": "DRIFTGATE_REGISTRY_TOKEN",
}


@dataclass
class Project:
    """A new project. `contracts` maps relative paths to their text, and `notes` are for the user."""

    client: dict[str, str]
    streams: dict[str, dict[str, Any]] = field(default_factory=dict)
    contracts: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, topic: str, version: int, source: SchemaSource) -> None:
        text = _as_one_file(source)
        name, taken = topic, {each.lower() for each in self.streams}
        while name.lower() in taken:  # Tables, and some file systems, ignore case.
            name += "_"
        contract: Any = {"subject": f"{topic}-value", "version": version}
        if text is not None:
            contract = f"schemas/{name}{find_format(source.schema_type).suffix}"
            self.contracts[contract] = text
            self.notes += filter(None, [choice_warning(text, contract)])
        self.streams[name] = ({} if name == topic else {"topic": topic}) | {"contract": contract}

    @property
    def config(self) -> str:
        """Return the config's text, with environment variables in place of the secrets."""
        variables = {key: f"${{{variable}}}" for key, variable in _SECRETS.items()}
        client = {key: variables.get(key, text) for key, text in self.client.items()}
        lines = ["kafka:", "  bootstrap.servers: localhost:9092", "registry:", *_lines(client, "  ")]
        lines += ["landing: duckdb:///warehouse.duckdb", "", "streams:" if self.streams else "streams: {}"]
        for name, settings in self.streams.items():
            lines += [f"  {name}:", *_lines(settings, "    ")]
        return "\n".join(lines) + "\n"


def project_from(url: str, token: str | None) -> Project:
    """Build a project from a registry. Each contract is its subject's latest version."""
    snapshot = fetch_snapshot(url, token)
    project = Project(_client_settings(url, token), notes=[f"skipped: {each}" for each in snapshot.left_out])
    prefix = _CONTEXT_PATH.search(unquote(urlsplit(url).path))
    context = parse_context(prefix[1]) if prefix else DEFAULT_CONTEXT
    latest = dict(sorted((each.subject, each.version) for each in snapshot.versions if not each.deleted))
    with closing(RemoteRegistry(dict(project.client))) as registry:
        for subject, version in latest.items():
            if subject.endswith("-key"):
                continue
            try:
                topic = _topic(subject, context)
                if source := registry.version(subject, version):
                    project.add(topic, version, source)
            except SchemaError as error:
                project.notes.append(f"skipped: {subject}: {error}")
    for key, variable in _SECRETS.items():
        if key in project.client:
            project.notes.append(f"registry.{key} was not written. Set it in {variable}.")
    return project


def _topic(subject: str, context: str) -> str:
    own_context, name = split_context(subject)
    found = _VALUE_SUBJECT.fullmatch(name)
    if found is None:
        raise SchemaError("its name is not TOPIC-value, so its topic is not known.")
    if own_context and own_context != context:
        raise SchemaError(f"it is in another context. End the URL in /contexts/{context_name(own_context)}.")
    topic, names = found[1], Names()
    if topic.startswith("_") or topic == names.changes or topic.endswith(names.dead_letters.format(topic="")):
        raise SchemaError("its topic looks like an internal one.")
    return topic


def _as_one_file(source: SchemaSource) -> str | None:
    """Return a schema as a contract file's text, or None if no single file would read the same."""
    schema = read_source(source)
    text = find_format(source.schema_type).file_text(source)
    try:
        return text if parse_schema(text) == schema else None
    except SchemaError:
        return None


def _client_settings(url: str, token: str | None) -> dict[str, str]:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    settings = {"url": f"{parts.scheme}://{host}{parts.path}"}
    if login:
        settings["basic.auth.user.info"] = unquote(login)
    elif token:
        settings["bearer.auth.credentials.source"] = "STATIC_TOKEN"
        settings["bearer.auth.token"] = token.strip()
        settings["bearer.auth.logical.cluster"] = "default"  # The client insists on one.
    return settings


def _lines(settings: dict[str, Any], indent: str) -> list[str]:
    return [f"{indent}{key}: {json.dumps(value)}" for key, value in settings.items()]
