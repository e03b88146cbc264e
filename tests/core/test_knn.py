"""Weights and scores on rows that are long or sparse enough to take each of their loops."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corate.core import gram_cache, item_knn, user_knn
from corate.core.baseline import Baseline
from corate.core.reshaping import transposed
from corate.core.scale import RatingScale
from corate.core.scoring import Scoring
from corate.core.topk import top_k
from corate.core.weights import learned_weights
from tests import reference
from tests.core.rows import LEVELS, as_table, random_rows, search_for

SHAPES = [(12, 0.5), (150, 0.45), (2000, 0.003)]


def nearest(rows, k):
    return top_k(rows, [rows], search_for(rows, "cosine", k))


def dense(rows, width, values):
    table = np.zeros((len(rows.ids), width))
    table[rows.per_entry(rows.ids), rows.indices] = values
    return table


@settings(max_examples=30)
@given(seed=st.integers(0, 2**32), steps=st.sampled_from([1, 2, 3, 40]))
def test_learned_weights_equal_reference(seed, steps):
    rng = np.random.default_rng(seed)
    rows = random_rows(rng, 25, *SHAPES[rng.integers(3)], LEVELS[rng.choice([0, 1, 4])])
    near, table = nearest(rows, 6), as_table(rows)
    expected = [
        weight
        for row, others in as_table(near, near.ticks).items()
        if others
        for weight in reference.ridge(table[row], [table[other] for other in others], 2, 0.5, steps)
    ]
    assert learned_weights(near, rows, 2, 0.5, steps) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("hub_count", [1, 7, 40])
def test_stored_products_do_not_change_weights(monkeypatch, hub_count):
    monkeypatch.setattr(gram_cache, "_STORE", 0)
    rows = random_rows(np.random.default_rng(0), 40, 150, 0.45, LEVELS[1])
    near, room = nearest(rows, 20), 40 * hub_count
    assert gram_cache.gram_cache(rows, near.indices, 20.0, 6, room).products.shape[1] >= min(
        hub_count, 30
    )
    plain = learned_weights(near, rows, 2, 0.5, 3)
    assert learned_weights(near, rows, 2, 0.5, 3, room) == pytest.approx(plain, abs=1e-12)


@pytest.mark.parametrize("by_rating", [False, True])
@pytest.mark.parametrize("axis", ["user", "item"])
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32))
def test_scores_equal_dense_products(axis, by_rating, seed):
    rng = np.random.default_rng(seed)
    width, density = SHAPES[rng.integers(3)]
    rows, scale = random_rows(rng, 60, width, density, LEVELS[1]), RatingScale(0.5, 5)
    baseline = Baseline(3.0, rng.normal(0, 0.2, width), 2.0, 0.5, 5)
    boost = rng.choice([[1.0] * 3, [0, 0.5, 1]][rng.integers(2)], width)
    scoring = Scoring(4, by_rating, "baseline", 1.0, scale, baseline, boost)
    near = nearest(rows if axis == "user" else transposed(rows, width), 9)
    near = replace(near, learned=rng.normal(0.5, 0.5, near.size))

    def summed(per_link, per_rating):
        links, ratings = dense(near, len(near.ids), per_link), dense(rows, width, per_rating)
        return links @ ratings if axis == "user" else ratings @ links.T

    biases = dense(rows, width, rows.values - 3 - baseline.item_bias[rows.indices]).sum(axis=1)
    expected = 3 + (biases / (rows.lengths + 2))[:, None] + baseline.item_bias
    residuals = rows.values - expected[rows.per_entry(rows.ids), rows.indices]
    expected += summed(near.similarity, residuals) / (1 + summed(near.similarity, 1))
    expected, support = expected.clip(0.5, 5), summed(1, 1)
    scores = expected if by_rating else summed(near.learned, scale.preference(rows.values)) * boost
    eligible = (support > 0) & (boost > 0) & (scores > 0) & (dense(rows, width, 1) == 0)
    ranked = np.argsort(-np.where(eligible, scores, 0).round(9), kind="stable")[:, :4]
    pairs = [(user, item) for user in range(60) for item in ranked[user] if eligible[user, item]]

    if axis == "user":
        found = user_knn.score(scoring, near, rows, rows)
    else:
        blocks = [near.between(5, width), near.between(0, 5)]
        raters = np.bincount(rows.indices, minlength=width)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(item_knn, "_WORTHWHILE_RUN", 2)
            tiles = [t for block in blocks for t in item_knn.inverted(block, raters, by_rating)]
        chosen = item_knn.rank(scoring, rows, rows, tiles)
        found = item_knn.explain(scoring, rows, chosen, blocks)
    assert list(zip(found.user, found.item, strict=True)) == pairs
    assert found.score == pytest.approx(scores[found.user, found.item], abs=1e-7)
    assert found.predicted == pytest.approx(expected[found.user, found.item])
    assert list(found.support) == list(support[found.user, found.item])
