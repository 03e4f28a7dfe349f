"""dbt models as consumers, from the manifest to a hold, a check and the change log."""

import json
import subprocess
import sys

import pytest

from tests.support.console import Page, console
from tests.support.dbt import manifest, model
from tests.support.project import field, optional, record

FROM = 'from "warehouse"."landing"."s"'
MODELS = {
    "stg_orders": model(
        f"with source as (select * {FROM}) select id, amount as revenue, ship__city as city from source",
        meta={"owner": "finance"},
    ),
    "stg_notes": model(f"select note {FROM} where id > 0 and _offset >= 0", group="support"),
    "revenue": "select city, sum(revenue) as total from main.stg_orders group by 1",
    "best_city": "select city from main.revenue order by total desc limit 1",
    "cities": "select distinct city from main.stg_orders",
    "other": "select amount from landing.another",
}
EXPOSURES = {"board": ["best_city"], "city_map": ["cities"]}
GROUPS = {"group.shop.support": {"name": "support", "owner": {"name": None, "email": "care@example.com"}}}
REACH = [{"path": "amount", "models": ["best_city", "revenue", "stg_orders"], "exposures": ["board"]}]


def orders(unit="USD", **changed):
    fields = {
        "id": "long",
        "amount": field("long", unit=unit, meaning="Gross"),
        "note": optional("string"),
        "Ship": record("Ship", City="string"),
    }
    return record(**fields | changed)


def order(version, **more):
    return version(id=1, amount=5, Ship={"City": "Oslo"}, **more)


def compile_dbt(project, models=MODELS, **keys):
    project.write("manifest.json", manifest(models, EXPOSURES, groups=GROUPS, **keys))


@pytest.fixture
def shop(project):
    project.write("orders.avsc", orders())
    compile_dbt(project)
    return project.configure({"contract": "orders.avsc"}, consumers_from={"dbt": "manifest.json"})


def consumers(project, stream="s"):
    with project.services() as services:
        return {each.name: each for each in services.snapshot(services.stream(stream)).state.rules.consumers}


def test_a_hold_names_what_depends_on_the_column_though_the_worker_has_no_manifest(shop):
    shop.ask("apply")
    (shop.folder / "manifest.json").unlink()
    found = {name: (each.reads, each.owner, each.policy.name) for name, each in consumers(shop).items()}
    assert found == {
        "stg_notes": (("id", "note"), "care@example.com", "strict"),
        "stg_orders": (("Ship.City", "amount", "id"), "finance", "strict"),
    }
    shop.feed(order(shop.register(orders())), order(shop.register(orders("USD cents"))))
    hold = shop.ask("holds", 1)
    assert hold["summary"].endswith(
        "read by stg_orders (owner finance). "
        "Downstream: the models best_city and revenue; the exposure board."
    )
    assert (hold["downstream"], [each["name"] for each in hold["matrix"]]) == (REACH, ["table", "stg_orders"])
    (event,) = shop.events("held")
    assert (event["downstream"], event["owners"]) == (REACH, ["finance"])
    assert list(event["consumers"]) == list(hold["consumers"]) == ["stg_orders"]
    assert "best_city, revenue, stg_orders" in shop.cli("holds", 1).out
    assert not shop.query("SELECT * FROM information_schema.tables WHERE table_schema = 'published'")

    shop.ask("approve", 1, "--convert", "amount", "--reason", "agreed")
    assert "stg_notes reads `note`" in shop.cli("rebuild", "s", "--without", "note").err
    assert shop.ask("check", "s", shop.write("new.avsc", orders("EUR")), status=1)["downstream"] == REACH
    assert set(consumers(shop)) == set(found)


@pytest.mark.parametrize("format_", ["text", "markdown", "github"])
def test_check_names_the_readers_before_anything_is_applied(shop, format_):
    status, out, _ = shop.cli("check", "s", shop.write("new.avsc", orders("EUR")), "--format", format_)
    named = [
        each
        for each in (*MODELS, *EXPOSURES)
        if each.replace("_", "") in out.replace("\\", "").replace("_", "")
    ]
    assert (status, named) == (1, ["stg_orders", "revenue", "best_city", "board"])
    assert not (shop.folder / ".driftgate/ledger.db").exists()


def test_check_does_not_list_the_models_when_nothing_has_changed(shop):
    assert shop.ask("check", "s", shop.folder / "orders.avsc")["consumers"] == {}


