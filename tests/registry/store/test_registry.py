import json
import uuid
from contextlib import closing

import pytest
import sqlalchemy as sa

from gate.schemas.store import StoreRegistry
from registry.errors import SchemaError
from registry.files import load_source
from registry.store import Registry, deletion
from registry.store.errors import Code, RegistryError
from registry.store.records import Config, Mode, Submission
from registry.store.settings import set_mode, update_config
from tests.support.registries import order, submission
from tests.support.schema_texts import record


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/registry.db"


@pytest.fixture
def registry(url):
    with Registry.open(url) as registry:
        yield registry


def configure(registry, subject, **settings):
    with registry.writing() as tables:
        update_config(tables, subject, Config(**settings))


def accepts(registry, subject, sent):
    try:
        registry.register(subject, sent)
    except RegistryError as error:
        if error.code is not Code.INCOMPATIBLE:
            raise
        return False
    return True


# Each is a history of two versions, and a candidate.
CASES = {
    "widens both": ("int", "long", "double"),
    "narrows both": ("double", "long", "int"),
    "suits the latest alone": ("int", "string", "bytes"),
    "suits both": ("string", ["string"], "bytes"),
    "suits none": ("int", "long", "string"),
}


@pytest.mark.parametrize(
    ("level", "accepted"),
    [
        ("NONE", set(CASES)),
        ("BACKWARD", {"widens both", "suits the latest alone", "suits both"}),
        ("BACKWARD_TRANSITIVE", {"widens both", "suits both"}),
        ("FORWARD", {"narrows both", "suits the latest alone", "suits both"}),
        ("FORWARD_TRANSITIVE", {"narrows both", "suits both"}),
        ("FULL", {"suits the latest alone", "suits both"}),
        ("FULL_TRANSITIVE", {"suits both"}),
    ],
)
def test_the_seven_levels(registry, level, accepted):
    for subject, (*history, _) in CASES.items():
        configure(registry, subject, compatibility="NONE")
        for schema in history:
            registry.register(subject, submission(schema))
        configure(registry, subject, compatibility=level)
    assert {name for name, case in CASES.items() if accepts(registry, name, submission(case[2]))} == accepted


def test_the_schema_type_may_not_change(registry):
    registry.register("a", submission("string"))
    assert not accepts(registry, "a", submission({"type": "string"}, schemaType="JSON"))


def test_equal_texts_of_two_types_have_their_own_guids(registry):
    schema = {"type": "string", "doc": "Either"}
    stored = [
        registry.register(kind, submission(schema, schemaType=kind)).schema for kind in ("AVRO", "JSON")
    ]
    with registry.reading() as tables:
        assert [[found.id for found in tables.schemas_with_guid(each.guid)] for each in stored] == [[1], [2]]


def test_the_lenient_policy_is_a_setting(registry):
    grown = submission({"type": "object", "properties": {"note": {"type": "string"}}}, schemaType="JSON")
    registry.register("a", submission({"type": "object"}, schemaType="JSON"))
    assert not accepts(registry, "a", grown)
    configure(registry, "a", compatibility_policy="LENIENT")
    assert accepts(registry, "a", grown)


def test_only_versions_of_one_group_are_compared(registry):
    configure(registry, "a", compatibility_group="major")
    steps = [("int", "1"), ("string", "2"), ("bytes", "1"), ("long", "1")]
    sent = [submission(schema, metadata={"properties": {"major": major}}) for schema, major in steps]
    assert [accepts(registry, "a", each) for each in sent] == [True, True, False, True]


def test_what_the_gate_reads_includes_deleted_versions(registry, url):
    registry.register("order", submission(order()))
    references = [{"name": "Order", "subject": "order", "version": 1}]
    box = registry.register("box", submission(record("Box", order="Order"), references=references))
    with registry.writing() as tables:
        deletion.delete_subject(tables, "box", permanent=False)
    with closing(StoreRegistry(url)) as store:
        found = store.find(2, "box")
        [(name, text)] = found.source.references
        assert (name, json.loads(text), found.versions) == ("Order", order(), {"box": 1})
        assert store.find(uuid.UUID(box.schema.guid), "box").id == 2
        assert [store.find(each, "box") for each in (0, 3, 2**32, uuid.UUID(int=1))] == [None] * 4
    assert (registry.ids_in("box"), registry.ids_in("nothing")) == ({1: 2}, {})


