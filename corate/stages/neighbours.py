"""Finding each user's nearest users or, with the axes swapped, each item's nearest items."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from corate.core.baseline import Baseline
from corate.core.centring import Comparison, residuals
from corate.core.csr import CSR, Histogram, abreast
from corate.core.lookup import distinct, places_in
from corate.core.measures import MEASURES
from corate.core.neighbours import Neighbours
from corate.core.packing import Array
from corate.core.reshaping import transposed
from corate.core.topk import Search, top_k
from corate.data.matrix import Matrix, UserBlock, Users
from corate.data.tables import Axis
from corate.engine import Blocks, Cache
from corate.settings import Settings
from corate.stages.baseline import fit_baseline
from corate.stages.blocks import cut_to_fit, neighbour_room
from corate.stages.gather import Rows

_USERS_INDEXED = 1 << 21  # beyond this many, a task numbers anew those that its items have


@dataclass(frozen=True)
class NeighbourTable:
    blocks: Blocks[Neighbours]
    rows: Rows[CSR]  # the ratings, with a row for each user or item
    k: int

    def nearest(self, k: int) -> NeighbourTable:
        if k >= self.k:
            return self
        return NeighbourTable(self.blocks.map(lambda block: block.nearest(k)), self.rows, k)


def find_neighbours(
    axis: Axis, matrix: Matrix, users: Blocks[UserBlock], settings: Settings, cache: Cache
) -> NeighbourTable:
    """Of all items, or of the `users`, who are some or all of the matrix's."""
    if axis == "user":
        return _user_neighbours(matrix, users, settings, cache)
    return _item_neighbours(matrix, settings, cache)


def _user_neighbours(
    matrix: Matrix, users: Blocks[UserBlock], settings: Settings, cache: Cache
) -> NeighbourTable:
    rows = cache.compute(matrix.blocks.map(lambda block: block.ratings))
    compared, counts = _compared(matrix, settings), matrix.items.counts
    search = _search(settings, "user", counts, Histogram.of(counts), matrix.users.total)

    def nearest(block: UserBlock, candidates: Iterator[CSR]) -> Neighbours:
        return top_k(compared(block.ratings), map(compared, candidates), search)

    return NeighbourTable(
        cache.compute(users.cross(rows, nearest)), Rows(rows, matrix.size), search.k
    )


def _item_neighbours(matrix: Matrix, settings: Settings, cache: Cache) -> NeighbourTable:
    by_user, compared = matrix.blocks.map(lambda block: block.ratings), _compared(matrix, settings)
    rows = searched = cache.compute(_transposed(by_user, matrix, settings))
    if compared.how.is_by_user:
        searched = cache.compute(_transposed(by_user.map(compared), matrix, settings))
    users, centred = matrix.users, compared.how.is_by_user
    search = _search(settings, "item", np.empty(0), users.lengths, len(matrix.items))

    def nearest(queries: CSR, candidates: Iterator[CSR]) -> Neighbours:
        if not centred:
            queries, candidates = compared(queries), map(compared, candidates)
        return _among_own_users(queries, candidates, users, search)

    return NeighbourTable(
        cache.compute(searched.cross(searched, nearest)), Rows(rows, matrix.size), search.k
    )


def _search(settings: Settings, axis: Axis, counts: Array, sizes: Histogram, total: int) -> Search:
    chosen = settings.neighbours
    return Search(
        MEASURES[chosen.measure],
        settings.k_of(axis),
        counts,
        sizes,
        total,
        chosen.shrinkage,
        chosen.min_overlap,
        chosen.max_raters,
        settings.engine.block_ratings,
    )


def _among_own_users(
    queries: CSR, candidates: Iterator[CSR], users: Users, search: Search
) -> Neighbours:
    """The search, without an entry for every user where there are many."""
    if users.total <= _USERS_INDEXED:
        counts = np.zeros(users.total, np.int64)
        counts[users.crowded] = users.crowded_counts
        return top_k(queries, candidates, replace(search, column_counts=counts))
    own = distinct(queries.indices)
    counts = np.zeros(len(own) + 1, np.int64)
    counts[places_in(own, users.crowded)] = users.crowded_counts
    counts[-1] = 0  # all other users share this last column, which no query has
    renumbered = (block.with_columns(own) for block in candidates)
    return top_k(queries.with_columns(own), renumbered, replace(search, column_counts=counts))


@dataclass(frozen=True)
class _Compared:
    """Turns ratings into the values that the measure sums."""

    how: Comparison
    baseline: Baseline | None

    def __call__(self, ratings: CSR) -> CSR:
        rows = ratings.mapped(self.how.values)
        if self.baseline:
            biases = rows.per_entry(self.baseline.user_biases(rows))
            return rows.with_values(residuals(rows.values, self.baseline.of(biases, rows.indices)))
        if self.how.centre in ("user_mean", "own_median"):
            return rows.with_values(self.how.centred(rows.indptr, rows.values))
        return rows


def _compared(matrix: Matrix, settings: Settings) -> _Compared:
    chosen, counts = settings.neighbours, matrix.items.counts
    on_preferences = chosen.compared_values == "preferences" or not matrix.has_ratings
    how = Comparison(matrix.scale, on_preferences, MEASURES[chosen.measure].centre)
    if how.centre != "baseline":
        return _Compared(how, None)
    if not on_preferences:
        return _Compared(how, matrix.baseline)
    rows = matrix.blocks.map(lambda b: b.ratings.mapped(how.values))
    sums = rows.map(lambda own: np.bincount(own.indices, own.values, len(counts))).reduce(np.add)
    return _Compared(how, fit_baseline(rows, counts, sums, (0.0, np.inf), settings.prediction))


def _transposed(rows: Blocks[CSR], matrix: Matrix, settings: Settings) -> Blocks[CSR]:
    """Block i is partition i, with a row for each item of a range."""
    sizes = np.maximum(matrix.items.counts, neighbour_room(settings, "item", len(matrix.items)))
    if rows.engine.shares_memory:  # each task prepares every block anew, and none is in transit
        sizes = sizes / 2
    elif matrix.users.total > _USERS_INDEXED:  # numbering them anew takes as much memory again
        sizes = sizes * 2
    work = matrix.users.lengths.pairs(settings.neighbours.max_raters)
    cuts = cut_to_fit(sizes, work, rows.engine, settings)

    def split(block: CSR) -> Iterator[tuple[int, tuple[int, CSR]]]:
        columns = transposed(block, cuts[-1])
        for index in range(len(cuts) - 1):
            yield index, (int(block.ids[0]), columns.between(cuts[index], cuts[index + 1]))

    return rows.engine.cogroup(len(cuts) - 1, lambda _, own: abreast(own), rows.flat_map(split))
