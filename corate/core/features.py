"""From a candidate's signals to the ranker's features, and from those to its score."""

import numpy as np

from corate.core.compiled import kernel
from corate.core.measures import settle
from corate.core.packing import Array
from corate.core.retrieval import Retrieved

FORMS = "share of the best", "log share", "log"  # in which each signal enters; all are 0 at 0
_LOGIT_RESOLUTION = 1e5  # float32 features make nothing finer meaningful


def features_of(found: Retrieved, signals: Array, item_features: Array) -> Array:
    """A row for each of `found`: the `FORMS` of each of the `signals`, then the item's features."""
    return _features(found.indptr, found.ends, found.items, found.signals, signals, item_features)


def shares_of(
    found: Retrieved, features: Array, weights: Array, bonus: Array
) -> tuple[Array, Array]:
    """Each row's logit, with its item's `bonus`, and its softmax share of the user's candidates."""
    return _shares(found.indptr, found.ends, features, weights, bonus.take(found.items))


@kernel
def _features(
    indptr: Array, ends: Array, items: Array, values: Array, signals: Array, item_features: Array
) -> Array:
    width = 3 * len(signals)
    features = np.zeros((len(items), width + item_features.shape[1]), np.float32)
    best, one = np.empty(len(signals), np.float32), np.float32(1)
    for user in range(len(ends)):
        best[:] = 1e-9
        for row in range(indptr[user], ends[user]):
            for at, signal in enumerate(signals):
                best[at] = max(best[at], values[row, signal])
        for row in range(indptr[user], indptr[user + 1]):
            for at, signal in enumerate(signals):
                value = values[row, signal]
                if value > 0:
                    share = min(value / best[at], one)
                    features[row, 3 * at] = share
                    features[row, 3 * at + 1] = np.log(one + share * np.float32(50))
                    features[row, 3 * at + 2] = np.log(one + value * np.float32(1000))
            for at in range(item_features.shape[1]):
                features[row, width + at] = item_features[items[row], at]
    return features


@kernel
def _shares(
    indptr: Array, ends: Array, features: Array, weights: Array, bonus: Array
) -> tuple[Array, Array]:
    logits, shares = np.empty(len(features)), np.empty(len(features))
    for user in range(len(ends)):
        highest, total = -np.inf, 0.0
        for row in range(indptr[user], indptr[user + 1]):
            even, odd = float(bonus[row]), 0.0  # two sums, as each addition waits for the last
            for at in range(1, features.shape[1], 2):
                even += features[row, at - 1] * weights[user, at - 1]
                odd += features[row, at] * weights[user, at]
            if features.shape[1] % 2:
                even += features[row, -1] * weights[user, -1]
            logits[row] = settle(even + odd, _LOGIT_RESOLUTION)
            highest = max(highest, logits[row]) if row < ends[user] else highest
        for row in range(indptr[user], indptr[user + 1]):
            shares[row] = np.exp(min(logits[row] - highest, 50.0))
            total += shares[row] * (row < ends[user])
        for row in range(indptr[user], indptr[user + 1]):
            shares[row] = settle(min(shares[row] / total, 1.0)) if total else 0.0
    return logits, shares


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
