from tests.release.story import alter_warehouse
from tests.support.project import Project


def test_the_monitors_baseline_moves_with_the_projects_folder(tmp_path):
    (old := tmp_path / "old").mkdir()
    project = Project(old, live={"tables": [{"table": "main.people"}]}, streams={})
    alter_warehouse(project, "CREATE TABLE people (id BIGINT, fax VARCHAR)")
    project.ask("monitor")

    moved = Project(old.rename(tmp_path / "new"), **project.settings)
    alter_warehouse(moved, "ALTER TABLE people DROP COLUMN fax")

    assert "`fax`" in moved.cli("monitor").out
