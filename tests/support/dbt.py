"""Writes dbt manifests that have only the keys that the gate reads. tests/peers has real dbt write one."""


def model(sql, *, depends_on=(), **keys):
    return {
        "resource_type": "model",
        "package_name": "shop",
        "schema": "main",
        "language": "sql",
        "raw_code": sql,
        "compiled_code": sql,
        "depends_on": {"nodes": [each if "." in each else f"model.shop.{each}" for each in depends_on]},
    } | keys


def manifest(models, exposures=(), version=12, adapter="duckdb", **sections):
    """`models` maps a name to SQL or to a `model`, and `exposures` a name to the models that it shows."""
    nodes = {name: model(each) if isinstance(each, str) else each for name, each in models.items()}
    return {
        "metadata": {
            "dbt_schema_version": f"https://schemas.getdbt.com/dbt/manifest/v{version}.json",
            "adapter_type": adapter,
        },
        "nodes": {f"model.shop.{name}": {"name": name, "alias": name} | each for name, each in nodes.items()},
        "sources": {"source.shop.landing.s": {"name": "s", "schema": "landing", "identifier": "s"}},
        "exposures": {
            f"exposure.shop.{name}": {
                "name": name,
                "depends_on": {"nodes": [f"model.shop.{m}" for m in shown]},
            }
            for name, shown in dict(exposures).items()
        },
    } | sections
