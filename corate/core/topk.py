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
_PANEL_GAIN = 24  # products in a panel for the time of one scattered
_PANEL_COLUMNS = 1 << 20  # a panel takes 64 bytes for each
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
    depth = max(min(search.k * (_SHORTLIST if search.capped else 1), search.candidate_count), 1)
    dense = np.zeros(len(queries.ids), bool) if excluded else _suit_dense(queries, search)
    heaps = np.zeros((len(queries.ids), depth, 2), np.int64)
    if dense.all() or not dense.any():
        groups = [_Group(queries, search, heaps, excluded, bool(dense.any()))]
    else:
        groups = [
            _Group(queries.only(rows), search, heaps[rows], None, is_dense)
            for rows, is_dense in ((dense, True), (~dense, False))
        ]
    for block in CSR.coalesced(candidates, _tile_rows(search), search.block_size):
        for group in groups:
            group.offer(block)
    if len(groups) > 1:
        heaps[dense], heaps[~dense] = (group.heaps for group in groups)
    if search.capped:
        heaps = by_exact_results(heaps, min(search.k, depth))
    return Neighbours(queries.ids, *drain(heaps), np.empty(0), np.empty(0))


class _Group:
    """Queries that take the same loop, with their heaps."""

    def __init__(
        self, queries: CSR, search: Search, heaps: Array, excluded: Pattern | None, dense: bool
    ) -> None:
        self.heaps, self._search, self._side = heaps, search, _side(queries)
        itself = np.arange(len(queries.ids) + 1, dtype=INDEX), queries.ids
        self._excluded = (excluded.indptr, excluded.indices) if excluded else itself
        self._bytes = dense_topk.whole_numbers(queries) if dense else None
        if self._bytes:
            self._places = fullest_first(
                np.bincount(queries.indices, None, len(search.column_counts))
            )
        figures = search.shrinkage, search.min_overlap, search.column_lengths.filled
        self._options = topk_kernel.MeasureOptions(*map(float, figures))

    def offer(self, block: CSR) -> None:
        if self._bytes and (whole := dense_topk.whole_numbers(block)):
            queries = self._side._replace(values=self._bytes[0])
            rows = topk_kernel.Side(
                block.ids, *_facts(block), block.indptr, block.indices, whole[0]
            )
            unit = self._bytes[1] * whole[1]
            if queries.norms.max() * rows.norms.max() < dense_topk.LARGEST_SUM * unit:
                given = self._places, unit, self._options, self.heaps
                return dense_topk.scan(self._search.measure, queries, rows, *given)
        return self._scatter(block)

    def _scatter(self, block: CSR) -> None:
        search, heaps, tile_rows = self._search, self.heaps, _tile_rows(self._search)
        lanes = 8 if search.measure.needs_moments else 2
        scan, complete = topk_kernel.compile_for(search.measure.finish, lanes)
        sums = aligned_zeros(tile_rows * lanes)
        cuts = np.searchsorted(block.ids, np.arange(block.ids[0], block.ids[-1] + 1, tile_rows))
        for first, last in pairwise(np.unique([*cuts, len(block.ids)])):
            if any_open(heaps, block.ids[first]):
                tile = _tile(block.between(first, last), search)
                scan(self._side, tile, *self._excluded, self._options, sums, heaps)
        if search.capped:
            crowded = search.column_counts > search.max_raters
            complete(self._side, _side(block), crowded, self._options, heaps)


def _suit_dense(queries: CSR, search: Search) -> Array:
    """A panel meets every entry of every candidate, so it pays only for long queries."""
    lengths = search.column_lengths
    if search.measure.needs_moments or search.capped or len(search.column_counts) > _PANEL_COLUMNS:
        return np.zeros(len(queries.ids), bool)
    return queries.lengths * float(lengths.pairs() * _PANEL_GAIN) > float(lengths.entries) ** 2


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
