"""Finds a subject or an id whose request does not name its context, and deletes contexts."""

from registry.store.errors import Code, RegistryError
from registry.store.names import DEFAULT_CONTEXT, context_name, split_context
from registry.store.records import Show, StoredSchema
from registry.store.tables import Tables


def schemas_with_id(tables: Tables, id: int, subject: str) -> list[StoredSchema]:
    """Return the schemas that an id may mean, the likeliest first. `subject` may be a context alone.

    Clients send a subject without its context. If the default context's subject of that name does not hold
    the id, those of other contexts that do are meant. Otherwise the subject is only a hint.
    """
    context, name = split_context(subject)
    own = tables.schema(id, context)
    if context == DEFAULT_CONTEXT and name and not (own and tables.versions_holding(name, own)):
        elsewhere = filter(None, (tables.schema(id, each) for each in tables.contexts()))
        if held := [each for each in elsewhere if tables.versions_holding(each.context + name, each)]:
            return held
    return [own] if own else []


def in_any_context(tables: Tables, subject: str) -> str:
    """Return a subject. If it has no context and no version, return the first of its name that has both."""
    if split_context(subject)[0] != DEFAULT_CONTEXT or tables.newest(subject, Show.ALL):
        return subject
    return next((each + subject for each in tables.contexts() if tables.newest(each + subject)), subject)


def delete_context(tables: Tables, context: str) -> None:
    if context == DEFAULT_CONTEXT:
        raise RegistryError(Code.INVALID_SUBJECT, "The default context cannot be deleted.")
    if tables.subjects(context, Show.ALL, slice(0, 1)):
        problem = (
            f"The context '{context_name(context)}' is not empty. Delete its subjects permanently first."
        )
        raise RegistryError(Code.CONTEXT_NOT_EMPTY, problem)
    tables.delete_context(context)