def test_apply_logs_who_starts_and_stops_reading(shop):
    shop.ask("apply")
    edited = {
        "stg_orders": model(f"select id, note {FROM}", meta={"owner": "finance"}),
        "n": f"select count(*) {FROM}",
    }
    compile_dbt(shop, edited)
    assert shop.ask("apply")[0]["summary"] == (
        "The config is applied: the model n starts reading the number of rows, the model stg_notes stops "
        "reading `id` and `note` and the model stg_orders starts reading `note` and stops reading `amount` "
        "and `ship.city`."
    )
    assert not shop.ask("apply")[0]["changed"]
    assert not consumers(shop)["n"].reads_path("amount")
    shop.configure(consumers_from=None).ask("apply")
    assert consumers(shop) == {}


def test_the_config_wins_and_its_views_lead_back_to_paths(shop):
    own = {"stg_orders": {"reads": ["id"]}, "finance": {"reads": ["id", "amount"]}}
    relaxed = model(
        "select amount from published.finance__s",
        config={"meta": {"driftgate": {"policy": "landing", "blocking": False}}},
    )
    compile_dbt(shop, MODELS | {"from_view": relaxed})
    shop.configure({"contract": "orders.avsc", "consumers": own}).ask("apply")
    found = consumers(shop)
    assert (found["stg_orders"].reads, found["stg_orders"].dbt) == (("id",), None)
    assert (found["from_view"].reads, found["from_view"].policy.name, found["from_view"].blocking) == (
        ("amount",),
        "landing",
        False,
    )


def test_what_dbt_runs_besides_the_compiled_sql_counts_too(shop):
    renamed = f"with s as (select id, amount as paid, note {FROM}) select id from s"
    hook = {
        "sql": "delete from {{ this }} where id in (select id from {{ source('l', 's') }} where note = '')"
    }
    models = {
        "later": model(renamed, raw_code=renamed + " {% if is_incremental() %} where paid > 0 {% endif %}"),
        "hooked": model(f"select id {FROM}", config={"post-hook": [hook]}),
        "history": model(f"select id, amount {FROM}", config={"unique_key": "id", "check_cols": ["amount"]}),
        "changes": "select dbt_valid_from from main.history",
    }
    compile_dbt(shop, models)
    shop.ask("apply")
    found = consumers(shop)
    assert (found["later"].reads, found["hooked"].reads) == (("amount", "id"), ("id", "note"))
    assert found["history"].downstream_of("amount").models == ("changes", "history")


def test_an_exposure_of_the_table_itself_reads_everything(shop):
    content = manifest({"count": f"select count(*) {FROM}"})
    content["sources"]["source.shop.landing.s"]["identifier"] = '"s"'
    content["exposures"]["exposure.shop.board"] = {
        "name": "board",
        "owner": {"name": "sales"},
        "depends_on": {"nodes": ["source.shop.landing.s"]},
    }
    shop.write("manifest.json", content)
    shop.ask("apply")
    shop.feed(order(shop.register(orders("USD cents"))))
    hold = shop.ask("holds", 1)
    assert "read by exposure:board (owner sales)" in hold["summary"]
    assert hold["downstream"] == [{"path": "amount", "models": [], "exposures": ["board"]}]


def test_a_model_of_a_stream_that_has_no_table_yet(shop):
    compile_dbt(shop, {"live": "select ship__city from current.s"})
    shop.configure({"current": {"key": ["id"]}}).ask("apply")
    shop.feed(order(shop.register(orders())))
    assert not shop.ask(
        "check", "s", shop.write("a.avsc", orders(note=optional("string"), more=optional("int")))
    )["downstream"]
    changed = shop.write("b.avsc", orders(Ship=record("Ship", City=optional("string"))))
    assert shop.ask("check", "s", changed, status=1)["consumers"] == {"live": "breaking"}
    assert "reading" not in shop.ask("apply")[0]["summary"]


def test_a_field_that_has_not_landed_may_begin_with_an_underscore(shop):
    compile_dbt(shop, {"ids": f"select _id, _offset, _op, _key__id {FROM}"})
    shop.configure({}).ask("apply")
    assert consumers(shop)["ids"].reads == ("_id",)


