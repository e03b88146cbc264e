"""Predicted ratings and scores for given pairs: a row for each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from corate.core.csr import Pattern
from corate.core.packing import Array
from corate.core.scores import Scores
from corate.data.ids import encode_ids
from corate.data.matrix import Matrix, UserBlock
from corate.data.tables import PREDICTIONS
from corate.engine import Blocks, Cache, Table
from corate.stages.blocks import by_user_block

PairScorer = Callable[[Blocks[Pattern]], Blocks[Scores]]


@dataclass(frozen=True)
class _Pairs:
    table: pa.Table  # as typed
    users: Array  # as numbers, with -1 for the unknown
    items: Array
    known: Pattern
    predicted: Array
    from_neighbours: Array
    scores: Array


def predict_pairs(
    pairs: Blocks[pa.Table],
    matrix: Matrix,
    predictor: PairScorer | None,
    scorer: PairScorer | None,
    cache: Cache,
) -> Table:
    """Without neighbours to speak for it, a pair gets the baseline. Without a `scorer`, its score
    is the `predictor`'s affinity. An unknown user or item scores 0."""
    item_ids, baseline, has_ratings = matrix.items.ids, matrix.baseline, matrix.has_ratings

    def numbered(block: UserBlock, given: pa.Table | None) -> _Pairs:
        table = (PREDICTIONS.empty_table() if given is None else given).select(["user", "item"])
        rows = encode_ids(table["user"], block.user_ids)
        items = encode_ids(table["item"], item_ids.value)
        users, known = (
            np.where(rows < 0, -1, block.ratings.ids[rows].astype(int)),
            (rows | items) >= 0,
        )
        biases = baseline.user_biases(block.ratings)[rows] * (rows >= 0)
        expected = baseline.mean + biases + baseline.item_bias[items] * (items >= 0)
        asked = Pattern.from_pairs(block.ratings.ids, users[known], items[known])
        nothing = np.zeros(len(table), bool), np.zeros(len(table))
        return _Pairs(
            table, users, items, asked, expected.clip(baseline.low, baseline.high), *nothing
        )

    def with_predictions(own: _Pairs, answers: Scores) -> _Pairs:
        (found, places), predicted = answers.find(own.users, own.items), own.predicted.copy()
        predicted[found] = answers.predicted[places]
        return replace(own, predicted=predicted, from_neighbours=found)

    def with_scores(own: _Pairs, answers: Scores) -> _Pairs:
        (found, places), scores = answers.find(own.users, own.items), np.zeros(len(own.table))
        scores[found] = answers.score[places]
        return replace(own, scores=scores)

    def decode(own: _Pairs) -> pa.Table:
        rating = pa.array(own.predicted) if has_ratings else pa.nulls(len(own.table), pa.float64())
        source = pa.array(["baseline", "neighbours"]).take(own.from_neighbours.astype(np.int8))
        return pa.table([*own.table.columns, rating, source, own.scores], PREDICTIONS.names)

    blocks = cache.compute(matrix.blocks.zip(by_user_block(pairs, matrix.source), numbered))
    asked = blocks.map(lambda own: own.known)
    scores = scorer and scorer(asked)
    if predictor:
        answers = predictor(asked)
        blocks, scores = blocks.zip(answers, with_predictions), scores or answers
    if scores:
        blocks = blocks.zip(scores, with_scores)
    return Table(cache.compute(blocks.map(decode)), PREDICTIONS)
