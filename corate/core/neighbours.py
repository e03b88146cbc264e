"""A block of the neighbour table."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corate.core.csr import Pattern
from corate.core.measures import RESOLUTION
from corate.core.packing import Array


@dataclass(frozen=True)
class Neighbours(Pattern):
    """Each row's `indices` are its neighbours, nearest first."""

    ticks: Array  # settled similarities are whole multiples of 1 / RESOLUTION
    overlap: Array
    learned: Array  # empty where the weights are the similarities
    offset: Array  # empty unless the formula is "offset"

    @property
    def similarity(self) -> Array:
        return self.ticks / RESOLUTION

    @property
    def weight(self) -> Array:
        return self.learned if len(self.learned) else self.similarity

    @property
    def rank(self) -> Array:
        return (np.arange(1, self.size + 1) - self.per_entry(self.indptr[:-1])).astype(np.int32)

    def nearest(self, k: int) -> Self:
        return self if self.lengths.max(initial=0) <= k else self.where(self.rank <= k)

    @property
    def named(self) -> Array:
        """The rows and their neighbours."""
        return np.concatenate([self.ids, self.indices])
