"""What users' programs rely on. A release may add to each list here, but never remove or rename."""

import inspect
import re
from functools import reduce
from importlib import import_module

import pytest
import typer

import gate
import registry
from gate.cli.main import app
from gate.config.load import parse_config
from gate.web.app import create_app
from schemas.generate import event_schema

EXPORTS = {
    "registry": "Change DriftgateError InputError Kind Plan Policy Report Schema SchemaError Status Verdict"
    " diff load_schema",
    "gate": "Answer Client DriftgateError Gate IngestResult InputError UnavailableError attach read_columns",
}
SIGNATURES = {
    "registry.load_schema": lambda path: ...,
    "registry.diff": lambda old, new, policy="strict": ...,
    "registry.Policy": lambda name, verdicts: ...,
    "registry.Policy.verdict": lambda self, kind: ...,
    "registry.Plan.to_json": lambda self: ...,
    "registry.Report.to_json": lambda self: ...,
    "gate.attach": lambda app, config="driftgate.yml": ...,
    "gate.read_columns": lambda query, table, *, dialect: ...,
    "gate.Gate.open": lambda config="driftgate.yml": ...,
    "gate.Gate.check": lambda self, stream, schema, *, dialect=None, columns=None, table=None: ...,
    "gate.Gate.admit": lambda self, stream, schema, *, dialect=None, columns=None, table=None: ...,
    "gate.Gate.ingest": lambda self, stream, *files, all_or_nothing=False: ...,
    "gate.Gate.close": lambda self: ...,
    "gate.Client": lambda url, *, token=None, attempts=4, timeout=30.0, allow_stale=False: ...,
    "gate.Client.check": lambda self, stream, schema, *, dialect=None, columns=None, table=None: ...,
    "gate.Client.admit": lambda self, stream, schema, *, dialect=None, columns=None, table=None: ...,
    "gate.Client.close": lambda self: ...,
}
ATTRIBUTES = {
    "registry.Change": "path kind before after possible_rename",
    "registry.Plan": "contract_version projections casts coalesce fingerprint",
    "registry.Policy": "name verdicts",
    "registry.Report": "baseline_version candidate_version policy status coverage_complete changes unjudged"
    " plan",
    "registry.Schema": "root version complete fingerprint label",
    "registry.Status": "passes",
    "registry.Kind": "change_class",
    "gate.Gate": "__enter__ __exit__",
    "gate.Client": "__enter__ __exit__",
    "gate.IngestResult": "landed dead_lettered skipped holds",
    "gate.Answer": "stream allowed status summary baseline_version candidate_version policy coverage_complete"
    " changes unjudged plan consumers ddl columns mappings dialect hold record freshness",
}
MEMBERS = {
    "registry.Status": "unchanged non_breaking review breaking",
    "registry.Verdict": "non_breaking review breaking",
    "registry.Kind": """added_field removed_optional removed_required renamed type_widened precision_widened
        scale_widened integer_to_fractional widened_to_string type_narrowed scale_narrowed timezone_changed
        type_changed optional_to_required required_to_optional nonnullable_to_nullable nullable_to_nonnullable
        enum_values_added enum_values_removed unit_changed meaning_changed annotation_added annotation_removed
        default_changed constraint_loosened constraint_tightened older_version renumbered number_reused""",
}
# What must be given comes first; what may be given is in brackets.
COMMANDS = {
    "demo": "[--serve --port]",
    "init": "[--from-registry --config]",
    "run": "[--until-idle --metrics-port --metrics-host --log-format --config]",
    "ingest": "STREAM FILE [--all-or-nothing --skip-repeated --config --format]",
    "serve": "[--host --port --insecure --log-format --config]",
    "status": "[--config --format]",
    "holds": "[ID --all --records --config --format]",
    "log": "[STREAM --follow --verify --config --format]",
    "query": "SQL [--config --format]",
    "approve": "ID [--reason --rename --convert --new-column --same-meaning --as-json --accept-breaking"
    " --as-text --dry-run --by --config --format]",
    "replay": "ID [--reason --by --config --format]",
    "reject": "ID --reason [--by --config --format]",
    "revoke": "ID --reason [--by --config --format]",
    "apply": "[--dry-run --same-meaning --reason --by --config --format]",
    "rebuild": "STREAM [--without --with --afresh --trust-ledger --restore-deleted --reason --by --config"
    " --format]",
    "erase": "STREAM [--where --from --reason --dry-run --by --config --format]",
    "expire": "STREAM [--config --format]",
    "drifts": "STREAM [--config --format]",
    "accept": "STREAM PATH --reason [--by --config --format]",
    "declare": "STREAM PATH [--schema --offsets --file --unit --to --factor --add --hours --round --dry-run"
    " --reason --by --config --format]",
    "reposition": "STREAM --reason [--latest --keep-offsets --by --config --format]",
    "notify": "[--test --config --format]",
    "doctor": "[--config --format]",
    "views": "STREAM [--dialect --config --format]",
    "export": "STREAM --as [--config --format]",
    "diff": "OLD NEW [--policy --config --format]",
    "check": "STREAM SCHEMA [--url --dialect --config --format]",
    "lint": "[--strict --against --config --format]",
    "register": "SUBJECT SCHEMA [--reference --normalize --config --format]",
    "import-registry": "URL [--config --format]",
    "verify-live": "[STREAM --db --table --contract --fail-on --allow-stale --output --config --format]",
    "sync-from-live": "[STREAM --db --table --contract --propose --apply --output --config --format]",
    "discover": "[SOURCE --topic --db --table --sample --against-contract --config --format]",
    "monitor": "[STREAM --db --table --contract --baseline --fail-on --config --format]",
    "reconcile": "[STREAM --source --source-table --target --target-table --db --source-db --target-db"
    " --contract --key --policy --null-as --business-key --valid-from --valid-to --current --locked --output"
    " --values --config --format]",
}
ROUTES = """
    /                                              GET
    /associations                                  POST
    /associations/resources/{}                     DELETE
    /associations/resources/{}/{}                  GET
    /compatibility/subjects/{}/versions            POST
    /compatibility/subjects/{}/versions/{}         POST
    /config                                        GET PUT DELETE
    /config/{}                                     GET PUT DELETE
    /console/                                      GET
    /console/holds                                 GET
    /console/holds/{}                              GET
    /console/holds/{}/records                      GET
    /console/holds/{}/records.jsonl                GET
    /console/log                                   GET
    /console/log/{}                                GET
    /console/policies                              GET
    /console/sign-in                               GET POST
    /console/sign-out                              POST
    /console/streams/{}                            GET
    /console/versions                              GET
    /contexts                                      GET
    /gate/v1/streams/{}/admit                      POST
    /gate/v1/streams/{}/check                      POST
    /healthz                                       GET
    /metrics                                       GET
    /mode                                          GET PUT DELETE
    /mode/{}                                       GET PUT DELETE
    /openapi.json                                  GET
    /readyz                                        GET
    /schemas                                       GET
    /schemas/guids/{}                              GET
    /schemas/guids/{}/ids                          GET
    /schemas/ids/{}                                GET
    /schemas/ids/{}/schema                         GET
    /schemas/ids/{}/subjects                       GET
    /schemas/ids/{}/versions                       GET
    /schemas/types                                 GET
    /subjects                                      GET
    /subjects/{}                                   POST DELETE
    /subjects/{}/metadata                          GET
    /subjects/{}/versions                          GET POST
    /subjects/{}/versions/{}                       GET DELETE
    /subjects/{}/versions/{}/diff/{}               GET
    /subjects/{}/versions/{}/fields                GET
    /subjects/{}/versions/{}/referencedby          GET
    /subjects/{}/versions/{}/schema                GET
    /v1/metadata/id                                GET
    /v1/metadata/version                           GET
"""
EVENT_KEYS = {
    "string": "id at stream event status route run summary",
    "string or null": "schema fingerprint by reason",
    "integer or null": "hold",
    "array": "changes owners ddl",
    "object": "consumers",
    "object or null": "plan",
}
EVENT_VALUES = {
    "event": "created evolved held approved rejected revoked replayed contract_changed rebuilt repositioned"
    " table_drift value_drift precision_lost stopped resumed reconciled new_type erased expired renamed"
    " accepted declared",
    "status": "unchanged non_breaking review breaking",
    "route": "page channel",
}


