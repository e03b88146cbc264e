"""Predicted ratings. The three formulas are one weighted mean, with other shifts and damping:

    (λ·b + Σ s·(r + shift)) / (λ + Σ s)

| Formula | A neighbour's shift | λ |
| --- | --- | --- |
| weighted_mean | 0 | 0 |
| offset | the mean of own minus neighbour's rating, over what the two share | 0 |
| baseline | own bias minus the neighbour's | `prediction.damping` |
"""

import numpy as np

from corate.core.measures import Real


def predicted_rating(
    total: Real, weight: Real, baseline: float, damping: float, low: float, high: float
) -> Real:
    """`total` is Σ s·(r + shift) and `weight` is Σ s, which is positive."""
    return np.minimum(np.maximum((damping * baseline + total) / (damping + weight), low), high)