def test_a_pattern_that_cannot_run_is_refused(registry):
    with pytest.raises(SchemaError, match="cannot validate records"):
        registry.register("a", submission({"pattern": "("}, schemaType="JSON"))


def only_dollars(subject, schema):
    [amount, *_] = schema.root.type.fields
    return None if amount.unit == "USD" else f"finance reads `amount` of {subject}, whose unit changed"


def test_a_veto_refuses_as_an_incompatibility_does(url):
    with Registry.open(url, only_dollars) as registry:
        registry.register("a", submission(order(unit="USD")))
        configure(registry, "a", compatibility="NONE")
        configure(registry, "short", alias="a")
        with pytest.raises(RegistryError, match="finance reads `amount` of a, whose unit changed") as caught:
            registry.register("short", submission(order(unit="EUR")))
        assert caught.value.code.status == 409
        assert registry.check("a", submission(order(unit="EUR"))) == [
            "finance reads `amount` of a, whose unit changed"
        ]
        assert registry.register("a", submission(order("tax", unit="USD"))).schema.id == 2


def test_a_veto_spares_what_is_registered_or_imported(url, registry):
    registry.register("a", submission(order(unit="EUR")))
    with registry.writing() as tables:
        set_mode(tables, "b", Mode.IMPORT, force=False)
    with Registry.open(url, only_dollars) as strict:
        assert strict.register("a", submission(order(unit="EUR"))).number == 1
        assert strict.register("b", submission(order(unit="GBP"), id=9)).schema.id == 9


def test_a_veto_may_write_to_the_same_database(url, registry):
    with Registry.open(url, lambda *_: configure(registry, "other", normalize=True)) as vetted:
        assert vetted.register("a", submission("int")).number == 1


@pytest.mark.parametrize(
    ("level", "rivals"), [("BACKWARD", ["double"]), ("BACKWARD_TRANSITIVE", ["double", ["int"]])]
)
def test_a_version_that_arrives_after_the_check_is_checked_too(url, registry, level, rivals):
    class Overtaken(Registry):
        def writing(self):
            configure(registry, "a", compatibility="NONE")
            for rival in rivals:
                registry.register("a", submission(rival))
            configure(registry, "a", compatibility=level)
            return super().writing()

    configure(registry, "a", compatibility=level)
    registry.register("a", submission("int"))
    with Overtaken.open(url) as slow:
        assert not accepts(slow, "a", submission("long"))


def test_registering_takes_no_more_steps_in_a_fuller_store(registry):
    def steps_to_register(doc):
        steps = []

        def count(connection):
            connection.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)

        sa.event.listen(sa.Engine, "begin", count)
        try:
            registry.register("a", submission(order(doc=doc)))
            registry.register("a", submission(order(doc="0")))
        finally:
            sa.event.remove(sa.Engine, "begin", count)
        return len(steps)

    for number in range(3):
        registry.register("a", submission(order(doc=str(number))))
    few = steps_to_register("early")
    for number in range(3, 100):
        registry.register("a", submission(order(doc=str(number))))
    assert 0 < steps_to_register("late") < few * 1.1


@pytest.mark.parametrize(
    ("schema_type", "text"),
    [
        pytest.param("JSON", '{"type": "number", "maximum": 99999999999999999.99}', id="a long bound"),
        pytest.param("JSON", '{"type": "object", "version": 1.0}', id="a version"),
        pytest.param(
            "AVRO",
            '{"type": "record", "name": "R", "fields": [{"name": "a", "type": "double", "default": 0.00}]}',
            id="a default",
        ),
    ],
)
def test_a_registered_file_is_found_by_a_producer_that_sends_its_text(registry, tmp_path, schema_type, text):
    (tmp_path / "schema.json").write_text(text)
    registry.register(
        "a", Submission(text=load_source(tmp_path / "schema.json").text, schema_type=schema_type)
    )
    assert registry.look_up("a", Submission(text=text, schema_type=schema_type)).number == 1
