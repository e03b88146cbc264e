"""Predicted ratings for given pairs: a row for each, from neighbours or else the baseline."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from corate.core.csr import Pattern, pair_keys
from corate.core.packing import INDEX, Array
from corate.core.scores import Scores
from corate.core.scoring import Scoring
from corate.spark.cache import Cache
from corate.spark.grid import meet
from corate.spark.tables import Table
from corate.stages.blocks import route
from corate.stages.matrix import Matrix, numbers_of

if TYPE_CHECKING:
    from pyspark import RDD, Broadcast

SCHEMA = pa.schema(
    {
        "user": pa.string(),
        "item": pa.string(),
        "predicted_rating": pa.float64(),
        "source": pa.string(),
    }
)
_Pairs = tuple[pa.Table, Array, Array]  # as typed, then as numbers, with -1 for the unknown


def predict_pairs(
    pairs: RDD[pa.Table],
    matrix: Matrix,
    poll: Callable[[RDD[Pattern]], RDD[tuple[int, Scores]]] | None,
    scoring: Broadcast[Scoring],
    cache: Cache,
) -> Table:
    user_ids, item_ids, cuts = matrix.users.ids, matrix.items.ids, matrix.cuts
    has_ratings = matrix.has_ratings

    def split(table: pa.Table) -> Iterator[tuple[int, _Pairs]]:
        table = table.select(["user", "item"]).cast(pa.schema(list(SCHEMA)[:2]))
        users, items = (
            numbers_of(table["user"], user_ids.value),
            numbers_of(table["item"], item_ids.value),
        )
        for block, rows in route(users.clip(min=0), cuts):
            yield block, (table.take(rows), users[rows], items[rows])

    def asked(met: tuple[Any, ...]) -> Pattern:
        block, parts = met
        users, items = (
            np.concatenate([np.empty(0, int), *(part[i] for part in parts)]) for i in (1, 2)
        )
        known = (users >= 0) & (items >= 0)
        return Pattern.from_pairs(
            np.arange(*cuts[block : block + 2], dtype=INDEX), users[known], items[known]
        )

    def answer(met: tuple[Any, ...]) -> Iterator[pa.Table]:
        votes = Scores.stacked(met[2] if len(met) > 2 else [])
        return (_answers(part, votes, scoring.value, has_ratings) for part in met[1])

    routed = cache.keep(pairs.filter(lambda table: len(table) > 0).flatMap(split))
    sides: list[RDD[Any]] = [routed]
    if poll is not None:
        sides.append(poll(cache.compute(meet(matrix.block_count, routed).map(asked))))
    return Table(cache.compute(meet(matrix.block_count, *sides).flatMap(answer)), SCHEMA)


def _answers(pairs: _Pairs, votes: Scores, scoring: Scoring, has_ratings: bool) -> pa.Table:
    table, users, items = pairs
    baseline = scoring.baseline
    biases = baseline.user_bias[users] * (users >= 0) + baseline.item_bias[items] * (items >= 0)
    predicted = (baseline.mean + biases).clip(scoring.scale.low, scoring.scale.high)
    keys, answered = pair_keys(users, items), pair_keys(votes.user, votes.item)
    found = np.isin(keys, answered)
    predicted[found] = votes.predicted[np.searchsorted(answered, keys[found])]
    rating = pa.array(predicted) if has_ratings else pa.nulls(len(table), pa.float64())
    source = pa.array(["baseline", "neighbours"]).take(found.astype(np.int8))
    return pa.table([*table.columns, rating, source], SCHEMA.names)
