"""Finds a change in the form of a text: a trait that nearly all values had is lost, or the reverse."""

import re
import string

import numpy as np

from gate.model.value_drift import Drift, Evidence, ValueCheck
from gate.watch import shares
from gate.watch.arrays import Array, Floats, counts, ratio, spread
from gate.watch.measures import Measures
from gate.watch.review import Review
from gate.watch.texts import TEXT_BYTES

_SIGNS = "-/.,:_$%@+"
# The order is that of the stored shares.
_CHARACTERS = {
    "digits": string.digits.encode(),
    "small letters": string.ascii_lowercase.encode(),
    "capitals": string.ascii_uppercase.encode(),
    "a space": b" \t\r\n",
    **{f"a `{each}`": each.encode() for each in _SIGNS},
    "other signs": bytes(set(string.punctuation.encode()) - set(_SIGNS.encode())) + b"\xc2\xe2",
}
_TRAITS = (*_CHARACTERS, "the year first")
_DIGITS, _SMALL, _CAPITALS, _SLASH, _YEAR_FIRST = 0, 1, 2, 5, 15
_BITS = np.zeros(256, np.uint16)
for _bit, _bytes in enumerate(_CHARACTERS.values()):
    _BITS[list(_bytes)] = 1 << _bit

_MASKS = 1 << np.arange(len(_TRAITS), dtype=np.uint16)

_MOST_READ = 160
_NEARLY_ALL = 0.9
_LEAST_SHARE, _LEAST_SHARE_IF_MIXED = 0.05, 0.2
# Fewer new values than this are new codes, and not a new form.
_FEWEST_DISTINCT = 8
_EXAMPLE_EVERY = 64


def check(review: Review) -> list[Drift]:
    (paths, texts), before = review.sample.texts, review.before
    if not paths:
        return []
    some = texts.take(spread(texts.shape[1], _MOST_READ), axis=1)
    traits = _traits(some)
    count = counts(traits != 0)[:, None]
    # Most columns' values all have the same traits, so that nothing needs counting.
    common, any_ = np.bitwise_and.reduce(traits - (traits == 0), axis=1), np.bitwise_or.reduce(traits, axis=1)
    share = ((any_[:, None] & _MASKS) != 0).astype(np.float64)
    rows, mixed = np.nonzero((any_ & ~common)[:, None] & _MASKS)
    share[rows, mixed] = ratio(counts((traits[rows] & _MASKS[mixed, None]) != 0), count[rows, 0])
    usual = before.traits.rows(paths, shares.SHARE, len(_TRAITS))
    was_settled = (usual["low"] >= _NEARLY_ALL) | (usual["high"] <= 1 - _NEARLY_ALL)
    is_wiped = (share == 0) & (usual["low"] > 0.3)
    unusual = shares.is_unusual(usual, share, count, _LEAST_SHARE) & (was_settled | is_wiped)
    unusual &= (usual["low"] == usual["high"]) | (abs(share - usual["mean"]) > _LEAST_SHARE_IF_MIXED)
    learns, drifts = count >= shares.FEWEST_VALUES, []
    for row in np.flatnonzero(unusual.any(1)).tolist():
        trait = int((abs(shares.excess(usual[row], share[row])) * unusual[row]).round(1).argmax())
        _, mean, low, high = usual[row, trait].tolist()
        is_excused = review.is_excused(paths[row], ValueCheck.PATTERN, share[row, trait], low, high)
        if not is_excused and (
            drift := _drift(review, row, trait, usual[row], mean, float(share[row, trait]))
        ):
            learns[row] = False
            drifts.append(drift)
    shares.learn(usual, share, learns, review.fading)
    review.history.traits = before.traits.updated(paths, usual)
    refreshed = np.flatnonzero(learns[:, 0] & (usual["windows"][:, 0] % _EXAMPLE_EVERY == 1)).tolist()
    if refreshed:
        review.history.forms = before.forms | {paths[row]: _form(some[row], traits[row]) for row in refreshed}
    return drifts


