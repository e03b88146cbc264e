"""What is known of each item whoever asks: how many have it, how they like it, and its trends."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from corate.core.compiled import kernel
from corate.core.packing import Array
from corate.core.reshaping import EXACT_UNIT
from corate.core.timeline import DAY
from corate.core.visits import Visits

HALF_LIVES = 0.03, 0.25, 1.0, 4.0, 16.0, 64.0  # days
# For the slower ones there are two more trends. By visit, a large visit counts for less:
# 1 / √(its size). Among newcomers, only a user's first visit counts.
_SLOWER, _WEIGHINGS = HALF_LIVES[3:], ("by visit", "among newcomers")
TREND_NAMES = (
    *(f"trend over {days:g} days" for days in HALF_LIVES),
    *(f"trend {weighing} over {days:g} days" for weighing in _WEIGHINGS for days in _SLOWER),
)
_MEAN_DAMPING, _REPEAT_DAMPING = 10.0, 3.0


@dataclass(frozen=True)
class Trends:
    """It adds up across blocks, to the same bits in any order."""

    sums: Array  # items × TREND_NAMES: Σ preference × ½^(age / half-life)
    first: Array  # the time of each item's first row, or inf
    last: Array
    visits: Array  # how many have each item

    @staticmethod
    def of(visits: Visits, now: float, item_count: int) -> Trends:
        by_visit = np.float32(1) / np.sqrt(visits.sizes, dtype=np.float32)
        earliest = visits.back == visits.back[visits.per_entry(visits.indptr[:-1])]
        weights = np.column_stack([by_visit, earliest])
        rows = visits.indices, visits.times, visits.preferences, weights
        return Trends._of(rows, now, np.bincount(visits.indices, None, item_count))

    @staticmethod
    def of_guests(items: Array, times: Array, preferences: Array, now: float, count: int) -> Trends:
        """Their rows are in no user's visits."""
        weights = np.zeros((len(items), len(_WEIGHINGS)), np.float32)
        rows = items, times, preferences.astype(np.float32), weights
        return Trends._of(rows, now, np.zeros(count, np.int64))

    @staticmethod
    def _of(rows: tuple, now: float, visits: Array) -> Trends:
        sums = np.zeros((len(visits), len(TREND_NAMES)))
        first, last = np.full(len(visits), np.inf), np.full(len(visits), -np.inf)
        _add(rows, now, 1 / (DAY * np.array(HALF_LIVES)), sums, first, last)
        return Trends(sums, first, last, visits)

    def __add__(self, other: Trends) -> Trends:
        times = np.minimum(self.first, other.first), np.maximum(self.last, other.last)
        return Trends(self.sums + other.sums, *times, self.visits + other.visits)


@dataclass(frozen=True)
class ItemFeatures:
    names: tuple[str, ...]
    values: Array  # items × features, float32
    popularities: tuple[str, ...]  # the features whose best items are everyone's candidates
    heat: Array  # how much each item is in demand today
    repeats: Array  # how often a user who has the item comes back for it

    @staticmethod
    def of(raters: Array, preferences: Array, trends: Trends | None, now: float) -> ItemFeatures:
        """`preferences` has each item's sum of them."""

        def per_rater(totals: Array, damping: float) -> Array:
            return (totals + damping * totals.sum() / raters.sum()) / (raters + damping)

        columns = {
            "raters": np.log(0.1 + raters),
            "mean preference": per_rater(preferences, _MEAN_DAMPING),
            "unrated": raters == 0,
        }
        popularities, heat, repeats = ["raters"], raters, np.zeros(len(raters))
        if trends:
            popularities += TREND_NAMES[: len(HALF_LIVES)]
            columns |= dict(zip(TREND_NAMES, np.log(0.1 + trends.sums.T), strict=True))
            for name, times in (("first", trends.first), ("last", trends.last)):
                ages = np.where(np.isfinite(times), now - times, 0.0).clip(min=0) / DAY
                columns[f"days since its {name} row"] = np.log(0.1 + ages)
            heat = trends.sums[:, HALF_LIVES.index(1.0)]
            repeats = per_rater(trends.visits - raters, _REPEAT_DAMPING)
        values = np.column_stack([each.astype(np.float32) for each in columns.values()])
        others = (each.astype(np.float32) for each in (0.1 + heat, repeats))
        return ItemFeatures(tuple(columns), values, tuple(popularities), *others)

    def most_popular(self, offered: Array, count: int) -> Array:
        """A row for each of `popularities`, with up to `count` offered items, the highest first."""
        items = np.flatnonzero(offered).astype(np.uint32)

        def highest(name: str) -> Array:
            values = self.values[items, self.names.index(name)]
            least = np.partition(values, -count)[-count] if count < len(values) else -np.inf
            places = np.flatnonzero(values >= least)
            return items[places[np.argsort(-values[places], kind="stable")[:count]]]

        return np.array([*map(highest, self.popularities)])


@kernel
def _add(rows: tuple, now: float, rates: Array, sums: Array, first: Array, last: Array) -> None:
    """A row counts once at each of the `rates`, and with each of its weights at the slower ones."""
    items, times, preferences, weights = rows
    slower = len(_SLOWER)
    for row, item in enumerate(items):
        if np.isfinite(times[row]):
            first[item], last[item] = min(first[item], times[row]), max(last[item], times[row])
            for column in range(len(rates)):
                halvings = max(now - times[row], 0.0) * rates[column]
                if halvings < 30:
                    units = preferences[row] * np.exp2(-halvings) / EXACT_UNIT
                    sums[item, column] += np.rint(units) * EXACT_UNIT
                    for way in range(weights.shape[1] if column >= len(rates) - slower else 0):
                        weighed = np.rint(units * weights[row, way]) * EXACT_UNIT
                        sums[item, column + (way + 1) * slower] += weighed
