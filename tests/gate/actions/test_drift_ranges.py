"""The offsets that `drifts` suggests, and the warnings of `declare` about rows that are right already."""

import json

import numpy as np
import pyarrow as pa
import pytest

from gate.actions.apply import apply_once
from gate.decide.change_point import Conversion, exact_start, usual_rows
from gate.model.messages import Batch
from tests.support.project import batch_of

POUNDS = 2.20462
UNDO = ("--factor", "1/2.20462")


def kilograms(seed, count, factor=1):
    return (np.random.default_rng(seed).uniform(50, 70, count) * factor).round(1).tolist()


def records(values):
    return [{"kg": each} for each in values]


def test_the_suggested_offsets_leave_out_the_good_rows_of_the_first_window(project):
    project.configure()
    for first, count, factor in ((0, 505, 1), (505, 15, 1), (520, 250, POUNDS)):
        land_in_four_partitions(project, first, count, factor)
    [drift] = project.ask("drifts", "s")
    assert drift["offsets"] == dict.fromkeys("0123", 505)

    printed = project.cli("drifts", "s").out
    advice = printed.splitlines()[-1].split()
    assert advice[5:9] == [f"--offsets={each}:520-" for each in range(4)]
    assert ("have no end" in printed, "approximate" in printed) == (True, False)
    exact = project.ask(*advice[2:])
    assert (exact["rows"], exact["warnings"]) == (1000, [])

    early = ("declare", "s", "kg", *(f"--offsets={each}:505-" for each in range(4)), *UNDO)
    for how in (["--dry-run"], ["--reason", "Pounds"]):
        warned = " ".join(project.cli(*early, *how).err.split())
        for each in range(4):
            assert f"15 rows at the start of {each}:505- (offsets 505 to 519)" in warned
        assert "Start at 520" in warned
    assert "run `driftgate revoke 1` before a rebuild" in warned


def land_in_four_partitions(project, first, count, factor):
    values = [json.dumps(each).encode() for each in records(kilograms(first, 4 * count, factor))]
    with project.services() as services:
        apply_once(services, services.stream("s"))
        messages = pa.concat_tables(batch_of(values[each::4], first, each).messages for each in range(4))
        batch = Batch(messages, *(dict.fromkeys(range(4), at) for at in (first, first + count)), "topic")
        services.pipeline(services.stream("s")).land(batch)


def test_a_start_that_the_values_do_not_show_is_called_approximate(project):
    values = np.random.default_rng(0).lognormal(1, 0.3, 2300)
    project.configure().feed(*records(values[:2000].tolist()))
    project.feed(*records((values[2000:] * 2).tolist()))
    printed = project.cli("drifts", "s").out
    assert "--offsets=0:2000-" in printed
    assert ("is approximate" in printed, "have no end" in printed) == (True, True)


def test_good_rows_at_either_end_are_named_in_every_sink(project_on):
    values = kilograms(0, 210) + kilograms(1, 50, POUNDS) + kilograms(2, 30)
    project_on.configure().feed(*[{"lines": [{"kg": each}]} for each in values])
    found = project_on.ask("declare", "s", "lines[].kg", "--offsets=0:200-", *UNDO, "--dry-run")
    start, end = found["warnings"]
    assert ("10 rows at the start" in start, "Start at 210" in start) == (True, True)
    assert ("30 rows at the end" in end, "End at 259" in end) == (True, True)


def test_a_file_is_compared_with_the_files_before_it(project):
    project.configure()
    for seed, (name, factor) in enumerate({"a": 1, "b": 1, "c": POUNDS}.items()):
        lines = "\n".join(map(json.dumps, records(kilograms(seed, 600, factor))))
        project.ask("ingest", "s", project.write(f"{name}.jsonl", lines))
    good, faulty = (
        project.ask("declare", "s", "kg", "--file", name, *UNDO, "--dry-run")["warnings"]
        for name in ("b.jsonl", "c.jsonl")
    )
    assert ("600 rows throughout" in good[0], faulty) == (True, [])
    printed = project.cli("drifts", "s").out
    assert ("where the values change" in printed, "no end" in printed) == (True, False)


@pytest.mark.parametrize("guess", [400, 520, 560])
@pytest.mark.parametrize("factor", [POUNDS, 0.01, -1])
def test_a_clean_split_is_found_from_either_side_despite_zeros_nulls_and_an_end(guess, factor):
    values = kilograms(0, 520) + kilograms(1, 100, factor) + kilograms(2, 300)
    values[100], values[518], values[519], values[521] = 60 * factor, 0, None, 0
    assert exact_start(*np.split(np.array(values, float), [guess]), Conversion(1 / factor)) == 520


def test_a_clean_split_is_found_where_the_old_and_the_new_values_nearly_touch():
    for seed in range(20):
        values = np.random.default_rng(seed).uniform(5, 10, 4000) * np.repeat([1, POUNDS], [1900, 2100])
        assert exact_start(values[:2000], values[2000:], Conversion(1 / POUNDS)) == 1900


def test_a_drift_that_began_at_the_end_of_an_earlier_file_is_declared_from_there(project):
    project.configure()
    files = (kilograms(0, 2000), kilograms(1, 1970) + kilograms(2, 30, POUNDS), kilograms(3, 2000, POUNDS))
    for number, values in enumerate(files):
        lines = "\n".join(map(json.dumps, records(values)))
        project.ask("ingest", "s", project.write(f"{number}.jsonl", lines))
    found = project.ask(*project.cli("drifts", "s").out.splitlines()[-1].split()[2:])
    assert (found["rows"], found["warnings"]) == (2030, [])


def test_overlapping_values_warn_of_many_good_rows_and_seldom_of_none():
    warned = {0: 0, 60: 0}
    for seed in range(200):
        earlier, rows = np.random.default_rng(seed).lognormal(1, 0.3, (2, 500))
        for good in warned:
            values = np.concatenate([rows[:good], rows[good:] * 2])
            warned[good] += len(usual_rows(earlier, values, Conversion(0.5))) > 0
    assert warned[0] <= 2
    assert warned[60] == 200
