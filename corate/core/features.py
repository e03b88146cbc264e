"""From a candidate's signals to the ranker's features, and from those to its score."""

from typing import Any, NamedTuple

import numpy as np

from corate.core.compiled import inlined, kernel
from corate.core.measures import settle
from corate.core.packing import Array
from corate.core.retrieval import Retrieved
from corate.core.vectors import prefetch

FORMS = "share of the best", "log share", "log"  # in which each signal enters; all are 0 at 0
_LOGIT_RESOLUTION = 1e5  # float32 features make nothing finer meaningful


class Scored(NamedTuple):
    """For each row of the retrieved items, and then for each user."""

    logits: Array
    shares: Array  # softmax over the user's candidates
    signalled: Array  # whether any signal speaks for it
    usual: Array  # the mean item features of the user's candidates


def features_of(found: Retrieved, signals: Array, item_features: Array, rows: Array) -> Array:
    """For `rows`, which come by user: the `FORMS` of each signal, then the item's features."""
    return _features(_arrays(found), signals, item_features, rows)


def score(
    found: Retrieved, signals: Array, item_features: Array, weights: Array, bonus: Array
) -> Scored:
    """`weights` has a row for each user, and `bonus` a term of the logit for each item."""
    return Scored(*_score(_arrays(found), signals, item_features, weights, bonus))


def _arrays(found: Retrieved) -> tuple[Array, ...]:
    return found.indptr, found.ends, found.items, found.signals


@inlined
def _find_best(found: tuple, signals: Array, user: int, best: Array) -> None:
    indptr, ends, _, values = found
    for at in range(len(signals)):
        best[at] = 1e-9
    for row in range(indptr[user], ends[user]):
        for at in range(len(signals)):
            best[at] = max(best[at], values[row, signals[at]])


@inlined
def _forms(value: Any, best: Any) -> tuple:
    one = np.float32(1)
    share = min(value / best, one)
    return share, np.log(one + share * np.float32(50)), np.log(one + value * np.float32(1000))


@kernel
def _features(found: tuple, signals: Array, item_features: Array, rows: Array) -> Array:
    indptr, _, items, values = found
    width, best, user = 3 * len(signals), np.empty(len(signals), np.float32), -1
    features = np.zeros((len(rows), width + item_features.shape[1]), np.float32)
    for place, row in enumerate(rows):
        while row >= indptr[user + 1]:
            user += 1
            _find_best(found, signals, user, best)
        for at, signal in enumerate(signals):
            if values[row, signal] > 0:
                for form, feature in enumerate(_forms(values[row, signal], best[at])):
                    features[place, 3 * at + form] = feature
        for at in range(item_features.shape[1]):
            features[place, width + at] = item_features[items[row], at]
    return features


@kernel
def _score(
    found: tuple, signals: Array, item_features: Array, weights: Array, bonus: Array
) -> tuple[Array, Array, Array, Array]:
    """The features are weighed as they are made: stored, they would take longer than all else."""
    indptr, ends, items, values = found
    width, count, best = (
        3 * len(signals),
        item_features.shape[1],
        np.empty(len(signals), np.float32),
    )
    logits, shares = np.empty(len(items)), np.empty(len(items))
    signalled, usual = np.zeros(len(items), np.bool_), np.zeros((len(ends), count))
    flat = item_features.ravel()
    for user in range(len(ends)):
        _find_best(found, signals, user, best)
        highest, total = -np.inf, 0.0
        for row in range(indptr[user], indptr[user + 1]):
            item, coming = items[row], items[min(row + 8, len(items) - 1)]
            prefetch(flat, coming * count)
            prefetch(flat, (coming + 1) * count - 1)
            prefetch(bonus, coming)
            personal, general = 0.0, float(bonus[item])
            for at, signal in enumerate(signals):
                if values[row, signal] > 0:
                    signalled[row] = True
                    for form, feature in enumerate(_forms(values[row, signal], best[at])):
                        personal += feature * weights[user, 3 * at + form]
            for at in range(count):
                general += item_features[item, at] * weights[user, width + at]
            logits[row] = settle(personal + general, _LOGIT_RESOLUTION)
            if row < ends[user]:
                highest = max(highest, logits[row])
                for at in range(count):
                    usual[user, at] += item_features[item, at]
        for at in range(count):
            usual[user, at] /= max(ends[user] - indptr[user], 1)
        for row in range(indptr[user], indptr[user + 1]):
            shares[row] = np.exp(min(logits[row] - highest, 50.0))
            total += shares[row] * (row < ends[user])
        for row in range(indptr[user], indptr[user + 1]):
            shares[row] = settle(min(shares[row] / total, 1.0)) if total else 0.0
    return logits, shares, signalled, usual


@kernel
def best_rows(indptr: Array, ends: Array, items: Array, scores: Array, count: int) -> Array:
    """Each user's `count` best rows, best first, with ties to the lower item. -inf is left out."""
    rows, size = np.empty(len(ends) * count + 1, np.int64), 0
    for user in range(len(ends)):
        first = size
        for row in range(indptr[user], ends[user]):
            if scores[row] == -np.inf:
                continue
            place = size
            while place > first and (scores[rows[place - 1]], items[row]) < (
                scores[row],
                items[rows[place - 1]],
            ):
                rows[place] = rows[place - 1]
                place -= 1
            rows[place], size = row, min(size + 1, first + count)
    return rows[:size]
