"""The one primitive: the top k of each row of a sparse product, under any measure."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from corate.core import dense_topk, topk_kernel
from corate.core.csr import CSR, Histogram, Pattern, fullest_first
from corate.core.heaps import any_open, by_exact_results, drain
from corate.core.measures import Measure
from corate.core.neighbours import Neighbours
from corate.core.packing import INDEX, Array
from corate.core.reshaping import invert, square_sums
from corate.core.vectors import aligned_zeros

_SMALLEST_TILE = 2048  # two sums for each of these candidates fit the first-level cache
_LARGEST_TILE = 1 << 18
_WORTHWHILE_RUN = 64  # candidates in a column of one tile that repay looking the column up
_PANEL_GAIN = 30  # products in a panel for the time of one scattered
_SHORTLIST = 2  # times k, where a cap makes the first similarities partial


@dataclass(frozen=True)
class Search:
    measure: Measure
    k: int
    column_counts: Array  # entries in each column over all candidates; up to the cap, 0 will do
    column_lengths: Histogram
    candidate_count: int
    shrinkage: float = 0.0
    min_overlap: int = 1
    max_raters: int = 0  # about as many of a column's entries propose candidates; 0 is all
    block_size: int = 0  # blocks of candidates may be joined up to this many entries

    @cached_property
    def capped(self) -> bool:
        return 0 < self.max_raters < self.column_lengths.longest

    def proposing(self, rows: Pattern) -> Array:
        """Which entries propose their row as a candidate, under the cap.

        The draw is by row, so a row that proposes through one crowded column does so through
        all that are less crowded, and its sums are nearly whole.
        """
        draw = (rows.ids * 0.6180339887498949) % 1.0
        return rows.per_entry(draw) * self.column_counts[rows.indices] < self.max_raters


def top_k(
    queries: CSR, candidates: Iterable[CSR], search: Search, excluded: Pattern | None = None
) -> Neighbours:
    """The k most similar candidates of each query, however the candidates are cut into blocks.

    `excluded` has a row for each query, of candidates that it may not have. By default that is
    the query itself.
    """
    as_bytes = excluded is None and _suits_dense(search) and dense_topk.whole_numbers(queries)
    if excluded is None:
        excluded = Pattern(queries.ids, np.arange(len(queries.ids) + 1, dtype=INDEX), queries.ids)
    lanes = 8 if search.measure.needs_moments else 2
    scan, complete = topk_kernel.compile_for(search.measure.finish, lanes)
    depth = max(min(search.k * (_SHORTLIST if search.capped else 1), search.candidate_count), 1)
    heaps = np.zeros((len(queries.ids), depth, 2), np.int64)
    columns = search.column_lengths.filled
    options = topk_kernel.MeasureOptions(
        float(search.shrinkage), float(search.min_overlap), float(columns)
    )
    tile_rows = _tile_rows(search)
    sums = aligned_zeros(tile_rows * lanes)
    asking, places = _side(queries), np.empty(0)
    if as_bytes:
        places = fullest_first(np.bincount(queries.indices, minlength=len(search.column_counts)))

    for block in CSR.coalesced(candidates, tile_rows, search.block_size):
        if as_bytes and (whole := dense_topk.whole_numbers(block)):
            sides = asking._replace(values=as_bytes[0]), _side(block)._replace(values=whole[0])
            dense_topk.scan(search.measure, *sides, places, as_bytes[1] * whole[1], options, heaps)
            continue
        cuts = np.searchsorted(block.ids, np.arange(block.ids[0], block.ids[-1] + 1, tile_rows))
        for first, last in pairwise(np.unique([*cuts, len(block.ids)])):
            if any_open(heaps, block.ids[first]):
                tile = _tile(block.between(first, last), search)
                scan(asking, tile, excluded.indptr, excluded.indices, options, sums, heaps)
        if search.capped:
            crowded = search.column_counts > search.max_raters
            complete(asking, _side(block), crowded, options, heaps)

    if search.capped:
        heaps = by_exact_results(heaps, min(search.k, depth))
    return Neighbours(queries.ids, *drain(heaps), np.empty(0), np.empty(0))


def _suits_dense(search: Search) -> bool:
    """A panel meets every entry of every candidate, so it pays only where overlaps are large."""
    lengths = search.column_lengths
    dense = lengths.pairs() * _PANEL_GAIN > lengths.entries * search.candidate_count
    narrow = len(search.column_counts) <= dense_topk.MOST_COLUMNS
    return bool(dense and narrow and not (search.measure.needs_moments or search.capped))


def _tile_rows(search: Search) -> int:
    typical_column = (search.column_lengths.pairs() + 1) / (search.column_lengths.entries + 1)
    wanted = _WORTHWHILE_RUN * search.candidate_count / typical_column
    return int(np.clip(wanted, _SMALLEST_TILE, _LARGEST_TILE))


def _side(rows: CSR) -> Any:
    return topk_kernel.Side(rows.ids, *_facts(rows), rows.indptr, rows.indices, rows.values)


def _facts(rows: CSR) -> tuple[Array, Array]:
    return np.sqrt(square_sums(rows)), rows.lengths.astype(np.float64)


def _tile(rows: CSR, search: Search) -> Any:
    labels = rows.ids - rows.ids[0]
    norms, counts = np.zeros((2, labels[-1] + 1))
    norms[labels], counts[labels] = _facts(rows)
    if search.capped:
        rows = rows.where(search.proposing(rows))
    width = len(search.column_counts)
    indptr, positions, codes = invert(rows.indptr, rows.indices, labels, rows.codes, width)
    levels = rows.levels
    if codes.dtype != np.uint8:  # a value for each entry, to be read in order
        codes, levels = np.arange(len(codes), dtype=INDEX), levels.take(codes)
    return topk_kernel.Tile(int(rows.ids[0]), norms, counts, indptr, positions, codes, levels)
