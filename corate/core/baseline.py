"""The baseline b = global mean + user bias + item bias (Koren, 2008)."""

from dataclasses import dataclass

import numpy as np

from corate.core.compiled import kernel, unsigned
from corate.core.csr import CSR
from corate.core.packing import Array


@dataclass(frozen=True)
class Baseline:
    """A user's bias follows from their row, so it is worked out wherever that row is."""

    mean: float
    item_bias: Array
    user_damping: float
    low: float
    high: float

    def user_biases(self, ratings: CSR) -> Array:
        if self.low == self.high:
            return np.zeros(len(ratings.ids))
        levels = ratings.levels.clip(self.low, self.high) - self.mean
        sums = _residual_sums(
            ratings.indptr, ratings.indices, ratings.codes, levels, self.item_bias
        )
        return bias(sums, ratings.lengths, self.user_damping)

    def of(self, user_biases: Array, items: Array) -> Array:
        return self.mean + user_biases + self.item_bias[items]


def bias(residual_sums: Array, counts: Array, damping: float) -> Array:
    return residual_sums / (counts + damping).clip(min=1)


@kernel
def _residual_sums(
    indptr: Array, items: Array, codes: Array, levels: Array, item_bias: Array
) -> Array:
    sums = np.empty(len(indptr) - 1)
    for row in range(len(sums)):
        total = 0.0
        for at in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
            total += levels[codes[at]] - item_bias[items[at]]
        sums[row] = total
    return sums
