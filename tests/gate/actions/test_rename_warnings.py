"""A rename whose names suggest different units gets a warning, unless it comes with a conversion."""

import pytest


def hold_rename(project, old, new, unit):
    column = {"type": "decimal(10,2)"} | ({"unit": unit} if unit else {})
    project.write("c.json", {"schema_id": "s", "version": "v1", "fields": {old: column}})
    project.configure({"contract": "c.json"}).feed({old: 13.64})
    project.feed({new: 1364})
    return "approve", 1, "--rename", f"{old}={new}"


@pytest.mark.parametrize(
    ("old", "new", "unit", "option"),
    [
        ("fee", "fee_cents", "EUR", "--convert fee=1/100"),
        ("weight_kg", "weight_lb", None, "--convert weight_kg=FACTOR"),
        ("fee", "fee_eur", "EUR", None),
        ("fee", "fee_cents", "EUR cents", None),
        ("fee", "charge", "EUR", None),
    ],
)
def test_the_dry_run_and_the_approval_warn_alike(project, old, new, unit, option):
    command = hold_rename(project, old, new, unit)
    warning = f"warning: `{new}` lands in `{old}` unconverted (no {option})"
    for result in (project.cli(*command, "--dry-run"), project.cli(*command, "--reason", "Renamed")):
        assert result.status == 0, result
        assert result.err.startswith(warning) if option else not result.err


@pytest.mark.parametrize("factor", ["1/100", "1"])
def test_a_conversion_answers_the_warning(project, factor):
    command = hold_rename(project, "fee", "fee_cents", "EUR")
    assert project.ask(*command, "--convert", f"fee={factor}", "--dry-run")["warnings"] == []
