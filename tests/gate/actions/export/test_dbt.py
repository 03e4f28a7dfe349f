import jinja2
import yaml

from tests.support.project import field, logical, record

ORDER = record(
    "Created",
    id="long",
    amount=field("long", unit="USD cents", meaning="Gross"),
    at=logical("time-micros"),
    _file="string",
)


def exported(project, stream="s"):
    result = project.cli("export", stream, "--as", "dbt")
    assert result.status == 0, result
    sources = yaml.safe_load(result.out)["sources"]
    return {f"{source['name']}.{table['name']}": table for source in sources for table in source["tables"]}


def column(table, name):
    return next(each for each in table["columns"] if each["name"] == name)


def test_the_sources_have_the_columns_that_another_engine_sees(project_on, landing):
    project = project_on
    project.configure({"contract": project.write("order.avsc", ORDER), "current": {"key": ["id"]}})
    before_any_data = exported(project)
    assert not (project.folder / ".driftgate/ledger.db").exists()
    project.feed({"id": 1, "amount": 5, "at": "08:00:00", "_file": "a", "extra": True})

    tables = exported(project)

    assert list(tables) == list(before_any_data) == ["landing.s", "current.s"]
    for name, table in tables.items():
        if landing.kind == "iceberg":
            live = landing.catalog.load_table(name).schema().column_names
        else:
            live = project.query(f'SELECT * FROM "{name.partition(".")[0]}".s')[0]
        assert {each["name"] for each in table["columns"]} == set(live)
        assert {each["name"] for each in before_any_data[name]["columns"]} == set(live) - {"extra"}
    time = {"duckdb": "TIME", "postgres": "time", "iceberg": "STRING"}[landing.kind]
    assert column(tables["landing.s"], "at")["data_type"] == time


def test_a_view_has_the_contracts_unit_and_the_table_its_own(project):
    settings = {"consumers": {"finance": {"reads": ["amount"], "owner": "fin"}}, "lag_seconds": 90}
    cents = record(amount=field("long", unit="USD cents", meaning="Gross"))
    project.configure({"contract": project.write("c.avsc", cents), **settings})
    project.feed(project.register(cents)(amount=250))
    project.write("c.avsc", record(amount=field("double", unit="USD", meaning="Gross")))

    tables = exported(project)

    assert column(tables["landing.s"], "amount") == {
        "name": "amount",
        "data_type": "BIGINT",
        "description": "Gross (USD cents)",
        "config": {"meta": {"unit": "USD cents", "meaning": "Gross"}},
    }
    assert tables["landing.s"]["config"]["loaded_at_field"] == "_timestamp"
    assert tables["landing.s"]["config"]["freshness"] == {"warn_after": {"count": 2, "period": "minute"}}
    view = tables["published.finance__s"]
    assert [each["description"] for each in view["columns"]] == ["Gross (USD)"]
    assert view["config"] == {"meta": {"stream": "s", "topic": "s", "owner": "fin"}}


def test_a_split_stream_has_a_table_for_each_type_that_it_has_met(project):
    project.configure({"split_by": {"field": "kind"}})
    project.feed({"kind": "paid", "total": 1}, {"kind": "sent", "to": "Oslo"})
    assert list(exported(project)) == ["landing.s__paid", "landing.s__sent"]
    assert list(exported(project, "s__sent")) == ["landing.s__sent"]

    project.feed({"no_kind": 1})
    assert "freshness" not in exported(project)["landing.s"]["config"]


def test_a_producers_text_is_no_template(project):
    meaning = "{{ env_var('SECRET') }} {% if x %} {# {{{ }}"
    project.configure({"contract": project.write("c.avsc", record(a=field("long", meaning=meaning)))})
    described = column(exported(project)["landing.s"], "a")
    for text in (described["description"], described["config"]["meta"]["meaning"]):
        assert jinja2.Template(text).render() == meaning


def test_a_stream_without_fields_has_nothing_to_export(project):
    result = project.cli("export", "s", "--as", "dbt")
    assert result.status == 2
    assert "Give it a `contract`" in result.err
