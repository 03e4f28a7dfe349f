import traceback
from datetime import UTC, datetime
from pathlib import Path

import pytest

from gate.config.load import load_config, parse_without_secrets
from gate.sinks.open import check_warehouses, landing_warehouse
from registry.documents import parse_document
from registry.errors import InputError


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "driftgate.yml").write_text(text)
        config = load_config(tmp_path / "driftgate.yml")
        check_warehouses(config)
        return config

    return load


def test_only_streams_is_needed(load, tmp_path):
    config = load("streams:\n  orders:\n")
    assert config.registry.store == f"sqlite:///{tmp_path}/.driftgate/registry.db"
    assert config.ledger == f"sqlite:///{tmp_path}/.driftgate/ledger.db"
    assert landing_warehouse(config).location == tmp_path / "warehouse.duckdb"
    assert config.raw == f"{tmp_path}/.driftgate/raw"
    orders = config.streams["orders"]
    assert (orders.policy, orders.on_hold, orders.start) == ("landing", "continue", "earliest")
    assert [value for _, value in orders.limits] == [25, 100, 1000, 50]


def test_relative_paths_start_at_the_files_folder_and_others_stay(load, tmp_path):
    config = load(
        "ledger: postgresql://db/x\nlanding: duckdb:////srv/w.duckdb\nraw: s3://bucket/raw\n"
        "streams: {a: {contract: s/a.avsc}, b: {contract: /b.avsc}, c: {contract: ~no-such-user.avsc}}"
    )
    assert (config.ledger, landing_warehouse(config).location, config.raw) == (
        "postgresql://db/x",
        Path("/srv/w.duckdb"),
        "s3://bucket/raw",
    )
    assert [each.contract for each in config.streams.values()] == [
        f"{tmp_path}/s/a.avsc",
        "/b.avsc",
        f"{tmp_path}/~no-such-user.avsc",
    ]


def test_streams_start_from_defaults_key_by_key(load):
    streams = load(
        "defaults: {policy: frozen, limits: {columns: 5}, consumers: {bi: {owner: bi-team}}}\n"
        "streams:\n  a:\n  b: {policy: landing, limits: {new_columns_per_day: 2}, consumers: {ml: }}"
    ).streams
    assert (streams["a"].policy, streams["b"].policy) == ("frozen", "landing")
    assert (streams["b"].limits.columns, streams["b"].limits.new_columns_per_day) == (5, 2)
    assert [list(each.consumers) for each in streams.values()] == [["bi"], ["bi", "ml"]]


def test_variables_are_read_once_and_stay_text(load, monkeypatch):
    monkeypatch.setenv("WORD", "a: ${DAYS} #")
    monkeypatch.setenv("DAYS", "7")
    config = load("kafka:\n  sasl.password: x${WORD}\nraw_keep_days: ${DAYS}\nstreams: {}")
    assert (config.kafka, config.raw_keep_days) == ({"sasl.password": "xa: ${DAYS} #"}, 7)


@pytest.mark.parametrize("word", ["NO", "1.10", "12e3", "007", "12:30"])
def test_a_word_that_looks_like_another_type_is_kept(load, word):
    config = load(f"kafka:\n  sasl.password: {word}\nraw_keep_days: 1.50\nstreams: {{}}")
    assert (config.kafka["sasl.password"], config.raw_keep_days) == (word, 1.5)


@pytest.mark.parametrize("word", ["false", "no", "Off", '"false"'])
def test_the_archive_is_turned_off_in_any_spelling(load, word):
    assert load(f"raw: {word}\nstreams: {{}}").raw is False


