"""The peers of the accuracy benchmark. Each gets the best of a grid, picked on the test itself."""

import json
from collections.abc import Callable
from functools import partial
from heapq import nlargest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import lapack

from corate.core.packing import Array
from corate.core.timeline import DAY
from scripts.benchmarks.accuracy_tasks import Figures, N, Split, Task

_FINALISTS = 2  # of several random splits, the first picks those that go on to the others


class Tuned(NamedTuple):
    figures: Figures
    setting: dict[str, float]
    best_cold: float  # under the setting that is best for users without a history


def tuned_peers(splits: list[Split], cache: Path) -> dict[str, Tuned]:
    peers = {}
    for peer, grid in _grids(splits[0].task).items():
        if splits[0].task.kind == "random":
            grid = nlargest(_FINALISTS, grid, lambda run: cached(run, splits[0], cache)[0])
        means = {
            run: Figures.mean([Figures(*cached(run, split, cache)) for split in splits])
            for run in grid
        }
        best = max(means, key=lambda run: means[run].ndcg)
        peers[peer] = Tuned(means[best], best.keywords, max(each.cold for each in means.values()))
    return peers


def cached(run: partial[Any], split: Split, cache: Path) -> Any:
    name = "-".join(map(str, (split.fingerprint, run.func.__name__, *run.keywords.values())))
    file = cache / f"{name}.json"
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(run(split)))
    return json.loads(file.read_text())


def _grids(task: Task) -> dict[str, list[partial[Figures]]]:
    penalties = (15, 30, 60, 100, 200) if task.kind == "random" else (30, 100, 300, 1000)
    grids = {
        "most popular": [partial(trending, half_life=np.inf)],
        "ALS": [
            partial(als, factors=factors, regularization=regularization, alpha=alpha)
            for factors in (16, 64, 128)
            # These two only work well in proportion.
            for regularization, alpha in ((12, 2), (36, 6), (60, 2), (108, 9))
        ],
        "EASE": [partial(ease, penalty=penalty) for penalty in penalties],
    }
    if task.kind == "time":
        grids["EASE with decay"] = [
            partial(ease, penalty=penalty, half_life=half_life)
            for half_life in (3, 10, 30, 90)
            for penalty in (30, 100, 1000)
        ]
    if task.kind != "random":
        grids["trending"] = [
            partial(trending, half_life=half_life) for half_life in (0.1, 0.3, 1, 3, 7, 14, 30, 90)
        ]
    return grids


def trending(split: Split, half_life: float) -> Figures:
    totals = np.bincount(split.items.get_indexer(split.train["item"]), _weights(split, half_life))
    return _scored(split, lambda users: np.tile(totals, (len(users), 1)))


def als(split: Split, factors: int, regularization: float, alpha: float) -> Figures:
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(factors, regularization, alpha, random_state=0, num_threads=1)
    model.fit(_matrix(split), show_progress=False)
    return _scored(split, lambda users: model.user_factors[users] @ model.item_factors.T)


def ease(split: Split, penalty: float, half_life: float = np.inf) -> Figures:
    """Steck, 2019: X − X·P / diag(P), with P = (XᵀX + λI)⁻¹.

    Where users are fewer than items, X·P is found as (XXᵀ + λI)⁻¹·X.
    """
    rows = _matrix(split, half_life)
    if rows.shape[0] < rows.shape[1]:
        product = _inverse(rows @ rows.T, penalty) @ rows
        diagonal = (1 - np.asarray(rows.multiply(product).sum(axis=0))) / penalty
        return _scored(split, lambda users: rows[users].toarray() - product[users] / diagonal)
    inverse = _inverse(rows.T @ rows, penalty)
    inverse /= -inverse.diagonal().copy()
    np.fill_diagonal(inverse, 0)
    return _scored(split, lambda users: rows[users] @ inverse)


def svd(split: Split) -> float:
    import surprise

    return _rmse(split, surprise.SVD(random_state=0))


def knn_baseline(split: Split) -> float:
    import surprise

    options = {"name": "pearson_baseline", "user_based": False}
    return _rmse(split, surprise.KNNBaseline(sim_options=options, verbose=False))


def _rmse(split: Split, algorithm: Any) -> float:
    import surprise

    reader = surprise.Reader(rating_scale=split.train["rating"].agg(["min", "max"]).tolist())
    train, test = (side[["user", "item", "rating"]] for side in (split.train, split.test))
    algorithm.fit(surprise.Dataset.load_from_df(train, reader).build_full_trainset())
    return float(surprise.accuracy.rmse(algorithm.test(test.to_numpy()), verbose=False))


def _weights(split: Split, half_life: float) -> Array:
    """The peers learn from the same squared ratings as corate."""
    train, weights = split.train, np.ones(len(split.train))
    if "rating" in train:
        weights *= (train["rating"] / train["rating"].max()) ** 2
    if half_life < np.inf:
        weights *= 0.5 ** ((train["time"].max() - train["time"]) / DAY / half_life)
    return np.asarray(weights)


def _matrix(split: Split, half_life: float = np.inf) -> sparse.csr_matrix:
    """Users, in order of appearance, by items. Of a pair's rows the weightiest counts."""
    pairs = [pd.factorize(split.train["user"])[0], split.items.get_indexer(split.train["item"])]
    weights = pd.Series(_weights(split, half_life)).groupby(pairs).max()
    rows, columns = (weights.index.get_level_values(level) for level in (0, 1))
    # Products of smaller weights would be subnormal, which is very slow.
    return sparse.csr_matrix((weights.clip(lower=1e-6), (rows, columns)), dtype=np.float32)


def _inverse(gram: sparse.spmatrix, penalty: float) -> Array:
    dense = gram.toarray("F")
    dense += 1e-12  # likewise
    dense[np.diag_indices_from(dense)] += penalty
    upper = lapack.spotri(lapack.spotrf(dense, overwrite_a=True)[0], overwrite_c=True)[0]
    return np.ascontiguousarray(upper + np.triu(upper, 1).T)


def _scored(split: Split, scorer: Callable[[Array], Array]) -> Figures:
    """`scorer` gives some users' scores for every item. A user without a history is number -1,
    and only what `trending` gives them is used."""
    numbers = pd.Index(split.train["user"].unique()).get_indexer(split.asked)
    seen, lists = _matrix(split), []
    for users in np.array_split(numbers, len(numbers) // 1000 + 1):
        scores = np.array(scorer(users))
        if not split.task.again:
            places, items = seen[users].nonzero()
            warm = users[places] >= 0
            scores[places[warm], items[warm]] = -np.inf
        best = np.sort(np.argpartition(-scores, N)[:, :N])
        order = np.argsort(-np.take_along_axis(scores, best, 1), kind="stable")
        lists.append(np.take_along_axis(best, order, 1))
    return split.score(split.as_lists(np.vstack(lists)))
