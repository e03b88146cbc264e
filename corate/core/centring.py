"""From ratings to the values that a measure sums. It is plain NumPy, so MapReduce shares it."""

from dataclasses import dataclass

import numpy as np

from corate.core.measures import CANCELLATION, Centre
from corate.core.packing import Array
from corate.core.scale import Scale


@dataclass(frozen=True)
class Comparison:
    scale: Scale
    on_preferences: bool
    centre: Centre

    @property
    def is_by_user(self) -> bool:
        """Whether values are centred within each user's row, even to compare items."""
        return self.centre in ("user_mean", "baseline")

    def values(self, ratings: Array) -> Array:
        """Before `centred`. Means and baselines are those of these values."""
        if self.on_preferences:
            return self.scale.preference(ratings)
        if self.is_by_user:
            return ratings.clip(self.scale.low, self.scale.high)
        return ratings - self.scale.low if self.centre == "scale_bottom" else ratings

    def centred(self, indptr: Array, values: Array) -> Array:
        """Row i holds `values[indptr[i]:indptr[i + 1]]`. A baseline is left to `residuals`."""
        bounds: Array = np.unique(indptr).astype(np.int64)
        firsts: Array = bounds[:-1]
        lengths: Array = np.diff(bounds)
        if self.centre == "user_mean":
            return residuals(values, np.repeat(np.add.reduceat(values, firsts) / lengths, lengths))
        if self.centre == "own_median":
            # Any of a row's own values keeps its sums small and star ratings exact. The median of
            # the first, middle and last also steps around a stray.
            three = values[np.array([firsts, firsts + (lengths - 1) // 2, firsts + lengths - 1])]
            return values - np.repeat(np.sort(three, axis=0)[1], lengths)
        return values


def residuals(values: Array, expected: Array) -> Array:
    differences = values - expected
    return np.where(np.abs(differences) <= CANCELLATION * np.abs(expected), 0.0, differences)
