"""The rating scale, and the preference that a rating or an event stands for."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from corate.core.measures import RESOLUTION
from corate.core.packing import Array

Damping = Literal["log", "sqrt", "none"]
LIKED = 0.45  # least preference that counts as liking: 3.5 of 5, or 7 of 10
_DISLIKED = 0.4  # a rating no further up the scale is a dislike: 2 of 5, or 4 of 10
_MOST_STRAYS = 1000
_HANDFUL = 10


@dataclass(frozen=True)
class Extremes:
    """The lowest and highest distinct values with their counts: a summary that adds up."""

    levels: Array
    counts: Array

    @staticmethod
    def of(values: Array, counts: Array | None = None) -> "Extremes":
        levels, codes = np.unique(values, return_inverse=True)
        totals = np.bincount(codes, counts, len(levels)).astype(np.int64)
        levels, totals = levels[totals > 0], totals[totals > 0]
        end = _MOST_STRAYS + 2
        if len(levels) > 2 * end:  # the middle's count goes to a level that is never a stray
            totals[end - 1] += totals[end:-end].sum()
            levels, totals = np.delete(levels, np.s_[end:-end]), np.delete(totals, np.s_[end:-end])
        return Extremes(levels, totals)

    def __add__(self, other: "Extremes") -> "Extremes":
        return Extremes.of(np.r_[self.levels, other.levels], np.r_[self.counts, other.counts])

    def span(self) -> tuple[float, float]:
        """Lowest and highest value, leaving out the rare ones that lie far beyond the rest."""
        total = int(self.counts.sum())
        if total < 8:  # too few to call any of them rare
            return (float(self.levels[0]), float(self.levels[-1])) if total else (0.0, 1.0)
        # In a large log, a lone value needs to lie less far out to be a mistake.
        return self._span(max(total // 10_000, 1), 1.0 if total < 1000 else 0.1)

    def rating_span(self) -> tuple[float, float]:
        """As `span`, and without a handful of values that lie a whole scale's width beyond it."""
        (low, high), total = self.span(), int(self.counts.sum())
        core_low, core_high = self._span(min(max(total // 1000, _HANDFUL), total // 10), 1.0)
        # Fewer than three levels may be but a part of the scale.
        if total < 8 or np.sum((self.levels >= core_low) & (self.levels <= core_high)) < 3:
            return low, high
        return max(low, core_low), min(high, core_high)

    def beyond(self, low: float, high: float) -> dict[str, int]:
        outside = (self.levels < low) | (self.levels > high)
        strays = zip(self.levels[outside], self.counts[outside], strict=True)
        return {f"{level:g}": int(count) for level, count in strays}

    def _span(self, rare: int, gap: float) -> tuple[float, float]:
        """Without those of the `rare` at either end that lie `gap` times the range beyond it."""
        rare = min(rare, _MOST_STRAYS)
        low = int(np.searchsorted(np.cumsum(self.counts), rare, "right"))
        high = (
            len(self.levels) - 1 - int(np.searchsorted(np.cumsum(self.counts[::-1]), rare, "right"))
        )
        width = self.levels[high] - self.levels[low] or abs(self.levels[high]) or 1.0
        far = np.diff(self.levels) > width * gap
        while high < len(far) and not far[high]:
            high += 1
        while low > 0 and not far[low - 1]:
            low -= 1
        return float(self.levels[low]), float(self.levels[high])

    def look_like_counts(self) -> bool:
        """Many whole numbers, most of which are tiny beside the top of the scale."""
        if len(self.levels) < 10 or self.levels[0] < 0 or (self.levels % 1).any():
            return False
        running = np.cumsum(self.counts * (self.levels > 0))
        return bool(10 * self.levels[np.searchsorted(running, running[-1] / 2)] < self.span()[1])


@dataclass(frozen=True)
class RatingScale:
    low: float
    high: float

    @property
    def resolution(self) -> float:
        """For `settle`: about nine significant digits of a rating."""
        return RESOLUTION / 10 ** np.floor(np.log10(max(abs(self.low), abs(self.high)) or 1.0))

    def clip(self, ratings: Array) -> Array:
        return np.clip(ratings, self.low, self.high)

    def preference(self, ratings: Array) -> Array:
        bottom = min(self.low, 0.0)
        if self.high == bottom:
            return np.zeros(len(ratings))
        places = (np.clip(ratings, bottom, self.high) - bottom) / (self.high - bottom)
        return np.where(places > _DISLIKED + 1e-9, places**2, 0.0)


@dataclass(frozen=True)
class EventScale:
    """Summed weights or counts, from `low` to `high`, of which `typical` is the geometric mean."""

    low: float = 0.0
    high: float = 1.0
    typical: float = 1.0
    damping: Damping = "none"

    def preference(self, totals: Array) -> Array:
        damp: Any = {"log": np.log1p, "sqrt": np.sqrt, "none": np.asarray}[self.damping]
        # Measured against a long tail, everything else would be too small for the penalties.
        unit = min(damp(self.high / self.typical), 2 * damp(1.0))
        return damp(np.minimum(totals, self.high) / self.typical) / unit


Scale = RatingScale | EventScale