def test_a_start_without_a_zone_is_utc(load):
    start = load("streams: {a: {start: 2024-05-01T08:00:00}}").streams["a"].start
    assert start == datetime(2024, 5, 1, 8, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected settings such as `streams:`"),
        ("kafka: {}", "streams: this key is required."),
        ("stream: {}", "stream: unknown key. Did you mean `streams`?"),
        ("streams: {a: {polcy: x}}", "streams.a.polcy: unknown key. Did you mean `policy`?"),
        ("streams: {a: {limits: {zzz: 1}}}", "streams.a.limits.zzz: unknown key. Known: new_columns_per_"),
        ("streams: {a: {consumers: {b: {read: []}}}}", "streams.a.consumers.b.read: unknown key. Did you"),
        ("streams: {a: {contract: {subjct: s}}}", "streams.a.contract.subjct: unknown key. Did you mean `su"),
        ("streams: {a: {contract: {subject: s}}}", "streams.a.contract.version: this key is required."),
        ("streams: {a: {contract: {subject: s, version: latest}}}", "streams.a.contract.version: Input sh"),
        ("defaults: {polcy: x}\nstreams: {a: }", "defaults.polcy: unknown key."),
        ("registry: {stor: x}\nstreams: {}", "registry.stor: unknown key. Did you mean `store`?"),
        ("streams: [a]", "streams: expected `key: value` settings."),
        ("streams: {a: {topic: 2024}}", "streams.a.topic: expected text, so put quotes around it."),
        ("streams: {a: {json_columns: x}}", "streams.a.json_columns: expected a list"),
        ("streams: {a: {json_columns: [a..b]}}", "streams.a.json_columns: `a..b` is not a path."),
        ("""streams: {a: {json_columns: ['"\\q"']}}""", 'streams.a.json_columns: `"\\q"` is not a path.'),
        ("streams: {a: {on_hold: stop}}", "streams.a.on_hold: Input should be 'continue' or 'pause'."),
        ("streams: {a: {limits: {columns: -1}}}", "streams.a.limits.columns: Input should be greater"),
        ("streams: {a: {topic: ^(}}", "streams.a.topic: not a regular expression"),
        ("streams: {a: {topic: ^a, table: t}}", "streams.a.table: each topic that a pattern matches"),
        ("streams: {a: , b: {topic: a}}", "streams.b.topic: stream `a` already has `a`."),
        ("streams: {a: , b: {table: landing.A}}", "streams.b.table: stream `a` already has `a`."),
        ("streams: {a: {policy: landin}}", "streams.a.policy: no policy `landin`. Did you mean `landing`?"),
        ("policies: {p: {renamd: review}}\nstreams: {}", "policies: policy `p`: `renamd` is not a kind"),
        (
            "landing: mysql://db\nstreams: {}",
            "landing: expected duckdb:///FILE, postgresql://HOST/DATABASE or {iceberg: {...}}.",
        ),
        ("landing: iceberg+https://host\nstreams: {}", "landing: expected duckdb:///FILE"),
        ("landing: {icebreg: {}}\nstreams: {}", "landing.icebreg: unknown key. Did you mean `iceberg`?"),
        (
            "live: {tables: [{table: t, db: {}}]}\nstreams: {}",
            "live.tables.0.db.iceberg: this key is required.",
        ),
        ("ledger: mysql://db\nstreams: {}", "ledger: expected sqlite:///FILE or postgresql://"),
        ("ledger: ${NOT_SET}\nstreams: {}", "ledger: the environment variable NOT_SET is not set."),
    ],
)
def test_a_mistake_is_named_with_its_place(load, tmp_path, text, message):
    with pytest.raises(InputError) as error:
        load(text)
    assert str(error.value).startswith(f"{tmp_path}/driftgate.yml: {message}")


@pytest.mark.parametrize(
    "text",
    [
        "ledger: mysql://me:hunter2@db/x",
        "landing: postgres:/me:${SECRET}@db/x",
        "landing: {iceberg: {token: [hunter2]}}",
        "kafka: {sasl.password: [hunter2]}",
        "kafka: {sasl.password:hunter2}",
        "kafka:\n  sasl.password: !hunter2",
        "kafka:\n  sasl.password: *hunter2",
        "kafka:\n  sasl.password: @hunter2",
        "kafka: sasl.password=hunter2",
        "registry: {basic.auth.user.info: 'me:hunter2'}",
        "server: {tokens: [hunter2]}",
        "server: {tokens: [{token: hunter2}]}",
        "server: {tokens: [{name: a, token:hunter2}]}",
        "raw_options: {secret: hunter2}",
        "raw_keep_days: ${SECRET}",
    ],
)
def test_no_error_holds_a_secret(load, monkeypatch, text):
    monkeypatch.setenv("SECRET", "hunter2")
    with pytest.raises(InputError) as error:
        load(f"{text}\nstreams: {{}}")
    assert "hunter2" not in "".join(traceback.format_exception(error.value))


def test_a_printed_config_holds_no_secret(load):
    config = load(
        "kafka: {sasl.password: hunter2}\nledger: postgresql://me:hunter2@db/x\n"
        "registry: {url: 'http://me:hunter2@host', bearer.auth.token: hunter2}\n"
        "landing: {iceberg: {token: hunter2}}\nraw_options: {secret_key: hunter2}\n"
        "server: {tokens: [{name: a, token: hunter2}]}\nstreams: {}"
    )
    assert "hunter2" not in f"{config} {config!r}"


def test_a_missing_file_is_an_error_unless_it_is_optional(tmp_path):
    assert load_config(tmp_path / "none.yml", optional=True).streams == {}
    with pytest.raises(InputError, match="driftgate init"):
        load_config(tmp_path / "none.yml")


UNSET = """
kafka: {sasl.password: "${A}"}
registry: {url: "${A}", basic.auth.user.info: "${A}"}
server: {tokens: [{name: ci, token: "${A}", roles: ["${A}", "${A}"]}]}
ledger: ${A}
landing: ${A}
raw_keep_days: ${A}
defaults: {limits: {columns: "${A}"}}
streams:
  a: {topic: "${A}.orders", start: "${A}", policy: "${A}"}
  b: {contract: {subject: b, version: "${A}"}, on_hold: pause}
"""


def test_without_secrets_unset_variables_stay_text_or_give_way():
    streams = parse_without_secrets(parse_document(UNSET), Path("/")).streams
    assert (streams["a"].topic, streams["a"].policy) == ("${A}.orders", "landing")
    assert (streams["b"].contract, streams["b"].on_hold, streams["b"].limits.columns) == (None, "pause", 1000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (UNSET.replace("pause", "stop"), "streams.b.on_hold"),
        (UNSET.replace("ledger", "leger"), "leger: unknown key"),
        ("streams: ${A}", "streams: this key is required"),
    ],
    ids=["value", "key", "required"],
)
def test_without_secrets_other_mistakes_still_count(text, message):
    with pytest.raises(InputError, match=message):
        parse_without_secrets(parse_document(text), Path("/"))
