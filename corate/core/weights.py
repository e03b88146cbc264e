"""What is worked out from a row together with its neighbours' rows: weights and offsets."""

import numpy as np

from corate.core.compiled import kernel, signed
from corate.core.csr import CSR, fullest_first
from corate.core.gram_cache import GramCache, gram_cache
from corate.core.grouped import (
    GROUP,
    GroupedRows,
    add_row,
    clear_row,
    clear_spares,
    dot_row,
    group_by_value,
)
from corate.core.neighbours import Neighbours
from corate.core.packing import Array
from corate.core.reshaping import square_sums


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
    return _ridge(*links, rows, hubs, penalties, squares + penalties, steps)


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
    diagonal: Array,
    steps: int,
) -> Array:
    """A product with a hub is looked up. Those among the rest are never formed: the rest's rows
    are added up in `dense`, which is then multiplied by each of them."""
    weights, dense, width = np.zeros(len(others)), np.zeros(rows.width + GROUP), rows.width
    for query in range(len(own)):
        first, k = indptr[query], signed(indptr[query + 1]) - indptr[query]
        links, h, rest = np.empty(k, np.int64), 0, k  # the h hubs first
        for link in range(first, first + k):
            if hubs.numbers[others[link]] >= 0:
                links[h], h = link, h + 1
            else:
                links[rest - 1], rest = link, rest - 1
        near, numbers, known = np.empty(k, np.uint32), np.empty(h, np.uint32), np.empty((k, h))
        for j in range(k):
            near[j] = others[links[j]]
        for a in range(h):
            numbers[a] = hubs.numbers[near[a]]
        for j in range(k):
            for a in range(h):
                known[j, a] = hubs.products[near[j], numbers[a]]

        residual, direction, product = np.empty(k), np.empty(k), np.empty(k)
        entries, error = 0, 0.0
        add_row(dense, rows, own[query], 1.0)
        clear_spares(dense, rows)
        for j in range(k):
            if j < h:
                residual[j] = hubs.products[own[query], numbers[j]]
            else:
                residual[j] = dot_row(dense, rows, near[j])
                entries += rows.indptr[near[j] + 1] - rows.indptr[near[j]]
            direction[j] = residual[j] / diagonal[near[j]]
            error += residual[j] * direction[j]
        clear_row(dense, rows, own[query])
        first_error, wide = error, 8 * entries > width

        for remaining in range(steps - 1, -1, -1):
            if error <= 1e-24 * first_error:
                break
            curvature, swept = 0.0, wide and not remaining  # the last step needs no new residual
            for j in range(k):
                product[j] = penalties[near[j]] * direction[j]
            for j in range(k):
                along = direction[j]
                for a in range(h):
                    product[a] += known[j, a] * along
            for j in range(h, k):
                add_row(dense, rows, near[j], direction[j])
            clear_spares(dense, rows)
            for j in range(h, k):
                total = 0.0 if swept else dot_row(dense, rows, near[j])
                for a in range(h):
                    total += known[j, a] * direction[a]
                product[j] += total
            for j in range(k):
                curvature += product[j] * direction[j]
            for column in range(width if swept else 0):
                curvature += dense[column] ** 2
            for column in range(width if wide else 0):
                dense[column] = 0.0
            for j in range(k if wide else h, k):
                clear_row(dense, rows, near[j])

            step, next_error = error / curvature, 0.0
            for j in range(k):
                weights[links[j]] += step * direction[j]
                residual[j] -= step * product[j]
                next_error += residual[j] ** 2 / diagonal[near[j]]
            for j in range(k):
                direction[j] = residual[j] / diagonal[near[j]] + next_error / error * direction[j]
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