def _traits(texts: Array) -> Array:
    """Return each text's traits as bits. Null has none."""
    characters = np.ascontiguousarray(texts).view(np.uint8).reshape(*texts.shape, TEXT_BYTES)
    # Most texts are short, and what follows their end is zeros.
    used = int(np.flatnonzero(characters.reshape(-1, TEXT_BYTES)[:, ::8].any(0)).max(initial=0))
    words = _BITS.take(characters[..., : 8 * (used + 1)]).view(np.uint64)
    folded = words[..., 0].copy()
    for place in range(1, words.shape[-1]):
        folded |= words[..., place]
    folded |= folded >> 32
    traits: Array = (folded | folded >> 16).astype(np.uint16)
    has_year = (
        (words[..., 0] == 0x0001_0001_0001_0001)
        & (characters[..., 4] == ord("-"))
        & (characters[..., 7] == ord("-"))
    )
    traits |= has_year.astype(np.uint16) << _YEAR_FIRST
    return traits


def _drift(review: Review, row: int, trait: int, usual: Array, before: float, after: float) -> Drift | None:
    path, texts, variety = (
        review.sample.texts.paths[row],
        review.sample.texts.values[row],
        review.measures.texts,
    )
    traits, is_gained = _traits(texts), after > before
    changed = (traits != 0) & ((traits >> trait & 1) == is_gained)
    distinct, always = len(np.unique(review.measures.hashes[row][changed])), usual["low"] >= _NEARLY_ALL
    was_a_date = always[_YEAR_FIRST] or (always[_SLASH] and always[_DIGITS] and usual["high"][_SMALL] == 0)
    is_other_case = trait in (_SMALL, _CAPITALS) and abs(after - before) > _NEARLY_ALL and distinct > 1
    is_varied = distinct >= _FEWEST_DISTINCT and not variety.is_clustered[row]
    if not (was_a_date or is_other_case or is_varied):
        return None
    cause = "another format"
    if was_a_date:
        cause = "another format of date"
    elif trait in (_SMALL, _CAPITALS) and (always[_SMALL] or always[_CAPITALS] or not is_gained):
        cause = "a change of case, which breaks joins"
    elif is_gained and always[_DIGITS] and not (usual["high"][[_SMALL, _CAPITALS]] > 0).any():
        cause = "a number that is formatted for people"
    name, rates = _TRAITS[trait], (before, after) if is_gained else (1 - before, 1 - after)
    having = f"{'have' if is_gained else 'lack'} {name}"
    sentence = f"{shares.percent(rates[1])} of its values {having}, and {shares.percent(rates[0])} used to"
    evidence = Evidence(
        sentence, f"{trait} {is_gained:d}", rates=rates, measure=f"share of values that {having}"
    )
    forms = review.before.forms.get(path, ""), _form(texts[changed], traits[changed])
    old, new = (f'the form "{each}"' for each in forms)
    return Drift(path, ValueCheck.PATTERN, old, new, cause, round(rates[1] - rates[0], 3), evidence=evidence)


def _form(texts: Array, traits: Array) -> str:
    """Return a typical text with 9 for each digit, and `a` or `A` for each letter."""
    kinds, sizes = np.unique(traits[traits != 0], return_counts=True)
    text = texts[traits == kinds[sizes.argmax()]][0].decode(errors="ignore")
    letters = (
        "9" if each.isnumeric() else "A" if each.isupper() else "a" if each.isalpha() else each
        for each in text
    )
    return re.sub(r"[^ -~¡-¿€]", "?", "".join(letters))


def marks(measures: Measures, drift: Drift) -> Floats | None:
    paths, texts = measures.sample.texts
    if drift.path not in paths:
        return None
    trait, is_gained = map(int, drift.evidence.subject.split())
    traits = _traits(texts[paths.index(drift.path)])
    return measures.for_all_rows(np.where(traits != 0, (traits >> trait & 1) == is_gained, np.nan))
