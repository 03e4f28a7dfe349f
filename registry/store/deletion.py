"""Soft deletes, which hide a version, and hard deletes, which remove a hidden one."""

from registry.store.errors import Code, RegistryError, subject_not_found
from registry.store.lookup import find_version
from registry.store.records import Show
from registry.store.settings import settings_of
from registry.store.tables import Tables

_ALREADY_DELETED = "was soft deleted. Set permanent=true to delete it for good."
_NOT_YET_DELETED = "was not deleted first before being permanently deleted. Soft delete it, then try again."


def delete_version(tables: Tables, subject: str, number: int, *, permanent: bool) -> int:
    version = find_version(tables, subject, number, Show.ALL)
    settings_of(tables, subject).require_writable()
    name = f"Subject '{subject}' Version {version.number}"
    if version.deleted and not permanent:
        raise RegistryError(Code.VERSION_SOFT_DELETED, f"{name} {_ALREADY_DELETED}")
    if permanent and not version.deleted:
        raise RegistryError(Code.VERSION_NOT_SOFT_DELETED, f"{name} {_NOT_YET_DELETED}")
    _delete(tables, subject, {version.number: version.schema.id}, permanent)
    return version.number


def delete_subject(tables: Tables, subject: str, *, permanent: bool) -> list[int]:
    everything, live = tables.ids_in(subject, Show.ALL), tables.ids_in(subject, Show.LIVE)
    if not everything:
        raise subject_not_found(subject)
    settings_of(tables, subject).require_writable()
    if not live and not permanent:
        raise RegistryError(Code.SUBJECT_SOFT_DELETED, f"Subject '{subject}' {_ALREADY_DELETED}")
    if live and permanent:
        raise RegistryError(Code.SUBJECT_NOT_SOFT_DELETED, f"Subject '{subject}' {_NOT_YET_DELETED}")
    ids = everything if permanent else live
    _delete(tables, subject, ids, permanent)
    return list(ids)


def _delete(tables: Tables, subject: str, ids: dict[int, int], permanent: bool) -> None:
    # Newest first, since a version may refer to an older one of its own subject.
    for number, id in sorted(ids.items(), reverse=True):
        # A soft-deleted schema can still be read by id, so what it refers to must stay readable too.
        if referrers := tables.referrers(subject, number, Show.ALL if permanent else Show.LIVE):
            raise RegistryError(
                Code.STILL_REFERENCED,
                f"One or more references exist to version {number} of '{subject}', from the schemas with "
                f"ids {referrers[:20]}. Delete those{' permanently' if permanent else ''} first.",
            )
        if permanent:
            tables.purge(subject, number, id)
        else:
            tables.mark(subject, number, deleted=True)
    if permanent and tables.newest(subject, Show.ALL) is None:
        tables.set(subject, "config", None)
        tables.set(subject, "mode", None)
