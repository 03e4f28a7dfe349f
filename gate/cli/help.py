"""What `--help` shows: an example for each command, and flags and arguments as a manual writes them."""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

# Each fits a terminal of 80 columns, so that it can be copied as one line.
EXAMPLES: dict[str, list[str]] = {
    "demo": ["", "--serve"],
    "init": ["", "--from-registry http://localhost:8081"],
    "doctor": ["--config production.yml"],
    "run": ["--until-idle", "--metrics-port 9464 --log-format json"],
    "ingest": ["orders monday.jsonl tuesday.avro"],
    "serve": ["--port 8081"],
    "status": ["", "orders --format json"],
    "holds": ["", "3"],
    "drifts": ["orders"],
    "log": ["orders --follow", "--verify"],
    "query": ['"SELECT count(*) FROM landing.orders"'],
    "views": ["orders --dialect trino"],
    "approve": [
        "3 --convert amount --dry-run",
        '3 --convert amount --reason "Checkout sends cents now"',
        '4 --rename name=full_name --reason "It was renamed"',
    ],
    "replay": ["3"],
    "reject": ['3 --reason "Test messages"'],
    "accept": ['orders weight --reason "We now ship furniture"'],
    "declare": [
        "orders weight --schema v7 --unit lb --dry-run",
        'orders weight --schema v7 --unit lb --reason "Pounds"',
    ],
    "revoke": ['3 --reason "Wrong factor"'],
    "apply": ["--dry-run"],
    "rebuild": ["orders", 'orders --without notes --reason "Nobody reads it"'],
    "reposition": ['orders --reason "The topic was created again"'],
    "erase": [
        "customers --where email=ann@example.com --dry-run",
        'customers --from requests.txt --reason "March requests"',
    ],
    "expire": ["orders"],
    "notify": ["--test"],
    "diff": ["orders.avsc orders-next.avsc --policy landing"],
    "check": ["orders orders-next.avsc"],
    "lint": ["--against origin/main"],
    "register": ["orders-value orders.avsc"],
    "import-registry": ["http://localhost:8081"],
    "export": ["orders --as dbt"],
    "verify-live": ["orders --fail-on all"],
    "sync-from-live": ["orders --propose"],
    "discover": ["--topic orders", "monday.jsonl"],
    "monitor": ["--db duckdb:///shop.duckdb --table main.orders"],
    "reconcile": ["orders", "--source shop.orders --target copy.orders --key id"],
}


def examples_of(command: str) -> str:
    lines = [f"driftgate {command} {arguments}".rstrip() for arguments in EXAMPLES[command]]
    return "\n".join(["Examples:" if len(lines) > 1 else "Example:", *lines])


def _without_types_of_flags(parameters: list[Any]) -> list[Any]:
    """Keep Typer from showing `<bool>` beside a flag, as if it took a value."""
    for each in parameters:
        if isinstance(each, TyperOption) and each.is_flag:
            each.metavar = ""
    return parameters


def _in_usage(argument: TyperArgument) -> str:
    name = (argument.metavar or argument.name or "").strip("[].").upper() + "..." * (argument.nargs != 1)
    return name if argument.required else f"[{name}]"


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_of_flags(super().get_params(ctx))


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_of_flags(super().get_params(ctx))

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_in_usage(each) for each in self.params if isinstance(each, TyperArgument))]
