"""Similarity measures: each says which sums a pair needs, and how to finish them.

MapReduce calls these functions on arrays of pairs, and the kernels compile them for one pair.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

Real = Any  # a float, or an array of them
Values = Literal["preferences", "ratings"]
# What is subtracted from a value before it is summed. The first two only keep the sums small,
# so that they do not cancel; the last two are part of the measure.
Centre = Literal["nothing", "own_median", "scale_bottom", "user_mean", "baseline"]

RESOLUTION = 1e9
# A difference of sums is taken as zero when it is this small a share of them.
CANCELLATION = 1e-12


class Pair(NamedTuple):
    """Sums over the ratings x and y that two rows share, then facts about the whole rows."""

    n: Real
    xy: Real
    x: Real
    y: Real
    xx: Real
    yy: Real
    x_norm: Real
    y_norm: Real
    x_count: Real
    y_count: Real
    columns: Real


@dataclass(frozen=True)
class Measure:
    """`finish(pair, shrinkage)` is at most 1, and 0 where the measure is undefined."""

    finish: Callable[[Pair, float], Real]
    values: Values
    needs_moments: bool = False  # x, y, xx and yy as well as n and xy
    centre: Centre = "nothing"


def zero_unless(condition: Any, value: Real) -> Real:
    return np.where(condition, value, 0.0)


def steps_of(value: Real, resolution: float) -> Real:
    # Off-centre, because exact results such as 2⁻¹⁰ lie right on the usual boundary.
    return np.floor(value * resolution + 0.4871)


def settle(value: Real, resolution: float = RESOLUTION) -> Real:
    """Round, so that rounding error neither breaks a tie nor makes a zero positive."""
    return steps_of(value, resolution) / resolution


def damped(similarity: Real, evidence: Real, shrinkage: float) -> Real:
    return zero_unless(evidence > 0, similarity * evidence / (evidence + shrinkage))


def squared_distance(pair: Pair) -> Real:
    distance = pair.xx + pair.yy - 2 * pair.xy
    return zero_unless(distance > CANCELLATION * (pair.xx + pair.yy) / 100, distance)


def x_log_x(count: Real) -> Real:
    return zero_unless(count > 0, count * np.log(count))


def cosine(pair: Pair, shrinkage: float) -> Real:
    return zero_unless(pair.xy > 0, pair.xy / (pair.x_norm * pair.y_norm + shrinkage))


def pearson(pair: Pair, shrinkage: float) -> Real:
    x_spread = pair.n * pair.xx - pair.x * pair.x
    y_spread = pair.n * pair.yy - pair.y * pair.y
    x_varies = x_spread > CANCELLATION * pair.n * pair.xx
    y_varies = y_spread > CANCELLATION * pair.n * pair.yy
    correlation = (pair.n * pair.xy - pair.x * pair.y) / np.sqrt(x_spread * y_spread)
    return zero_unless(x_varies & y_varies, damped(correlation, pair.n, shrinkage))


def euclidean(pair: Pair, shrinkage: float) -> Real:
    return damped(1 / (1 + np.sqrt(squared_distance(pair))), pair.n, shrinkage)


def mean_squared_difference(pair: Pair, shrinkage: float) -> Real:
    return damped(pair.n / (pair.n + squared_distance(pair)), pair.n, shrinkage)


def jaccard(pair: Pair, shrinkage: float) -> Real:
    return pair.n / (pair.x_count + pair.y_count - pair.n + shrinkage)


def log_likelihood(pair: Pair, shrinkage: float) -> Real:
    both, x, y, total = pair.n, pair.x_count, pair.y_count, pair.columns
    cells = x_log_x(both) + x_log_x(x - both) + x_log_x(y - both) + x_log_x(total - x - y + both)
    margins = x_log_x(x) + x_log_x(total - x) + x_log_x(y) + x_log_x(total - y)
    ratio = np.maximum(2 * (cells - margins + x_log_x(total)), 0.0)
    # Sharing less than chance would give is no sign of likeness.
    return zero_unless(both * total > x * y, damped(ratio / (1 + ratio), both, shrinkage))


def shared_cosine(pair: Pair) -> Real:
    return zero_unless(pair.xy > 0, pair.xy / np.sqrt(pair.xx * pair.yy))


def adjusted_cosine(pair: Pair, shrinkage: float) -> Real:
    return damped(shared_cosine(pair), pair.n, shrinkage)


def residual_correlation(pair: Pair, shrinkage: float) -> Real:
    return damped(shared_cosine(pair), pair.n - 1, shrinkage)


MEASURES = {
    "cosine": Measure(cosine, "preferences"),
    "pearson": Measure(pearson, "ratings", True, "own_median"),
    "euclidean": Measure(euclidean, "ratings", True, "scale_bottom"),
    "msd": Measure(mean_squared_difference, "ratings", True, "scale_bottom"),
    "jaccard": Measure(jaccard, "preferences"),
    "log_likelihood": Measure(log_likelihood, "preferences"),
    "adjusted_cosine": Measure(adjusted_cosine, "ratings", True, "user_mean"),
    "pearson_baseline": Measure(residual_correlation, "ratings", True, "baseline"),
}
