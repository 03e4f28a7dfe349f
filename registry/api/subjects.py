"""The routes that list, read, register, check and delete subjects and their versions."""

from dataclasses import replace
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Query, Request, Response

from registry.api.parameters import READ, WRITE, Listed, Paging, Prefix, Seen, Store, Subject, VersionNumber
from registry.api.replies import MEDIA_TYPE, Reply, version_json
from registry.errors import InputError, SchemaError
from registry.store import Registry, deletion, lookup
from registry.store.contexts import in_any_context
from registry.store.errors import schema_not_found
from registry.store.identity import property_of
from registry.store.records import Show, Submission, Version
from registry.store.settings import real_name

router = APIRouter(tags=["subjects"])


@router.get("/subjects", dependencies=READ)
def list_subjects(store: Store, prefix: Prefix, show: Listed, page: Paging) -> Reply:
    with store.reading() as tables:
        return Reply(tables.subjects(prefix, show, page))


@router.post("/subjects/{subject}/versions", dependencies=WRITE)
def register(
    store: Store, subject: Subject, submission: Submission, normalize: bool = False, format: str = ""
) -> Reply:
    reply = version_json(_in_format(store, store.register(subject, submission, normalize=normalize), format))
    del reply["subject"]
    return Reply(reply)


@router.post("/subjects/{subject}", dependencies=READ)
def look_up(
    store: Store,
    subject: Subject,
    submission: Submission,
    show: Seen,
    normalize: bool = False,
    format: str = "",
) -> Reply:
    version = store.look_up(subject, submission, normalize=normalize, show=show)
    return Reply(version_json(_in_format(store, version, format)))


@router.get("/subjects/{subject}/versions", dependencies=READ)
def list_versions(
    store: Store,
    subject: Subject,
    show: Listed,
    page: Paging,
    negative: Annotated[bool, Query(alias="deletedAsNegative")] = False,
) -> Reply:
    with store.reading() as tables:
        subject = real_name(tables, subject)
        lookup.require_subject(tables, subject, Show.LIVE if show is Show.LIVE else Show.ALL)
        negated = tables.ids_in(subject, Show.DELETED) if negative else {}
        return Reply([-n if n in negated else n for n in tables.ids_in(subject, show)][page])


@router.get("/subjects/{subject}/versions/{version}", dependencies=READ)
def get_version(store: Store, subject: Subject, number: VersionNumber, show: Seen, format: str = "") -> Reply:
    with store.reading() as tables:
        version = lookup.find_version(
            tables, in_any_context(tables, real_name(tables, subject)), number, show
        )
    return Reply(version_json(_in_format(store, version, format)))


@router.get("/subjects/{subject}/versions/{version}/schema", dependencies=READ)
def get_version_text(
    store: Store, subject: Subject, number: VersionNumber, show: Seen, format: str = ""
) -> Response:
    with store.reading() as tables:
        version = lookup.find_version(
            tables, in_any_context(tables, real_name(tables, subject)), number, show
        )
    return Response(_in_format(store, version, format).schema.content.text, media_type=MEDIA_TYPE)


@router.get("/subjects/{subject}/versions/{version}/referencedby", dependencies=READ)
def list_referrers(store: Store, subject: Subject, number: VersionNumber, show: Seen, page: Paging) -> Reply:
    with store.reading() as tables:
        version = lookup.find_version(tables, real_name(tables, subject), number, Show.ALL)
        return Reply(tables.referrers(version.subject, version.number, show)[page])


@router.get("/subjects/{subject}/metadata", dependencies=READ)
def get_latest_with_metadata(
    store: Store,
    subject: Subject,
    show: Seen,
    key: Annotated[tuple[str, ...], Query()] = (),
    value: Annotated[tuple[str, ...], Query()] = (),
    format: str = "",
) -> Reply:
    if len(key) != len(value):
        raise InputError("Give one `value` for each `key`.")
    as_sent = dict(zip(key, value, strict=True))
    # The Python client encodes them twice.
    decoded = {unquote(name): unquote(text) for name, text in as_sent.items()}
    with store.reading() as tables:
        subject = real_name(tables, subject)
        lookup.require_subject(tables, subject, show)
        for wanted in (as_sent, decoded):
            for version in tables.newest_first(subject, show):
                if all(property_of(version.schema.content, name) == text for name, text in wanted.items()):
                    return Reply(version_json(_in_format(store, version, format)))
    raise schema_not_found("with that metadata")


@router.delete("/subjects/{subject}", dependencies=WRITE)
def delete_subject(request: Request, store: Store, subject: Subject, permanent: bool = False) -> Reply:
    with store.writing() as tables:
        numbers = deletion.delete_subject(tables, real_name(tables, subject), permanent=permanent)
    request.app.state.recent.invalidate()
    return Reply(numbers)


@router.delete("/subjects/{subject}/versions/{version}", dependencies=WRITE)
def delete_version(
    request: Request, store: Store, subject: Subject, number: VersionNumber, permanent: bool = False
) -> Reply:
    with store.writing() as tables:
        number = deletion.delete_version(tables, real_name(tables, subject), number, permanent=permanent)
    request.app.state.recent.invalidate()
    return Reply(number)


@router.post("/compatibility/subjects/{subject}/versions", dependencies=READ)
def check_against_level(
    store: Store, subject: Subject, submission: Submission, normalize: bool = False, verbose: bool = False
) -> Reply:
    return _check(store, subject, submission, None, normalize, verbose)


@router.post("/compatibility/subjects/{subject}/versions/{version}", dependencies=READ)
def check_against_version(
    store: Store,
    subject: Subject,
    number: VersionNumber,
    submission: Submission,
    normalize: bool = False,
    verbose: bool = False,
) -> Reply:
    return _check(store, subject, submission, number, normalize, verbose)


def _in_format(store: Registry, version: Version, format_: str) -> Version:
    if not format_:
        return version
    with store.reading() as tables:
        return replace(version, schema=lookup.in_format(tables, version.schema, format_))


def _check(
    store: Registry, subject: str, submission: Submission, number: int | None, normalize: bool, verbose: bool
) -> Reply:
    try:
        messages = store.check(subject, submission, number, normalize=normalize)
    except SchemaError as error:
        if not verbose:
            raise
        messages = [f"Invalid schema: {error}"]
    return Reply({"is_compatible": not messages} | ({"messages": messages} if verbose else {}))
