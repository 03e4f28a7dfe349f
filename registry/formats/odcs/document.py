"""Recognises a data contract, and picks one of its objects."""

import re
from typing import Any, NamedTuple

from registry.errors import SchemaError
from registry.formats.values import shown
from registry.wording import shortened, suggestion_or_list

ODCS = "ODCS"
_VERSION = re.compile(r"v?(\d{1,9})(\..*)?", re.IGNORECASE)
_MOST_LISTED = 20

Node = dict[str, Any]


class OdcsObject(NamedTuple):
    """One entry of a contract's `schema`, such as a table or a topic, with the whole `contract`."""

    contract: Node
    node: Node

    @property
    def name(self) -> str:
        return str(self.node["name"])

    @property
    def version(self) -> str | None:
        return None if (version := self.contract.get("version")) is None else str(version).strip() or None

    def servers(self, key: str) -> set[str]:
        """Return what the contract's servers have under a key, such as `type`, in lower case."""
        servers = self.contract.get("servers")
        listed = (each for each in (servers if isinstance(servers, list) else ()) if isinstance(each, dict))
        return {str(each[key]).lower() for each in listed if key in each}


def is_data_contract(document: Any) -> bool:
    """Tell whether a document is a data contract, be it in a version or a standard that cannot be read."""
    if not isinstance(document, dict) or document.keys() & {"properties", "fields"}:
        return False
    return (
        document.get("kind") == "DataContract"
        or "dataContractSpecification" in document
        or _has_dataset(document)
        or ("apiVersion" in document and "schema" in document)
    )


def chosen_object(contract: Node, name: str | None) -> OdcsObject:
    """Return the object with this name, or the only one."""
    _check_version(contract)
    objects = contract.get("schema")
    if not objects:
        raise SchemaError("the contract has no `schema`, so it describes no data. Add an object there.")
    if not isinstance(objects, list) or not all(isinstance(o, dict) and o.get("name") for o in objects):
        raise SchemaError("`schema` must be a list of objects, each with a `name` and `properties`.")
    names = [str(each["name"]) for each in objects[:_MOST_LISTED]]
    if name is None and len(objects) > 1:
        raise SchemaError(
            f"the contract has several objects: {shortened(', '.join(names), 400)}. "
            f"Pick one by adding #{shortened(names[0])} to the file's name."
        )
    found = [each for each in objects if name in (None, str(each["name"]))]
    found = found or [each for each in objects if each.get("physicalName") == name]
    if len(found) != 1:
        problem = "several objects are named" if found else "there is no object"
        advice = " Rename one." if found else suggestion_or_list(name or "", names)
        raise SchemaError(f"{problem} `{shortened(name or '')}`.{advice}")
    return OdcsObject(contract, found[0])


def _has_dataset(document: Node) -> bool:
    return isinstance(document.get("dataset"), list) and bool(
        document.keys() & {"kind", "uuid", "apiVersion"}
    )


def _check_version(contract: Node) -> None:
    if "dataContractSpecification" in contract:
        raise SchemaError(
            "this is in the Data Contract Specification, and only the Open Data Contract Standard is read. "
            "Convert it with datacontract-cli: datacontract export odcs FILE"
        )
    stated = contract.get("apiVersion")
    version = _VERSION.fullmatch(str(stated).strip())
    if _has_dataset(contract) or (version and int(version[1]) < 3 and "schema" not in contract):
        raise SchemaError(
            "this is ODCS version 2, and only version 3 is read. "
            "In it, `dataset` and `columns` have become `schema` and `properties`."
        )
    if not version or int(version[1]) != 3:
        found = "none" if stated is None else shown(stated)
        raise SchemaError(f"only ODCS version 3 is read, and `apiVersion` is {found}. Write it like v3.2.0.")