def find(name):
    package, *inner = name.split(".")
    return reduce(getattr, inner, import_module(package))


def keeps_calls_working(promised, actual):
    """Each parameter keeps its name, place and default, and a new one need not be given."""
    old, new = (inspect.signature(each).parameters for each in (promised, actual))
    in_order = [name for name, each in old.items() if each.kind != each.KEYWORD_ONLY]
    return (
        list(new)[: len(in_order)] == in_order
        and all(name in new and new[name].replace(annotation=e.empty) == e for name, e in old.items())
        and all(each.default is not each.empty for name, each in new.items() if name not in old)
    )


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        pytest.param(lambda a, b=1, c=2, *, k=0, more=0: ..., True, id="added"),
        pytest.param(lambda a, b=1: ..., False, id="removed"),
        pytest.param(lambda x, b=1, *, k=0: ..., False, id="renamed"),
        pytest.param(lambda a, c=2, b=1, *, k=0: ..., False, id="moved"),
        pytest.param(lambda a, b=2, *, k=0: ..., False, id="another default"),
        pytest.param(lambda a, b=1, *, k=0, more: ..., False, id="more is required"),
    ],
)
def test_which_changes_of_a_signature_are_allowed(actual, expected):
    assert keeps_calls_working(lambda a, b=1, *, k=0: ..., actual) == expected


