"""Fitting the baseline's biases."""

import numpy as np

from corate.core.baseline import Baseline, bias
from corate.core.csr import CSR
from corate.core.packing import Array
from corate.engine import Blocks
from corate.settings.model import PredictionSettings


def fit_baseline(
    rows: Blocks[CSR],
    item_counts: Array,
    item_sums: Array,
    span: tuple[float, float],
    settings: PredictionSettings,
) -> Baseline:
    """Item biases and user biases, in turn. Values count as within `span`."""
    if span[0] == span[1]:
        return Baseline(span[0], np.zeros(len(item_counts)), 0.0, *span)
    mean = float(item_sums.sum() / item_counts.sum())

    def given(raters_biases: Array | float) -> Baseline:
        residuals = item_sums - mean * item_counts - raters_biases
        item_bias = bias(residuals, item_counts, settings.item_bias_damping)
        return Baseline(mean, item_bias, settings.user_bias_damping, *span)

    baseline = given(0.0)
    for _ in range(settings.bias_passes - 1):
        baseline = given(_raters_biases(rows, baseline))
    return baseline


def _raters_biases(rows: Blocks[CSR], baseline: Baseline) -> Array:
    """For each item, the sum of its raters' biases."""

    def add_up(ratings: CSR) -> Array:
        biases = ratings.per_entry(baseline.user_biases(ratings))
        return np.bincount(ratings.indices, biases, len(baseline.item_bias))

    return rows.map(add_up).reduce(np.add)
