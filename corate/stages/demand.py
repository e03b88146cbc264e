"""What someone without a history wants next, learned from the backtest's windows in time."""

from __future__ import annotations

import numpy as np

from corate.core import softmax
from corate.core.packing import Array
from corate.core.trends import ItemFeatures
from corate.stages.backtest import MOST_USERS, Backtest, Outcome
from corate.stages.learning import LEAST_USERS

_NEWCOMER_PRIOR = 100.0  # everyone's hits count as those of this many newcomers
_HEAD = 60  # items by each kind of popularity
_NO_FEATURES = np.empty((1, 0))

Example = tuple[ItemFeatures, Array, Array]  # with the items to choose from, and each one's hits


def learn_demand(
    windows: list[Backtest], then: list[ItemFeatures], now: ItemFeatures
) -> Array | None:
    """Each item's chance, up to a factor.

    A fit to all items mostly learns to tell the long tail from the rest. So a second one shares
    out the head's chance among the head, from which lists are made.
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
    chances[head] = chances[head].sum() * _shares(heads, now.values[head])
    return chances / chances.max()


def _hits(outcome: Outcome) -> Array:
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
