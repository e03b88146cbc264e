"""What is worked out from a row together with its neighbours' rows: weights and offsets."""

import numpy as np

from corate.core.compiled import kernel, signed
from corate.core.csr import CSR, fullest_first
from corate.core.gram_cache import GramCache, gram_cache
from corate.core.grouped import (
    GROUP,
    GroupedRows,
    add_row,
    clear_spares,
    dot_row,
    group_by_value,
    keep_shared,
    square_row,
)
from corate.core.neighbours import Neighbours
from corate.core.packing import INDEX, Array
from corate.core.reshaping import square_sums
from corate.core.vectors import prefetch


def learned_weights(
    neighbours: Neighbours,
    preferences: CSR,
    penalty: float,
    relative_penalty: float,
    steps: int,
    room: int = 0,
) -> Array:
    """Ridge regression of each row on its neighbours' rows.

    It takes `steps` of conjugate gradients from zero, preconditioned by the system's diagonal.
    Up to `room` dot products are stored, which changes only the time taken.
    """
    squares = square_sums(preferences)
    penalties = penalty + relative_penalty * squares
    places = fullest_first(np.bincount(preferences.indices))
    links = _links(neighbours, preferences)
    hubs = gram_cache(preferences, links[2], neighbours.lengths.mean(), 2 * steps, room)
    rows = group_by_value(preferences, places)
    return _ridge(*links, rows, hubs, penalties, squares, steps)


def mean_differences(neighbours: Neighbours, ratings: CSR) -> Array:
    """The mean of own minus neighbour's rating, over what the two share."""
    rows = ratings.indptr, ratings.indices, ratings.codes, ratings.levels
    width = int(ratings.indices.max(initial=0)) + 1
    return _differences(*_links(neighbours, ratings), rows, width) / neighbours.overlap


def _links(neighbours: Neighbours, rows: CSR) -> tuple[Array, Array, Array]:
    return rows.positions(neighbours.ids), neighbours.indptr, rows.positions(neighbours.indices)


@kernel
def _ridge(
    own: Array,
    indptr: Array,
    others: Array,
    rows: GroupedRows,
    hubs: GramCache,
    penalties: Array,
    squares: Array,
    steps: int,
) -> Array:
    """Conjugate gradients (Hestenes and Stiefel) on each query's k × k system, which is never
    formed. A product with a hub is looked up. The rows of the rest are added up in `dense`, which
    is then multiplied by each of them. Where they are sparse, they are first cut down to the
    columns that they share, so that all steps stay in the cache."""
    weights, dense = np.zeros(len(others)), np.zeros(rows.width + GROUP)
    marks, slots = np.zeros((len(dense) // 64 + 1, 2), np.uint64), np.zeros(rows.width, INDEX)
    shared_entries = np.empty(rows.width, INDEX), np.empty(rows.width, rows.codes.dtype)
    for query in range(len(own)):
        first, k = indptr[query], signed(indptr[query + 1]) - indptr[query]
        links, h, rest = np.empty(k, np.int64), 0, k  # the h hubs first
        for link in range(first, first + k):
            if hubs.numbers[others[link]] >= 0:
                links[h], h = link, h + 1
            else:
                links[rest - 1], rest = link, rest - 1
        near, numbers, known = np.empty(k + 1, INDEX), np.empty(h, INDEX), np.empty((k, h))
        for j in range(k):
            near[j] = others[links[j]]
        for a in range(h):
            numbers[a] = hubs.numbers[near[a]]
        for j in range(k):
            for a in range(h):
                known[j, a] = hubs.products[near[j], numbers[a]]

        near[k], entries = own[query], 0
        for row in near[h:]:
            entries += rows.indptr[row + 1] - rows.indptr[row]
            prefetch(rows.indices, rows.indptr[row])
            prefetch(rows.codes, rows.indptr[row])
        used, places, width, alone = rows, near, rows.width, np.zeros(k + 1)
        if entries < rows.width:
            indptr_shared = np.zeros(k + 2, INDEX)
            used = GroupedRows(indptr_shared, *shared_entries, rows.levels, rows.width, rows.width)
            width = keep_shared(rows, near, h, marks, slots, used)
            for j in range(h, k):  # the other columns add only to the diagonal
                alone[j] = squares[near[j]] - square_row(used, j)
            places = np.arange(k + 1).astype(INDEX)

        residual, direction, product, error = np.empty(k), np.empty(k), np.empty(k), 0.0
        scales, damping = squares[near] + penalties[near], penalties[near] + alone
        add_row(dense, used, places[k], 1.0)
        clear_spares(dense, used)
        for j in range(k):
            if j < h:
                residual[j] = hubs.products[own[query], numbers[j]]
            else:
                residual[j] = dot_row(dense, used, places[j])
            direction[j] = residual[j] / scales[j]
            error += residual[j] * direction[j]
        dense[:width], first_error = 0.0, error

        for remaining in range(steps - 1, -1, -1):
            if error <= 1e-24 * first_error:
                break
            for j in range(k):
                product[j] = damping[j] * direction[j]
            for j in range(k):
                along = direction[j]
                for a in range(h):
                    product[a] += known[j, a] * along
            for j in range(h, k):
                add_row(dense, used, places[j], direction[j])
            clear_spares(dense, used)
            # The last step needs no new residual, so it takes the curvature from `dense` itself.
            curvature = 0.0
            for j in range(h, k):
                total = dot_row(dense, used, places[j]) if remaining else 0.0
                for a in range(h):
                    total += known[j, a] * direction[a]
                product[j] += total
            for j in range(k):
                curvature += product[j] * direction[j]
            for column in range(0 if remaining else width):
                curvature += dense[column] ** 2
            dense[:width] = 0.0

            step, next_error = error / curvature, 0.0
            for j in range(k):
                weights[links[j]] += step * direction[j]
                residual[j] -= step * product[j]
                next_error += residual[j] ** 2 / scales[j]
            for j in range(k):
                direction[j] = residual[j] / scales[j] + next_error / error * direction[j]
            error = next_error
    return weights


@kernel
def _differences(own: Array, indptr: Array, others: Array, rows: tuple, width: int) -> Array:
    row_indptr, indices, codes, levels = rows
    totals, dense = np.zeros(len(others)), np.full(width, np.nan)
    for query in range(len(own)):
        entries = range(row_indptr[own[query]], row_indptr[own[query] + 1])
        for at in entries:
            dense[indices[at]] = levels[codes[at]]
        for link in range(indptr[query], indptr[query + 1]):
            for at in range(row_indptr[others[link]], row_indptr[others[link] + 1]):
                if not np.isnan(dense[indices[at]]):
                    totals[link] += dense[indices[at]] - levels[codes[at]]
        for at in entries:
            dense[indices[at]] = np.nan
    return totals
