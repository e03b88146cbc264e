"""What is known of each item whoever asks: how many have it, how they like it, and its trends."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from corate.core.compiled import kernel
from corate.core.packing import Array
from corate.core.reshaping import EXACT_UNIT
from corate.core.timeline import DAY

HALF_LIVES = 0.03, 0.25, 1.0, 4.0, 16.0, 64.0  # days
_MEAN_DAMPING = 10.0


@dataclass(frozen=True)
class Trends:
    """It adds up across blocks, to the same bits in any order."""

    sums: Array  # items × half-lives: Σ preference × ½^(age / half-life)
    first: Array  # the time of each item's first row, or inf
    last: Array

    @staticmethod
    def of(items: Array, times: Array, preferences: Array, now: float, item_count: int) -> Trends:
        trends = Trends(
            np.zeros((item_count, len(HALF_LIVES))),
            np.full(item_count, np.inf),
            np.full(item_count, -np.inf),
        )
        rates = 1 / (DAY * np.array(HALF_LIVES))
        _add(items, times, preferences.astype(np.float32), now, rates, *vars(trends).values())
        return trends

    def __add__(self, other: Trends) -> Trends:
        times = np.minimum(self.first, other.first), np.maximum(self.last, other.last)
        return Trends(self.sums + other.sums, *times)


@dataclass(frozen=True)
class ItemFeatures:
    names: tuple[str, ...]
    values: Array  # items × features, float32
    popularities: tuple[str, ...]  # the features whose best items are everyone's candidates
    heat: Array  # how much each item is in demand today

    @staticmethod
    def of(raters: Array, preferences: Array, trends: Trends | None, now: float) -> ItemFeatures:
        """`preferences` has each item's sum of them."""
        mean = preferences.sum() / raters.sum()
        columns = {
            "raters": np.log(0.1 + raters),
            "mean preference": (preferences + _MEAN_DAMPING * mean) / (raters + _MEAN_DAMPING),
            "unrated": raters == 0,
        }
        popularities, heat = ["raters"], raters
        if trends:
            for days, sums in zip(HALF_LIVES, trends.sums.T, strict=True):
                popularities.append(f"trend over {days:g} days")
                columns[popularities[-1]] = np.log(0.1 + sums)
            for name, times in (("first", trends.first), ("last", trends.last)):
                ages = np.where(np.isfinite(times), now - times, 0.0).clip(min=0) / DAY
                columns[f"days since its {name} row"] = np.log(0.1 + ages)
            heat = trends.sums[:, HALF_LIVES.index(1.0)]
        values = np.column_stack([each.astype(np.float32) for each in columns.values()])
        return ItemFeatures(tuple(columns), values, tuple(popularities), np.float32(0.1 + heat))

    def most_popular(self, offered: Array, count: int) -> Array:
        """A row for each of `popularities`, with up to `count` offered items, the highest first."""
        items = np.flatnonzero(offered).astype(np.uint32)
        columns = (self.values[items, self.names.index(name)] for name in self.popularities)
        return np.array([items[np.argsort(-each, kind="stable")[:count]] for each in columns])


@kernel
def _add(
    items: Array,
    times: Array,
    preferences: Array,
    now: float,
    rates: Array,
    sums: Array,
    first: Array,
    last: Array,
) -> None:
    for row, item in enumerate(items):
        if np.isfinite(times[row]):
            first[item], last[item] = min(first[item], times[row]), max(last[item], times[row])
            for column in range(len(rates)):
                halvings = max(now - times[row], 0.0) * rates[column]
                if halvings < 30:
                    term = preferences[row] * 2.0**-halvings
                    sums[item, column] += np.rint(term / EXACT_UNIT) * EXACT_UNIT
