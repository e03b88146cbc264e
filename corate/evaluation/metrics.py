"""The metrics, and their confidence intervals from sums that add up across tasks."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, TypedDict

import numpy as np

from corate.core.packing import Array

RANKING = ("ndcg", "precision", "recall", "map", "hit_rate", "r_precision")
ERRORS = ("rmse", "mae")
Estimate = dict[str, float | None]  # value, low, high

_FEWEST_FOR_A_VERDICT = 10  # users
_DIGITS = 9  # beyond these, sums depend on how the users were partitioned


class Difference(TypedDict):
    value: float
    low: float | None
    high: float | None
    verdict: Literal["better", "worse", "unclear"]


def ranking_metrics(hits: Array, relevant: Array, n: int) -> dict[str, Array]:
    """Each user's figures, as trec_eval defines them for lists cut at n.

    `hits[user, place]` says whether that place holds one of the user's `relevant[user]` items.
    """
    places = np.arange(1, n + 1)
    gains, found = 1 / np.log2(places + 1), hits.sum(axis=1)
    return {
        "ndcg": hits @ gains / np.cumsum(gains)[np.minimum(relevant, n) - 1],
        "precision": found / n,
        "recall": found / relevant,
        "map": (hits * hits.cumsum(axis=1) / places).sum(axis=1) / relevant,
        "hit_rate": (found > 0).astype(float),
        "r_precision": (hits & (places <= relevant[:, None])).sum(axis=1) / relevant,
    }


@dataclass(frozen=True)
class Mean:
    """Σ totals / Σ counts over users, with the second moments that its interval needs.

    Users are what is sampled: one user's errors go together, so ratings are not independent.
    """

    moments: Array  # the Gram matrix of the columns 1, total, count

    @staticmethod
    def of(totals: Array, counts: Array | None = None) -> "Mean":
        ones = np.ones(len(totals))
        columns = np.array([ones, totals, ones if counts is None else counts])
        columns = columns[:, columns[2] > 0]
        return Mean(columns @ columns.T)

    def __add__(self, other: "Mean") -> "Mean":
        return Mean(self.moments + other.moments)

    @property
    def count(self) -> int:
        return round(self.moments[0, 2])

    @property
    def users(self) -> int:
        return round(self.moments[0, 0])

    @property
    def value(self) -> float:
        return float(self.moments[0, 1] / self.moments[0, 2])

    def margin(self, risk: float = 0.05) -> float:
        """Half the width of the interval that misses with this risk, by the normal law."""
        deviation = np.array([0, 1, -self.value])
        spread = max(deviation @ self.moments @ deviation, 0) * self.users / (self.users - 1)
        return NormalDist().inv_cdf(1 - risk / 2) * math.sqrt(spread) / self.count

    def estimate(self, metric: str) -> Estimate:
        """With a 95% interval. For RMSE the totals are squares."""
        value = self.value
        bounds = {"value": value}
        if self.users > 1 and metric != "full_lists":  # which is counted over everyone
            margin, most = self.margin(), 1 if metric in RANKING else math.inf
            bounds |= {"low": max(value - margin, 0), "high": min(value + margin, most)}
        finish = math.sqrt if metric == "rmse" else float
        return exact(value) | {name: round(finish(x), _DIGITS) for name, x in bounds.items()}


@dataclass(frozen=True)
class Paired:
    """One metric of two contenders, on the same users."""

    ours: Mean
    theirs: Mean
    gaps: Mean  # of each user's totals

    def __add__(self, other: "Paired") -> "Paired":
        return Paired(self.ours + other.ours, self.theirs + other.theirs, self.gaps + other.gaps)

    def difference(self, metric: str, risk: float = 0.05) -> Difference:
        """Ours minus theirs. The verdict is on ours."""
        unit = 1.0
        if metric == "rmse":  # √a − √b = (a − b) / (√a + √b)
            unit = math.sqrt(self.ours.value) + math.sqrt(self.theirs.value) or 1.0
        gap = self.gaps.value / unit
        found = Difference(value=round(gap, _DIGITS), low=None, high=None, verdict="unclear")
        if self.gaps.users >= _FEWEST_FOR_A_VERDICT:
            margin = self.gaps.margin(risk) / unit
            low, high = round(gap - margin, _DIGITS), round(gap + margin, _DIGITS)
            found["low"], found["high"] = low, high
            if low > 0 or high < 0:
                found["verdict"] = "better" if (low > 0) != (metric in ERRORS) else "worse"
        return found


def exact(value: float) -> Estimate:
    return {"value": round(float(value), _DIGITS), "low": None, "high": None}


def novelty(raters: Array, users: int) -> Array:
    """Bits of surprise in each item. One that nobody has counts as if one user had it."""
    return np.log2(max(users, 1) / raters.clip(min=1))


def catalogue_metrics(listings: Array) -> dict[str, Estimate]:
    """From the number of lists that each item is in. They are counted, so have no interval."""
    if not listings.any():
        return {"coverage": exact(0)}
    size = len(listings)
    gini = (2 * np.arange(size) + 1.0 - size) @ np.sort(listings) / size / listings.sum()
    return {"coverage": exact(np.count_nonzero(listings) / size), "concentration": exact(gini)}
