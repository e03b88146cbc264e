"""Weighing neighbours, and collecting their votes for each user."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from corate.core import user_knn
from corate.core.csr import CSR, Pattern
from corate.core.item_knn import Inverse, choose, explain, inverted
from corate.core.neighbours import Neighbours
from corate.core.packing import Array
from corate.core.scale import Scale
from corate.core.scores import Scores
from corate.core.scoring import Scoring
from corate.core.weights import learned_weights, mean_differences
from corate.settings import Settings, override
from corate.spark.cache import Cache
from corate.spark.grid import against_all, beside, numbered
from corate.stages.gather import Gathered, gather
from corate.stages.matrix import AxisName, Matrix, UserBlock
from corate.stages.neighbours import in_full_blocks

if TYPE_CHECKING:
    from pyspark import RDD, Broadcast


@dataclass(frozen=True)
class Weigher:
    """Adds to neighbours what takes their rows to work out."""

    scale: Scale
    settings: Settings
    density: float = 0.0  # of the ratings, where the neighbours are users

    @property
    def relative_penalty(self) -> float:
        """In a dense table, some mix of users can imitate any row, its gaps included."""
        chosen = self.settings.neighbours.relative_regularisation
        return max(1.0, 10 * self.density) if chosen is None else chosen

    @property
    def needs_rows(self) -> bool:
        learned = self.settings.neighbours.weights == "learned"
        return learned or self.settings.prediction.formula == "offset"

    def __call__(self, neighbours: Neighbours, rows: CSR) -> Neighbours:
        chosen = self.settings.neighbours
        if chosen.weights == "learned":
            preferences = rows.with_levels(self.scale.preference(rows.levels))
            learned = learned_weights(
                neighbours,
                preferences,
                chosen.regularisation,
                self.relative_penalty,
                chosen.solver_steps,
                2 * self.settings.engine.block_ratings,
            )
            neighbours = replace(neighbours, learned=learned)
        if self.settings.prediction.formula == "offset":
            neighbours = replace(neighbours, offset=mean_differences(neighbours, rows))
        return neighbours


def scoring_for(matrix: Matrix, offered: Array, settings: Settings) -> Scoring:
    """`offered` says which items the rules allow."""
    chosen = settings.recommend
    return Scoring(
        settings.vote_depth,
        chosen.rank_by == "rating",
        settings.prediction.formula,
        settings.prediction.damping,
        matrix.scale,
        matrix.baseline,
        offered * matrix.items.counts.clip(min=1) ** float(chosen.popularity_exponent),
    )


def weigh(
    neighbours: RDD[Neighbours],
    rows: RDD[Any],
    matrix: Matrix,
    axis: AxisName,
    settings: Settings,
    cache: Cache,
) -> RDD[Neighbours]:
    weigher, lengths = Weigher(matrix.scale, settings), matrix.axes(axis)[0].counts
    gathered = gather(neighbours, rows, lengths, settings, cache)
    return cache.compute(gathered.map(lambda part: weigher(part.neighbours, part.rows)))


@dataclass(frozen=True)
class Voting:
    """What a table of neighbours gives, once it is weighed."""

    neighbours: RDD[Neighbours]
    votes: RDD[tuple[int, Scores]]  # keyed by user block, in parts
    answer: Callable[[RDD[Pattern]], RDD[tuple[int, Scores]]]  # votes on each block's given pairs


def poll_users(
    neighbours: RDD[Neighbours],
    matrix: Matrix,
    scoring: Broadcast[Scoring],
    settings: Settings,
    cache: Cache,
) -> Voting:
    """Weights and votes come from one join of the neighbours with their rows."""
    weigher = Weigher(matrix.scale, settings, matrix.density)
    unlearned = Weigher(matrix.scale, override(settings, {"neighbours.weights": "similarity"}))
    learned = settings.neighbours.weights == "learned"

    def vote(part: Gathered) -> tuple[int, Scores, Neighbours | None]:
        weighed = weigher(part.neighbours, part.rows)
        seen = part.marks or part.rows.like(weighed)
        votes = user_knn.poll(scoring.value, weighed, part.rows, seen)
        return part.block, votes, weighed if learned else None

    def predict(part: Gathered) -> tuple[int, Scores]:
        assert part.marks is not None
        weighed = unlearned(part.neighbours, part.rows)
        return part.block, user_knn.poll(scoring.value, weighed, part.rows, part.marks, True)

    def gathered(marks: RDD[Pattern] | None) -> RDD[Gathered]:
        return gather(neighbours, matrix.blocks, matrix.users.counts, settings, cache, marks)

    seen = None if matrix.bars_the_rated else matrix.blocks.map(lambda block: block.seen)
    polled: RDD[Any] = cache.compute(gathered(seen).map(vote))
    return Voting(
        polled.map(lambda part: part[2]) if learned else neighbours,
        polled.map(lambda part: part[:2]),
        lambda asked: gathered(asked).map(predict),
    )


def poll_items(
    neighbours: RDD[Neighbours],
    matrix: Matrix,
    scoring: Broadcast[Scoring],
    settings: Settings,
    cache: Cache,
) -> Voting:
    """Each block of users meets the whole table of weighed item neighbours."""
    neighbours = in_full_blocks(neighbours, len(matrix.items), settings, cache)
    raters, by_rating = matrix.items.counts, scoring.value.by_rating
    inverse = cache.compute(neighbours.map(lambda block: inverted(block, raters, by_rating)))

    def best(block: UserBlock, table: Iterator[list[Inverse]]) -> Pattern:
        return choose(scoring.value, block.ratings, block.seen, chain.from_iterable(table))

    def votes(asked: tuple[UserBlock, Pattern], table: Iterator[Neighbours]) -> Scores:
        return explain(scoring.value, asked[0].ratings, asked[1], table)

    def answer(pairs: RDD[Pattern]) -> RDD[tuple[int, Scores]]:
        return numbered(against_all(beside(matrix.blocks, pairs), neighbours, votes))

    chosen = cache.compute(against_all(matrix.blocks, inverse, best))
    return Voting(neighbours, cache.compute(answer(chosen)), answer)
