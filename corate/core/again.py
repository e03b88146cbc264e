"""What a user may buy again: from how often and how lately they did, and from the item.

score = Σ over their purchases of 1 / √(1 + age / 30 days)
        × √(the item's repeat rate) × ⁴√(its purchases lately)
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from corate.core.entries import pair_keys
from corate.core.links import Links
from corate.core.packing import Array
from corate.core.ranked import summed
from corate.core.repeats import decay
from corate.core.reshaping import exact
from corate.core.timeline import DAY
from corate.core.visits import Visits

_PACE = 30 * DAY
_UNKNOWN_AGE = 3 * _PACE  # so it counts half, and does not pass for the latest
_SALES_HALF_LIFE = 14.0  # days
_PRIOR_PURCHASES = 5.0  # at the overall rate, which an item's repeat rate starts from


@dataclass(frozen=True)
class Repeats:
    """For each item. It adds up exactly."""

    purchases: Array
    buyers: Array
    lately: Array

    def __add__(self, other: Repeats) -> Repeats:
        return Repeats(
            self.purchases + other.purchases, self.buyers + other.buyers, self.lately + other.lately
        )

    @property
    def rate(self) -> float:
        """The share of purchases that are of an item which the user had bought before."""
        return float((self.purchases - self.buyers).sum() / max(self.purchases.sum(), 1))

    @property
    def factors(self) -> Array:
        repeats = self.purchases - self.buyers + _PRIOR_PURCHASES * self.rate
        return np.sqrt(repeats / (self.purchases + _PRIOR_PURCHASES)) * (self.lately + 0.1) ** 0.25


def freshness(times: Array, now: float) -> Array:
    """What a visit still counts for. A power of its age suits both groceries and gifts."""
    known = np.isfinite(times)
    ages = np.subtract(now, times, np.full(len(times), _UNKNOWN_AGE), where=known).clip(min=0)
    return exact((1 + ages / _PACE) ** -0.5)


def habits(purchases: Visits, now: float, item_count: int) -> tuple[Links, Repeats]:
    """Each user's items, with the summed freshness of their purchases."""
    keys = pair_keys(purchases.per_entry(purchases.ids), purchases.indices)
    pairs, sums = summed(purchases.ids, keys, freshness(purchases.times, now))
    lately = exact(decay(purchases.times, now, _SALES_HALF_LIFE))
    repeats = Repeats(
        np.bincount(purchases.indices, minlength=item_count),
        np.bincount(pairs.indices, minlength=item_count),
        np.bincount(purchases.indices, lately, item_count),
    )
    return Links(pairs.ids, pairs.indptr, pairs.indices, sums.astype(np.float32)), repeats
