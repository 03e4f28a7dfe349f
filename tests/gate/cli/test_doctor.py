"""`driftgate doctor`, and the grants that the manual lists."""

import re
import threading
import uuid
from pathlib import Path

import psycopg
from confluent_kafka.admin import AdminClient, NewTopic
from pyarrow import fs

from gate.audit.doctor.findings import run_all
from tests.support.inbox import open_inbox
from tests.support.ports import free_port
from tests.support.project import Project, record
from tests.support.proxy import Proxy

MANUAL = Path(__file__).parents[3] / "docs" / "deploy.md"


def faults(project, status=1):
    report = project.ask("doctor", status=status)
    assert report["ok"] == (status == 0)
    assert "hunter2" not in str(report)
    found = [each for each in report["checks"] if each["status"] == "fault"]
    assert all(each["problem"] and each["fix"] for each in found)
    return found


def places(found):
    return {(each["service"], each["subject"]) for each in found}


def execute(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def as_role(folder, url, role):
    own = url.replace("postgres@", f"{role}:hunter2@")
    database = url.rpartition("/")[2]
    execute(url, f"REVOKE ALL ON DATABASE {database} FROM PUBLIC; REVOKE ALL ON SCHEMA public FROM PUBLIC")
    project = Project(folder, landing=own, ledger=own, registry={"store": own})
    return project.configure({"consumers": {"finance": {"policy": "landing"}}})


def test_a_new_project_has_no_faults_and_gains_no_file_or_table(project_on):
    with open_inbox() as inbox:
        project_on.configure(notify={"pager": {"url": inbox.url("pager")}})
        before = set(project_on.folder.rglob("*"))
        result = project_on.cli("doctor")
    assert (result.status, result.out.splitlines()[-1]) == (0, "No faults."), result.out
    assert "ok       landing: table landing.s" in result.out
    assert (set(project_on.folder.rglob("*")), inbox.got) == (before, {})


def test_each_local_fault_is_named(project):
    project.write("file", "not a database " * 10)
    project.configure(
        {"contract": {"subject": "s-value", "version": 1}},
        ledger="sqlite:///file",
        landing="duckdb:///file/warehouse.duckdb",
        raw="file/raw",
        live={"tables": [{"table": "t", "db": "duckdb:///absent.duckdb"}]},
        notify={
            "typo": {"url": "slakc://hunter2"},
            "down": {"url": f"json://u:hunter2@127.0.0.1:{free_port()}"},
        },
        server={"tls_certificate": "absent.pem", "tls_key": "file"},
    )
    assert places(faults(project)) == {
        ("registry", "contract of s"),
        ("ledger", "connection"),
        ("landing", "connection"),
        ("raw", "folder"),
        ("live", "table t"),
        ("notify", "receiver typo"),
        ("notify", "receiver down"),
        ("server", "tls_certificate"),
    }


def test_it_ends_when_every_service_is_silent(project):
    with Proxy(free_port()) as proxy:
        proxy.silence()
        address = f"127.0.0.1:{proxy.port}"
        project.configure(
            kafka={"bootstrap.servers": address},
            registry={"url": f"http://gate:hunter2@{address}"},
            ledger=f"postgresql://gate:hunter2@{address}/db",
            landing=f"postgresql://gate:hunter2@{address}/db",
            notify={"pager": {"url": f"json://{address}/hunter2"}},
            timeouts={"call_seconds": 0.3},
        )
        assert [each["service"] for each in faults(project)] == [
            "kafka",
            "registry",
            "ledger",
            "landing",
            "notify",
        ]


def test_a_check_that_hangs_or_crashes_is_a_fault_and_spoils_no_other():
    def trials(then):
        yield "first", []
        then()

    released = threading.Event()
    found = run_all({"hangs": trials(released.wait), "crashes": trials(lambda: {}["hunter2"])}, 0.5)
    released.set()
    assert [(each.service, each.problem) for each in found] == [
        ("hangs", None),
        ("hangs", "It has not answered within 0.5 seconds."),
        ("crashes", None),
        ("crashes", "It failed with KeyError."),
    ]


def test_a_bucket_must_exist(project, s3_endpoint):
    options = {"endpoint": s3_endpoint, "access_key": "a", "secret_key": "hunter2", "region": "us-east-1"}
    bucket = f"raw-{uuid.uuid4().hex}"
    project.configure(raw=f"s3://{bucket}/archive", raw_options=options)
    assert "does not exist" in faults(project)[0]["problem"]
    fs.S3FileSystem(
        endpoint_override=options.pop("endpoint"), allow_bucket_creation=True, **options
    ).create_dir(bucket)
    assert faults(project, status=0) == []


def test_buckets_must_take_writes_and_gain_no_key(project, s3):
    keys = {"s3.endpoint": s3.endpoint, "s3.access-key-id": "a", "s3.secret-access-key": "hunter2"}
    catalog = {"uri": f"sqlite:///{project.folder}/catalog.db", "warehouse": f"s3://{s3.bucket}/lake"} | keys
    project.configure(raw=f"s3://{s3.bucket}/archive", raw_options=s3.options, landing={"iceberg": catalog})
    for _ in ("before the table exists", "afterwards"):
        before = s3.listing()
        assert faults(project, status=0) == []
        with s3.read_only():
            found = faults(project)
        assert places(found) == {("raw", "bucket"), ("landing", "table landing.s")}
        assert ("denies access" in found[0]["problem"], "s3:PutObject" in found[1]["fix"]) == (True, True)
        assert s3.listing() == before
        project.feed({"n": 1})
    assert "<Key>archive/" in before


def test_a_sql_catalog_must_take_writes(project, postgres_url):
    role = f"gate_{uuid.uuid4().hex}"
    catalog = {
        "uri": postgres_url.replace("postgresql:", "postgresql+psycopg:"),
        "warehouse": str(project.folder),
    }
    project.configure(landing={"iceberg": catalog}).feed({"n": 1})
    execute(postgres_url, f"CREATE ROLE {role} LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    catalog["uri"] = catalog["uri"].replace("postgres@", f"{role}:hunter2@")
    project.configure(landing={"iceberg": catalog})
    before = execute(postgres_url, "TABLE iceberg_tables")
    for privilege in ("INSERT", "UPDATE", "DELETE"):
        assert "permission denied" in faults(project)[0]["problem"]
        execute(postgres_url, f"GRANT {privilege} ON iceberg_tables TO {role}")
    assert (faults(project, status=0), execute(postgres_url, "TABLE iceberg_tables")) == ([], before)


def test_the_manuals_grants_are_enough(tmp_path, postgres_url):
    role, database = f"gate_{uuid.uuid4().hex}", postgres_url.rpartition("/")[2]
    project = as_role(tmp_path, postgres_url, role)
    [grants] = re.findall(r"```sql\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    execute(postgres_url, re.sub(r"\bdriftgate\b", role, grants).replace("warehouse", database))
    assert faults(project, status=0) == []

    narrow, wide = (
        project.register(record(n={"type": "array", "items": each})) for each in ("long", "double")
    )
    project.feed(narrow(n=[1]), {"n": "a dead letter"})
    project.feed(wide(n=[1.5]))
    project.ask("rebuild", "s")
    assert project.column("n") == [[1.0], [1.5]]
    assert execute(postgres_url, "SELECT count(*) FROM pg_views WHERE schemaname = 'published'") == [(1,)]
    assert faults(project, status=0) == []


def test_the_fixes_for_missing_grants_work(tmp_path, postgres_url):
    role, database = f"gate_{uuid.uuid4().hex}", postgres_url.rpartition("/")[2]
    project = as_role(tmp_path, postgres_url, role)
    execute(
        postgres_url,
        f"CREATE ROLE {role} LOGIN; GRANT CONNECT ON DATABASE {database} TO {role};"
        " CREATE SCHEMA landing; CREATE TABLE landing.s (n bigint)",
    )
    found = faults(project)
    assert places(found) == {
        ("registry", "connection"),
        ("ledger", "connection"),
        ("landing", "table landing.s"),
    }
    for fix in {each["fix"] for each in found}:
        execute(postgres_url, fix.removeprefix("Run: "))
    assert faults(project, status=0) == []
    project.feed({"n": 1})

    execute(postgres_url, f"REVOKE INSERT ON ALL TABLES IN SCHEMA {role}, _driftgate FROM {role}")
    assert places(faults(project)) == {("ledger", "connection"), ("landing", "table landing.s")}
    execute(postgres_url, f"ALTER DATABASE {database} SET default_transaction_read_only = on")
    assert sum("read-only" in each["problem"] for each in faults(project)) == 3


def test_each_missing_acl_and_topic_is_named_and_no_topic_is_made(project, kafka):
    user, admin, name = kafka.limited_user(), AdminClient(kafka.settings()), f"t{uuid.uuid4().hex}"
    group, changes, dead, absent = (f"{name}.{each}" for each in ("group", "changes", "dlq", "absent"))
    for made in admin.create_topics([NewTopic(name, 1), NewTopic(dead, 1)]).values():
        made.result()
    project.configure({"topic": name}, kafka=user.settings, names={"group": group, "changes": changes})
    for kind, resource in (("topic", name), ("topic", dead), ("group", group)):
        user.allow(kind, resource, "DESCRIBE")
    assert [each["fix"] for each in faults(project)] == [
        f"Add an ACL that allows Read on the group {group}.",
        f"Add an ACL that allows Read on the topic {name}.",
        f"Add an ACL that allows Write on the topic {changes}.",
        f"Create it, or add an ACL that allows Create on the topic {changes}.",
        f"Add an ACL that allows Write on the topic {dead}.",
    ]
    user.allow("group", group, "READ").allow("topic", name, "READ").allow("topic", dead, "WRITE")
    user.allow("topic", changes, "WRITE", "CREATE")
    assert faults(project, status=0) == []

    project.configure({"topic": absent}, kafka=kafka.settings())
    assert [each["problem"] for each in faults(project)] == ["The topic does not exist."]
    assert {each for each in admin.list_topics(timeout=30).topics if name in each} == {name, dead}
