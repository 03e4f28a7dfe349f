"""`rebuild --afresh` gives columns their declared types back."""

from decimal import Decimal

from tests.support.project import decimal, record


def declare(project, type_):
    return project.configure({"contract": project.write("c.avsc", record(a=type_))})


def test_a_text_column_gets_the_contracts_type(project_on):
    p = declare(project_on, "string")
    p.feed({"a": 1.5}, {"a": 2})
    declare(p, decimal(12, 2)).ask("apply")
    p.ask("rebuild", "s")
    assert p.column("a") == ["1.5", "2"]
    p.ask("rebuild", "s", "--afresh")
    p.feed({"a": 3})
    assert p.column("a") == [Decimal("1.50"), Decimal("2.00"), Decimal("3.00")]
    p.ask("rebuild", "s")
    assert p.query("SELECT sum(a) AS total FROM landing.s") == [{"total": Decimal("6.50")}]
    assert p.ask("log", "--verify")["intact"]


def test_a_float_column_gets_the_contracts_decimal_and_every_digit(project_on):
    p = project_on
    p.feed(b'{"a": 12345678901234567890.123456789}')
    declare(p, decimal(38, 9)).ask("apply")
    p.ask("rebuild", "s", "--afresh")
    assert p.column("a") == [Decimal("12345678901234567890.123456789")]


def test_a_column_that_a_producer_declared_as_text_stays_text(project_on):
    p = declare(project_on, "long")
    v1, v2 = p.register(record(a="long")), p.register(record(a="string"))
    p.feed(v1(a=1), v2(a="x"), v1(a=2))
    p.ask("rebuild", "s", "--afresh")
    assert (p.column("a"), p.held()) == (["1", "x", "2"], [])


def test_a_column_that_nobody_declared_stays_text(project):
    project.feed({"a": 1})
    project.feed({"a": "x"})
    project.ask("rebuild", "s", "--afresh")
    assert (project.column("a"), project.held()) == (["1", "x"], [])