@pytest.mark.parametrize("package", EXPORTS)
def test_exports(package):
    exported = {name for name in find(package).__all__ if find(f"{package}.{name}")}
    assert set(EXPORTS[package].split()) <= exported


@pytest.mark.parametrize("name", SIGNATURES)
def test_signatures(name):
    assert keeps_calls_working(SIGNATURES[name], find(name)), inspect.signature(find(name))


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_attributes(name):
    found = {key for each in find(name).__mro__ for key in (*vars(each), *inspect.get_annotations(each))}
    assert set(ATTRIBUTES[name].split()) <= found


@pytest.mark.parametrize("name", MEMBERS)
def test_members(name):
    values = MEMBERS[name].split()
    assert [find(name)[value.upper()] for value in values] == values


def test_errors_are_caught_as_before():
    assert (gate.DriftgateError, gate.InputError) == (registry.DriftgateError, registry.InputError)
    assert issubclass(registry.SchemaError, gate.InputError)
    assert issubclass(gate.InputError, gate.DriftgateError)
    assert issubclass(gate.UnavailableError, gate.DriftgateError)


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_commands(commands, name):
    needed, allowed = (part.split() for part in COMMANDS[name].rstrip("]").split("["))
    arguments = [each for each in commands[name].params if each.param_type_name == "argument"]
    options = [each for each in commands[name].params if each not in arguments]

    def flags(words):
        return {word for word in words if word.startswith("--")}

    assert flags(needed + allowed) <= {flag for each in options for flag in each.opts}
    assert all(flags(needed) & set(each.opts) for each in options if each.required)
    assert len(arguments) >= len(needed + allowed) - len(flags(needed + allowed))
    assert sum(each.required for each in arguments) <= len(needed) - len(flags(needed))


def test_routes(tmp_path):
    server = create_app(parse_config({"streams": {}}, tmp_path))
    console = next(each.app for each in server.routes if getattr(each, "path", None) == "/console")
    found = {(server.openapi_url, "GET")} | {
        (prefix + re.sub(r"\{\w+\}", "{}", path), method.upper())
        for prefix, each in (("", server), ("/console", console))
        for path, methods in each.openapi()["paths"].items()
        for method in methods
    }
    rows = map(str.split, ROUTES.strip().splitlines())
    assert {(path, method) for path, *methods in rows for method in methods} <= found


def test_the_event_schema():
    schema = event_schema()

    def forms(key):
        given = schema["properties"][key]
        return [
            schema["$defs"][each["$ref"].rpartition("/")[2]] if "$ref" in each else each
            for each in given.get("anyOf", [given])
        ]

    expected = {key: type_ for type_, keys in EVENT_KEYS.items() for key in keys.split()}
    assert {key: " or ".join(each["type"] for each in forms(key)) for key in expected} == expected
    assert set(expected) <= set(schema["required"])
    for key, values in EVENT_VALUES.items():
        assert set(values.split()) <= set(forms(key)[0]["enum"])
