"""Filling a current table from a landing table whose changes need their keys' history."""

import pytest

from tests.support.debezium import INT, TEXT, Source, Topic, current, land


@pytest.mark.parametrize("setting", [True, {"key": ["id"]}], ids=["message key", "own key"])
def test_a_first_batch_may_have_a_key_update_with_a_placeholder(project_on, setting):
    source = Source({"id": INT, "bio": TEXT}, toasted=["bio"])
    source.insert(id=1, bio="long")
    source.update(1, id=2)
    project_on.configure({"envelope": "debezium", "current": setting})
    land(project_on, Topic(project_on).send(source.events))
    assert (project_on.holds(), current(project_on)) == ([], [{"id": 2, "bio": "long"}])
