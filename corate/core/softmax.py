"""A linear model of choice, fitted by softmax cross-entropy (McFadden's conditional logit).

A candidate x of a chooser with the features u scores xᵀ·W·(1, u). The loss is convex and W is
small, so Newton's method finds its minimum in about ten passes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from corate.core.compiled import kernel
from corate.core.packing import Array

_PENALTY, _CHOOSER_PENALTY = 10.0, 50.0  # on squared weights of standardised features
_MOST_STEPS, _TOLERANCE = 50, 1e-7
_DIGITS = 4  # rounding error in the features does not reach these


@dataclass(frozen=True)
class Choices:
    """Chooser c has the candidates `indptr[c]` up to `indptr[c + 1]`."""

    indptr: Array
    features: Array  # candidates × features, float32
    chosen: Array  # each candidate's weight as a hit
    choosers: Array  # choosers × their features

    @staticmethod
    def joined(parts: Sequence["Choices"]) -> "Choices":
        indptr = np.cumsum(np.concatenate([[0], *(np.diff(each.indptr) for each in parts)]))
        arrays = ((each.features, each.chosen, each.choosers) for each in parts)
        return Choices(indptr, *map(np.concatenate, zip(*arrays, strict=True)))


@dataclass(frozen=True)
class Weights:
    standard: Array  # features × (1 + the chooser's features), all standardised
    spreads: Array  # the features' standard deviations
    chooser_means: Array
    chooser_spreads: Array

    def of(self, choosers: Array) -> Array:
        """Each chooser's weights on the features as they are."""
        terms = _with_one((choosers - self.chooser_means) / self.chooser_spreads)
        # No matrix product: its last bits would depend on the number of choosers.
        weights = sum(terms[:, [at]] * column for at, column in enumerate(self.standard.T))
        return np.asarray(weights / self.spreads, np.float32)


def fit(choices: Choices) -> Weights:
    spreads, means = _spreads(choices.features), choices.choosers.mean(axis=0)
    chooser_spreads = _spreads(choices.choosers)
    shape = len(spreads), 1 + len(means)
    objective = _objective(choices, spreads, means, chooser_spreads)
    weights = np.zeros(shape)
    loss, gradient, hessian = objective(weights)
    for _ in range(_MOST_STEPS):
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < _TOLERANCE:
            break
        while (trial := objective(weights - step.reshape(shape)))[0] > loss + 1e-9 * abs(loss):
            step /= 2
        weights, (loss, gradient, hessian) = weights - step.reshape(shape), trial
    return Weights(
        weights.round(_DIGITS), *(each.round(6) for each in (spreads, means, chooser_spreads))
    )


def without(choices: Choices, fitted: Weights, dropped: Array) -> Weights:
    """Weights in which the other features make up for the `dropped`: the best ones by the loss's
    curvature at its minimum (Hassibi and Stork's Optimal Brain Surgeon). It takes one pass."""
    if not dropped.any():
        return fitted
    objective = _objective(choices, fitted.spreads, fitted.chooser_means, fitted.chooser_spreads)
    kept, weights = np.repeat(~dropped, fitted.standard.shape[1]), fitted.standard.flatten()
    rows = objective(fitted.standard)[2][kept]
    weights[kept] += np.linalg.solve(rows[:, kept], rows[:, ~kept] @ weights[~kept])
    weights[~kept] = 0
    return replace(fitted, standard=weights.reshape(fitted.standard.shape).round(_DIGITS))


def _objective(
    choices: Choices, spreads: Array, means: Array, chooser_spreads: Array
) -> Callable[[Array], tuple[float, Array, Array]]:
    """From standardised weights to the penalised loss, its gradient and its Hessian."""
    terms = _with_one((choices.choosers - means) / chooser_spreads)
    shape = len(spreads), terms.shape[1]
    penalties = np.broadcast_to(np.r_[_PENALTY, [_CHOOSER_PENALTY] * len(means)], shape)

    def objective(weights: Array) -> tuple[float, Array, Array]:
        given = choices.indptr, choices.features, choices.chosen, terms @ weights.T / spreads
        loss, gradients, covariances = _derivatives(*given, terms)
        gradient = gradients.T / spreads[:, None] + 2 * penalties * weights
        hessian = covariances.transpose(2, 0, 3, 1) / np.outer(spreads, spreads)[:, None, :, None]
        hessian = hessian.reshape(weights.size, -1) + np.diag(2 * penalties.ravel())
        return loss + float((penalties * weights**2).sum()), gradient.ravel(), hessian

    return objective


def _spreads(columns: Array) -> Array:
    """1 for a column that is constant, whose weight the penalty takes to 0."""
    spreads = np.array([column.std(dtype=np.float64) for column in columns.T])
    return np.where(spreads > 1e-4, spreads, 1.0)


def _with_one(columns: Array) -> Array:
    return np.column_stack([np.ones(len(columns)), columns])


@kernel
def _derivatives(
    indptr: Array, features: Array, chosen: Array, weights: Array, terms: Array
) -> tuple[float, Array, Array]:
    """`weights` and `terms` have a row for each chooser. With T terms and D features, this gives
    the loss, its gradient (T × D) and its Hessian (T × T × D × D)."""
    size, count = features.shape[1], terms.shape[1]
    loss, gradient, hessian = 0.0, np.zeros((count, size)), np.zeros((count, count, size, size))
    mean, hit, centred, spread = (
        np.empty(size),
        np.empty(size),
        np.empty(size),
        np.empty((size, size)),
    )
    for chooser in range(len(terms)):
        first, end = indptr[chooser], indptr[chooser + 1]
        scores = np.zeros(end - first)
        for row in range(first, end):
            for a in range(size):
                scores[row - first] += features[row, a] * weights[chooser, a]
        scores -= scores.max()
        shares, mass = np.exp(scores), chosen[first:end].sum()
        total = shares.sum()
        mean[:], hit[:], spread[:] = 0.0, 0.0, 0.0
        for row in range(first, end):
            share = shares[row - first] / total
            loss += chosen[row] * (np.log(total) - scores[row - first])
            for a in range(size):
                mean[a] += share * features[row, a]
                hit[a] += chosen[row] * features[row, a]
        for row in range(first, end):
            for a in range(size):
                centred[a] = features[row, a] - mean[a]
            for a in range(size):
                factor = mass * shares[row - first] / total * centred[a]
                for b in range(size):
                    spread[a, b] += factor * centred[b]
        for s in range(count):
            for a in range(size):
                gradient[s, a] += terms[chooser, s] * (mass * mean[a] - hit[a])
                for t in range(count):
                    for b in range(size):
                        hessian[s, t, a, b] += terms[chooser, s] * terms[chooser, t] * spread[a, b]
    return loss, gradient, hessian
