"""Times `driftgate apply` with a manifest of 2,000 dbt models: at first, and again when it has not changed.

Exits 1 if the first `apply` takes 20 seconds, or reading the manifest again takes 2.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

FIRST_SECONDS, AGAIN_SECONDS = 20, 2
STREAMS, STAGED_PER_STREAM = 20, 5
COLUMNS = [f"field_{each}" for each in range(30)]


def staging_sql(stream: str, numbers: random.Random) -> str:
    columns = ",\n".join(f"cast({each} as decimal(18, 2)) as {each}" for each in COLUMNS[1:])
    return (
        f'with source as (select * from "warehouse"."landing"."{stream}"),\n'
        f"renamed as (select field_0, {columns} from source where field_0 > {numbers.random()})\n"
        "select * from renamed"
    )


def mart_sql(left: str, right: str, numbers: random.Random) -> str:
    columns = ",\n".join(
        f"case when l.{each} > {numbers.random():.4f} then r.{each} else 0 end as {each}"
        if numbers.random() < 0.2
        else f"l.{each}"
        for each in COLUMNS[1:]
    )
    return (
        f'with l as (select * from "warehouse"."main"."{left}"),\n'
        f'r as (select * from "warehouse"."main"."{right}"),\n'
        f"joined as (select l.field_0, {columns} from l left join r on l.field_0 = r.field_0)\n"
        "select * from joined"
    )


def manifest(models: int) -> dict[str, Any]:
    """Return a manifest whose models each join two earlier ones, and document all their columns."""
    numbers = random.Random(1)
    code = {
        f"stg_{stream}_{each}": staging_sql(f"stream_{stream}", numbers)
        for stream in range(STREAMS)
        for each in range(STAGED_PER_STREAM)
    }
    while len(code) < models:
        left, right = numbers.sample(list(code), 2)
        code[f"mart_{len(code)}"] = mart_sql(left, right, numbers)
    columns = {
        each: {"name": each, "description": "A column. " * 8, "meta": {}, "tags": []} for each in COLUMNS
    }
    shared = {"resource_type": "model", "schema": "main", "columns": columns}
    return {
        "metadata": {"dbt_schema_version": "dbt/manifest/v12.json", "adapter_type": "duckdb"},
        "nodes": {
            name: shared | {"name": name, "raw_code": sql, "compiled_code": sql} for name, sql in code.items()
        },
        "exposures": {
            name: {"name": f"{name}_board", "depends_on": {"nodes": [name]}} for name in list(code)[::20]
        },
    }


def seconds_to_apply(folder: Path) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "gate", "apply"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def seconds_to_read(folder: Path) -> float:
    script = (
        "import time; from gate.config.load import load_config; from gate.dbt.project import load_lineage\n"
        "config, started = load_config('driftgate.yml'), time.perf_counter()\n"
        "load_lineage(config); print(time.perf_counter() - started)"
    )
    return float(subprocess.check_output([sys.executable, "-c", script], cwd=folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=2000)
    models = parser.parse_args().models
    fields = [{"name": each, "type": "long"} for each in COLUMNS]
    config = {"defaults": {"contract": "row.avsc"}, "streams": {f"stream_{n}": {} for n in range(STREAMS)}}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "row.avsc").write_text(json.dumps({"type": "record", "name": "Row", "fields": fields}))
        size = (folder / "manifest.json").write_text(json.dumps(manifest(models)))
        (folder / "driftgate.yml").write_text(json.dumps(config))
        seconds_to_apply(folder)  # Makes the tables.
        without = seconds_to_apply(folder)
        (folder / "driftgate.yml").write_text(
            json.dumps(config | {"consumers_from": {"dbt": "manifest.json"}})
        )
        first, again, reading = seconds_to_apply(folder), seconds_to_apply(folder), seconds_to_read(folder)
    print(f"{models:,} models in {size / 1e6:.0f} MB, on {STREAMS} streams")
    print(f"apply with no manifest {without:.1f} s, the first time {first:.1f} s, and again {again:.1f} s")
    print(f"reading the unchanged manifest alone {reading:.1f} s")
    sys.exit(first >= FIRST_SECONDS or reading >= AGAIN_SECONDS)


if __name__ == "__main__":
    main()
