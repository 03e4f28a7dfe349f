"""Real dbt builds models on the demo's tables, from exported sources, and the gate reads its manifest."""

import os
import subprocess
import sys

import pytest

from gate.demo.producers import IN_CENTS
from gate.demo.setup import demo_environment
from tests.peers.engines import PYTHON
from tests.support.project import Project

PROJECT = {
    "dbt_project.yml": """
name: shop
profile: shop
flags: {send_anonymous_usage_stats: false}
models: {+meta: {driftgate: {policy: landing}}}  # The demo's orders in cents also widen `quantity`.
""",
    "profiles.yml": """
shop:
  target: test
  outputs:
    test:
      type: duckdb
      path: warehouse.duckdb
      config_options: {autoinstall_known_extensions: false}
""",
    "models/stg_orders.sql": """
with source as (select * from {{ source('landing', 'orders') }}),
renamed as (select order_id, placed_at, amount as revenue, quantity from source)
select * from renamed
""",
    "models/stg_users.sql": "select id as user_id, balance from {{ source('current', 'users') }}",
    "models/large_orders.sql": """
{{ config(meta={'owner': 'risk'}) }}
select order_id from {{ source('published', 'finance__orders') }} where amount > 100
""",
    "models/int_days.sql": """
{{ config(materialized='ephemeral') }}
select *, cast(placed_at at time zone 'UTC' as date) as day from {{ ref('stg_orders') }}
""",
    "models/daily_revenue.sql": "select day, sum(revenue) as revenue from {{ ref('int_days') }} group by 1",
    "models/daily_units.sql": "select day, sum(quantity) as units from {{ ref('int_days') }} group by 1",
    "models/busy_days.sql": """
select u.day from {{ ref('daily_units') }} u join {{ ref('daily_revenue') }} r using (day) where u.units > 9
""",
    "models/balances.sql": "select sum(balance) as balance from {{ ref('stg_users') }}",
    "models/shop.yml": """
groups:
  - {name: money, owner: {name: accounting}}
models:
  - {name: stg_orders, config: {group: money}}
exposures:
  - {name: revenue_board, type: dashboard, owner: {name: accounting}, depends_on: ["ref('daily_revenue')"]}
  - {name: stock_board, type: dashboard, owner: {name: stock}, depends_on: ["ref('busy_days')"]}
""",
}


class DemoProject(Project):
    def configure(self):
        """The demo has written the config."""

    def run(self):
        command = [sys.executable, "-m", "gate", "run", "--until-idle", "--config", self.config]
        subprocess.run(command, check=False, timeout=120)

    def dbt(self, *arguments):
        quiet = os.environ | {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
        command = [PYTHON.with_name("dbt"), *arguments, "--profiles-dir", "."]
        subprocess.run(command, cwd=self.folder, env=quiet, check=True, timeout=120)


@pytest.fixture
def demo(tmp_path):
    with demo_environment(tmp_path) as (_, shop, _):
        yield DemoProject(tmp_path), shop


def test_a_change_of_unit_names_just_the_models_and_the_exposure_that_depend_on_it(demo):
    project, shop = demo
    shop.send_orders(1, 50)
    shop.send_user_changes()
    shop.flush()
    project.run()
    (project.folder / "models").mkdir()
    for name, text in PROJECT.items():
        project.write(name, text)
    for stream in ("orders", "users"):
        project.write(f"models/{stream}_sources.yml", project.cli("export", stream, "--as", "dbt").out)
    project.write("driftgate.yml", project.config.read_text() + "consumers_from: {dbt: target/manifest.json}")

    project.dbt("parse", "--warn-error")
    assert "Run `dbt compile`" in project.cli("apply").err
    project.dbt("compile")
    project.ask("apply")
    assert "reads_everything" not in project.cli("lint").out
    project.dbt("run")  # The models are valid SQL for these tables.

    shop.send_orders(IN_CENTS, 5)
    shop.flush()
    project.run()
    (hold,) = (each for each in project.holds() if each["stream"] == "orders")
    assert hold["summary"].endswith(
        "read by finance (owner finance-data), large_orders (owner risk) and stg_orders (owner accounting). "
        "Downstream: the models daily_revenue and int_days; the exposure revenue_board."
    )
    reached = {each["path"]: each for each in project.ask("holds", hold["id"])["downstream"]}
    assert reached["amount"]["models"] == ["daily_revenue", "int_days", "large_orders", "stg_orders"]
    assert reached["amount"]["exposures"] == ["revenue_board"]
