"""`driftgate doctor`."""

from gate.cli.options import DEFAULT_CONFIG, ConfigOption, Format, FormatOption
from gate.cli.output import finish, print_result
from registry.wording import counted


def doctor(config: ConfigOption = DEFAULT_CONFIG, format: FormatOption = Format.TEXT) -> None:
    """Try each service, permission and topic that the config names. Exits 1 with a fix for each fault."""
    from gate.audit.doctor.checks import examine
    from gate.config.load import load_config
    from gate.sinks.open import check_warehouses

    settings = load_config(config)
    check_warehouses(settings)
    findings = examine(settings)
    faults = sum(each.status == "fault" for each in findings)
    lines = []
    for each in findings:
        lines.append(f"{each.status:<8} {each.service}: {each.subject}")
        if each.problem:
            lines += [f"{'':<8} {each.problem}", f"{'':<8} fix: {each.fix}"]
    lines.append(f"{counted(faults, 'fault')}." if faults else "No faults.")
    print_result(format, {"ok": not faults, "checks": [each._asdict() for each in findings]}, lines)
    finish(passed=not faults)
