"""What lists have to beat: the most popular items, and those that are trending."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from corate.core.packing import Array
from corate.core.repeats import decay
from corate.core.scale import RatingScale
from corate.data.ids import encode_ids
from corate.data.interactions import Sources
from corate.engine import Blocks, Broadcast, Cache
from corate.evaluation.evaluator import Round, ndcg_of
from corate.evaluation.holdout import Fold
from corate.evaluation.outcomes import Criteria, Outcome, same_for_all
from corate.evaluation.partitions import all_rows
from corate.evaluation.splits import positive_rows, values_of
from corate.evaluation.truth import Truth

HALF_LIVES = (0.1, 0.3, 1, 3, 7, 14, 30, 90, 365)  # days
USUAL_HALF_LIFE = 7


def most_popular(fold: Fold, criteria: Broadcast[Criteria], cache: Cache) -> Blocks[Outcome]:
    """The items with the most raters. It predicts an item's mean rating."""
    counts = fold.counts
    outcomes = ranked_by(counts.raters, fold, criteria, cache)
    if fold.past.sources.interactions.feedback != "ratings":
        return outcomes
    overall = counts.rating_sums.sum() / counts.raters.sum()
    by_item = np.where(counts.raters, counts.rating_sums / counts.raters.clip(min=1), overall)
    means = cache.broadcast(by_item)

    def with_errors(truth: Truth, outcome: Outcome) -> Outcome:
        return replace(outcome, errors=means.value[truth.items] - truth.ratings)

    return fold.truth.zip(outcomes, with_errors)


def ranked_by(
    scores: Array, fold: Fold, criteria: Broadcast[Criteria], cache: Cache, everyone: bool = True
) -> Blocks[Outcome]:
    """Unless for `everyone`, lists are only made for users with something held out."""
    order = np.argsort(-scores, kind="stable").astype(np.int32)
    ranking = cache.broadcast(order[(criteria.value.offered & np.isfinite(scores))[order]])

    def work(truth: Truth) -> Outcome:
        active = np.bincount(truth.users, minlength=len(truth.due)) > 0
        wanted = truth.due if everyone else active
        return same_for_all(truth, wanted, ranking.value, criteria.value)

    return cache.persist(fold.truth.map(work))


def trends(
    sources: Sources, fold: Fold, scale: RatingScale | None, half_lives: Sequence[float]
) -> Array:
    """log Σ preference · ½^(age / half-life) over an item's rows before `fold.now`, guests' too.

    It has a row for each half-life, and is -inf for an item without such rows.
    """
    items, now, feedback = fold.past.items, fold.now, sources.interactions.feedback
    assert now is not None

    def add_up(_: int, chunks: Iterator[pa.Table]) -> Iterator[Array]:
        totals = np.zeros((len(half_lives), len(items.value)))
        for chunk in filter(len, chunks):
            times = chunk["time"].to_numpy()
            used = positive_rows(chunk, feedback) & (times < now)
            numbers, times = encode_ids(chunk["item"], items.value)[used], times[used]
            appeal = scale.preference(values_of(chunk)[used]) if scale else 1.0
            for total, half_life in zip(totals, half_lives, strict=True):
                total += np.bincount(numbers, appeal * decay(times, now, half_life), len(total))
        yield totals

    with np.errstate(divide="ignore"):
        # Rounded, so that the order in which rows were added breaks no tie.
        return np.log(all_rows(sources).map_partitions(add_up).reduce(np.add)).round(9)


def trending(sources: Sources, played: Round, half_life: float, cache: Cache) -> Blocks[Outcome]:
    scores = trends(sources, played.fold, played.criteria.value.scale, [half_life])[0]
    return ranked_by(scores, played.fold, played.criteria, cache)


def best_half_life(
    validation: Sequence[tuple[Sources, Fold]], criteria: Broadcast[Criteria], cache: Cache
) -> float | None:
    """The one with the best nDCG on these folds, each with the rows that its trends come from.

    It is None if the folds have no hit to tell by. A tie goes to the longer.
    """
    rounds = []
    for sources, fold in validation:
        scores = trends(sources, fold, criteria.value.scale, HALF_LIVES)
        outcomes = [ranked_by(each, fold, criteria, cache, everyone=False) for each in scores]
        rounds.append(Round(fold, criteria, dict(zip(map(str, HALF_LIVES), outcomes, strict=True))))
    found = ndcg_of(rounds) if rounds else {}
    if not any(found.values()):
        return None
    return max(reversed(HALF_LIVES), key=lambda half_life: found[str(half_life)])