def test_lint_says_which_models_are_taken_to_read_everything(shop):
    source = ["source.shop.landing.s"]
    unknown = {
        "star": (f"select * {FROM}", "final `select *`"),
        "broken": (model("select from from", depends_on=source), "cannot be parsed"),
        "by_name": ("select !! from landing.s", "cannot be parsed"),
        "forecast": (model("def model(dbt): ...", language="python", depends_on=source), "Python model"),
        "skipped": (model("{{ x }}", compiled_code=None, depends_on=source), "not compiled"),
        "by_macro": (model("select id from query_table('s')", depends_on=source), "does not show"),
    }
    compile_dbt(shop, MODELS | {name: each for name, (each, _) in unknown.items()})
    status, out, _ = shop.cli("lint", "--format", "json")
    lines = [each for each in json.dumps(json.loads(out), indent=0).splitlines() if "every field" in each]
    assert (status, len(lines)) == (0, len(unknown))
    for name, (_, why) in unknown.items():
        assert any(f"`{name}`" in line and why in line for line in lines)
    reached = shop.ask("check", "s", shop.write("new.avsc", orders("EUR")), status=1)["downstream"][0][
        "models"
    ]
    assert set(reached) == {*unknown, *REACH[0]["models"]}


def test_lint_judges_an_edit_for_the_models(shop):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-C", shop.folder]
    for command in (["init"], ["add", "."], ["commit", "-m", "First"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    shop.write("orders.avsc", orders(Ship=record("Ship", City=optional("string"))))
    status, out, _ = shop.cli("lint", "--against", "HEAD")
    assert (status, "for stg_orders (owner finance)" in out, "stg_notes" in out) == (1, True, False)


@pytest.mark.parametrize(
    "command", [["apply"], ["lint"], ["check", "s", "{}/orders.avsc"]], ids=lambda c: c[0]
)
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, ["does not exist", "`dbt compile`"]),
        (manifest({"a": model("select 1", compiled_code=None)}), ["no compiled SQL", "`dbt compile`"]),
        (manifest(MODELS, version=20), ["version is 20", "`dbt compile`"]),
        ({"metadata": {"dbt_schema_version": "dbt/run-results/v6.json"}}, ["not a dbt manifest"]),
        (json.dumps(manifest(MODELS))[:300], ["not a dbt manifest"]),
        (manifest({"a": model(f"select id {FROM}", meta={"driftgate": "strikt"})}), ["model a", "strict"]),
    ],
    ids=["missing", "parsed", "newer", "another", "cut", "policy"],
)
def test_a_manifest_that_cannot_be_used_is_never_passed_over(shop, command, content, words):
    (shop.folder / "manifest.json").unlink()
    if content:
        shop.write("manifest.json", content)
    status, out, err = shop.cli(*(each.format(shop.folder) for each in command))
    assert (status, [each for each in words if each not in out + err]) == (
        1 if command == ["lint"] else 2,
        [],
    )


def test_a_worker_warns_until_the_manifest_is_applied(shop, caplog):
    shop.feed(order(shop.register(orders())))
    assert "until `driftgate apply` reads the manifest" in caplog.text


def test_unchanged_sql_is_not_parsed_again_and_a_damaged_cache_does_no_harm(shop):
    def parses():
        script = (
            "import sys, gate; gate.Gate.open().check('s', open('orders.avsc').read()); print(*sys.modules)"
        )
        run = subprocess.run([sys.executable, "-c", script], cwd=shop.folder, check=True, capture_output=True)
        return b"sqlglot" in run.stdout

    shop.ask("apply")
    assert not parses()
    (shop.folder / ".driftgate/dbt-cache.msgpack").write_bytes(b"\x01")
    compile_dbt(shop, {"a": f"select note {FROM}"})
    shop.ask("apply")
    assert consumers(shop)["a"].reads == ("note",)


def test_the_console_follows_a_column_to_its_dashboard(shop):
    shop.ask("apply")
    shop.feed(order(shop.register(orders("USD cents"))))
    with console(shop) as client:
        columns, hold = Page(client.get("streams/s?find=board")), Page(client.get("holds/1"))
    readers = {row[0]: row[-1] for row in columns.rows}
    assert readers["amount"] == "stg_orders then best_city, revenue shown in board"
    assert "note" not in readers
    assert ["amount", "best_city, revenue, stg_orders", "board"] in hold.rows
