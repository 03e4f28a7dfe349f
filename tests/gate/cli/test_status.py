def test_status_takes_a_stream(project):
    project.configure(streams={"checkins": {}, "scans": {}})
    assert [each["stream"] for each in project.ask("status")] == ["checkins", "scans"]
    assert [each["stream"] for each in project.ask("status", "scans")] == ["scans"]
    typo = project.cli("status", "checkin")
    assert (typo.status, "Did you mean `checkins`?" in typo.err) == (2, True)


def test_a_hold_of_values_names_their_fields_and_the_declared_type(project):
    project.write("c.yml", "schema_id: s\nversion: v1\nfields: {locker: {type: int64}, bay: {type: int64}}")
    project.configure({"contract": "c.yml"}).feed({"locker": 1, "bay": 1}, {"locker": "A7", "bay": 1})
    assert "cannot store their values of `locker` exactly." in project.cli("holds").out
    reason = "the value of `locker` is not exactly an int64, which is the field's declared type"
    assert reason in project.cli("holds", 1).out
    project.feed({"locker": 2, "bay": "B"})
    assert "cannot store their values of `bay` and `locker` exactly." in project.cli("holds").out
