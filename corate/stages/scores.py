"""Each user's affinities and predicted ratings, from user neighbours or from item neighbours."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from corate.core import item_knn, user_knn
from corate.core.csr import CSR, Pattern
from corate.core.neighbours import Neighbours
from corate.core.packing import Array
from corate.core.scores import Scores
from corate.core.scoring import Scoring
from corate.data.matrix import Matrix, UserBlock
from corate.engine import Blocks, Broadcast, Cache
from corate.settings import Settings
from corate.stages.blocks import block_size, neighbour_room
from corate.stages.gather import gather
from corate.stages.neighbours import NeighbourTable


def scoring_for(matrix: Matrix, boost: Array, depth: int, settings: Settings) -> Scoring:
    chosen, by_rating = settings.prediction, settings.recommend.rank_by == "rating"
    return Scoring(
        depth, by_rating, chosen.formula, chosen.damping, matrix.scale, matrix.baseline, boost
    )


@dataclass(frozen=True)
class _UserQuery:
    neighbours: Neighbours
    marks: Pattern

    @property
    def ids(self) -> Array:
        return self.marks.ids

    @property
    def named(self) -> Array:
        return self.neighbours.named

    def between(self, first: int, last: int) -> _UserQuery:
        return _UserQuery(self.neighbours.between(first, last), self.marks.between(first, last))


@dataclass(frozen=True)
class _Scorer:
    """All results are cut as `users` is."""

    table: NeighbourTable
    users: Blocks[UserBlock]
    matrix: Matrix
    scoring: Broadcast[Scoring]
    settings: Settings
    cache: Cache


@dataclass(frozen=True)
class UserScorer(_Scorer):
    """Each block of users gathers its neighbours' rows."""

    def best(self) -> Blocks[Scores]:
        return self._scores(self.users.map(lambda block: block.seen), answering=False)

    def of_pairs(self, pairs: Blocks[Pattern]) -> Blocks[Scores]:
        return self._scores(pairs, answering=True)

    def _scores(self, marks: Blocks[Pattern], answering: bool) -> Blocks[Scores]:
        scoring, table = self.scoring, self.table

        def score(query: _UserQuery, rows: CSR) -> Scores:
            return user_knn.score(scoring.value, query.neighbours, rows, query.marks, answering)

        queries = table.blocks.zip(marks, _UserQuery)
        return self.cache.compute(gather(queries, table.rows, score, Scores.joined, self.settings))


@dataclass(frozen=True)
class _Asked:
    ratings: CSR
    pairs: Pattern


@dataclass(frozen=True)
class ItemScorer(_Scorer):
    """Each block of users meets the whole table of item neighbours."""

    @cached_property
    def _blocks(self) -> Blocks[Neighbours]:
        return _in_full_blocks(self.table.blocks, len(self.matrix.items), self.settings, self.cache)

    def best(self) -> Blocks[Scores]:
        """Only the items are kept. The rest, six times as large, is worked out where it is used."""
        scoring, raters, cache = self.scoring, self.matrix.items.counts, self.cache
        by_rating = scoring.value.by_rating

        def rank(block: UserBlock, table: Iterator[list[item_knn.Inverse]]) -> Pattern:
            tiles = chain.from_iterable(table)
            return item_knn.rank(scoring.value, block.ratings, block.seen, tiles)

        inverse = self._blocks.map(lambda block: item_knn.inverted(block, raters, by_rating))
        scratch = Cache(cache.engine)
        ranked = cache.compute(self.users.cross(scratch.compute(inverse), rank))
        scratch.release()
        return self._explained(ranked)

    def of_pairs(self, pairs: Blocks[Pattern]) -> Blocks[Scores]:
        return self.cache.compute(self._explained(pairs))

    def _explained(self, pairs: Blocks[Pattern]) -> Blocks[Scores]:
        scoring = self.scoring

        def explain(asked: _Asked, table: Iterator[Neighbours]) -> Scores:
            return item_knn.explain(scoring.value, asked.ratings, asked.pairs, table)

        asked = self.users.zip(pairs, lambda block, own: _Asked(block.ratings, own))
        return asked.cross(self._blocks, explain)


Scorer = UserScorer | ItemScorer


def _in_full_blocks(
    neighbours: Blocks[Neighbours], count: int, settings: Settings, cache: Cache
) -> Blocks[Neighbours]:
    """The table in few blocks, as each costs a pass over the ratings. It comes cut as they are."""
    rows = max(block_size(cache.engine, settings) // neighbour_room(settings, "item", count), 1)
    blocks = -(-count // rows)
    if neighbours.num_partitions <= 2 * blocks:  # the shuffle would not pay
        return neighbours

    def split(block: Neighbours) -> Iterator[tuple[int, Neighbours]]:
        first, last = int(block.ids[0]), int(block.ids[-1])
        for key in range(first // rows, last // rows + 1):
            yield key, block.between(max(key * rows - first, 0), (key + 1) * rows - first)

    pieces = neighbours.flat_map(split)
    return cache.compute(
        cache.engine.cogroup(blocks, lambda _, own: Neighbours.stacked(own), pieces)
    )
