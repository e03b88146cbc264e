"""What someone without a history wants next, learned from the backtest's windows in time."""

from __future__ import annotations

import numpy as np

from corate.core import softmax
from corate.core.packing import Array
from corate.core.trends import TREND_NAMES, ItemFeatures
from corate.stages.backtest import MOST_USERS, Backtest, HeldOut
from corate.stages.learning import LEAST_USERS

DEMAND_WINDOWS = 2  # the latest of the backtest's
_NEWCOMER_PRIOR = 100.0  # everyone's hits count as those of this many newcomers
_HEAD = 15  # items by each kind of popularity
_MIXING_STEPS = 50
_NO_FEATURES = np.empty((1, 0))

Example = tuple[ItemFeatures, Array, Array]  # with the items to choose from, and each one's hits


def learn_demand(
    windows: list[Backtest], then: list[ItemFeatures], now: ItemFeatures
) -> Array | None:
    """Each item's chance, up to a factor.

    A fit to all items mostly learns to tell the long tail from the rest. So the head's chance is
    shared out anew among the head, from which lists are made. There, a second fit can follow a
    rising item but goes astray on few hits, and a mixture of the trends can do neither. Their
    geometric mean does better than either.
    """
    examples = [
        (features, window.past.items.counts > 0, _hits(window.outcome))
        for window, features in zip(windows, then, strict=True)
        if window.outcome.by_all.users >= LEAST_USERS
    ]
    if not examples:
        return None
    chances = _shares(examples, now.values)
    head = _head(now, now.values[:, now.names.index("unrated")] == 0)
    heads = [(features, _head(features, existed), hits) for features, existed, hits in examples]
    mean = np.sqrt(_shares(heads, now.values[head]) * _mixture(heads, now.values[head]))
    chances[head] = chances[head].sum() * mean / mean.sum()
    return chances / chances.max()


def _hits(outcome: HeldOut) -> Array:
    newcomers, everyone = outcome.by_newcomers, outcome.by_all
    hits = newcomers.users * newcomers.shares + _NEWCOMER_PRIOR * everyone.shares
    return hits * (min(everyone.users, MOST_USERS) / hits.sum())


def _head(features: ItemFeatures, among: Array) -> Array:
    return np.unique(features.most_popular(among, _HEAD))


def _shares(examples: list[Example], values: Array) -> Array:
    parts = [
        softmax.Choices(
            np.array([0, len(hits[items])]), features.values[items], hits[items], _NO_FEATURES
        )
        for features, items, hits in examples
    ]
    weights = softmax.fit(softmax.Choices.joined(parts)).of(_NO_FEATURES)
    logits = (values * weights).sum(axis=1, dtype=float)
    chances = np.exp(logits - logits.max())
    return chances / chances.sum()


def _mixture(examples: list[Example], values: Array) -> Array:
    """The weighted mean of the trends' shares that best explains the hits, found by EM."""
    trends = [*map(examples[0][0].names.index, TREND_NAMES)]

    def shares_by_trend(features: Array) -> Array:
        sums = np.exp(features[:, trends], dtype=float)
        return sums / sums.sum(axis=0)

    shares = np.vstack([shares_by_trend(features.values[items]) for features, items, _ in examples])
    hits = np.concatenate([hits[items] for _, items, hits in examples])
    weights = np.ones(len(trends))
    for _ in range(_MIXING_STEPS if hits.any() else 0):
        weights *= (hits / (shares @ weights)) @ shares / hits.sum()
    return (shares_by_trend(values) * weights.round(6)).sum(axis=1)
