"""Finding each user's nearest users or, with the axes swapped, each item's nearest items."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from corate.core.csr import CSR, indptr_of, join_codes
from corate.core.measures import MEASURES, Centre
from corate.core.neighbours import Neighbours
from corate.core.packing import INDEX, Array
from corate.core.reshaping import row_medians, transposed
from corate.core.scale import Scale
from corate.core.topk import Search, top_k
from corate.settings import Settings
from corate.spark.cache import Cache
from corate.spark.grid import against_all, meet
from corate.stages.blocks import block_size, co_ratings, cut_to_fit, neighbour_room
from corate.stages.matrix import AxisName, Matrix, UserBlock

if TYPE_CHECKING:
    from pyspark import RDD


def item_rows(matrix: Matrix, settings: Settings) -> RDD[CSR]:
    """The matrix transposed: block i is partition i, with a row for each item of a range."""
    sizes = np.maximum(matrix.items.counts, neighbour_room(settings, len(matrix.items)))
    work = co_ratings(matrix.users.counts, settings.neighbours.max_raters)
    cuts = cut_to_fit(sizes, work, matrix.blocks.context, settings)

    def split(block: UserBlock) -> Iterator[tuple[int, tuple[int, CSR]]]:
        columns = transposed(block.ratings, cuts[-1])
        for index in range(len(cuts) - 1):
            yield index, (int(block.ratings.ids[0]), columns.between(cuts[index], cuts[index + 1]))

    return meet(len(cuts) - 1, matrix.blocks.flatMap(split)).map(lambda met: _abreast(met[1]))


def _abreast(pieces: list[tuple[int, CSR]]) -> CSR:
    """Join pieces that hold the same rows and, in the order of their keys, later columns."""
    parts = [rows for _, rows in sorted(pieces, key=lambda piece: piece[0])]
    codes, levels = join_codes([(part.codes, part.levels) for part in parts])
    indptr = indptr_of(reduce(np.add, (part.lengths for part in parts)))
    order, free, taken = np.empty(len(codes), INDEX), indptr[:-1].astype(np.int64), 0
    for part in parts:
        entries = np.arange(part.size)
        order[part.per_entry(free - part.indptr[:-1]) + entries] = entries + taken
        free, taken = free + part.lengths, taken + part.size
    columns = np.concatenate([part.columns for part in parts])
    return CSR(parts[0].ids, indptr, columns[order], codes[order], levels)


@dataclass(frozen=True)
class _Compared:
    """Turns ratings into the values that the measure sums."""

    scale: Scale
    preferences: bool
    centre: Centre
    by_row: Array
    by_column: Array

    def __call__(self, rows: CSR) -> CSR:
        if self.preferences:
            rows = rows.with_levels(self.scale.preference(rows.levels))
        if self.centre == "scale_bottom" and not self.preferences:
            return rows.with_levels(rows.levels - self.scale.low)
        if self.centre == "own_median":
            values = rows.values
            return rows.with_values(values - rows.per_entry(row_medians(rows.indptr, values)))
        if self.centre in ("user_mean", "baseline"):
            expected = rows.per_entry(self.by_row[rows.ids]) + self.by_column[rows.columns]
            residuals = rows.values - expected
            residuals[np.abs(residuals) <= 1e-12 * np.abs(expected)] = 0.0
            return rows.with_values(residuals)
        return rows


def _compared(matrix: Matrix, axis: AxisName, settings: Settings) -> _Compared:
    centre = MEASURES[settings.neighbours.measure].centre
    by_user = by_item = np.empty(0)
    if centre == "user_mean":
        by_user, by_item = matrix.users.means, np.zeros(len(matrix.items))
    elif centre == "baseline":
        by_user, by_item = (
            matrix.baseline.user_bias,
            matrix.baseline.mean + matrix.baseline.item_bias,
        )
    preferences = settings.neighbours.compared_values == "preferences" or not matrix.has_ratings
    centres = (by_user, by_item) if axis == "user" else (by_item, by_user)
    return _Compared(matrix.scale, preferences, centre, *centres)


def find_neighbours(
    rows: RDD[Any], matrix: Matrix, axis: AxisName, settings: Settings
) -> RDD[Neighbours]:
    """Lay each block of rows against all, in a task that returns only the best k of each row."""
    own, other = matrix.axes(axis)
    compared, chosen = _compared(matrix, axis, settings), settings.neighbours
    counts, candidate_count = other.counts, len(own)

    def nearest(queries: CSR | UserBlock, blocks: Iterator[CSR | UserBlock]) -> Neighbours:
        search = Search(
            MEASURES[chosen.measure],
            chosen.k,
            counts,
            candidate_count,
            chosen.shrinkage,
            chosen.min_overlap,
            chosen.max_raters,
            settings.engine.block_ratings,
        )
        return top_k(compared(rows_of(queries)), map(compared, map(rows_of, blocks)), search)

    return against_all(rows, rows, nearest)


def in_full_blocks(
    neighbours: RDD[Neighbours], row_count: int, settings: Settings, cache: Cache
) -> RDD[Neighbours]:
    """The table in few blocks. It comes cut as the ratings are, which may be far larger."""
    rows = max(block_size(cache.sc, settings) // neighbour_room(settings, row_count), 1)
    count = -(-row_count // rows)
    if neighbours.getNumPartitions() <= 2 * count:  # the shuffle would not pay
        return neighbours

    def split(block: Neighbours) -> Iterator[tuple[int, Neighbours]]:
        first, last = int(block.ids[0]), int(block.ids[-1])
        for key in range(first // rows, last // rows + 1):
            yield key, block.between(max(key * rows - first, 0), (key + 1) * rows - first)

    met = meet(count, neighbours.flatMap(split))
    return cache.compute(met.map(lambda met: Neighbours.stacked(met[1])))


def rows_of(block: CSR | UserBlock) -> CSR:
    """Blocks are unwrapped in the task that uses them: a `map` before a grid costs a worker."""
    return block.ratings if isinstance(block, UserBlock) else block
