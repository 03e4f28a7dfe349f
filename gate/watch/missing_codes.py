"""Finds a common code that has vanished from a column, as when two states are merged."""

import numpy as np

from gate.model.value_drift import Drift, Evidence, Source, ValueCheck
from gate.watch import shares, sources
from gate.watch.arrays import Array, Floats, counts, equal_to, ratio
from gate.watch.measures import FEWEST_WINDOWS, Measures, named_like_ids
from gate.watch.review import Review

_SLOTS = 16
# A code's hash, or zero. It has been `absent` for so many windows, which were `owed` at least so many of it.
CODE = np.dtype([("hash", "<f8"), ("share", shares.SHARE), ("absent", "<f4"), ("owed", "<f4")])

_MOST_CODES = 64
_COMMON = 0.02
_ENOUGH_OWED, _ENOUGH_OWED_IN_A_SEGMENT = 14, 12
_PATIENCE = 3
_SHARED = 0.85
# A code must gain this many standard errors to be named as the one that took another's records.
_HEIRS_ERRORS = 2.5
_CHOSEN_EVERY = 32


def check(review: Review) -> list[Drift]:
    before, variety, all_paths = review.before, review.measures.texts, review.sample.texts.paths
    if before.windows < FEWEST_WINDOWS or before.windows % _CHOSEN_EVERY == 0:
        _choose(review)
    rows = [row for row, path in enumerate(all_paths) if path in review.history.names]
    if not rows:
        return []
    paths, count = tuple(all_paths[row] for row in rows), variety.size[rows, None]
    table = review.history.codes.rows(paths, CODE, _SLOTS)
    usual, used = table["share"], int(counts(table["hash"] != 0).max())
    share, hashes = np.zeros(table.shape), review.measures.hashes[rows]
    share[:, :used] = ratio(counts(hashes[:, None] == table["hash"][:, :used, None]), count)
    learns = (table["hash"] != 0) & (count >= shares.FEWEST_VALUES)
    is_steady = learns & (usual["low"] > 0.15 * usual["mean"]) & (usual["mean"] > 0.7 * _COMMON)
    is_steady &= usual["mean"] < 0.98
    is_steady &= usual["windows"] >= min(max(before.windows - FEWEST_WINDOWS, FEWEST_WINDOWS), 16)

    # Values that come in runs say only as much as there are runs.
    free = np.minimum(count[:, 0], variety.changes[rows] / np.maximum(1 - variety.share[rows], 1e-9))
    free = np.where(variety.share[rows] == 1, count[:, 0], free)[:, None]
    is_absent = is_steady & (share <= 0.03 * usual["low"])
    table["owed"] = (table["owed"] + usual["low"] * free) * is_absent
    table["absent"] = (table["absent"] + 1) * is_absent
    learns &= ~is_absent | (table["absent"] > _PATIENCE)
    drifts = []
    is_scarce = share < (usual["mean"] if sources.new_schemas(review) else 0.85 * usual["low"])
    for row, slot in np.argwhere(is_steady & is_scarce).tolist():
        code, (_, mean, low, high) = table[row, slot], usual[row, slot].tolist()
        if review.is_excused(paths[row], ValueCheck.MISSING_CODE, share[row, slot], low, high):
            learns[row, slot] = True
            continue
        source = None if is_absent[row, slot] else _left(review, rows[row], code["hash"], mean)
        if source or code["owed"] >= _ENOUGH_OWED:
            learns[row, slot] = False
            drift = _drift(review, paths[row], table[row], share[row], slot, count[row, 0])
            run = max(1, int(code["absent"]))
            drifts.append(drift.with_evidence(source=source, offsets=review.offsets(run)))
    learns = shares.without_onsets(
        usual, share, learns, lambda row, slot: equal_to(hashes[row], float(table["hash"][row, slot]))
    )
    shares.learn(usual, share, learns, review.fading)
    review.history.codes = review.history.codes.updated(paths, table)
    return drifts


