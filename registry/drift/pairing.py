"""Pairs old fields and union branches with new ones, where names alone do not decide."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from msgspec.structs import replace

from registry.drift.kinds import Kind
from registry.drift.numbers import may_be_renamed
from registry.drift.type_changes import type_changes
from registry.model.types import Field, Record, String

# Bounds the work of suggesting renames when thousands of fields come and go at once.
_MAX_NAME_COMPARISONS = 40_000


def pair_fields(old: Sequence[Field], new: Sequence[Field]) -> dict[str, Field]:
    """Map each old field's name to the new field with that name, with it as an alias, or with its number."""
    old_names = {field.name for field in old}
    paired = {field.name: field for field in new if field.name in old_names}
    for field in new:
        if field.name not in old_names:
            free = [alias for alias in field.aliases if alias in old_names and alias not in paired]
            if free:
                paired[free[0]] = field
    by_number = {field.number: field for field in new if field.number and field.name not in old_names}
    for field in old:
        successor = by_number.get(field.number or 0)
        if successor and field.name not in paired and may_be_renamed(field, successor):
            paired[field.name] = successor
    return paired


def likely_renames(removed: Sequence[Field], added: Sequence[Field]) -> dict[str, str]:
    """Map each removed name to the added name that is most like it in spelling, type and annotations."""
    if not removed or not added:
        return {}
    letters = {field.name: _letter_pairs(field.name) for field in (*removed, *added)}
    respelled = {letters[field.name]: field for field in added}
    reach = max(_MAX_NAME_COMPARISONS // len(removed), 1)

    def likeness(old: Field, new: Field) -> float:
        same_type = not type_changes(old.type, new.type)
        notes = ((old.unit, new.unit), (old.meaning, new.meaning))
        same_notes = sum(was is not None and was == now for was, now in notes)
        spelling = _overlap(letters[old.name], letters[new.name])
        return spelling + 0.3 * same_type + 0.3 * same_notes + 2 * (new.name in old.aliases)

    found = {}
    for position, field in enumerate(removed):
        middle = position * len(added) // len(removed)
        candidates = list(added[max(middle - reach, 0) : middle + reach])
        if letters[field.name] in respelled:
            candidates.append(respelled[letters[field.name]])
        found[field.name] = max((likeness(field, other), other.name) for other in candidates)[1]
    return found


def _letter_pairs(name: str) -> frozenset[str]:
    letters = f" {''.join(filter(str.isalnum, name.casefold()))} "
    return frozenset(letters[at : at + 2] for at in range(len(letters) - 1))


def _overlap(first: frozenset[str], second: frozenset[str]) -> float:
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def pair_branches(old: Sequence[Field], new: Sequence[Field]) -> dict[int, int]:
    """Map the position of each surviving branch to its new position. It may be renamed or widened."""
    paired: dict[int, int] = {}
    uses = Counter(branch.name for branch in old) | Counter(branch.name for branch in new)
    _pair_equal(paired, old, new, lambda branch: None if uses[branch.name] > 1 else branch.name)
    _pair_equal(paired, old, new, lambda branch: replace(branch, name=""))
    taken = set(paired.values())
    lost = [(at, _traits(branch)) for at, branch in enumerate(old) if at not in paired]
    gained = [(at, _traits(branch)) for at, branch in enumerate(new) if at not in taken]
    ranked = sorted(
        (-_branch_likeness(old[before], new[after], _overlap(old_traits, new_traits)), before, after)
        for before, old_traits in lost
        for after, new_traits in gained
    )
    for score, before, after in ranked:
        if score and before not in paired and after not in taken:
            paired[before] = after
            taken.add(after)
    return paired


def _pair_equal(
    paired: dict[int, int], old: Sequence[Field], new: Sequence[Field], key: Callable[[Field], Hashable]
) -> None:
    taken = set(paired.values())
    free: dict[Hashable, list[int]] = {}
    for at, branch in enumerate(new):
        if at not in taken and (found := key(branch)) is not None:
            free.setdefault(found, []).append(at)
    for at, branch in enumerate(old):
        if at not in paired and (matches := free.get(key(branch))):
            paired[at] = matches.pop(0)


def _traits(branch: Field) -> frozenset[str]:
    """Return what identifies a branch: a record's field names and enum values, or an enum's values."""
    if not isinstance(branch.type, Record):
        return branch.enum or frozenset()
    fields = branch.type.fields
    tags = (f"{field.name}={value}" for field in fields for value in field.enum or ())
    return frozenset((*(field.name for field in fields), *tags))


def _branch_likeness(old: Field, new: Field, shared_traits: float) -> float:
    """Score how likely two branches are versions of one alternative. Zero means that they are not."""
    if isinstance(old.type, Record) and isinstance(new.type, Record):
        return shared_traits
    kinds = type_changes(old.type, new.type)
    if Kind.TYPE_CHANGED in kinds or isinstance(old.type, String) != isinstance(new.type, String):
        return 0
    return 1 + shared_traits + (not kinds) + (type(old.type) is type(new.type))
