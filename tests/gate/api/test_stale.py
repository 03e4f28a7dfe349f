"""What `Client(allow_stale=True)` answers while the gate is down."""

from contextlib import contextmanager

import pytest

import gate
from gate.config.load import load_config
from gate.web.server import serving
from tests.support.project import decimal, field, record

NARROW, MIDDLE, WIDE = (record(rate=decimal(*digits)) for digits in [(12, 2), (14, 4), (16, 6)])


@contextmanager
def until_it_is_down(project):
    with serving(load_config(project.configure({"managed": False}).config)) as url:
        client = gate.Client(url, attempts=1, allow_stale=True)
        yield lambda schema, rate=None, verb="admit": getattr(client, verb)(
            "s", schema, dialect="postgres", columns=rate and {"rate": f"numeric({rate})"}
        )


def test_without_columns_there_is_no_ddl_and_the_columns_are_the_widest(project):
    with until_it_is_down(project) as ask:
        assert ask(NARROW).ddl
        assert ask(MIDDLE, verb="check").ddl
        assert all(ask(each).ddl for each in (MIDDLE, WIDE))
    for schema in (NARROW, MIDDLE, WIDE):
        answer = ask(schema)
        assert (answer.freshness, answer.allowed, answer.ddl) == ("CACHE_STALE", True, [])
        assert [each.type for each in answer.columns] == ["numeric(16,6)"]
    assert ask(MIDDLE, verb="check").ddl == []


def test_with_columns_the_only_ddl_is_the_newest_for_a_table_that_has_not_run_it(project):
    with until_it_is_down(project) as ask:
        ask(NARROW), ask(MIDDLE, "12,2")
        due = ask(WIDE, "14,4").ddl
        assert "numeric(16,6)" in due.pop()  # A loader's edit of an answer does not reach the cache.
    assert ask(WIDE, "14,4").ddl == ['ALTER TABLE "landing"."s" ALTER COLUMN "rate" TYPE numeric(16,6)']
    assert [ask(each, "16,6").ddl for each in (NARROW, MIDDLE, WIDE)] == [[], [], []]
    for schema, rate in [(MIDDLE, "12,2"), (WIDE, "12,2")]:
        with pytest.raises(gate.UnavailableError):
            ask(schema, rate)


def test_a_checks_ddl_stands_while_nothing_wider_is_admitted(project):
    with until_it_is_down(project) as ask:
        ask(NARROW), ask(MIDDLE, "12,2", "check"), ask(MIDDLE)
        due = ask(WIDE, "14,4", "check").ddl
    assert ask(WIDE, "14,4", "check").ddl == due != []
    with pytest.raises(gate.UnavailableError):
        ask(MIDDLE, "12,2", "check")


def test_a_verdict_from_before_the_mappings_changed_is_not_repeated(project):
    dollars, cents = (record(rate=field("long", unit=unit)) for unit in ("USD", "USD cents"))
    with until_it_is_down(project) as ask:
        ask(dollars), ask(cents)
        project.ask("approve", 1, "--convert", "rate", "--reason", "ok")
        assert ask(cents).allowed
        project.ask("revoke", 1, "--reason", "wrong")
        assert ask(dollars).mappings == []
    with pytest.raises(gate.UnavailableError):
        ask(cents)
