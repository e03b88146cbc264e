"""`top_k` for dense data with few levels, such as star ratings: 64 queries at a time.

Values are whole multiples of one unit, so the sums are integers, and exact.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from corate.core.compiled import kernel, signed
from corate.core.csr import CSR
from corate.core.grouped import sort_by_code
from corate.core.heaps import floor_of, offer
from corate.core.measures import Measure, Pair
from corate.core.packing import INDEX, Array
from corate.core.topk_kernel import MeasureOptions, Side
from corate.core.vectors import PANEL, PANEL_AHEAD, PANEL_RUN, add_panel_sums, aligned_zeros

_LARGEST = 180
LARGEST_SUM = 2**31 - 2**10  # of a pair's products, in units; the norms bound it


def whole_numbers(rows: CSR) -> tuple[Array, float] | None:
    """The values as bytes and their unit, if they can be written so."""
    levels = rows.levels
    if not 0 < len(levels) <= 256 or levels.min() < 0 or levels.max() == 0:
        return None
    shares = levels / levels.max()
    parts = math.lcm(*(Fraction(share).limit_denominator(_LARGEST).denominator for share in shares))
    if parts > _LARGEST or np.abs(shares * parts - np.rint(shares * parts)).max() > 1e-13:
        return None
    return np.rint(shares * parts).astype(np.uint8).take(rows.codes), float(levels.max() / parts)


def scan(
    measure: Measure,
    queries: Side,
    block: Side,
    places: Array,
    unit: float,
    options: MeasureOptions,
    heaps: Array,
) -> None:
    """Offer a block of candidates to every query but themselves. Column c gets line `places[c]`."""
    # Long rows are the likeliest neighbours: with them first, few others get into a heap.
    order = np.argsort(-block.counts)[: np.count_nonzero(block.counts)]
    kind = np.uint16 if len(places) <= 1 << 16 else INDEX
    indices = np.zeros(len(block.values) + PANEL_AHEAD, kind)
    indptr, drops = _by_value(block, order, places, indices)
    facts = (block.ids[order], block.norms[order], block.counts[order])
    lines, sums = aligned_zeros(len(places) * PANEL, np.uint8), aligned_zeros(2 * PANEL, np.int32)
    ordered = Side(*facts, indptr, indices, drops)
    _compile_for(measure.finish)(queries, ordered, places, unit, options, lines, sums, heaps)


@kernel
def _by_value(block: Side, order: Array, places: Array, indices: Array) -> tuple[Array, Array]:
    """The rows in this order, each sorted by value: indptr and `add_panel_sums`' drops.

    It writes their lines into `indices`.
    """
    drops, free = np.empty(len(indices), np.int16), np.empty(_LARGEST + 1, INDEX)
    indptr, rows = np.zeros(len(order) + 1, INDEX), (block.indptr, block.indices, block.values)
    for place, row in enumerate(order):
        first = signed(indptr[place])
        indptr[place + 1] = sort_by_code(rows, row, places, free, 1, first, (indices, drops))
        for at in range(first, indptr[place + 1] - 1):
            if (at + 1 - first) % PANEL_RUN:
                drops[at] -= drops[at + 1]
    return indptr, drops


@cache
def _compile_for(finish: Callable[[Pair, float], float]) -> Any:
    @kernel
    def scan_panels(
        queries: Side,
        block: Side,
        places: Array,
        unit: float,
        options: MeasureOptions,
        lines: Array,
        sums: Array,
        heaps: Array,
    ) -> None:
        ids, norms, counts, indptr, indices, drops = block
        finished, (shrinkage, min_overlap, column_count) = np.empty(PANEL), options
        floors, query_norms, query_counts = np.empty(PANEL), np.ones(PANEL), np.ones(PANEL)
        for first in range(0, len(heaps), PANEL):
            lines.fill(0)
            floors.fill(np.inf)
            for lane in range(min(PANEL, len(heaps) - first)):
                query = first + lane
                floors[lane] = floor_of(heaps, query)
                query_norms[lane], query_counts[lane] = queries.norms[query], queries.counts[query]
                byte = lane % 16 * 4 + lane // 16
                for at in range(queries.indptr[query], queries.indptr[query + 1]):
                    lines[places[queries.indices[at]] * PANEL + byte] = queries.values[at] + 1

            for row in range(len(ids)):
                for lane in range(2 * PANEL):
                    sums[lane] = 0
                for at in range(signed(indptr[row]), indptr[row + 1], PANEL_RUN):
                    add_panel_sums(
                        sums, lines, indices, drops, at, min(at + PANEL_RUN, indptr[row + 1])
                    )
                norm, count, passing = norms[row], counts[row], 0
                for lane in range(PANEL):
                    n, xy = float(sums[lane]), sums[PANEL + lane] * unit
                    own_norm, own_count = query_norms[lane], query_counts[lane]
                    pair = Pair(
                        n, xy, 0.0, 0.0, 0.0, 0.0, own_norm, norm, own_count, count, column_count
                    )
                    value = finish(pair, shrinkage)
                    finished[lane] = value if n >= min_overlap else 0.0
                    passing += finished[lane] > floors[lane]
                for lane in range(PANEL if passing else 0):
                    if finished[lane] > floors[lane] and queries.ids[first + lane] != ids[row]:
                        offer(heaps, first + lane, ids[row], finished[lane], sums[lane])
                        floors[lane] = floor_of(heaps, first + lane)

    return scan_panels
