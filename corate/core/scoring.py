"""What user and item neighbours share: how their scores are ranked, and ratings predicted."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from corate.core.baseline import Baseline
from corate.core.compiled import inlined
from corate.core.contenders import contenders
from corate.core.formulas import predicted_rating
from corate.core.measures import RESOLUTION, settle
from corate.core.packing import INDEX, Array
from corate.core.scale import LIKED, RatingScale, Scale
from corate.core.scores import REASONS

PREFERENCE, TALLY, RATING = range(3)  # the columns of `Scoring.levels`
LIKE = 1 << 20  # a tally counts neighbours, and this much more for each who liked the item


class ScoreOptions(NamedTuple):
    """`Scoring` as kernels take it."""

    by_rating: bool
    resolution: float
    biased: bool
    damping: float
    low: float
    high: float
    mean: float
    user_bias: Array  # by row of the block
    item_bias: Array
    boost: Array
    most_boost: float
    boosts_differ: bool


class Best(NamedTuple):
    """Each user's best items so far, best first. An empty place has a score of -inf."""

    scores: Array
    items: Array


@dataclass(frozen=True)
class Scoring:
    depth: int  # best items to keep for each user
    by_rating: bool
    formula: str
    damping: float
    scale: Scale
    baseline: Baseline
    boost: Array  # multiplies each item's affinity; 0 bars the item

    def levels(self, rating: Array) -> Array:
        """For each level of the ratings: preference, tally, and the rating that predicts."""
        preference = self.scale.preference(rating)
        if self.formula == "baseline":  # the biases were fitted within the scale too
            rating = rating.clip(self.scale.low, self.scale.high)
        liked = preference >= LIKED if isinstance(self.scale, RatingScale) else preference > 0
        return np.column_stack([preference, 1.0 + LIKE * liked, rating])

    def options(self, user_bias: Array) -> ScoreOptions:
        scale, biased = self.scale, self.formula == "baseline"
        return ScoreOptions(
            self.by_rating,
            scale.resolution if self.by_rating and isinstance(scale, RatingScale) else RESOLUTION,
            biased,
            float(self.damping * biased),
            float(scale.low),
            float(scale.high),
            float(self.baseline.mean),
            user_bias,
            self.baseline.item_bias,
            self.boost,
            float(self.boost.max()),
            bool(np.ptp(self.boost)),
        )

    def blank(self, user_count: int) -> Best:
        shape = user_count, min(self.depth, len(self.boost))
        return Best(np.full(shape, -np.inf), np.zeros(shape, INDEX))


@inlined
def predict(options: ScoreOptions, row: int, item: int, total: float, weight: float) -> float:
    baseline = options.mean + options.user_bias[row] + options.item_bias[item]
    return predicted_rating(total, weight, baseline, options.damping, options.low, options.high)


@inlined
def boost_of(options: ScoreOptions, item: int) -> float:
    return options.boost[item] if options.boosts_differ else options.most_boost


@inlined
def rating_score(options: ScoreOptions, row: int, item: int, total: float, weight: float) -> float:
    """A predicted rating to rank by, or -inf where there is none or the item is barred."""
    if weight == 0 or boost_of(options, item) <= 0:
        return -np.inf
    return predict(options, row, item, total, weight)


@inlined
def best_places(
    best: Best, options: ScoreOptions, row: int, scores: Array, count: int, places: Array
) -> int:
    """Write to `places` which of the first `count` scores may enter the row, and say how many."""
    margin, held = 2 / options.resolution, best.scores[row, -1]
    floor = max(held, options.low) - margin if options.by_rating else max(held - margin, 0.0)
    return contenders(scores, count, floor, best.scores.shape[1], margin, places)


@inlined
def offer(best: Best, options: ScoreOptions, row: int, item: int, score: float) -> None:
    """`score` is a predicted rating, or an affinity with its boost."""
    score = settle(score, options.resolution)
    if not (score > 0 or options.by_rating):
        return
    scores, items = best
    depth = place = scores.shape[1]
    while place:
        held = scores[row, place - 1]
        if held > score or (held == score and items[row, place - 1] < item):
            break
        if place < depth:
            scores[row, place], items[row, place] = held, items[row, place - 1]
        place -= 1
    if place < depth:
        scores[row, place], items[row, place] = score, item


@inlined
def offer_reason(because: Array, terms: Array, pair: int, own: int, term: float) -> None:
    """Keep a pair's largest positive terms, largest first. Ties go to the lower number."""
    for column in range(REASONS):
        held, held_term = because[pair, column], terms[pair, column]
        if term > held_term or (term == held_term > 0 and own < held):
            because[pair, column], terms[pair, column] = own, term
            own, term = held, held_term