def _choose(review: Review) -> None:
    """Give a slot to each common code that has none yet."""
    (paths, texts), variety, history = review.sample.texts, review.measures.texts, review.history
    are_codes = (variety.distinct <= np.minimum(_MOST_CODES, variety.size / 4)) & ~named_like_ids(paths)
    rows = np.flatnonzero(are_codes & (variety.distinct > 1) & ~variety.is_clustered).tolist()
    chosen, names = tuple(paths[row] for row in rows), dict(history.names)
    table = history.codes.rows(chosen, CODE, _SLOTS)
    for row, path, slots in zip(rows, chosen, table, strict=True):
        hashes, firsts, sizes = np.unique(review.measures.hashes[row], return_index=True, return_counts=True)
        own = dict(names.get(path, {}))
        for at in np.argsort(-sizes, kind="stable")[:_SLOTS].tolist():
            key, text = repr(float(hashes[at])), texts[row, firsts[at]].decode(errors="ignore")
            is_common = sizes[at] >= max(5, _COMMON * variety.size[row]) and key != "nan"
            is_date = sum(map(str.isdigit, text)) >= 6
            if is_common and not is_date and key not in own and len(own) < _SLOTS:
                slots["hash"][len(own)], own[key] = hashes[at], text
        if own:
            names[path] = own
    history.names, history.codes = names, history.codes.updated(chosen, table).only(names.__contains__)


def _left(review: Review, row: int, code: float, usual: float) -> Source | None:
    """Return the schemas or partitions that lack a code which the rest have about as often as usual."""
    hashes, variety = review.measures.hashes[row], review.measures.texts
    valid = hashes == hashes
    for by in sources.DIMENSIONS:
        ids, places = np.unique(
            sources.ids_of(review.sample, by)[review.sample.text_rows][valid], return_inverse=True
        )
        sizes, hits = np.bincount(places), np.bincount(places, hashes[valid] == code)
        free = min(1.0, variety.changes[row] / max(1.0, variety.size[row] * (1 - variety.share[row])))
        lacking = (hits == 0) & (sizes * usual * free >= _ENOUGH_OWED_IN_A_SEGMENT) & (ids >= 0)
        rest = usual * sizes[~lacking].sum()
        if lacking.any() and rest and abs(hits.sum() - rest) < 2.5 * np.sqrt(rest):
            # Segments that have codes of their own, as regions have towns, never had this one.
            own, others = hashes[valid][lacking[places]], hashes[valid][~lacking[places]]
            if np.isin(others[others != code], own).mean() > _SHARED:
                return sources.source_of(review, by, ids[lacking].tolist())
    return None


def _drift(review: Review, path: str, codes: Array, share: Floats, slot: int, count: int) -> Drift:
    names, usual = review.history.names[path], codes["share"]["mean"]
    subject, gains = repr(float(codes["hash"][slot])), share - usual
    name, cause = f'"{names[subject]}"', "it is merged or renamed, or its records are no longer sent"
    errors = gains * np.sqrt(count / np.maximum(usual, _COMMON))
    heir = errors.argmax()
    if gains[heir] > -0.6 * gains[slot] and errors[heir] > _HEIRS_ERRORS:
        cause = f'it is merged into "{names[repr(float(codes["hash"][heir]))]}"'
    before = float(usual[slot])
    evidence = Evidence("", subject, rates=(1 - before, 1 - float(share[slot])), measure=f"share of {name}")
    words = f"{name} in {shares.percent(before)} of records", "none"
    return Drift(path, ValueCheck.MISSING_CODE, *words, cause, round(before, 3), evidence=evidence)


def marks(measures: Measures, drift: Drift) -> Floats | None:
    """Mark the records that do not have the code."""
    if drift.path not in (paths := measures.sample.texts.paths):
        return None
    hashes = measures.hashes[paths.index(drift.path)]
    return measures.for_all_rows(1 - equal_to(hashes, float(drift.evidence.subject)))
