"""The compiled loops behind `top_k` that suit any values and any sparsity."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from corate.core.compiled import kernel, unsigned
from corate.core.contenders import contenders
from corate.core.heaps import LOW_BITS, floor_of, is_open, offer, to_ticks
from corate.core.measures import RESOLUTION, Pair
from corate.core.packing import INDEX, Array
from corate.core.vectors import SLOT_LIMIT, add_pair_terms, prefetch


class Side(NamedTuple):
    """Rows with their norms and counts."""

    ids: Array
    norms: Array
    counts: Array
    indptr: Array
    indices: Array
    values: Array


class Tile(NamedTuple):
    """Candidates by column. The one at position p has the id `first_id + p`."""

    first_id: int
    norms: Array
    counts: Array
    indptr: Array
    positions: Array
    codes: Array
    levels: Array


class MeasureOptions(NamedTuple):
    shrinkage: float
    min_overlap: float
    column_count: float


@cache
def compile_for(finish: Callable[[Pair, float], float], lanes: int) -> tuple[Any, Any]:
    """The kernels `scan` and `complete`, with one measure compiled into them."""

    @kernel
    def scan(
        queries: Side,
        tile: Tile,
        excluded_indptr: Array,
        excluded: Array,
        options: MeasureOptions,
        sums: Array,
        heaps: Array,
    ) -> None:
        """Offer a tile of candidates to every query.

        A query that meets many of them sums by position. One that meets few gives each the next
        free slot, so that its sums stay in the cache however large the tile is.
        """
        first_id, norms, counts, indptr, positions, codes, levels = tile
        _, query_norms, query_counts, query_indptr, query_indices, query_values = queries
        size, last_entry = len(norms), len(query_indices) - 1
        touched, places, finished = np.empty(size, INDEX), np.empty(size, INDEX), np.empty(size)
        slots, base = np.zeros(size, INDEX), 1  # a slot plus `base`; less is an earlier query's

        def similarity(slot: Any, position: Any, norm: float, count: float) -> float:
            at = unsigned(slot * lanes)
            n, xy, x, y, xx, yy = sums[at], sums[at + INDEX(1)], 0.0, 0.0, 0.0, 0.0
            if lanes > 2:
                x, y = sums[at + INDEX(2)], sums[at + INDEX(3)]
                xx, yy = sums[at + INDEX(4)], sums[at + INDEX(5)]
            pair = Pair(
                n,
                xy,
                x,
                y,
                xx,
                yy,
                norm,
                norms[position],
                count,
                counts[position],
                options.column_count,
            )
            value = finish(pair, options.shrinkage)
            value = 1.0 if value > 1.0 else value  # with `min`, the loops would not be vectorised
            return value if n >= options.min_overlap else 0.0

        def look_ahead(entry: int, lines: int) -> None:
            prefetch(indptr, query_indices[min(entry + 16, last_entry)])
            coming = indptr[query_indices[min(entry + 4, last_entry)]]
            for line in range(lines):
                prefetch(positions, coming + 16 * line)
                prefetch(codes, coming + 16 * line)

        for query in range(len(heaps)):
            if not is_open(heaps, query, first_id):
                continue
            entries = range(query_indptr[query], query_indptr[query + 1])
            work = 0
            for entry in entries:
                work += indptr[query_indices[entry] + 1] - indptr[query_indices[entry]]
                if 4 * work > size:
                    break
            listed, met = 4 * work <= size, 0

            if listed:
                for entry in entries:
                    look_ahead(entry, 1)
                    column, x = query_indices[entry], query_values[entry]
                    for at in range(unsigned(indptr[column]), unsigned(indptr[column + 1])):
                        position = positions[at]
                        slot = slots[position] - base
                        if slot < 0:
                            slot, slots[position] = met, base + met
                            touched[unsigned(met)] = position
                            prefetch(norms, position)
                            met += 1
                        add_pair_terms(sums, slot, x, levels[codes[at]], lanes)
            else:
                met = size
                for entry in entries:
                    look_ahead(entry, 3)
                    column, x = query_indices[entry], query_values[entry]
                    for at in range(unsigned(indptr[column]), unsigned(indptr[column + 1])):
                        add_pair_terms(sums, positions[at], x, levels[codes[at]], lanes)

            for entry in range(excluded_indptr[query], excluded_indptr[query + 1]):
                barred = excluded[entry] - first_id
                if 0 <= barred < size:
                    barred = slots[barred] - base if listed else barred
                    if barred >= 0:
                        sums[barred * lanes] = 0.0

            floor, norm, count = floor_of(heaps, query), query_norms[query], query_counts[query]
            if listed:
                for own in range(unsigned(met)):
                    finished[own] = similarity(own, touched[own], norm, count)
            else:
                for own in range(unsigned(met)):
                    finished[own] = similarity(own, own, norm, count)
            depth = heaps.shape[1]
            for place in range(contenders(finished, met, floor, depth, 2 / RESOLUTION, places)):
                slot = places[place]
                candidate = first_id + (touched[slot] if listed else slot)
                offer(heaps, query, candidate, finished[slot], int(sums[slot * lanes]))
            for place in range(met * lanes):
                sums[place] = 0.0
            base += met * listed
            if base > SLOT_LIMIT:
                slots.fill(0)
                base = 1

    @kernel
    def complete(
        queries: Side, block: Side, crowded: Array, options: MeasureOptions, heaps: Array
    ) -> None:
        """Replace the partial results of this block's shortlisted candidates by exact ones."""
        ids, norms, counts, indptr, indices, values = block
        position_of = np.full(ids[-1] - ids[0] + 1, -1, np.int64)
        for position in range(len(ids)):
            position_of[ids[position] - ids[0]] = position
        own, has, sums = np.zeros(len(crowded)), np.zeros(len(crowded), np.bool_), np.zeros(8)
        for query in range(len(heaps)):
            entries = range(queries.indptr[query], queries.indptr[query + 1])
            partial = False
            for entry in entries:
                column = queries.indices[entry]
                own[column], has[column] = queries.values[entry], True
                partial |= crowded[column]
            for place in range(heaps.shape[1] if partial else 0):
                candidate = LOW_BITS - (heaps[query, place, 0] & LOW_BITS)
                if not ids[0] <= candidate <= ids[-1] or position_of[candidate - ids[0]] < 0:
                    continue
                position = position_of[candidate - ids[0]]
                sums[:] = 0.0
                for at in range(unsigned(indptr[position]), unsigned(indptr[position + 1])):
                    if has[indices[at]]:
                        add_pair_terms(sums, 0, own[indices[at]], values[at], lanes)
                pair = Pair(
                    *(sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]),
                    *(queries.norms[query], norms[position]),
                    *(queries.counts[query], counts[position], options.column_count),
                )
                ticks = to_ticks(finish(pair, options.shrinkage))
                heaps[query, place, 1] = (ticks << 32) + int(sums[0])
            for entry in entries:
                has[queries.indices[entry]] = False

    return scan, complete
